"""Fits each observation of one object into what the log already holds of it.

Older history may arrive after newer. It is appended like anything else. The write that follows it was
compared with less than is now known, so that write is compared again, and its events are superseded.
Either order of loading then gives the same facts. That write stays marked as reconstructed, though, unless the
older history holds it too: nothing else shows that no write lies between the two.
"""

from collections import deque
from collections.abc import Iterable
from operator import attrgetter
from typing import Any, NamedTuple, cast

from msgspec.structs import replace

from ..event import Event, Stream, writes
from ..facts.base import Deleted, Facet, Fact
from ..facts.recording import Superseded
from ..states import State
from .changes import ANOTHER_KIND, Comparer
from .observation import Observation, Stamp

_IS_HINDSIGHT = attrgetter("is_hindsight")
_FACTS_AT_BIRTH = 2  # A first sighting that yields more is not of the object's creation.


class _StoredWrite(NamedTuple):
    """The events of one resourceVersion, and the state that they lead to."""

    events: list[Event]
    state: State

    @property
    def version(self) -> int:
        return self.events[0].resource_version

    @property
    def reconstructed(self) -> bool:
        return self.events[0].reconstructed

    def as_observation(self) -> Observation:
        stamps: dict[type[Fact], Stamp] = {type(event.fact): (event.time, event.time_source) for event in self.events}
        written = max(stamps.values())
        return Observation(self.events[0].uid, self.version, self.state, self.reconstructed, written, stamps)


class Timeline:
    """It moves forward only. Each method returns the events to append."""

    def __init__(self, stream: Stream, uid: str, stored: list[Event], comparer: Comparer) -> None:
        self._stream, self._uid, self._comparer = stream, uid, comparer
        self._next_ordinal = {event.resource_version: event.ordinal + 1 for event in stored}
        self._ahead: deque[_StoredWrite] = deque()  # those that it has not passed yet
        state = None
        for events in writes(stored):
            if state := self._after(state, (event.fact for event in events)):
                self._ahead.append(_StoredWrite(events, state))
        self._is_of_another_kind = bool(stored) and state is None
        self._has_learned = False  # something new, since the last stored write
        self.state: State | None = None
        self.version = -1

    def observe(self, seen: Observation) -> list[Event]:
        if self._is_of_another_kind:
            raise ValueError(ANOTHER_KIND)
        if not self._ahead:  # The usual case: a write after all that the log has seen.
            return self._record(seen, None)
        events: list[Event] = []
        while self._ahead and self._ahead[0].version < seen.version:
            events += self._pass(self._ahead.popleft(), still_exists=True)
        if not self._ahead or self._ahead[0].version > seen.version:
            return events + self._record(seen, None)
        # The log holds this very write already, as when a file is ingested twice.
        stored = self._ahead.popleft()
        if self._has_learned or self._tells_more(seen, stored):
            return events + self._record(replace(seen, listed=seen.listed and stored.reconstructed), stored)
        return events + self._pass(stored)

    def vanish(self, version: int, when: Stamp) -> list[Event]:
        """The object is gone, at some point after all that is known of it."""
        events = self.close()
        if self.state is None or self.state.deleted:
            return events
        gone = Observation(self._uid, max(version, self.version + 1), self.state.apply(Deleted()), True, when)
        return events + self._record(gone, None)

    def close(self) -> list[Event]:
        events: list[Event] = []
        while self._ahead:
            events += self._pass(self._ahead.popleft())
        return events

    def _tells_more(self, seen: Observation, stored: _StoredWrite) -> bool:
        """Whether a write that is stored already should be compared again."""
        # Format 1 kept a part of each pod and node, in a scheduler's stream.
        is_partial = stored.events[0].scheduler != self._stream.scheduler
        return is_partial or (stored.reconstructed and not seen.listed)

    def _pass(self, stored: _StoredWrite, still_exists: bool = False) -> list[Event]:
        if still_exists and stored.reconstructed and stored.state.deleted:  # The deletion's place was a guess.
            alive = replace(cast(Any, stored.state), deleted=False)
            return self._record(replace(stored.as_observation(), state=alive), stored)
        if self._has_learned:
            return self._record(stored.as_observation(), stored)
        self.state = self._after(self.state, (event.fact for event in stored.events))
        self.version = stored.version
        return []

    def _record(self, seen: Observation, stored: _StoredWrite | None) -> list[Event]:
        """`stored` is what the log holds of the same write."""
        facts = self._comparer.changes(self.state, seen.state, seen.listed)
        if not (facts or stored):  # Many writes change nothing that is kept.
            self.version = seen.version
            return []
        # Whatever the source promised, a jump proves that writes were missed.
        has_jumped = self.state is None and sum(not _extends_spec(fact) for fact in facts) > _FACTS_AT_BIRTH
        reconstructed = seen.listed or has_jumped or any(map(_IS_HINDSIGHT, facts))
        self.state, self.version = self._after(self.state, facts), seen.version
        self._has_learned = stored is None and (self._has_learned or bool(facts))
        if stored:
            if facts == [event.fact for event in stored.events] and reconstructed == stored.reconstructed:
                return []
            facts.insert(0, Superseded())
        cluster, scheduler = self._stream
        events: list[Event] = []
        for ordinal, fact in enumerate(facts, self._next_ordinal.get(seen.version, 0)):
            time, source = seen.stamp_of(fact)
            events.append(Event(cluster, scheduler, seen.uid, seen.version, ordinal, time, source, reconstructed, fact))
        return events

    def _after(self, state: State | None, facts: Iterable[Fact]) -> State | None:
        for fact in facts:
            state = self._comparer.begin(fact) if state is None else state.apply(fact)
        return state


def _extends_spec(fact: Fact) -> bool:
    return isinstance(fact, Facet) and fact.extends_spec
