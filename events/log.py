"""The append-only log."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from sqlite_utils import Database

from .chain import GENESIS, ChainCheck, check_chain, link
from .event import COLUMNS, Event, from_row, to_row


class Position(NamedTuple):
    """How far a watch has come."""

    version: int
    time: int


class EventLog:
    """Appends join the caller's transaction."""

    def __init__(self, db: Database) -> None:
        self._connection = db.conn
        self._heads: dict[str, bytes] = {}

    def append(self, events: Iterable[Event]) -> None:
        rows: list[tuple[Any, ...]] = []
        for event in events:
            row = to_row(event)
            digest = self._heads[event.cluster] = link(self._head(event.cluster), row)
            rows.append((*row, digest))
        self._connection.executemany(f"INSERT INTO events ({COLUMNS}, hash) VALUES ({'?, ' * 11}?)", rows)

    def position(self) -> int:
        return self._connection.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()[0]

    def clusters(self, after: int = 0) -> list[str]:
        query = "SELECT DISTINCT cluster FROM events NOT INDEXED WHERE position > ? ORDER BY 1"
        return [cluster for (cluster,) in self._connection.execute(query, [after])]

    def of_object(self, cluster: str, uid: str, from_version: int = 0) -> list[Event]:
        where = "cluster = ? AND uid = ? AND resource_version >= ? ORDER BY resource_version, ordinal"
        return list(self._select(where, cluster, uid, from_version))

    def around(self, cluster: str, uid: str, type_name: str, version: int, count: int) -> list[Event]:
        """An object's nearest events of one type: `count` up to `version`, and as many after it."""
        where = "cluster = ? AND uid = ? AND type = ? AND resource_version {} ? ORDER BY resource_version {} LIMIT ?"
        values = cluster, uid, type_name, version, count
        before = list(self._select(where.format("<=", "DESC"), *values))
        return [*reversed(before), *self._select(where.format(">", "ASC"), *values)]

    def objects_since(self, cluster: str, version: int) -> Iterator[tuple[str, str]]:
        """The UID of each object with an event at or after `version`, and the type of its first event."""
        query = """
            SELECT uid, (SELECT type FROM events WHERE cluster = ?1 AND uid = changed.uid
                         ORDER BY resource_version, ordinal LIMIT 1)
            FROM (SELECT DISTINCT uid FROM events INDEXED BY events_in_source_order
                  WHERE cluster = ?1 AND resource_version >= ?2) changed"""
        return self._connection.execute(query, [cluster, version])

    def clock(self, cluster: str, version: int) -> int:
        """The latest time that the last few events up to `version` show to have passed."""
        query = """
            SELECT coalesce(max(time), 0) FROM (
                SELECT time FROM events WHERE cluster = ? AND resource_version <= ?
                ORDER BY resource_version DESC LIMIT 20)"""
        return self._connection.execute(query, [cluster, version]).fetchone()[0]

    def extent(self, cluster: str, after: int) -> tuple[int | None, int | None]:
        query = "SELECT min(time), max(time) FROM events NOT INDEXED WHERE position > ? AND cluster = ? AND time > 0"
        return self._connection.execute(query, [after, cluster]).fetchone()

    def at_version(self, cluster: str, version: int) -> list[Event]:
        return list(self._select("cluster = ? AND resource_version = ?", cluster, version))

    def last_version(self, cluster: str) -> int | None:
        query = "SELECT max(resource_version) FROM events WHERE cluster = ?"
        return self._connection.execute(query, [cluster]).fetchone()[0]

    def earliest_after(self, cluster: str, position: int) -> int:
        """How far back in source order the events after `position` reach.

        A listed configuration says since when it holds, which can be any time before its own place.
        """
        query = """
            SELECT min(iif(reconstructed AND type LIKE '%.configured', 0, resource_version))
            FROM events NOT INDEXED WHERE position > ? AND cluster = ?"""
        return self._connection.execute(query, [position, cluster]).fetchone()[0]

    def live_workloads(self, cluster: str, unchanged_since: int) -> Iterator[tuple[str, str]]:
        """The UID and namespace of each."""
        query = """
            SELECT uid, max(iif(type = 'workload.submitted', json_extract(data, '$.identity.namespace'), NULL))
                AS namespace
            FROM events WHERE cluster = ? GROUP BY uid
            HAVING namespace IS NOT NULL AND max(resource_version) <= ?
                AND NOT max(type IN ('object.deleted', 'workload.finished'))"""
        return self._connection.execute(query, [cluster, unchanged_since])

    def undeleted(self, cluster: str, first_type: str, unchanged_since: int) -> list[str]:
        """The objects that begin with an event of this type."""
        query = """
            SELECT uid FROM events WHERE cluster = ? GROUP BY uid
            HAVING max(type = ?) AND max(resource_version) <= ? AND NOT max(type = 'object.deleted')"""
        return [uid for (uid,) in self._connection.execute(query, [cluster, first_type, unchanged_since])]

    def end(self, cluster: str, family: str = "") -> Position | None:
        """Where the history of its objects ends, or of those whose event types begin with `family`."""
        query = """
            SELECT resource_version FROM events WHERE cluster = ? AND type LIKE ? || '%'
                AND type NOT IN ('scheduler.configured', 'workload.preemption-announced')
            ORDER BY resource_version DESC LIMIT 1"""
        row = self._connection.execute(query, [cluster, family]).fetchone()
        return Position(row[0], self.clock(cluster, row[0])) if row else None

    def watched_since(self, cluster: str) -> int | None:
        """The time of the first change to a workload that was seen as it happened."""
        query = """
            SELECT time FROM events WHERE cluster = ? AND NOT reconstructed AND type LIKE 'workload.%'
            ORDER BY resource_version LIMIT 1"""
        return next((time for (time,) in self._connection.execute(query, [cluster])), None)

    def positions(self, cluster: str) -> dict[str, Position]:
        query = "SELECT kind, resource_version, time FROM watch_positions WHERE cluster = ?"
        return {kind: Position(*rest) for kind, *rest in self._connection.execute(query, [cluster])}

    def save_positions(self, cluster: str, positions: dict[str, Position]) -> None:
        rows = [(cluster, kind, *position) for kind, position in positions.items()]
        self._connection.executemany("INSERT OR REPLACE INTO watch_positions VALUES (?, ?, ?, ?)", rows)

    def verify(self, saved_heads: Collection[str] = ()) -> ChainCheck:
        self._connection.text_factory = partial(str, errors="backslashreplace")  # Damage is a finding.
        try:
            rows = self._connection.execute(f"SELECT position, {COLUMNS}, hash FROM events ORDER BY position")
            return check_chain(((row[0], row[1:-1], row[-1]) for row in rows), saved_heads)
        finally:
            self._connection.text_factory = str

    def _head(self, cluster: str) -> bytes:
        if cluster in self._heads:
            return self._heads[cluster]
        query = "SELECT hash FROM events NOT INDEXED WHERE cluster = ? ORDER BY position DESC LIMIT 1"
        row = self._connection.execute(query, [cluster]).fetchone()
        return row[0] if row else GENESIS

    def _select(self, where: str, *values: object) -> Iterator[Event]:
        return map(from_row, self._connection.execute(f"SELECT {COLUMNS} FROM events WHERE {where}", values))
