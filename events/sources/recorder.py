"""Appends what each observation adds to one stream."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ..event import Event, Stream
from ..facts.base import Fact
from ..facts.configuration import SchedulerConfigured
from ..facts.recording import GapFilled, GapKind, RecordingGap
from ..facts.values import Identity
from ..gaps import Gap, GapLog
from ..log import EventLog, WatchPosition
from ..states import FacetState, State
from .changes import Comparer
from .observation import Observation, Stamp
from .timeline import Timeline

_OPEN_TIMELINES = 20_000
_BATCH = 1000
_LATEST = 2**62


@dataclass
class Extent:
    """What the observations so far have covered. The recorders of streams that share a clock share one."""

    first: WatchPosition | None = None
    last_version: int = 0
    last_time: int = 0

    @property
    def last(self) -> WatchPosition:
        return WatchPosition(self.last_version, self.last_time)

    def include(self, version: int, time: int) -> None:
        if self.first is None or version < self.first.version:
            self.first = WatchPosition(version, time)
        if version > self.last_version:
            self.last_version = version
        if time > self.last_time:
            self.last_time = time


class Recorder:
    def __init__(
        self, log: EventLog, stream: Stream, comparer: Comparer, extent: Extent, label_keys: Iterable[str] = ()
    ) -> None:
        self._log, self._comparer = log, comparer
        self.stream, self.extent = stream, extent
        self.gaps = GapLog(log, stream)
        self.label_keys = tuple(sorted(set(label_keys)))
        self._timelines: dict[str, Timeline] = {}
        self._unwritten: list[Event] = []
        self._unwritten_uids: set[str] = set()
        self.appended = 0

    def record(self, seen: Observation) -> None:
        """Raises ValueError for a state that does not fit the object's history."""
        self.extent.include(seen.version, seen.written[0])
        timeline = self._timelines.get(seen.uid) or self._timeline(seen.uid, seen.version)
        if seen.version < timeline.version:  # Older history has to start from the beginning.
            self._close(seen.uid)
            timeline = self._timeline(seen.uid, seen.version)
        if seen.version > timeline.version:
            self._append(timeline.observe(seen))
        if seen.state.deleted:
            self.record_absence(seen.uid, self.extent.last_version + 1, seen.written)

    def record_absence(self, uid: str, version: int, when: Stamp) -> None:
        self._append(self._timeline(uid).vanish(version, when))
        self._close(uid)

    def note(self, subject: str, version: int, when: Stamp, fact: Fact) -> None:
        """Records a fact that belongs to no object's timeline, once for each subject."""
        if not self.knows(subject):
            self._append([Event(*self.stream, subject, version, 0, *when, False, fact)])

    def knows(self, uid: str) -> bool:
        is_open = uid in self._timelines and self._timelines[uid].state is not None
        return is_open or uid in self._unwritten_uids or self._log.knows(self.stream.cluster, uid)

    def note_gap(
        self,
        kind: GapKind,
        about: str,
        start: WatchPosition,
        end: WatchPosition,
        of_kind: str = "",
        last_write: int | None = None,
    ) -> None:
        """`about` tells apart the gaps of one extent. `of_kind` names the only kind of object that it concerns."""
        gap = RecordingGap(kind, until=end.time, last_version=end.version, of_kind=of_kind, last_write=last_write)
        subject = f"{kind}:{self.stream.scheduler}:{about}:{start.version}-{end.version}"
        self.note(subject, start.version, (start.time, "inferred"), gap)
        self.flush()

    def fill_gap(self, gap: Gap, filled: GapFilled) -> None:
        last = self._stored(gap.uid)[-1]
        self._append([replace(last, ordinal=last.ordinal + 1, fact=filled)])
        self.flush()

    def configure(self, given: SchedulerConfigured, now: int | None = None, keeps_version: bool = True) -> None:
        """Records the scheduler's version and options as holding from `now`, or the start of what was just read.

        What is not given stays as it was. Without `keeps_version`, a version that is not given becomes unknown.
        """
        stored = self._stored(given.name)
        if now or self.extent.first is None:
            self.flush()
            version, time = (self._log.last_version(self.stream) or 0) + 1, now or 0
        else:
            version, time = self.extent.first
        current = next((event.fact for event in reversed(stored) if event.resource_version <= version), None)
        if isinstance(current, SchedulerConfigured):
            given = given.or_else(current.version if keeps_version else None, current.options, current.gates)
        if given != (current or SchedulerConfigured(given.name)):
            ordinal = sum(event.resource_version == version for event in stored)
            # It is marked as reconstructed: it was told to us, and the first one also covers what came before.
            self._append([Event(*self.stream, given.name, version, ordinal, time, "inferred", True, given)])

    def end(self, facts: Sequence[type[Fact]]) -> WatchPosition | None:
        """Where the history of the objects that have such facts ends."""
        self.flush()
        return self._log.end(self.stream, facts)

    def undeleted(self, first_fact: type[Fact], unchanged_since: int) -> list[str]:
        self.flush()
        return self._log.undeleted(self.stream.cluster, first_fact, unchanged_since)

    def state_of(self, uid: str) -> State | None:
        timeline = self._timeline(uid)
        self._close(uid)
        return timeline.state

    def namespace_of(self, uid: str) -> str | None:
        state = self.state_of(uid)
        holder = state.first if isinstance(state, FacetState) else state
        identity = getattr(holder, "identity", None)  # A scheduler's own type of state may have one too.
        return identity.namespace if isinstance(identity, Identity) else None

    def close(self) -> None:
        for uid in list(self._timelines):
            self._close(uid)
        self.flush()

    def flush(self) -> None:
        """Events are appended in batches, and the last batch only by this."""
        self._log.append(self._unwritten)
        self.appended += len(self._unwritten)
        self._unwritten, self._unwritten_uids = [], set()

    def _stored(self, uid: str, version: int = _LATEST) -> list[Event]:
        if uid in self._unwritten_uids:
            self.flush()
        return self._log.shaping(self.stream.cluster, uid, version)

    def _timeline(self, uid: str, version: int = _LATEST) -> Timeline:
        if uid not in self._timelines:
            if len(self._timelines) >= _OPEN_TIMELINES:
                self._close(next(iter(self._timelines)))
            self._timelines[uid] = Timeline(self.stream, uid, self._stored(uid, version), self._comparer)
        return self._timelines[uid]

    def _close(self, uid: str) -> None:
        self._append(self._timelines.pop(uid).close())

    def _append(self, events: list[Event]) -> None:
        if events:
            self._unwritten += events
            self._unwritten_uids.add(events[0].uid)
            if len(self._unwritten) >= _BATCH:
                self.flush()
