"""The append-only log, and what sources and projectors ask of it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlite_utils import Database

from .chain import link
from .entry_store import EntryStore
from .event import COLUMNS, Event, Stream, from_columns, to_stored
from .facts.configuration import QueueReported
from .facts.recording import Pruned

_RECENT = 100
_IN_ORDER = "events INDEXED BY events_in_source_order WHERE cluster = ?1 AND scheduler = ?2"


class Reach(NamedTuple):
    """Of some events: the earliest in source order, and their times."""

    version: int
    backdated_to: int | None  # A listed configuration says since when it holds, which is before its own place.
    first_time: int | None
    last_time: int


class WatchPosition(NamedTuple):
    """How far a watch has come."""

    version: int
    time: int


class EventLog(EntryStore):
    """Appends join the caller's transaction."""

    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self._heads: dict[str, bytes] = {}

    def append(self, events: Iterable[Event]) -> None:
        rows: list[tuple[Any, ...]] = []
        for event in events:
            row = to_stored(event)
            digest = self._heads[event.cluster] = link(self._heads.get(event.cluster) or self.head(event.cluster), row)
            rows.append((*row, digest))
        self._connection.executemany(f"INSERT INTO events ({COLUMNS}, hash) VALUES ({'?, ' * 11}?)", rows)

    def count(self) -> int:
        return self._connection.execute("SELECT count(*) FROM events").fetchone()[0]

    def streams(self, after: int = 0) -> list[Stream]:
        """Those with events after a position, in the order in which they first have one."""
        query = (
            "SELECT cluster, scheduler FROM events NOT INDEXED WHERE position > ? GROUP BY 1, 2 ORDER BY min(position)"
        )
        return list(map(Stream._make, self._connection.execute(query, [after])))

    def of_object(self, cluster: str, uid: str, from_version: int = 0) -> list[Event]:
        where = "cluster = ? AND uid = ? AND resource_version >= ? ORDER BY resource_version, ordinal"
        return list(self._select(where, cluster, uid, from_version))

    def knows(self, cluster: str, uid: str) -> bool:
        return any(self._select("cluster = ? AND uid = ? LIMIT 1", cluster, uid))

    def shaping(self, cluster: str, uid: str, version: int) -> list[Event]:
        """All that shapes an object from `version` on. A queue's old reports are left out."""
        where = f"""
            cluster = ?1 AND uid = ?2 AND (type != '{QueueReported.type}' OR resource_version >= coalesce((
                SELECT resource_version FROM events WHERE cluster = ?1 AND uid = ?2 AND resource_version < ?3
                ORDER BY resource_version DESC LIMIT 1 OFFSET {_RECENT}), 0))
            ORDER BY resource_version, ordinal"""
        return list(self._select(where, cluster, uid, version))

    def around(self, cluster: str, uid: str, type_name: str, version: int, count: int) -> list[Event]:
        """An object's nearest events of one type: `count` up to `version`, and as many after it."""
        where = "cluster = ? AND uid = ? AND type = ? AND resource_version {} ? ORDER BY resource_version {} LIMIT ?"
        values = cluster, uid, type_name, version, count
        before = list(self._select(where.format("<=", "DESC"), *values))
        return [*reversed(before), *self._select(where.format(">", "ASC"), *values)]

    def objects_since(self, stream: Stream, version: int) -> Iterator[tuple[str, str]]:
        """The UID of each object with an event at or after `version`, and the type of its first event."""
        query = f"""
            SELECT uid, (SELECT type FROM events WHERE cluster = ?1 AND uid = changed.uid
                         ORDER BY resource_version, ordinal LIMIT 1)
            FROM (SELECT DISTINCT uid FROM {_IN_ORDER} AND resource_version >= ?3) changed"""
        return self._connection.execute(query, [*stream, version])

    def clock(self, stream: Stream, version: int) -> int:
        """The latest time that the last few events up to `version` show to have passed."""
        query = f"""
            SELECT coalesce(max(time), 0) FROM (
                SELECT time FROM {_IN_ORDER} AND resource_version <= ?3 ORDER BY resource_version DESC LIMIT 20)"""
        return self._connection.execute(query, [*stream, version]).fetchone()[0]

    def reach(self, stream: Stream, after: int) -> Reach:
        query = """
            SELECT min(resource_version),
                min(iif(reconstructed AND type LIKE '%.configured', iif(type LIKE 'scheduler.%', 0, time), NULL)),
                min(nullif(time, 0)), max(time)
            FROM events NOT INDEXED WHERE cluster = ? AND scheduler = ? AND position > ?"""
        return Reach._make(self._connection.execute(query, [*stream, after]).fetchone())

    def at_version(self, stream: Stream, version: int) -> list[Event]:
        return list(self._select("cluster = ? AND scheduler = ? AND resource_version = ?", *stream, version))

    def version_at(self, stream: Stream, time: int) -> int:
        """The first resourceVersion that is known to be of that time or later."""
        query = f"SELECT resource_version FROM {_IN_ORDER} AND time >= ?3 AND type != ?4 ORDER BY 1 LIMIT 1"
        return next((version for (version,) in self._connection.execute(query, [*stream, time, Pruned.type])), 2**62)

    def pruned_before(self, stream: Stream) -> int:
        found = self._select(f"cluster = ? AND uid GLOB '{Pruned.type}:*' AND +scheduler = ?", *stream)
        return max((event.fact.before for event in found if isinstance(event.fact, Pruned)), default=0)

    def last_version(self, stream: Stream) -> int | None:
        return self._connection.execute(f"SELECT max(resource_version) FROM {_IN_ORDER}", stream).fetchone()[0]

    def undeleted(self, stream: Stream, first_type: str, unchanged_since: int) -> list[str]:
        """The objects that begin with an event of this type."""
        query = """
            SELECT uid FROM events INDEXED BY events_by_key WHERE cluster = ? GROUP BY uid
            HAVING max(type = ?) AND max(resource_version) <= ? AND NOT max(type = 'object.deleted')"""
        return [uid for (uid,) in self._connection.execute(query, [stream.cluster, first_type, unchanged_since])]

    def end(self, stream: Stream, family: str = "") -> WatchPosition | None:
        """Where the history of its objects ends, or of those whose event types begin with `family`."""
        query = f"""
            SELECT resource_version FROM {_IN_ORDER} AND type LIKE ?3 || '%'
                AND type NOT IN ('scheduler.configured', 'log.pruned') AND type NOT LIKE '%-announced'
            ORDER BY resource_version DESC LIMIT 1"""
        row = self._connection.execute(query, [*stream, family]).fetchone()
        return WatchPosition(row[0], self.clock(stream, row[0])) if row else None

    def watched_since(self, stream: Stream, family: str) -> int | None:
        """The time of the first such event that was seen as it happened."""
        query = f"SELECT time FROM {_IN_ORDER} AND NOT reconstructed AND type LIKE ?3 || '%' ORDER BY resource_version"
        return next((time for (time,) in self._connection.execute(f"{query} LIMIT 1", [*stream, family])), None)

    def positions(self, cluster: str) -> dict[str, WatchPosition]:
        query = "SELECT kind, resource_version, time FROM watch_positions WHERE cluster = ?"
        return {kind: WatchPosition(*rest) for kind, *rest in self._connection.execute(query, [cluster])}

    def save_positions(self, cluster: str, positions: dict[str, WatchPosition]) -> None:
        rows = [(cluster, kind, *position) for kind, position in positions.items()]
        query = """
            INSERT INTO watch_positions VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
            SET resource_version = ?3, time = ?4 WHERE (?3, ?4) > (resource_version, time)"""
        self._connection.executemany(query, rows)

    def _select(self, where: str, *values: object) -> Iterator[Event]:
        return map(from_columns, self._connection.execute(f"SELECT {COLUMNS} FROM events WHERE {where}", values))
