"""Fits each observation of one object into what the log already holds of it.

Older history may arrive after newer. It is appended like anything else. The write that follows it was
compared with less than is now known, so that write is compared again, and its events are superseded.
Either order of loading then projects the same.
"""

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from ..event import Event, TimeSource, writes
from ..facts.base import DatedFact, Deleted, Fact
from ..facts.configuration import Configured
from ..facts.kueue.workloads import Evicted, QuotaReleased, Submitted
from ..facts.recording import Superseded
from ..states import State, advance
from .changes import changes

Stamp = tuple[int, TimeSource]


class Observation(NamedTuple):
    uid: str
    version: int
    state: State
    listed: bool
    written: Stamp  # when this version was written, as well as can be told
    spec_written: Stamp
    released: int | None = None


class _Write(NamedTuple):
    events: list[Event]
    state: State

    @property
    def version(self) -> int:
        return self.events[0].resource_version

    @property
    def reconstructed(self) -> bool:
        return self.events[0].reconstructed

    def as_observation(self) -> Observation:
        events = self.events
        stamps: list[Stamp] = [(event.time, event.time_source) for event in events]
        latest = max(stamps)
        spec = next((stamp for stamp, e in zip(stamps, events, strict=True) if isinstance(e.fact, Configured)), latest)
        released = next((e.time for e in events if isinstance(e.fact, QuotaReleased)), None)
        return Observation(events[0].uid, self.version, self.state, self.reconstructed, latest, spec, released)


class Timeline:
    """Moves forward only. Each method returns the events to append."""

    def __init__(self, cluster: str, scheduler: str, uid: str, stored: list[Event]) -> None:
        self._origin = cluster, scheduler, uid
        self._next_ordinal = {event.resource_version: event.ordinal + 1 for event in stored}
        self._ahead: deque[_Write] = deque()
        state = None
        for events in writes(stored):
            if state := _after(state, (event.fact for event in events)):
                self._ahead.append(_Write(events, state))
        self._learned = False  # something new, since the last stored write
        self.state: State | None = None
        self.version = -1

    def observe(self, seen: Observation) -> list[Event]:
        events: list[Event] = []
        while self._ahead and self._ahead[0].version < seen.version:
            events += self._pass(self._ahead.popleft(), still_exists=True)
        if not self._ahead or self._ahead[0].version > seen.version:
            return events + self._record(seen, None)
        stored = self._ahead.popleft()
        if self._learned or (stored.reconstructed and not seen.listed):
            return events + self._record(seen._replace(listed=seen.listed and stored.reconstructed), stored)
        return events + self._pass(stored)

    def vanish(self, version: int, when: Stamp) -> list[Event]:
        """The object is gone, at some point after all that is known of it."""
        events = self.close()
        if self.state is None or self.state.deleted:
            return events
        gone = self.state.apply(Deleted())
        version = max(version, self.version + 1)
        return events + self._record(Observation(self._origin[2], version, gone, True, when, when), None)

    def close(self) -> list[Event]:
        events: list[Event] = []
        while self._ahead:
            events += self._pass(self._ahead.popleft())
        return events

    def _pass(self, stored: _Write, still_exists: bool = False) -> list[Event]:
        if still_exists and stored.reconstructed and stored.state.deleted:  # Its place was a guess.
            seen = stored.as_observation()
            return self._record(seen._replace(state=replace(seen.state, deleted=False)), stored)
        if self._learned:
            return self._record(stored.as_observation(), stored)
        self.state = _after(self.state, (event.fact for event in stored.events))
        self.version = stored.version
        return []

    def _record(self, seen: Observation, stored: _Write | None) -> list[Event]:
        facts = changes(self.state, seen.state, seen.listed)
        # Whatever the source promised, a jump proves that writes were missed.
        jumped = self.state is None and len(facts) > 2
        reconstructed = seen.listed or jumped or any(isinstance(f, Evicted) and f.past for f in facts)
        self.state, self.version = _after(self.state, facts), seen.version
        self._learned = stored is None and (self._learned or bool(facts))
        if stored:
            if facts == [event.fact for event in stored.events] and reconstructed == stored.reconstructed:
                return []
            facts.insert(0, Superseded())
        first = self._next_ordinal.get(seen.version, 0)
        return [
            Event(*self._origin, seen.version, ordinal, *_stamp(fact, seen), reconstructed, fact)
            for ordinal, fact in enumerate(facts, first)
        ]


def _after(state: State | None, facts: Iterable[Fact]) -> State | None:
    for fact in facts:
        state = advance(state, fact)
    return state


def _stamp(fact: Fact, seen: Observation) -> Stamp:
    match fact:
        case DatedFact():
            return fact.at, "inferred" if isinstance(fact, Evicted) and fact.past else "object"
        case Submitted():
            return fact.identity.created, "object"
        case Configured():
            return seen.spec_written
        case QuotaReleased() if seen.released is not None:
            return seen.released, "object"
        case _:
            return seen.written
