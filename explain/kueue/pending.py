"""Builds the answer about a wait, for a tenant or for an administrator."""

from collections import Counter
from typing import NotRequired, TypedDict

from ...events.quantity import to_quantity
from ...projector.kueue.contests import sequel
from ...projector.kueue.history import KueueHistory
from ...rules.kueue.scheduling.decision import Decision
from ...rules.kueue.waiting.diagnosis import Assumption, Cause, Diagnosis
from ...rules.kueue.waiting.in_line import would_start
from ...rules.kueue.waiting.remedies import remedies
from ...rules.kueue.workloads import Demand
from ...rules.terms import Outlook
from ..amounts import amounts, in_order, maybe_quantity, maybe_time, totals
from ..answers.base import Time, Workload
from ..answers.pending import Source
from ..answers.queues import QuotaUse
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers.evictions import AdminShares
from .answers.pending import AdminPending, Barrier, Remedy, Rival, Shortfall, TenantPending
from .pending_analysis import PendingAnalysis
from .queues import compared_shares, quota_use, with_cohorts

_MOST_NAMED = 20
_REMEDIABLE = ("insufficient-quota", "borrowing-limit", "another-went-first")


class _PendingFields(TypedDict):
    cause: Cause
    outlook: Outlook
    source: Source
    assumes: Assumption | None
    names: list[str]
    not_before: Time | None
    shortfalls: list[Shortfall]
    position: NotRequired[int]
    quota: NotRequired[list[QuotaUse]]
    blockers: NotRequired[list[Rival]]
    wasted_evictions: NotRequired[int]
    victims: NotRequired[list[Workload]]
    cannot_preempt: NotRequired[list[Barrier]]
    remedies: NotRequired[list[Remedy]]


def tenant_pending(viewer: TenantViewer[KueueHistory], analysis: PendingAnalysis) -> TenantPending:
    return TenantPending(**_pending_fields(viewer, analysis))


def admin_pending(viewer: AdminViewer[KueueHistory], analysis: PendingAnalysis) -> AdminPending:
    fields = _pending_fields(viewer, analysis)
    message = analysis.state.pending.message
    if analysis.demand is None:
        return AdminPending(**fields, message=message)
    snapshot, queue = analysis.snapshot, analysis.demand.queue
    blocking_queues = [snapshot.forest.queues.get(rival.workload.queue or "") for rival in fields.get("blockers", [])]
    keys = analysis.short_quotas(queue)
    capacity = {short.key: short.capacity for short in analysis.diagnosis.shortfalls if short.capacity is not None}
    return AdminPending(
        **fields,
        message=message,
        capacity=amounts(capacity),
        shares=_shares(analysis),
        queues=with_cohorts(snapshot, [queue, *filter(None, blocking_queues)], keys) if keys else [],
    )


def _pending_fields(viewer: Viewer[KueueHistory], analysis: PendingAnalysis) -> _PendingFields:
    diagnosis, demand = analysis.diagnosis, analysis.demand
    fields = _PendingFields(
        cause=diagnosis.cause,
        outlook=diagnosis.outlook,
        source="reported" if diagnosis.is_reported else "derived",
        assumes=diagnosis.assumes,
        names=[name for name in diagnosis.names if " " not in name],  # Only damaged input has others.
        not_before=maybe_time(analysis.state.requeue.not_before),
        shortfalls=_shortfalls(diagnosis),
    )
    if demand is None:
        return fields
    blockers = viewer.workloads(diagnosis.blockers, _MOST_NAMED)
    fields["position"] = 1 + sum(1 for _ in analysis.lines.ahead_of(demand))
    fields["quota"] = quota_use(analysis.snapshot, demand.queue, analysis.short_quotas(demand.queue))
    fields["blockers"] = [_rival(viewer.history, analysis, workload) for workload in blockers]
    fields["wasted_evictions"] = _wasted_evictions(viewer.history, analysis)
    if decision := diagnosis.decision:
        fields["victims"] = viewer.workloads((target.holding.uid for target in decision.search.targets), _MOST_NAMED)
        fields["cannot_preempt"] = _barriers(viewer, diagnosis, decision)
        fields["remedies"] = _remedies(analysis, decision) if diagnosis.cause in _REMEDIABLE else []
    return fields


