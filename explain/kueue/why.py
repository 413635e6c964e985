"""Builds the answer about one workload, for a tenant or for an administrator."""

from functools import cached_property

from ...events.times import to_datetime
from ...projector.kueue.contests import Overtaking, last_overtaking
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.mismatches import mismatches
from ...projector.moment import FOREVER
from ...projector.queries.evictions import Judged
from ...projector.rows import WorkloadRow
from ...rules.kueue.preemption.exposure import risks
from ...rules.kueue.quota.tree import ResourceNode
from ..amounts import in_order
from ..answers.base import Note
from ..explanation_fields import ExplanationFields, explanation_fields, with_depth
from ..notes import note
from ..periods import Period
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers.explanations import AdminExplanation, Exposure, Overtaken, PodsLost, Risk, TenantExplanation
from .evictions import admin_eviction, loop_lengths, tenant_eviction
from .pending import admin_pending, tenant_pending
from .pending_analysis import PendingAnalysis
from .queues import quota_use


class _KueueFields(ExplanationFields):
    evictions_outside_period: int
    finished_as: str | None
    reclaimed_pods: int
    unseen_evictions: int
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None


def tenant_explanation(
    viewer: TenantViewer[KueueHistory], row: WorkloadRow, checkpoint: int | None, period: Period
) -> TenantExplanation:
    queue = viewer.history.queue_of(row)
    is_own_queue = queue is not None and viewer.history.is_open_to(queue, viewer.tenancy)
    analysis = _WorkloadAnalysis(viewer, row, queue if is_own_queue else None, period)
    return TenantExplanation(
        **analysis.fields(),
        namespace=viewer.namespace,
        evictions=[
            tenant_eviction(viewer, judged, checkpoint, analysis.loop_length(judged), in_depth)
            for judged, in_depth in with_depth(analysis.evictions_in_period)
        ],
        pending=tenant_pending(viewer, analysis.pending) if analysis.pending else None,
    )


def admin_explanation(
    viewer: AdminViewer[KueueHistory], row: WorkloadRow, checkpoint: int | None, period: Period
) -> AdminExplanation:
    analysis = _WorkloadAnalysis(viewer, row, viewer.history.queue_of(row), period)
    return AdminExplanation(
        **analysis.fields(),
        evictions=[
            admin_eviction(viewer, judged, checkpoint, analysis.loop_length(judged), in_depth)
            for judged, in_depth in with_depth(analysis.evictions_in_period)
        ],
        pending=admin_pending(viewer, analysis.pending) if analysis.pending else None,
    )


class _WorkloadAnalysis:
    """Works out what either viewer is told. `queue` is the workload's ClusterQueue, if the viewer may look into it."""

    def __init__(self, viewer: Viewer[KueueHistory], row: WorkloadRow, queue: str | None, period: Period) -> None:
        self._viewer = viewer
        self._history = history = viewer.history
        self._row = row
        self._state = history.state_of(row.uid)
        self._snapshot = history.snapshot
        self._queue = None if queue is None else self._snapshot.forest.queues.get(queue)
        self._evictions = history.evictions.judged_of(row.uid)
        self._loop_lengths = loop_lengths(history, self._evictions)
        self.evictions_in_period = [judged for judged in self._evictions if period.includes(judged.eviction.time)]

    def loop_length(self, judged: Judged) -> int:
        return self._loop_lengths.get(judged.eviction.id, 0)

    @cached_property
    def pending(self) -> PendingAnalysis | None:
        if self._state is None or self._row.phase not in ("waiting", "held", "reserved"):
            return None
        return PendingAnalysis(self._viewer, self._row, self._state, self._queue, self._overtaking)

    def fields(self) -> _KueueFields:
        state = self._state
        shared = explanation_fields(self._viewer, self._row)
        shared["notes"] += self._queue_notes()
        return _KueueFields(
            **shared,
            evictions_outside_period=len(self._evictions) - len(self.evictions_in_period),
            finished_as=state.finished.reason if state and state.finished else None,
            reclaimed_pods=sum(state.reclaimed.counts.values()) if state else 0,
            unseen_evictions=self._row.unseen_evictions,
            exposure=self._exposure(),
            overtaken=self._overtaken(),
            pods_lost=self._pods_lost(),
        )

    def _queue_notes(self) -> list[Note]:
        row, queue = self._row, self._queue
        if queue is None:
            return [note("queue-not-recorded")] if row.created and self._lacks_queue() else []
        if row.phase in ("finished", "deleted") or row.uid in self._history.unlisted:
            return []
        # A wait depends on the whole cohort, and a running workload's numbers only on its own queue.
        relevant = [node for node in queue.root.walk() if node.is_queue] if self.pending else [queue]
        return [note("usage-differs")] if self._is_usage_in_doubt(relevant) else []

    def _lacks_queue(self) -> bool:
        # Whether a stranger's queue was recorded is not the tenant's business, and a missing one is no gap.
        if self.pending and self.pending.diagnosis.cause.startswith(("missing-", "namespace-")):
            return False
        # The queue in which it ran may have been recorded, and deleted since.
        return self._row.queue is None or self._history.settings.uid_of(self._row.queue, FOREVER) is None

    def _is_usage_in_doubt(self, queues: list[ResourceNode]) -> bool:
        history, snapshot = self._history, self._snapshot
        holders = (holding.uid for queue in queues for holding in snapshot.by_queue.get(queue, ()))
        return not history.unlisted.isdisjoint(holders) or any(mismatches(history, snapshot, queues))

    def _exposure(self) -> Exposure | None:
        snapshot = self._snapshot
        holding = snapshot.holdings.get(self._row.uid)
        if holding is None or holding.evicted:
            return None
        its_risks = [Risk(reason=risk.reason, reach=risk.reach, now=risk.now) for risk in risks(snapshot, holding)]
        held = in_order(holding.use)
        borrowed = [key for key in held if snapshot.ledger.borrowed(holding.queue, key)]
        quota = quota_use(snapshot, holding.queue, (borrowed or held)[:1])
        return Exposure(exposed=any(risk.now for risk in its_risks), risks=its_risks, quota=quota)

    @cached_property
    def _overtaking(self) -> Overtaking | None:
        waits = [span for span in self._history.spans.of(self._row.uid) if span.phase == "waiting"]
        if not waits or self._queue is None or self._queue.parent is None:
            return None
        cohort = {node.name for node in self._queue.root.walk() if node.is_queue}
        return last_overtaking(self._history, waits[-1], self._queue.name, cohort)

    def _overtaken(self) -> Overtaken | None:
        overtaking = self._overtaking
        # That a preemptor goes before its victim needs no mention, unless it did so as the older one.
        if overtaking is None or (overtaking.had_preempted and overtaking.rule != "age"):
            return None
        winner = overtaking.winner
        return Overtaken(
            time=to_datetime(winner.from_time),
            rule=overtaking.rule,
            by=self._viewer.workload(winner.uid, winner.queue, winner.priority),
            priority_counts=self._snapshot.behaviour.priority_across_queues,
        )

    def _pods_lost(self) -> PodsLost | None:
        state = self._state
        if not state or not state.readiness or self._row.phase != "running":
            return None
        if state.readiness.ready or state.readiness.reason != "WaitForRecovery":
            return None
        if state.admitted and state.readiness.at < state.admitted.at:  # It is left from an earlier run.
            return None
        return PodsLost(time=to_datetime(state.readiness.at), has_pod_priority=state.priority.from_pod_class)
