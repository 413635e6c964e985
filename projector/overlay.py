"""Lets one connection change the read models for itself alone, though it may only read the database.

SQLite looks a name up among the temporary objects first. So a temporary view that has a table's name takes its place
in every query, and the view's triggers keep what is written in temporary tables.
"""

import re
import sqlite3
from typing import Any, cast

from sqlite_utils import Database

from .tables import Table

_INDEX_HINT = re.compile(r"\bINDEXED BY \w+")


def overlay(db: Database, table: Table[Any], shown: str, **changed: str) -> None:
    """`shown` is a condition on a stored row `t`. The others are expressions that stand in for some of its columns."""
    name, written, hidden = table.name, f"written_{table.name}", f"hidden_{table.name}"
    columns, key = table.all_columns, ("stream", *table.key)
    as_shown = ", ".join(f"{changed.get(column, column)} AS {column}" for column in columns)
    has_new_key = " AND ".join(f"{column} = new.{column}" for column in key)
    # A written row has a negative rowid, which no stored one has.
    write = f"""
        INSERT OR IGNORE INTO {hidden} SELECT rowid FROM main.{name} WHERE {has_new_key};
        INSERT OR REPLACE INTO {written} (rowid, {", ".join(columns)}) VALUES (
            coalesce((SELECT min(rowid) FROM {written}), 0) - 1, {", ".join(f"new.{column}" for column in columns)});"""
    delete = f"INSERT OR IGNORE INTO {hidden} VALUES (old.rowid); DELETE FROM {written} WHERE rowid = old.rowid;"
    # The plus keeps the planner from choosing an index for `shown`, in place of one for the query's own conditions.
    for statement in (
        f"CREATE TEMP TABLE {hidden} (row INTEGER PRIMARY KEY)",
        f"CREATE TEMP TABLE {written} AS SELECT * FROM main.{name} WHERE 0",
        f"CREATE UNIQUE INDEX {written}_by_key ON {written} ({', '.join(key)})",
        *table.index_statements(written),
        f"""CREATE TEMP VIEW {name} AS
            SELECT rowid, {as_shown} FROM main.{name} t WHERE t.rowid NOT IN {hidden} AND +({shown})
            UNION ALL SELECT rowid, * FROM {written}""",
        f"CREATE TEMP TRIGGER {name}_insert INSTEAD OF INSERT ON {name} BEGIN {write} END",
        f"CREATE TEMP TRIGGER {name}_update INSTEAD OF UPDATE ON {name} BEGIN {write} END",
        f"CREATE TEMP TRIGGER {name}_delete INSTEAD OF DELETE ON {name} BEGIN {delete} END",
    ):
        db.conn.execute(statement)


def without_index_hints(db: Database) -> Database:
    """The same connection, for queries on views. SQLite refuses one that names an index of a view."""
    return Database(cast(sqlite3.Connection, _Unhinted(db.conn)), recursive_triggers=False, execute_plugins=False)


class _Unhinted:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, sql: str, values: Any = ()) -> sqlite3.Cursor:
        return self._connection.execute(_INDEX_HINT.sub("", sql), values)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)
