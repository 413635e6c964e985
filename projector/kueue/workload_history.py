"""One Workload at any resourceVersion. A job in a loop has thousands of events, and is asked about for each round."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from msgspec.structs import replace

from ...events.cached import cached_property
from ...events.event import Event
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState

_VERSION = attrgetter("resource_version")


class WorkloadHistory:
    def __init__(self, events: list[Event]) -> None:
        """The events come in source order, less those that were superseded."""
        self.events = events
        first = events[0].fact if events else None
        # After each event, as far as anyone has asked.
        self._states = [WorkloadState.start(first)] if isinstance(first, facts.Submitted) else []

    def state_at(self, version: int) -> WorkloadState | None:
        """The state after `version`, or as first seen if that is later.

        Kueue writes its own totals only after an attempt, so they are taken from just afterwards if need be.
        """
        if not self._states:
            return None
        events = self.events
        count = bisect_right(events, max(version, events[0].resource_version), key=_VERSION)
        state = self._state_after(count)
        for index in range(count, len(events)):
            fact = events[index].fact
            if isinstance(fact, facts.Resized | facts.PodsReclaimed) or state.computed.totals:
                break
            if isinstance(fact, facts.RequestsComputed):
                state = state.apply(fact)
            elif isinstance(fact, facts.QuotaReserved):
                return replace(state, computed=_as_reserved(state, fact))
        return state

    def was_written_between(self, low: int, high: int) -> bool:
        """By Kueue, and at neither of these resourceVersions."""
        events = self._by_the_scheduler
        return bisect_right(events, low, key=_VERSION) < bisect_left(events, high, key=_VERSION)

    def message_after(self, version: int) -> str:
        """Why Kueue left it pending in its next write, if that write says so."""
        events = self._by_the_scheduler
        start = bisect_right(events, version, key=_VERSION)
        end = bisect_right(events, events[start].resource_version, key=_VERSION) if start < len(events) else start
        return next(
            (event.fact.message for event in events[start:end] if isinstance(event.fact, facts.LeftPending)), ""
        )

    def settled_before(self, version: int) -> int:
        """Its events from `version` on say nothing new about the preemptions that were made for it before this one.

        Such a verdict takes Kueue's next write, its first totals, and for want of better the queue that it starts in.
        """
        count = bisect_left(self.events, version, key=_VERSION)
        has_totals = bool(self._states and count and self._state_after(count).computed.totals)
        if not has_totals or any(isinstance(event.fact, facts.QuotaReserved) for event in self.events[count:]):
            return 0
        events = self._by_the_scheduler
        return events[bisect_left(events, version, key=_VERSION) - 1].resource_version

    @cached_property
    def _by_the_scheduler(self) -> list[Event]:
        """The job's own controller writes PodsReady, at any time."""
        return [event for event in self.events if type(event.fact) is not facts.ReadinessChanged]

    def _state_after(self, count: int) -> WorkloadState:
        for event in self.events[len(self._states) : count]:
            state = self._states[-1].apply(event.fact)
            has_other_totals = isinstance(event.fact, facts.Resized | facts.PodsReclaimed)
            self._states.append(state.apply(facts.RequestsComputed()) if has_other_totals else state)
        return self._states[count - 1]


def _as_reserved(state: WorkloadState, reservation: facts.QuotaReserved) -> facts.RequestsComputed:
    """A reservation shows the totals of the pod sets that it admitted whole."""
    finished = state.reclaimed.counts
    counts = {pod_set.name: pod_set.count - finished.get(pod_set.name, 0) for pod_set in state.size.pod_sets}
    whole = (pod_set for pod_set in reservation.assignments if pod_set.count in (None, counts.get(pod_set.name)))
    return facts.RequestsComputed(totals={pod_set.name: pod_set.usage for pod_set in whole})
