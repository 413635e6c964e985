"""Builds the answer about one job, for a tenant or for an administrator."""

from ...events.cached import cached_property
from ...events.times import to_datetime
from ...projector.kueue.contests import KueueLoopFinder
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.mismatches import is_disputed, is_usage_in_doubt
from ...projector.moment import FOREVER
from ...projector.queries.evictions import Judged, source_order
from ..answers.base import Note
from ..answers.disruptions import Unplaced
from ..disruptions import admin_disruptions, may_have_crashed, tenant_disruptions
from ..explanation_fields import ExplanationFields, explanation_fields, with_depth
from ..gaps import unconfirmed_notes
from ..notes import note
from ..periods import Period
from ..reasons import exact_reason
from ..stops import story_fields
from ..unplaced import unplaced
from ..viewer import AdminViewer, TenantViewer, Viewer
from . import standing, stories, waits
from .answers.explanations import (
    AdminExplanation,
    AdminWait,
    Exposure,
    Overtaken,
    PodsLost,
    TenantExplanation,
    TenantWait,
)
from .answers.places import JobPlacement
from .answers.standing import AdmittedPods, Leftover, PartOf, ScaleUp, Variant, Worker
from .evictions import admin_eviction, loop_lengths, tenant_eviction
from .exposure import exposure_of
from .pending import admin_announced_wait, admin_pending, tenant_announced_wait, tenant_pending
from .placement import job_placement
from .stories import Focus


class _KueueFields(ExplanationFields):
    evictions_outside_period: int
    finished_as: str | None
    reclaimed_pods: int
    unseen_evictions: int
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None
    unplaced: Unplaced | None
    awaits_pods_ready: bool
    deleted_while_running: bool
    pod_deleted: bool
    part_of: PartOf | None
    scale_up: ScaleUp | None
    variants: list[Variant]
    leftover: Leftover | None
    worker: Worker | None
    placement: JobPlacement | None
    admitted_pods: AdmittedPods | None


def tenant_explanation(
    viewer: TenantViewer[KueueHistory], focus: Focus, checkpoint: int | None, period: Period
) -> TenantExplanation:
    analysis = _JobAnalysis(viewer, focus, period)
    pending = tenant_pending(viewer, analysis.pending) if analysis.pending else None
    if analysis.announced_waits:
        pending = tenant_announced_wait(analysis.announced_waits)
    last_wait = None
    if ended := analysis.ended_wait:
        pending_then = tenant_pending(waits.looking_at(viewer, ended.history), ended.analysis)
        last_wait = TenantWait(since=to_datetime(ended.since), until=to_datetime(ended.until), pending=pending_then)
    return TenantExplanation(
        **analysis.fields(),
        **story_fields(KueueLoopFinder(viewer.history), focus.covered, checkpoint),
        namespace=viewer.namespace,
        evictions=[
            tenant_eviction(viewer, judged, checkpoint, analysis.loop_length(judged), in_depth)
            for judged, in_depth in analysis.evictions_in_period
        ],
        disruptions=tenant_disruptions(viewer, focus.covered, checkpoint, period),
        pending=pending,
        last_wait=last_wait,
    )


def admin_explanation(
    viewer: AdminViewer[KueueHistory], focus: Focus, checkpoint: int | None, period: Period
) -> AdminExplanation:
    analysis = _JobAnalysis(viewer, focus, period)
    pending = admin_pending(viewer, analysis.pending) if analysis.pending else None
    if analysis.announced_waits:
        pending = admin_announced_wait(analysis.announced_waits)
    last_wait = None
    if ended := analysis.ended_wait:
        pending_then = admin_pending(waits.looking_at(viewer, ended.history), ended.analysis)
        last_wait = AdminWait(since=to_datetime(ended.since), until=to_datetime(ended.until), pending=pending_then)
    return AdminExplanation(
        **analysis.fields(),
        **story_fields(KueueLoopFinder(viewer.history), focus.covered, checkpoint),
        evictions=[
            admin_eviction(viewer, judged, checkpoint, analysis.loop_length(judged), in_depth)
            for judged, in_depth in analysis.evictions_in_period
        ],
        disruptions=admin_disruptions(viewer, focus.covered, checkpoint, period),
        pending=pending,
        last_wait=last_wait,
    )


