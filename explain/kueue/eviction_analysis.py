"""Works out what lay behind one eviction, from the state just before it."""

from collections import deque
from typing import NamedTuple

from ...events.cached import cached_property
from ...projector.history import once_per_history
from ...projector.kueue.contests import Sequel, sequel
from ...projector.kueue.evidence import Evidence
from ...projector.kueue.history import KueueHistory
from ...projector.queries.evictions import Judged
from ...projector.rows import EvictionRow, unpack
from ...rules.kueue.preemption.reasons import FAIR_SHARING, IN_QUEUE, REASONS, RECLAMATION, WHILE_BORROWING
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.snapshot import Snapshot, snapshot_of
from ...rules.kueue.verification.advice import Advice, advise
from ...rules.kueue.verification.reruns import Rerun, Reruns
from ...rules.kueue.verification.states import PlausibleState
from ...rules.kueue.workloads import demand_of
from ...rules.terms import FlavorResource
from ..amounts import in_order
from ..eviction_fields import PriorityComparison, compare_priorities
from .answers.evictions import PriorityPart, PriorityRole, Rule

_MOST_DECISIONS = 8


class ContestedQuota(NamedTuple):
    queue: ResourceNode  # the victim's
    keys: list[FlavorResource]
    is_partial: bool  # The queue held at least what the snapshot shows.


@once_per_history
def _recent_decisions(_: KueueHistory, most: int) -> deque[tuple[Evidence, Reruns]]:
    return deque(maxlen=most)


def _decision_of(history: KueueHistory, row: EvictionRow) -> tuple[Evidence, Reruns]:
    """A report may hold a hundred victims of one decision, and runs that again only once."""
    recent = _recent_decisions(history, _MOST_DECISIONS)
    if known := next((decision for decision in recent if decision[0].is_also_about(row)), None):
        return known
    evidence = Evidence(history, row)
    recent.appendleft((evidence, Reruns(evidence)))
    return recent[0]