def _shortfalls(diagnosis: Diagnosis) -> list[Shortfall]:
    by_key = {shortfall.key: shortfall for shortfall in diagnosis.shortfalls}
    shortfalls: list[Shortfall] = []
    for flavor, resource in in_order(by_key):
        short = by_key[flavor, resource]
        shortfalls.append(
            Shortfall(
                flavor=flavor,
                resource=resource,
                amount=to_quantity(resource, short.amount),
                requested=maybe_quantity(resource, short.requested),
                beyond_capacity=short.capacity is not None,
            )
        )
    return shortfalls


def _wasted_evictions(history: KueueHistory, analysis: PendingAnalysis) -> int:
    """Counts the evictions that were made for the workload, and that can no longer get it started."""
    evictions = analysis.evictions_for_it
    may_still_start = analysis.diagnosis.cause == "fits" or any(row.outcome == "draining" for row in evictions)
    sequels = [sequel(history, row) for row in evictions if row.outcome == "released"]
    without_start = [outcome for outcome in sequels if outcome and outcome.preemptor_started is None]
    return sum(outcome.victim_came_first or not may_still_start for outcome in without_start)


def _barriers(viewer: Viewer[KueueHistory], diagnosis: Diagnosis, decision: Decision) -> list[Barrier]:
    threshold = decision.assignment.demand.policy.threshold
    return [
        Barrier(
            kind=barrier.kind,
            flavor=barrier.flavor,
            threshold=threshold if barrier.kind == "threshold" else None,
            protects=viewer.workloads((holding.uid for holding in barrier.about), _MOST_NAMED),
        )
        for barrier in diagnosis.barriers
    ]


def _remedies(analysis: PendingAnalysis, decision: Decision) -> list[Remedy]:
    def starts(changed: Demand) -> Decision | None:
        return would_start(analysis.snapshot, analysis.state, changed, analysis.lines)

    return [
        Remedy(kind=remedy.kind, size=totals(remedy.size or {}), setting=remedy.setting, preempts=remedy.preempts)
        for remedy in remedies(analysis.snapshot, decision, starts)
    ]


def _rival(history: KueueHistory, analysis: PendingAnalysis, workload: Workload) -> Rival:
    snapshot = analysis.snapshot
    if holding := snapshot.holdings.get(workload.uid):
        state = history.state_of(workload.uid) if holding.evicted else None
        eviction = state.eviction if state else None
        return Rival(
            workload=workload,
            amounts=amounts(holding.use),
            evicted_at=maybe_time(eviction.at if eviction else None),
            eviction_reason=eviction.reason if eviction else None,
            reclaimed_pods=sum(state.reclaimed.counts.values()) if state else 0,
        )
    queue = snapshot.forest.queues.get(workload.queue or "")
    demand = analysis.lines.demand(workload.uid, queue) if queue else None
    pod_sets = demand.pod_sets if demand else ()
    requested = sum((Counter(pod_set.totals) for pod_set in pod_sets), Counter[str]())
    return Rival(workload=workload, amounts=totals(requested))


def _shares(analysis: PendingAnalysis) -> AdminShares | None:
    """Where fair sharing protects the borrowers, compares with the one that has the highest share."""
    snapshot, diagnosis = analysis.snapshot, analysis.diagnosis
    protected = next((barrier.about for barrier in diagnosis.barriers if barrier.kind == "shares"), None)
    if not protected or diagnosis.decision is None:
        return None
    highest = max(protected, key=lambda holding: (snapshot.share(holding.queue), -holding.priority))
    return compared_shares(snapshot, diagnosis.decision.assignment, highest)
