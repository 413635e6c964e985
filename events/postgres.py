"""The shared log in PostgreSQL.

Each cluster's appends take turns on its row in `queuewhy_clusters`. Its events thus commit in the order of their
`sequence`, and a reader that has come to one can never have skipped an earlier one.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, LiteralString, NamedTuple, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .chain import Entry
from .errors import QueuewhyError
from .event import COLUMNS, StoredEvent
from .log import WatchPosition

FORMAT_VERSION = 1
_PAGE = 5000
_PAUSES = 0, 0.2, 1, 3  # before each try
# A frozen or unplugged watcher has to lose its lock, for the standby to take over.
_SESSION = "SET idle_session_timeout = '30s'; SET idle_in_transaction_session_timeout = '2min'"
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 10, "tcp_user_timeout": 30_000, "application_name": "queuewhy"}
_ENTRY = f"{COLUMNS}, previous, hash"
_SCHEMA = """
    CREATE TABLE queuewhy_log (format integer NOT NULL, id text NOT NULL DEFAULT gen_random_uuid());
    INSERT INTO queuewhy_log VALUES (1);
    CREATE TABLE queuewhy_clusters (cluster text PRIMARY KEY, sequence bigint NOT NULL, prunings integer NOT NULL);
    CREATE TABLE queuewhy_watch_positions (
        cluster text, kind text, resource_version bigint NOT NULL, time bigint NOT NULL, PRIMARY KEY (cluster, kind));
    CREATE TABLE queuewhy_events (
        sequence bigint NOT NULL, cluster text NOT NULL, scheduler text NOT NULL, uid text NOT NULL,
        resource_version bigint NOT NULL, ordinal integer NOT NULL,
        time bigint NOT NULL, time_source text NOT NULL, reconstructed integer NOT NULL,
        type text NOT NULL, version integer NOT NULL, data text NOT NULL, previous bytea NOT NULL, hash bytea NOT NULL,
        PRIMARY KEY (cluster, sequence), UNIQUE (cluster, uid, resource_version, ordinal));
    CREATE FUNCTION queuewhy_refuse() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN RAISE integrity_constraint_violation USING message = ''the event log is append-only''; END';
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON queuewhy_events EXECUTE FUNCTION queuewhy_refuse()
"""
_Connection = psycopg.Connection[tuple[Any, ...]]
Result = TypeVar("Result")


class Head(NamedTuple):
    last: Entry
    prunings: int


class SharedLog:
    """Whatever it does is safe to do again, so a dropped connection is simply made anew."""

    def __init__(self, address: str) -> None:
        try:
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(address) | {"client_encoding": "utf8"}
        except (psycopg.Error, ValueError):  # The error would quote the password.
            raise QueuewhyError("--log is not an address like postgresql://USER@HOST/DATABASE.") from None
        self._connection: _Connection | None = None
        self._leading: set[str] = set()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection, self._leading = None, set()

    def identity(self, may_create: bool = True) -> str:

        def read(connection: _Connection) -> tuple[Any, ...]:
            with connection.transaction():
                connection.execute("SELECT pg_advisory_xact_lock(hashtext('queuewhy'))")
                if connection.execute("SELECT 1 WHERE to_regclass('queuewhy_log') IS NULL").fetchone():
                    if not may_create:
                        raise QueuewhyError("That database holds no shared log.")
                    connection.execute(_SCHEMA)
                return connection.execute("SELECT format, id FROM queuewhy_log").fetchall()[0]

        version, identity = self._do(read)
        if version > FORMAT_VERSION:
            raise QueuewhyError(f"The shared log has format {version}, which needs a newer queuewhy.")
        return identity

    def lead(self, cluster: str) -> bool:
        """Whether this is the one writer of a cluster. It stays so for as long as its connection lasts."""

        def take(connection: _Connection) -> bool:
            query = "SELECT %s OR pg_try_advisory_lock(hashtextextended(current_schema || '/' || %s, 0))"
            if connection.execute(query, [cluster in self._leading, cluster]).fetchall()[0][0]:
                self._leading.add(cluster)
            return cluster in self._leading

        return self._do(take)

    def clusters(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT DISTINCT cluster FROM queuewhy_events ORDER BY cluster")]

    def cut_short(self) -> list[str]:
        """The clusters whose last event is gone."""
        query = """
            SELECT cluster FROM queuewhy_clusters LEFT JOIN queuewhy_events USING (cluster, sequence)
            WHERE hash IS NULL ORDER BY cluster"""
        return [name for (name,) in self._rows(query)]

    def heads(self) -> dict[str, Head]:
        if cut := self.cut_short():
            raise QueuewhyError(f"The shared log has lost the last events of the cluster {cut[0]!r}. Restore it.")
        query = f"SELECT {_ENTRY}, prunings FROM queuewhy_clusters JOIN queuewhy_events USING (cluster, sequence)"
        return {row[0]: Head(_entry(row[:-1]), row[-1]) for row in self._rows(query)}

    def positions(self) -> list[tuple[str, str, WatchPosition]]:
        rows = self._rows("SELECT cluster, kind, resource_version, time FROM queuewhy_watch_positions")
        return [(cluster, kind, WatchPosition(*rest)) for cluster, kind, *rest in rows]

    def entries(self, cluster: str, after: Entry | None = None) -> Iterator[tuple[int, Entry]]:
        """Each with its `sequence`."""
        sequence = 0
        if after:
            query = """
                SELECT sequence FROM queuewhy_events
                WHERE (cluster, uid, resource_version, ordinal, hash) = (%s, %s, %s, %s, %s)"""
            if not (found := self._rows(query, *after.key, after.hash)):
                raise diverged(cluster)
            sequence = found[0][0]
        query = f"""
            SELECT sequence, {_ENTRY} FROM queuewhy_events WHERE cluster = %s AND sequence > %s
            ORDER BY sequence LIMIT %s"""
        while page := self._rows(query, cluster, sequence, _PAGE):
            yield from ((row[0], _entry(row[1:])) for row in page)
            sequence = page[-1][0]

    def extend(
        self,
        news: Mapping[str, tuple[bytes, Callable[[], Iterator[Entry]]]],
        positions: list[tuple[str, str, WatchPosition]],
        pruned: Callable[[], Iterable[bytes]] | None = None,
    ) -> None:
        """All or nothing. For each cluster, `news` has the head to come and the entries that lead there."""

        def write(connection: _Connection) -> None:
            with connection.transaction(), connection.cursor() as cursor:
                for cluster, (head, entries) in sorted(news.items()):
                    _append(cursor, cluster, head, entries())
                if pruned:
                    _remove(cursor, pruned())
                query = """
                    INSERT INTO queuewhy_watch_positions VALUES (%s, %s, %s, %s) ON CONFLICT (cluster, kind)
                    DO UPDATE SET resource_version = excluded.resource_version, time = excluded.time
                    WHERE excluded.resource_version >= queuewhy_watch_positions.resource_version"""
                cursor.executemany(query, [(cluster, kind, *position) for cluster, kind, position in positions])

        self._do(write)

    def _rows(self, query: LiteralString, *values: object) -> list[tuple[Any, ...]]:
        return self._do(lambda connection: connection.execute(query, values).fetchall())

    def _do(self, action: Callable[[_Connection], Result]) -> Result:
        failure: psycopg.Error | None = None
        for pause in _PAUSES:
            time.sleep(pause)
            try:
                if self._connection is None:
                    self._connection = psycopg.connect(autocommit=True, **self._settings)
                    self._connection.execute(_SESSION)
                return action(self._connection)
            except psycopg.Error as error:
                failure = error
                if self._connection and not self._connection.broken:
                    break
                self.close()
        raise QueuewhyError(f"The shared log cannot be used: {str(failure).strip().splitlines()[0]}")


def diverged(cluster: str) -> QueuewhyError:
    return QueuewhyError(
        f"For the cluster {cluster!r}, the shared log does not continue the local copy: another writer came between, "
        "or the log was cut, changed or restored. Nothing was written. If this lasts, run `queuewhy log verify`, and "
        "name a new file with --db."
    )


def _entry(row: tuple[Any, ...]) -> Entry:
    return Entry(StoredEvent._make(row[:-2]), row[-2], row[-1])


def _append(cursor: psycopg.Cursor[tuple[Any, ...]], cluster: str, head: bytes, entries: Iterator[Entry]) -> None:
    query = """
        INSERT INTO queuewhy_clusters VALUES (%s, 0, 0)
        ON CONFLICT (cluster) DO UPDATE SET cluster = excluded.cluster RETURNING sequence, prunings"""
    ((sequence, prunings),) = cursor.execute(query, [cluster]).fetchall()
    query = "SELECT hash FROM queuewhy_events WHERE cluster = %s AND sequence = %s"
    stored, first = cursor.execute(query, [cluster, sequence]).fetchone(), next(entries)
    if stored == (head,):  # The commit went through, and its answer was lost.
        return
    if stored != (first.previous,) and sequence:
        raise diverged(cluster)
    with cursor.copy(f"COPY queuewhy_events (sequence, {_ENTRY}) FROM STDIN") as copy:
        for entry in chain([first], entries):
            sequence, prunings = sequence + 1, prunings + bool(entry.checkpoint)
            copy.write_row((sequence, *entry.row, entry.previous, entry.hash))
    query = "UPDATE queuewhy_clusters SET sequence = %s, prunings = %s WHERE cluster = %s"
    cursor.execute(query, [sequence, prunings, cluster])


def _remove(cursor: psycopg.Cursor[tuple[Any, ...]], hashes: Iterable[bytes]) -> None:
    """Only the table's owner can lift the guard, and no other session sees it lifted."""
    cursor.execute("CREATE TEMP TABLE pruned (hash bytea) ON COMMIT DROP")
    with cursor.copy("COPY pruned FROM STDIN") as copy:
        for digest in hashes:
            copy.write_row((digest,))
    cursor.execute("ALTER TABLE queuewhy_events DISABLE TRIGGER append_only")
    cursor.execute("DELETE FROM queuewhy_events e USING pruned WHERE e.hash = pruned.hash")
    cursor.execute("ALTER TABLE queuewhy_events ENABLE TRIGGER append_only")
