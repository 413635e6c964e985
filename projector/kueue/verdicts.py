"""Gives each of Kueue's evictions its row of verdict."""

from ...rules.kueue.verification.reruns import Reruns
from ...rules.kueue.verification.verdicts import judge
from ..erased import ErasedHistory, unverifiable
from ..moment import Moment
from ..rows import EvictionRow, VerdictRow
from .evidence import Evidence
from .history import KueueHistory
from .holdings import HoldingsSweep


class Judge:
    """It is quickest on evictions in source order, in which the victims of one decision follow each other."""

    def __init__(self, history: KueueHistory) -> None:
        self._history = history
        self._sweep, self._erased = HoldingsSweep(history), ErasedHistory(history.log, history.stream)
        self._last_decision: tuple[Evidence, Reruns] | None = None

    def verdict_on(self, eviction: EvictionRow) -> VerdictRow:
        history, erased = self._history, self._erased
        queue = history.settings.at(Moment.after(eviction.version, eviction.time)).queues.get(eviction.queue or "")
        cohort = queue.parent if queue else None
        if eviction.reason != "Preempted":
            return VerdictRow(eviction.id, cohort)
        evidence, reruns = self._decision_of(eviction)
        preemptor, priority = evidence.preemptor, eviction.said_priority
        preempting_queue = preemptor.queue if preemptor else eviction.said_queue
        if preempting_queue is None and eviction.preemption_reason == "InClusterQueue":
            preempting_queue = eviction.queue
        if preemptor and not eviction.reconstructed:  # A list shows today's priority, which may have been changed.
            priority = preemptor.state.priority.priority
        known = eviction.id, cohort, preempting_queue, priority
        if eviction.time < history.pruned_before:
            return VerdictRow(*known, "unverifiable", obstacle="pruned")
        # Under a topology, queues also compete for nodes.
        if erased.bears_on(eviction, None if evidence.setup.topology_flavors else lambda: evidence.queues):
            return unverifiable(VerdictRow(*known))
        verdict = VerdictRow(*known, *judge(reruns, eviction.uid, eviction.preemption_reason))
        return erased.without_false_alarm(verdict, eviction.time)

    def _decision_of(self, eviction: EvictionRow) -> tuple[Evidence, Reruns]:
        if self._last_decision is None or not self._last_decision[0].is_also_about(eviction):
            evidence = Evidence(self._history, eviction, self._sweep)
            self._last_decision = evidence, Reruns(evidence)
        return self._last_decision