class _JobAnalysis:
    """Works out what either viewer is told."""

    def __init__(self, viewer: Viewer[KueueHistory], focus: Focus, period: Period) -> None:
        self._viewer, self._focus = viewer, focus
        self._history = history = viewer.history
        self._row = row = focus.row
        self._state = state = history.state_of(row.uid)
        self._snapshot = history.snapshot
        self._queue = waits.open_queue(viewer, row)
        evictions = (judged for covered in focus.covered for judged in history.evictions.judged_of(covered.uid))
        self._evictions = sorted(evictions, key=lambda judged: source_order(judged.eviction))
        self._loop_lengths = loop_lengths(history, self._evictions)
        in_period = [judged for judged in self._evictions if period.includes(judged.eviction.time)]
        self.evictions_in_period = with_depth(in_period, lambda judged: exact_reason(judged.eviction))
        self._is_pod_deleted = stories.is_pod_deleted(history, row)
        self._leftover = standing.leftover(state, history.now) if state else None
        # Its Workload may linger in line, but nothing would start.
        is_gone = self._is_pod_deleted or (self._leftover is not None and self._leftover.kind == "deleted")
        self._waiting, self.pending = waits.most_hopeful(viewer, [] if is_gone else focus.waiting) or (None, None)
        self.announced_waits = waits.announced_waits(history, row)
        self._unplaced = unplaced(history, row) if row.phase == "running" and not self._leftover else None
        self._finished_as = None if self._is_pod_deleted else standing.finished_as(history, row, state)

    def loop_length(self, judged: Judged) -> int:
        return self._loop_lengths.get(judged.eviction.id, 0)

    @cached_property
    def ended_wait(self) -> waits.EndedWait | None:
        if self.pending and self.pending.diagnosis.cause != "deactivated":
            return None
        return waits.ended_wait(self._viewer, stories.in_line_for(self._focus), self._focus.covered)

    def fields(self) -> _KueueFields:
        history, focus, state = self._history, self._focus, self._state
        return _KueueFields(
            **self._shared_fields(),
            evictions_outside_period=len(self._evictions) - len(self.evictions_in_period),
            finished_as=self._finished_as,
            reclaimed_pods=sum(state.reclaimed.counts.values()) if state else 0,
            unseen_evictions=sum(row.unseen_evictions for row in focus.covered),
            exposure=None if self._leftover else self._exposure(),
            overtaken=self._overtaken(),
            pods_lost=self._pods_lost(),
            unplaced=self._unplaced,
            awaits_pods_ready=bool(state and state.admitted and state.readiness and not state.readiness.ready),
            deleted_while_running=not self._finished_as and standing.was_deleted_running(history, focus.row),
            pod_deleted=self._is_pod_deleted,
            part_of=stories.part_of(self._viewer, focus),
            scale_up=stories.scale_up(history, focus),
            variants=stories.variants(history, focus, self._waiting),
            leftover=self._leftover,
            worker=standing.worker(state) if state else None,
            placement=job_placement(history, focus.holder.uid),
            admitted_pods=standing.admitted_pods(state) if state and focus.row.phase == "running" else None,
        )

    def _shared_fields(self) -> ExplanationFields:
        row, covered, state = self._row, self._focus.covered, self._state
        earlier = [other for other in covered if other.has_ended and other.uid != row.uid and other.role != "variant"]
        fields = explanation_fields(self._viewer, row, earlier, covered)
        fields["notes"] += unconfirmed_notes(self._history, row, self._is_disputed) + self._queue_notes()
        if row.role == "parent" and all(other.role != "variant" for other in covered):
            fields["notes"].append(note("variants-not-recorded"))
        if (self._finished_as == "Failed" or self._pods_lost()) and not self._has_evidence():
            fields["notes"].append(note("own-pods-not-recorded"))
        if self._evictions and self._was_sound_when_evicted():
            fields["crash_ruled_out"] = True
        if self._leftover and state and state.deletion:
            fields["state"], fields["since"] = "deleted", to_datetime(state.deletion.at)
        elif self._leftover and row.phase == "running":
            fields["state"] = "reserved"
        elif self.announced_waits:
            fields["state"], fields["since"] = "pending", to_datetime(min(wait.at for wait in self.announced_waits))
        elif self._is_pod_deleted and row.phase != "draining":
            fields["state"] = "deleted"
        elif row.phase == "running" and self._has_no_pod_on_a_node():
            fields["state"] = "admitted"
        return fields

    def _has_no_pod_on_a_node(self) -> bool:
        if self._unplaced:
            return not self._unplaced.placed_pods
        stopped = (item.disruption for item in self._history.disruptions.of(self._row.uid))
        awaits_a_new_pod = any(disruption.aftermath == "not-replaced" for disruption in stopped)
        return awaits_a_new_pod and not self._history.pods.on_nodes(self._row)

    def _has_evidence(self) -> bool:
        return bool(self._history.pods.of(self._row) or self._history.disruptions.of(self._row.uid))

    def _was_sound_when_evicted(self) -> bool:
        """Without its pods, Kueue's own word can still show that none had started, or that all were ready."""
        last = self._evictions[-1].eviction
        if self._finished_as == "Failed" or may_have_crashed(self._history, self._focus.covered):
            return False
        before = None if last.reconstructed else self._history.state_of(last.uid, last.version - 1)
        return last.was_admitted is False or bool(before and before.readiness and before.readiness.ready)

    def _is_disputed(self) -> bool:
        return self._queue is not None and is_disputed(self._history, self._queue, self._row.uid)

    def _queue_notes(self) -> list[Note]:
        row, queue = self._row, self._queue
        if queue is None:
            return [note("queue-not-recorded")] if row.created and self._lacks_queue() else []
        if row.phase in ("finished", "deleted") or row.uid in self._history.unlisted:
            return []
        # A wait depends on the whole cohort, and a running workload's numbers only on its own queue.
        relevant = [node for node in queue.root.walk() if node.is_queue] if self.pending else [queue]
        return [note("usage-differs")] if is_usage_in_doubt(self._history, relevant) else []

    def _lacks_queue(self) -> bool:
        # Whether a stranger's queue was recorded is not the tenant's business, and a missing one is no gap.
        if self.pending and self.pending.diagnosis.cause.startswith(("missing-", "namespace-")):
            return False
        # The queue in which it ran may have been recorded, and deleted since.
        return self._row.queue is None or self._history.settings.uid_of(self._row.queue, FOREVER) is None

    def _exposure(self) -> Exposure | None:
        holding = self._snapshot.holdings.get(self._focus.holder.uid)
        return None if holding is None or holding.evicted else exposure_of(self._snapshot, holding)

    def _overtaken(self) -> Overtaken | None:
        overtaking = waits.overtaking(self._history, self._waiting or self._row, self._queue)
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
        is_evicted_since = any(judged.eviction.time >= state.readiness.at for judged in self._evictions)
        if self._history.disruptions.of(self._row.uid) or self._unplaced or is_evicted_since:  # These say more.
            return None
        return PodsLost(time=to_datetime(state.readiness.at), has_pod_priority=state.priority.from_pod_class)
