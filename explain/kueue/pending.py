"""Builds the answer about a wait, for a tenant or for an administrator."""

from collections.abc import Sequence

from ...events.facts.kueue.workloads import WaitAnnounced
from ...projector.kueue.history import KueueHistory
from ...rules.kueue.waiting.reported import from_announcements
from ..forecasts import ForecastFields, no_forecast
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers.evictions import AdminShares
from .answers.pending import AdminPending, TenantPending
from .forecast import forecast_of
from .pending_analysis import PendingAnalysis
from .pending_cause import CauseFields, cause_fields
from .pending_queue import queue_fields
from .places import as_failure, idle_on_nodes, other_pods
from .queues import with_cohorts
from .shares import compared_shares


def tenant_pending(viewer: TenantViewer[KueueHistory], analysis: PendingAnalysis) -> TenantPending:
    return TenantPending(**_cause_fields(analysis), **queue_fields(viewer, analysis), **_when(viewer, analysis))


def admin_pending(viewer: AdminViewer[KueueHistory], analysis: PendingAnalysis) -> AdminPending:
    cause, of_queue = _cause_fields(analysis), queue_fields(viewer, analysis)
    message, when = analysis.state.pending.message, _when(viewer, analysis)
    if analysis.demand is None:
        return AdminPending(**cause, **when, message=message)
    snapshot, queue = analysis.snapshot, analysis.demand.queue
    blocking_queues = [snapshot.forest.queues.get(rival.workload.queue or "") for rival in of_queue.get("blockers", [])]
    keys, crowded = analysis.short_quotas(queue), analysis.diagnosis.no_room
    return AdminPending(
        **cause,
        **of_queue,
        **when,
        message=message,
        shares=_shares(analysis),
        queues=with_cohorts(snapshot, [queue, *filter(None, blocking_queues)], keys) if keys else [],
        idle_on_nodes=idle_on_nodes(snapshot, crowded.misfit) if crowded else [],
        other_pods=other_pods(viewer.history, snapshot, crowded) if crowded else [],
    )


def tenant_announced_wait(waits: Sequence[WaitAnnounced]) -> TenantPending:
    """For a workload that only its Events show. They come in order."""
    return TenantPending(**cause_fields(from_announcements(waits), None), **no_forecast("too-little-history"))


def admin_announced_wait(waits: Sequence[WaitAnnounced]) -> AdminPending:
    return AdminPending(
        **cause_fields(from_announcements(waits), None), **no_forecast("too-little-history"), message=waits[-1].message
    )


def _when(viewer: Viewer[KueueHistory], analysis: PendingAnalysis) -> ForecastFields:
    if analysis.is_over:
        return ForecastFields(forecast=None, no_forecast=None)
    return forecast_of(viewer.history, analysis)


def _cause_fields(analysis: PendingAnalysis) -> CauseFields:
    diagnosis = analysis.diagnosis
    fields = cause_fields(diagnosis, analysis.state)
    if diagnosis.cause == "topology" and diagnosis.no_room:
        fields["topology"] = as_failure(analysis.snapshot, diagnosis.no_room.misfit, analysis.state.pending.message)
    return fields


def _shares(analysis: PendingAnalysis) -> AdminShares | None:
    """Where fair sharing protects the borrowers, compares with the one that has the highest share."""
    snapshot, diagnosis = analysis.snapshot, analysis.diagnosis
    protected = next((barrier.about for barrier in diagnosis.barriers if barrier.kind == "shares"), None)
    if not protected or diagnosis.decision is None:
        return None
    highest = max(protected, key=lambda holding: (snapshot.share(holding.queue), -holding.priority))
    return compared_shares(snapshot, diagnosis.decision.assignment, highest)
