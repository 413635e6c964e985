"""A table of the read models is declared by the type of its rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from sqlite3 import Cursor
from typing import Any, Generic, NamedTuple, TypeVar, get_args, get_type_hints

from sqlite_utils import Database

from ..events.cached import cached_property
from ..events.event import Stream

Row = TypeVar("Row", bound=NamedTuple)


class Index(NamedTuple):
    name: str
    columns: tuple[str, ...]  # after `stream`
    where: str = ""


@dataclass(frozen=True)
class Table(Generic[Row]):
    """Its first column is `stream`, the number of the stream that a row is of. So is that of its key and indexes."""

    name: str  # It begins with `model_`.
    row_type: type[Row]
    key: tuple[str, ...]
    indexes: tuple[Index, ...] = ()
    extra_columns: Mapping[str, type] = field(default_factory=dict[str, type])  # They come last, and serve an index.

    def columns(self, alias: str) -> str:
        """The row's columns, as a query selects them."""
        return f"{alias}." + f", {alias}.".join(self.row_type._fields)

    @property
    def all_columns(self) -> tuple[str, ...]:
        return "stream", *self.row_type._fields, *self.extra_columns

    @cached_property
    def insert_statement(self) -> str:
        columns, marks = ", ".join(self.all_columns), ", ".join("?" * len(self.all_columns))
        return f"INSERT OR REPLACE INTO {self.name} ({columns}) VALUES ({marks})"

    def create(self, db: Database) -> None:
        columns = {"stream": int, **column_types(self.row_type), **self.extra_columns}
        db.table(self.name).create(columns, pk=("stream", *self.key), strict=True)
        for statement in self.index_statements(self.name):
            db.conn.execute(statement)

    def index_statements(self, table_name: str) -> Iterator[str]:
        """sqlite-utils makes no partial index."""
        for index in self.indexes:
            indexed, where = ", ".join(("stream", *index.columns)), index.where and f"WHERE {index.where}"
            yield f"CREATE INDEX {table_name}_{index.name} ON {table_name} ({indexed}) {where}"


def column_types(row_type: type[NamedTuple]) -> dict[str, Any]:
    hints = get_type_hints(row_type).items()
    return {name: int if {hint, *get_args(hint)} & {int, bool} else str for name, hint in hints}


class StreamTables:
    """Runs SQL on the rows of one stream. Values go by name, and `:stream` is always given."""

    def __init__(self, db: Database, stream: Stream) -> None:
        self._connection, self.stream = db.conn, stream
        query = "SELECT stream FROM model_streams WHERE cluster = ? AND scheduler = ?"
        (self._number,) = db.conn.execute(query, stream).fetchone() or (0,)

    @classmethod
    def for_writing(cls, db: Database, stream: Stream) -> "StreamTables":
        db.conn.execute("INSERT OR IGNORE INTO model_streams (cluster, scheduler) VALUES (?, ?)", stream)
        return cls(db, stream)

    def query(self, sql: str, **values: object) -> list[Any]:
        return self.cursor(sql, **values).fetchall()

    def cursor(self, sql: str, **values: object) -> Cursor:
        """For more rows than should be in memory at once."""
        return self._connection.execute(sql, {"stream": self._number, **values})

    def column(self, sql: str, **values: object) -> list[Any]:
        """For a query that selects one."""
        return [value for (value,) in self.query(sql, **values)]

    def select(self, table: Table[Row], alias: str, clauses: str = "", **values: object) -> list[Row]:
        """`clauses` go on from the condition on the stream, as in `AND uid = :uid ORDER BY number`."""
        sql = f"SELECT {table.columns(alias)} FROM {table.name} {alias} WHERE stream = :stream {clauses}"
        return [table.row_type._make(row) for row in self.query(sql, **values)]

    def insert(self, table: Table[Any], rows: Iterable[Iterable[object]]) -> None:
        """A row replaces the one with the same key."""
        if numbered := [(self._number, *row) for row in rows]:
            self._connection.executemany(table.insert_statement, numbered)
