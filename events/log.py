"""The append-only log."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from sqlite_utils import Database

from .chain import GENESIS, ChainCheck, check_chain, link
from .event import COLUMNS, Event, from_row, to_row

_SOURCE_ORDER = "ORDER BY resource_version, uid, ordinal"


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

    def in_source_order(self, cluster: str, from_version: int = 0) -> Iterator[Event]:
        return self._select(f"cluster = ? AND resource_version >= ? {_SOURCE_ORDER}", cluster, from_version)

    def of_object(self, cluster: str, uid: str) -> list[Event]:
        return list(self._select("cluster = ? AND uid = ? ORDER BY resource_version, ordinal", cluster, uid))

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

    def configuring(self, cluster: str) -> Iterator[Event]:
        """Every configuration in source order, and the events that may supersede one."""
        kinds = "(type LIKE '%.configured' OR type = 'recording.superseded')"
        return self._select(f"cluster = ? AND {kinds} {_SOURCE_ORDER}", cluster)

    def undeleted_workloads(self, cluster: str, unchanged_since: int) -> Iterator[tuple[str, str]]:
        """The UID and namespace of each."""
        query = """
            SELECT uid, max(iif(type = 'workload.submitted', json_extract(data, '$.identity.namespace'), NULL))
                AS namespace
            FROM events WHERE cluster = ? GROUP BY uid
            HAVING namespace IS NOT NULL AND max(resource_version) <= ? AND NOT max(type = 'object.deleted')"""
        return self._connection.execute(query, [cluster, unchanged_since])

    def verify(self, saved_heads: Collection[str] = ()) -> ChainCheck:
        rows = self._connection.execute(f"SELECT position, {COLUMNS}, hash FROM events ORDER BY position")
        return check_chain(((row[0], row[1:-1], row[-1]) for row in rows), saved_heads)

    def _head(self, cluster: str) -> bytes:
        if cluster in self._heads:
            return self._heads[cluster]
        query = "SELECT hash FROM events NOT INDEXED WHERE cluster = ? ORDER BY position DESC LIMIT 1"
        row = self._connection.execute(query, [cluster]).fetchone()
        return row[0] if row else GENESIS

    def _select(self, where: str, *values: object) -> Iterator[Event]:
        return map(from_row, self._connection.execute(f"SELECT {COLUMNS} FROM events WHERE {where}", values))
