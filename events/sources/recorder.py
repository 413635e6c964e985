"""Appends what each sighting adds to the history of one scheduler in one cluster."""

from ..event import Event, Stream
from ..facts.base import Fact
from ..facts.configuration import SchedulerConfigured
from ..facts.recording import GapKind, RecordingGap
from ..log import EventLog, WatchPosition
from ..states import State
from .objects import Sighting
from .source import Source
from .stamps import version_of
from .timeline import Observation, Stamp, Timeline

_OPEN_TIMELINES = 20_000
_BATCH = 1000
_LATEST = 2**62


class Recorder:
    def __init__(self, log: EventLog, cluster: str, source: Source) -> None:
        self._log, self.source, self.stream = log, source, Stream(cluster, source.name)
        self._timelines: dict[str, Timeline] = {}
        self._unwritten: list[Event] = []
        self._unwritten_uids: set[str] = set()
        self.appended = 0
        self.last_version = 0
        self.first_version: int | None = None
        self.first_time: int | None = None
        self.last_time = 0

    def record(self, sighting: Sighting) -> Observation | None:
        """Raises ValueError for an object that cannot be understood, and then appends nothing of it."""
        found = sighting.object
        if not sighting.exact:
            uid = found.details.uid if found.details else found.metadata.uid
            when: Stamp = (sighting.arrival, "arrival") if sighting.arrival else (self.last_time, "inferred")
            self.record_absence(uid, self.last_version + 1, when)
        elif found.involved_object or found.regarding:
            if announced := self.source.read_announcement(found):
                self.note(found.metadata.uid, version_of(found), (announced.at, "object"), announced)
        elif seen := self.source.observe(sighting):
            self._advance(seen.version, seen.written[0])
            timeline = self._timeline(seen.uid, seen.version)
            if seen.version < timeline.version:
                self._close(seen.uid)
                timeline = self._timeline(seen.uid, seen.version)
            if seen.version > timeline.version:
                self._append(timeline.observe(seen))
            if sighting.deleted:
                self.record_absence(seen.uid, self.last_version + 1, seen.written)
            return seen
        return None

    def note(self, subject: str, version: int, when: Stamp, fact: Fact) -> None:
        """Records a fact that belongs to no object's timeline, once for each subject."""
        if subject not in self._unwritten_uids and not self._log.knows(self.stream.cluster, subject):
            self._append([Event(*self.stream, subject, version, 0, *when, False, fact)])

    def note_gap(self, kind: GapKind, about: str, start: WatchPosition, end: WatchPosition) -> None:
        gap = RecordingGap(kind, until=end.time, last_version=end.version)
        subject = f"{kind}:{self.source.name}:{about}:{start.version}-{end.version}"
        self.note(subject, start.version, (start.time, "inferred"), gap)

    def configure(self, given: SchedulerConfigured, now: int | None = None) -> None:
        """Records the scheduler's version and options as holding from `now`, or the start of what was just read."""
        stored = self._stored(given.name)
        version = None if now else self.first_version
        if version is None:
            self.flush()
            version = (self._log.last_version(self.stream) or 0) + 1
        current = next((e.fact for e in reversed(stored) if e.resource_version <= version), None)
        if isinstance(current, SchedulerConfigured):
            given = given.or_else(current.version, current.options)
        if given != current:
            ordinal = sum(event.resource_version == version for event in stored)
            when = now or self.first_time or 0, "inferred"
            # Marked as reconstructed: it was told to us, and the first one also covers what came before.
            self._append([Event(*self.stream, given.name, version, ordinal, *when, True, given)])

    def record_absence(self, uid: str, version: int, when: Stamp) -> None:
        self._append(self._timeline(uid).vanish(version, when))
        self._close(uid)

    def end(self, family: str) -> WatchPosition | None:
        self.flush()
        return self._log.end(self.stream, family)

    def undeleted(self, first_type: str, unchanged_since: int) -> list[str]:
        self.flush()
        return self._log.undeleted(self.stream, first_type, unchanged_since)

    def state_of(self, uid: str) -> State | None:
        timeline = self._timeline(uid)
        self._close(uid)
        return timeline.state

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

    def _advance(self, version: int, time: int) -> None:
        if self.first_version is None or version < self.first_version:
            self.first_version, self.first_time = version, time
        self.last_version, self.last_time = max(self.last_version, version), max(self.last_time, time)

    def _timeline(self, uid: str, version: int = _LATEST) -> Timeline:
        if uid not in self._timelines:
            if len(self._timelines) >= _OPEN_TIMELINES:
                self._close(next(iter(self._timelines)))
            self._timelines[uid] = Timeline(*self.stream, uid, self._stored(uid, version))
        return self._timelines[uid]

    def _close(self, uid: str) -> None:
        self._append(self._timelines.pop(uid).close())

    def _append(self, events: list[Event]) -> None:
        if events:
            self._unwritten += events
            self._unwritten_uids.add(events[0].uid)
            if len(self._unwritten) >= _BATCH:
                self.flush()
