"""Works out why a workload waits, from the present state."""

from collections.abc import Mapping
from functools import cache, partial

from ...events.facts.kueue.state import WorkloadState
from ...projector.kueue.contests import Overtaking
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.idle import idle_holders
from ...projector.kueue.last_attempt import last_attempt
from ...projector.moment import LATEST
from ...projector.rows import EvictionRow, WorkloadRow
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.decision import decide
from ...rules.kueue.scheduling.flavors import Mode
from ...rules.kueue.setup import Setup
from ...rules.kueue.waiting.diagnosis import Diagnosis
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.holders import IdleHolder
from ...rules.kueue.waiting.in_line import diagnose
from ...rules.kueue.waiting.reported import reported_of, taken_at_its_word
from ...rules.kueue.waiting.shortfalls import holders_of
from ...rules.kueue.waiting.witnesses import cross_examined
from ...rules.kueue.workloads import Demand
from ...rules.terms import FlavorResource
from ..viewer import Viewer
from .answers.pending import IdleQuota


class PendingAnalysis:
    """The material from which either viewer's answer is built.

    `queue` is None if it was not recorded, or is not the viewer's own. The cause then rests on what Kueue reported.
    """

    def __init__(
        self,
        viewer: Viewer[KueueHistory],
        row: WorkloadRow,
        state: WorkloadState,
        queue: ResourceNode | None,
        overtaking: Overtaking | None,
    ) -> None:
        self._history = history = viewer.history
        self.uid, self.state, self.queue = row.uid, state, queue
        # A wait that has ended is seen as it was at its last moment, or as a later list shows it.
        self.is_over = history.moment != LATEST or state.deleted or state.finished is not None
        self.snapshot = snapshot = history.snapshot
        self.lines = history.lines
        self.demand: Demand | None = None  # set only if the workload is in line, and the answer rests on our rules
        self.position = 0
        self.evictions_for_it: list[EvictionRow] = []
        self.idle: dict[str, IdleHolder] = {}
        self.idle_quota: IdleQuota | None = None
        visible_setup = snapshot.setup if queue else Setup(snapshot.setup.local_queues.values())
        labels = _namespace_labels(viewer, row)
        diagnosis = why_not_in_line(visible_setup, state, labels) or _refused_by_selector(snapshot.setup, state, labels)
        if diagnosis is None and queue and (demand := self.lines.demand(row.uid, queue)):
            diagnosis = self._diagnose_in_line(demand, overtaking)
        self.diagnosis = diagnosis or taken_at_its_word(reported_of(state))

    def short_quotas(self, queue: ResourceNode) -> list[FlavorResource]:
        """The queue's quotas of which the workload is short."""
        return [shortfall.key for shortfall in self.diagnosis.shortfalls if shortfall.key in queue.quotas]

    def _diagnose_in_line(self, demand: Demand, overtaking: Overtaking | None) -> Diagnosis:
        history, snapshot = self._history, self.snapshot
        self.position = 1 + sum(1 for _ in self.lines.ahead_of(demand))
        self.evictions_for_it = history.evictions.made_for(demand.uid)
        draining = [row.uid for row in self.evictions_for_it if row.outcome == "draining"]
        derived = diagnose(snapshot, self.state, demand, self.lines, draining)
        if derived.cause == "insufficient-quota" and overtaking and not overtaking.had_preempted:
            winner = snapshot.holdings.get(overtaking.winner.uid)
            if winner and decide(snapshot.without([winner]), demand).mode == Mode.FIT:
                derived = derived._replace(cause="another-went-first")
        recall = cache(partial(last_attempt, history, demand, is_first_in_line=self.position == 1))
        diagnosis = cross_examined(snapshot, self.state, demand, derived, recall)
        if diagnosis.decision is None:
            return diagnosis
        self.demand = demand
        is_behind = diagnosis.cause == "behind-head"  # Then its blocker is the head, which holds nothing.
        holders = holders_of(snapshot, demand, diagnosis.shortfalls) if is_behind else diagnosis.blockers
        self.idle = idle_holders(history, holders)
        self.idle_quota = self._idle_quota(demand)
        return diagnosis._replace(is_unproven=True) if self.idle_quota and self.idle_quota.is_stuck else diagnosis

    def _idle_quota(self, demand: Demand) -> IdleQuota | None:
        """In a large cohort something is always idle, so it is told only if it matters, or is in the same queue."""
        snapshot, now = self.snapshot, self._history.time
        idle = [snapshot.holdings[uid] for uid in self.idle]
        is_enough = bool(idle) and decide(snapshot.without(idle), demand).mode == Mode.FIT
        if not is_enough and not any(holding.queue is demand.queue for holding in idle):
            return None
        stuck = {uid for uid, holder in self.idle.items() if holder.is_stuck(now)}
        only_stuck = snapshot.without(holding for uid, holding in snapshot.holdings.items() if uid not in stuck)
        return IdleQuota(
            kinds=sorted({holder.kind for holder in self.idle.values()}),
            is_enough=is_enough,
            is_stuck=bool(stuck) and not decide(only_stuck, demand).succeeds,
        )


def _refused_by_selector(setup: Setup, state: WorkloadState, labels: Mapping[str, str] | None) -> Diagnosis | None:
    """Of a stranger's queue a tenant may learn this much, which Kueue's own message would tell it too."""
    namespace = state.identity.namespace
    queue = setup.queue_of(namespace, state.terms.local_queue)
    if queue and setup.selects(queue, namespace, labels) is False:
        return Diagnosis("namespace-not-selected", (queue,))
    return None


def _namespace_labels(viewer: Viewer[KueueHistory], row: WorkloadRow) -> Mapping[str, str] | None:
    """A tenant's may come from the API server, and so be known without being recorded."""
    if viewer.tenancy:
        return viewer.tenancy.labels
    return viewer.history.cluster_objects.namespace_labels(row.namespace, viewer.history.moment)
