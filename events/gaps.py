"""The gaps in a stream's recording, and what is left of each once files have filled parts of it."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from .event import Event, Stream
from .facts.base import Fact, type_names
from .facts.configuration import SchedulerConfigured
from .facts.recording import Checkpoint, GapFilled, GapKind, RecordingGap, Superseded
from .log import EventLog, WatchPosition, sharing_a_clock

# These borrow a neighbour's resourceVersion for their place.
NO_WRITES = Checkpoint, GapFilled, RecordingGap, SchedulerConfigured, Superseded
WHOLE_FILE = "file"  # in the UID of a gap whose losses lie somewhere among a file's records
BETWEEN_FILES = "between-files"  # in that of a gap before a file that opens with no list


class Gap(NamedTuple):
    """The writes after `from_version` and up to `to_version` may not all have been seen."""

    uid: str
    kind: str
    from_version: int
    to_version: int
    from_time: int
    to_time: int
    of_kind: str = ""  # Where it concerns only one kind of object.
    last_write: int | None = None  # Where a list of all such objects ended it.

    @property
    def start(self) -> WatchPosition:
        return WatchPosition(self.from_version, self.from_time)

    @property
    def end(self) -> WatchPosition:
        return WatchPosition(self.to_version, self.to_time)

    @property
    def is_a_hole(self) -> bool:
        """Whether a whole stretch of writes is missing, and not only some records among those that were read."""
        is_after_a_cut = self.kind == "unreadable-records" and f":{WHOLE_FILE}:" not in self.uid
        is_between_files = is_after_a_cut or f":{BETWEEN_FILES}:" in self.uid
        return self.kind == "events-lost" or (is_between_files and self.to_version > self.from_version)

    def without(self, filled: GapFilled) -> Iterator["Gap"]:
        if filled.last_version < self.from_version or filled.first_version > self.to_version:
            yield self
            return
        if filled.first_version > self.from_version + 1:
            to_time = max(self.from_time, filled.since)
            yield self._replace(to_version=filled.first_version, to_time=to_time, last_write=None)
        if filled.last_version < self.to_version:
            yield self._replace(from_version=filled.last_version, from_time=min(self.to_time, filled.until))


class Write(NamedTuple):
    """What the log holds of one resourceVersion of an object."""

    uid: str
    version: int
    time: int
    reconstructed: bool
    first_type: str  # that of the object's first event, which tells its kind


class GapLog:
    def __init__(self, log: EventLog, stream: Stream) -> None:
        self._log, self._stream = log, stream

    def open_gaps(self, kinds: Sequence[str] = get_args(GapKind)) -> list[Gap]:
        """A gap's UID begins with its kind, and is indexed."""
        query = "SELECT DISTINCT uid FROM events WHERE cluster = ? AND uid GLOB ? AND +scheduler = ?"
        cluster, scheduler = self._stream
        rows = (row for kind in kinds for row in self._log.db.conn.execute(query, [cluster, f"{kind}:*", scheduler]))
        return [gap for (uid,) in list(rows) for gap in self.left_of(uid)]

    def left_of(self, uid: str) -> list[Gap]:
        """The parts of a gap that no file has filled."""
        return _left_of(self._log.of_object(self._stream.cluster, uid))

    def was_filled(self, uid: str) -> bool:
        """Wholly or in part."""
        return bool(self._log.having(self._stream.cluster, [uid], [GapFilled]))

    def missed_creation(self, uid: str, facts: Sequence[type[Fact]], created: int, first: int) -> WatchPosition | None:
        """Where the history of such objects ends before the resourceVersion `first`, if one was made unseen after that.

        None also if that is no news: the time was pruned, or has a gap already.
        """
        events = self._log.of_object(self._stream.cluster, uid)
        if not (events and events[0].resource_version >= first and events[0].reconstructed):
            return None
        end = self._log.end(self._stream, facts, before=first)
        if end is None or not self._log.pruned_before(self._stream) <= end.time < created:
            return None
        return None if any(gap.from_version <= end.version < gap.to_version for gap in self.open_gaps()) else end

    def writes(self, after: int, up_to: int) -> Iterator[Write]:
        """Between two resourceVersions, in the streams that share this one's clock. Those of each come in order."""
        query = f"""
            SELECT uid, resource_version, max(time), max(reconstructed), (
                SELECT type FROM events WHERE cluster = ?1 AND uid = e.uid
                    AND type NOT IN (SELECT value FROM json_each(?5)) ORDER BY resource_version, ordinal LIMIT 1)
            FROM events e INDEXED BY events_in_source_order
            WHERE cluster = ?1 AND scheduler = ?2 AND resource_version > ?3 AND resource_version <= ?4
                AND type NOT IN (SELECT value FROM json_each(?5))
                AND NOT EXISTS (
                    SELECT 1 FROM events WHERE cluster = ?1 AND uid = e.uid AND resource_version = e.resource_version
                        AND ordinal > e.ordinal AND type = '{Superseded.type}')
            GROUP BY resource_version, uid ORDER BY resource_version"""
        no_writes = json.dumps(type_names(*NO_WRITES))
        for sharer in sharing_a_clock(self._stream):
            yield from map(Write._make, self._log.db.conn.execute(query, [*sharer, after, up_to, no_writes]))

    def writes_of(self, first_fact: type[Fact], after: int, up_to: int) -> Iterator[Write]:
        """Those of the objects that begin with such a fact."""
        return (write for write in self.writes(after, up_to) if write.first_type == first_fact.type)


def _left_of(events: Iterable[Event]) -> list[Gap]:
    parts: list[Gap] = []
    for event in events:
        fact = event.fact
        if isinstance(fact, RecordingGap) and not fact.uids:
            span = event.resource_version, fact.last_version, event.time, fact.until
            parts = [Gap(event.uid, fact.kind, *span, fact.of_kind, fact.last_write)]
        elif isinstance(fact, GapFilled):
            parts = [part for gap in parts for part in gap.without(fact)]
    return parts
