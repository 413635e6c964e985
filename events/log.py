"""The append-only log, and what sources and projectors ask of it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar, cast

from msgspec.json import encode

from .chain import link
from .entry_store import EntryStore
from .event import COLUMNS, Event, Stream, from_columns, read_fact, to_columns
from .facts.base import Announcement, Fact, type_names
from .facts.cluster import RemovalAudited
from .facts.configuration import Configured, QueueReported, SchedulerConfigured
from .facts.erasure import Erased, ErasureListed
from .facts.recording import Checkpoint, Pruned
from .facts.totals import UseTotalled
from .migrations import IS_INDEXED_SPEC
from .schedulers import sharing_a_clock_with
from .undeleted import Undeleted

_RECENT_REPORTS = 100
_CLOCK_EVENTS = 20
_ROWS_AT_ONCE = 32
_NEVER = 2**62  # as a resourceVersion
_LOG_NOTES = Checkpoint, UseTotalled  # No write to the cluster caused these, so they do not show how far time has come.
_IS_NO_LOG_NOTE = " AND ".join(f"type != '{name}'" for name in type_names(*_LOG_NOTES))
_IN_ORDER = "events INDEXED BY events_in_source_order WHERE cluster = ?1 AND scheduler = ?2"

ErasureNote = TypeVar("ErasureNote", Erased, ErasureListed)


class Reach(NamedTuple):
    """How far back some events reach in source order, and the times that they cover."""

    version: int
    backdated_to: int | None  # A listed configuration says since when it holds, which is before its own place.
    first_time: int | None
    last_time: int


class WatchPosition(NamedTuple):
    """How far a watch has come."""

    version: int
    time: int


class EventLog(EntryStore):
    """Appends join the caller's transaction. A `position` counts events, and a `version` is a resourceVersion."""

    def append(self, events: Iterable[Event]) -> None:
        rows: list[tuple[Any, ...]] = []
        heads: dict[str, bytes] = {}
        for event in events:
            stored = to_columns(event)
            previous = heads.get(event.cluster) or self.head(event.cluster)
            heads[event.cluster] = digest = link(previous, stored)
            rows.append((*stored, digest))
        if rows:
            self.insert(rows)

    def insert(self, rows: list[tuple[Any, ...]]) -> None:
        """Each is a stored event and its hash. The log's triggers make each statement costly, so one takes many."""
        marks = f"({', '.join('?' * len(rows[0]))})"
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            statement = f"INSERT INTO events ({COLUMNS}, hash) VALUES {', '.join([marks] * len(some))}"
            self._connection.execute(statement, list(chain.from_iterable(some)))

    def count(self) -> int:
        return self._connection.execute("SELECT count(*) FROM events").fetchone()[0]

    def streams(self, after: int = 0) -> list[Stream]:
        """Those with events after a position, in the order in which they first have one."""
        query = "SELECT DISTINCT cluster, scheduler FROM events NOT INDEXED WHERE position > ? ORDER BY position"
        return list(map(Stream._make, self._connection.execute(query, [after])))

    def of_object(self, cluster: str, uid: str, from_version: int = 0, to_version: int = _NEVER) -> list[Event]:
        where = "cluster = ? AND uid = ? AND resource_version BETWEEN ? AND ? ORDER BY resource_version, ordinal"
        return list(self._select(where, cluster, uid, from_version, to_version))

    def with_inferred_times(self, stream: Stream, from_version: int, to_version: int) -> list[str]:
        """The UIDs of the objects with an event in this range that is dated by the events before it."""
        query = f"""
            SELECT DISTINCT uid FROM {_IN_ORDER} AND resource_version BETWEEN ?3 AND ?4 AND time_source = 'inferred'"""
        return [uid for (uid,) in self._connection.execute(query, [*stream, from_version, to_version])]

    def having(self, cluster: str, uids: Iterable[str], facts: Sequence[type[Fact]]) -> list[str]:
        """Those of the objects that have an event with one of these facts."""
        query = """
            SELECT value FROM json_each(?2) objects WHERE EXISTS (
                SELECT 1 FROM events INDEXED BY events_by_key
                WHERE cluster = ?1 AND uid = objects.value AND events.type IN (SELECT value FROM json_each(?3)))"""
        return [uid for (uid,) in self._connection.execute(query, [cluster, json.dumps(list(uids)), _as_json(facts)])]

    def knows(self, cluster: str, uid: str) -> bool:
        query = "SELECT 1 FROM events WHERE cluster = ? AND uid = ? LIMIT 1"
        return self._connection.execute(query, [cluster, uid]).fetchone() is not None

    def shaping(self, cluster: str, uid: str, version: int) -> list[Event]:
        """All the events that shape an object from `version` on. A queue's old reports are left out."""
        where = f"""
            cluster = ?1 AND uid = ?2 AND resource_version >= coalesce((
                SELECT resource_version FROM events WHERE cluster = ?1 AND uid = ?2 AND resource_version < ?3
                ORDER BY resource_version DESC LIMIT 1 OFFSET {_RECENT_REPORTS}), 0)
            ORDER BY resource_version, ordinal"""
        recent = list(self._select(where, cluster, uid, version))
        return recent if len(recent) <= _RECENT_REPORTS else [*self._shaping_before(recent), *recent]

    def _shaping_before(self, recent: list[Event]) -> Iterator[Event]:
        """A queue has a report for each job that it ever ran, so its specs are found by an index of their own."""
        first = recent[0]
        values = first.cluster, first.uid, first.resource_version
        specs = f"""
            SELECT resource_version FROM events INDEXED BY events_of_specs
            WHERE cluster = ?1 AND uid = ?2 AND {IS_INDEXED_SPEC} AND resource_version < ?3"""
        has_reports = any(isinstance(event.fact, QueueReported) for event in recent)
        versions = f"IN ({specs})" if has_reports and self._connection.execute(specs, values).fetchall() else "< ?3"
        where = f"cluster = ?1 AND uid = ?2 AND resource_version {versions} AND type != '{QueueReported.type}'"
        return self._select(f"{where} ORDER BY resource_version, ordinal", *values)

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
                SELECT time FROM {_IN_ORDER} AND resource_version <= ?3
                    AND (resource_version OR type != '{RemovalAudited.type}')
                    AND {_IS_NO_LOG_NOTE}
                ORDER BY resource_version DESC LIMIT {_CLOCK_EVENTS})"""
        asked = ([*sharer, version] for sharer in sharing_a_clock(stream))
        return max(self._connection.execute(query, values).fetchone()[0] for values in asked)

    def reach(self, stream: Stream, after: int) -> Reach | None:
        """Of the events after a position. None if there are none."""
        backdated = "reconstructed AND type IN (SELECT value FROM json_each(?4))"
        query = f"""
            SELECT min(resource_version),
                min(iif({backdated}, iif(type = '{SchedulerConfigured.type}', 0, time), NULL)),
                min(nullif(time, 0)), max(time)
            FROM events NOT INDEXED WHERE cluster = ?1 AND scheduler = ?2 AND position > ?3 GROUP BY cluster"""
        row = self._connection.execute(query, [*stream, after, _as_json([Configured])]).fetchone()
        return row and Reach._make(row)

    def reaches_far_back(self, after: int) -> bool:
        """Whether the events after a position come, in source order, before more of the others than they number."""
        query = f"SELECT 1 FROM {_IN_ORDER} AND resource_version >= ?3 LIMIT 1 OFFSET ?4"
        new = self.position() - after
        reaches = ((stream, self.reach(stream, after)) for stream in self.streams(after))
        asked = (
            [*sharer, reach.version, 2 * new] for one, reach in reaches if reach for sharer in sharing_a_clock(one)
        )
        return any(self._connection.execute(query, values).fetchone() for values in asked)

    def at_version(self, stream: Stream, version: int) -> list[Event]:
        return list(self._select("cluster = ? AND scheduler = ? AND resource_version = ?", *stream, version))

    def version_at(self, stream: Stream, time: int) -> int:
        """The first resourceVersion that is known to be of that time or later."""
        query = f"""
            SELECT resource_version FROM {_IN_ORDER} AND time >= ?3 AND {_IS_NO_LOG_NOTE} ORDER BY 1 LIMIT 1"""
        row = self._connection.execute(query, [*stream, time]).fetchone()
        return row[0] if row else _NEVER

    def pruned_before(self, stream: Stream) -> int:
        checkpoints = self._select(f"cluster = ? AND uid GLOB '{Pruned.type}:*' AND +scheduler = ?", *stream)
        return max((event.fact.before for event in checkpoints if isinstance(event.fact, Pruned)), default=0)

    def erasures(self, cluster: str, note_type: type[ErasureNote]) -> list[ErasureNote]:
        notes = self._select(f"cluster = ? AND uid GLOB '{note_type.type}:*' AND +type = ?", cluster, note_type.type)
        return [cast(ErasureNote, event.fact) for event in notes]

    def erased_in(self, stream: Stream) -> list[Erased]:
        """An erasure reaches back, so it is found even where later events are hidden from a question."""
        query = "SELECT version, data FROM main.events WHERE cluster = ? AND uid GLOB ? AND +type = ?"
        rows = self._connection.execute(query, [stream.cluster, f"{Erased.type}:{stream.scheduler}:*", Erased.type])
        return [cast(Erased, read_fact(Erased.type, version, data)) for version, data in rows]

    def containing(self, cluster: str, text: str) -> Iterator[Event]:
        """The events that have this text anywhere in their facts. It reads the whole log."""
        return self._select("+cluster = ? AND instr(data, ?)", cluster, encode(text).decode()[1:-1])

    def of_types(self, cluster: str, facts: Sequence[type[Fact]]) -> Iterator[Event]:
        """It reads the whole log."""
        return self._select("+cluster = ? AND type IN (SELECT value FROM json_each(?))", cluster, _as_json(facts))

    def last_version(self, stream: Stream) -> int | None:
        return self._connection.execute(f"SELECT max(resource_version) FROM {_IN_ORDER}", stream).fetchone()[0]

    def borrowed_version(self, stream: Stream) -> int:
        """For a checkpoint or a total. It is the very last, so that nothing is projected again for them."""
        return max(self.last_version(sharer) or 0 for sharer in sharing_a_clock(stream))

    def undeleted(self, cluster: str, first_fact: type[Fact], unchanged_since: int) -> list[str]:
        """The UIDs of the objects that begin with such a fact, and have no event after a version."""
        return Undeleted(self.db).unchanged_since(cluster, first_fact, unchanged_since)

    def end(self, stream: Stream, facts: Sequence[type[Fact]] = (Fact,), before: int = _NEVER) -> WatchPosition | None:
        """Where the history of the objects ends, or of those that have such facts, `before` a resourceVersion."""
        query = f"""
            SELECT resource_version FROM {_IN_ORDER} AND resource_version < ?5
                AND type IN (SELECT value FROM json_each(?3) EXCEPT SELECT value FROM json_each(?4))
            ORDER BY resource_version DESC LIMIT 1"""
        # These are no writes of a watched object, so their resourceVersions say nothing of how far a watch came.
        types = _as_json(facts), _as_json([SchedulerConfigured, *_LOG_NOTES, Announcement, RemovalAudited])
        asked = ([*sharer, *types, before] for sharer in sharing_a_clock(stream))
        rows = (row for values in asked for row in self._connection.execute(query, values))
        version = max((version for (version,) in rows), default=None)
        return None if version is None else WatchPosition(version, self.clock(stream, version))

    def watched_since(self, stream: Stream, facts: Sequence[type[Fact]]) -> int | None:
        """The time of the first such fact that was seen as it happened."""
        query = f"""
            SELECT resource_version, time FROM {_IN_ORDER}
                AND NOT reconstructed AND type IN (SELECT value FROM json_each(?3))
            ORDER BY resource_version LIMIT 1"""
        asked = ([*sharer, _as_json(facts)] for sharer in sharing_a_clock(stream))
        firsts = [row for values in asked for row in self._connection.execute(query, values)]
        _, time = min(firsts, default=(None, None))
        return time

    def positions(self, cluster: str) -> dict[str, WatchPosition]:
        """Of each watch, by the name of its kind."""
        query = "SELECT kind, resource_version, time FROM watch_positions WHERE cluster = ?"
        return {
            kind: WatchPosition(version, time) for kind, version, time in self._connection.execute(query, [cluster])
        }

    def save_positions(self, cluster: str, positions: dict[str, WatchPosition]) -> None:
        rows = [(cluster, kind, *position) for kind, position in positions.items()]
        query = """
            INSERT INTO watch_positions VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE
            SET resource_version = ?3, time = ?4 WHERE (?3, ?4) > (resource_version, time)"""
        self._connection.executemany(query, rows)

    def _select(self, where: str, *values: object) -> Iterator[Event]:
        return map(from_columns, self._connection.execute(f"SELECT {COLUMNS} FROM events WHERE {where}", values))


def sharing_a_clock(stream: Stream) -> list[Stream]:
    """The stream itself is among them."""
    return [Stream(stream.cluster, name) for name in sharing_a_clock_with(stream.scheduler)]


def _as_json(facts: Sequence[type[Fact]]) -> str:
    return json.dumps(type_names(*facts))