class EvictionAnalysis:
    """The material from which either viewer's answer is built."""

    def __init__(self, history: KueueHistory, judged: Judged) -> None:
        self._history = history
        self._row, self._verdict = judged.eviction, judged.verdict
        self.evidence, self.reruns = _decision_of(history, self._row)
        self.is_preemption = self._row.reason == "Preempted"
        reported = self._row.preemption_reason
        self._reason = reported if reported in REASONS else self._verdict.derived_reason

    @cached_property
    def rerun(self) -> Rerun | None:
        """Kueue's decision, run again. None unless that takes this victim for this reason."""
        if self._verdict.verdict not in ("reproduced", "consistent"):
            return None
        result = self.reruns.choosing(self._row.uid)
        return result if result and result.reason == self._reason else None

    @property
    def recorded(self) -> PlausibleState | None:
        return next(self.reruns.recorded(self._row.uid), None)

    @cached_property
    def snapshot(self) -> Snapshot:
        if self.rerun:
            return self.rerun.plausible.snapshot
        setup = self.evidence.setup
        likeliest = setup.behaviours(self._row.wording or self._history.hint)[0]
        return snapshot_of(setup, likeliest, self.evidence.holders, nodes=self.evidence.nodes)

    @property
    def preempting_queue(self) -> ResourceNode | None:
        return self.snapshot.forest.queues.get(self._verdict.preemptor_queue or "")

    @cached_property
    def contested(self) -> ContestedQuota | None:
        """The quota that the eviction was about. None where the snapshot's numbers cannot be trusted."""
        row, snapshot = self._row, self.snapshot
        queue = snapshot.forest.queues.get(row.queue or "")
        if row.time < self._history.pruned_before or self._verdict.obstacle == "namespace-erased":
            return None
        if queue is None or row.held is None or row.uid not in snapshot.holdings:
            return None
        overcount = 0 if row.reconstructed else self.evidence.error(queue.name)
        if overcount > 0:  # Some workload that we count was gone.
            return None
        held = in_order(unpack(row.held))
        if self.rerun:
            # A preemptor without a place contests all that it asks for, so only what made its queue a borrower is told.
            decision = self.rerun.decision
            keys = [key for key in held if key in decision.short]
            contested = (key for key in held if key in decision.assignment.contested)
            keys = keys or [key for key in contested if snapshot.ledger.borrowed(queue, key)][:1]
        else:
            keys = [key for key in held if snapshot.ledger.borrowed(queue, key)]
        return ContestedQuota(queue, keys or held[:1], is_partial=row.reconstructed or overcount < 0)

    def took_more_than_borrowed(self, contested: ContestedQuota) -> bool:
        """A workload goes whole, so taking back a little may cost a queue some of its own quota too."""
        if contested.is_partial or self._reason in (IN_QUEUE, None) or self._verdict.verdict == "contradicted":
            return False
        ledger, queue = self.snapshot.ledger, contested.queue
        taken = [unpack(row.held) for row in self.evidence.fellows if row.held and row.queue == queue.name]
        borrowed = {key: amount for key in contested.keys if (amount := ledger.borrowed(queue, key))}
        return bool(borrowed) and all(sum(use.get(key, 0) for use in taken) > borrowed[key] for key in borrowed)

    @cached_property
    def rule(self) -> Rule | None:
        queue = self.preempting_queue
        if not self.is_preemption or self._verdict.verdict == "contradicted" or queue is None or self._reason is None:
            return None
        policy = queue.policy
        if self._reason == IN_QUEUE:
            rule = Rule(field="withinClusterQueue", value=policy.within_queue)
        elif self._reason == WHILE_BORROWING:
            rule = Rule(
                field="borrowWithinCohort",
                value=policy.borrow,
                threshold=policy.threshold,
                overrode_shares=self.snapshot.behaviour.fair_sharing,
            )
        else:
            rule = Rule(field="reclaimWithinCohort", value=policy.reclaim)
        return None if rule.value == "Never" else rule  # Then the policy that we know is not the one that applied.

    @property
    def priority(self) -> PriorityPart | None:
        if not self.is_preemption:
            return None
        compared = stated = self._verdict.preemptor_priority, self._row.priority
        if self.rerun and self.snapshot.behaviour.priority_boost:
            compared = self.rerun.plausible.demand.priority, self.rerun.plausible.victim.priority
        preemptor_was = compare_priorities(*compared)
        role = self._priority_role(preemptor_was)
        return PriorityPart(role=role, preemptor_was=preemptor_was, counts_boosts=compared != stated)

    @cached_property
    def sequel(self) -> Sequel | None:
        return sequel(self._history, self._row) if self.is_preemption else None

    def advice(self) -> list[Advice]:
        if self.rerun is None:
            return []
        snapshot, _, victim = self.rerun.plausible
        state = self._history.state_of(victim.uid, self._row.version)
        assert state is not None
        return advise(
            self.rerun, demand_of(victim.uid, state, victim.queue, snapshot.behaviour, snapshot.setup.options)
        )

    def _priority_role(self, preemptor_was: PriorityComparison | None) -> PriorityRole:
        if self._verdict.verdict == "contradicted":
            return "unknown"
        policy = self.rule.value if self.rule else None
        # Where the policy is not known, a preemptor without the higher priority shows that it needed none.
        takes_any_priority = policy == "Any" if policy is not None else preemptor_was in ("equal", "lower")
        if self._reason in (RECLAMATION, FAIR_SHARING) and takes_any_priority:
            return "none"
        if self._reason == IN_QUEUE and preemptor_was == "equal":
            return "equal-but-older"
        if self._reason == IN_QUEUE and preemptor_was == "higher":
            return "required"
        takes_only_lower = self._reason == WHILE_BORROWING or policy == "LowerPriority"
        return "required" if takes_only_lower and preemptor_was in ("higher", None) else "unknown"
