"""The fields of a wait that rest on our rules: its place in line, who is in its way, and what would help."""

from collections import Counter
from typing import TypedDict

from ...events.quantity import to_amount
from ...projector.kueue.contests import sequel
from ...projector.kueue.history import KueueHistory
from ...rules.kueue.recent_usage import Consumed, LineRule, line_rule
from ...rules.kueue.scheduling.decision import Decision
from ...rules.kueue.waiting.diagnosis import Diagnosis
from ...rules.kueue.waiting.in_line import would_start
from ...rules.kueue.waiting.looser import looser_requests
from ...rules.kueue.waiting.remedies import remedies, within_capacity
from ...rules.kueue.workloads import Demand
from ..amounts import amounts, maybe_time, totals
from ..answers.base import Amount, Workload
from ..answers.queues import QuotaUse
from ..viewer import Viewer
from .answers.pending import Barrier, IdleQuota, LocalQueueUsage, PartialAdmission, Remedy, Rival
from .answers.places import NoRoom
from .pending_analysis import PendingAnalysis
from .places import room_of
from .queues import quota_use

_MOST_NAMED = 20
_REMEDIABLE = ("insufficient-quota", "borrowing-limit", "another-went-first")


class QueueFields(TypedDict, total=False):
    position: int
    line_rule: LineRule
    usage: list[LocalQueueUsage]
    is_growth: bool
    partial_admission: PartialAdmission
    quota: list[QuotaUse]
    blockers: list[Rival]
    idle_quota: IdleQuota | None
    wasted_evictions: int
    victims: list[Workload]
    cannot_preempt: list[Barrier]
    remedies: list[Remedy]
    room: NoRoom
    is_place_kept: bool


def queue_fields(viewer: Viewer[KueueHistory], analysis: PendingAnalysis) -> QueueFields:
    """There are none if the workload is not in line, or if Kueue's word has overruled our rules."""
    diagnosis, demand, snapshot = analysis.diagnosis, analysis.demand, analysis.snapshot
    if demand is None:
        return QueueFields()
    idle_first = [
        *viewer.workloads((uid for uid in diagnosis.blockers if uid in analysis.idle), _MOST_NAMED),
        *viewer.workloads((uid for uid in diagnosis.blockers if uid not in analysis.idle), _MOST_NAMED),
    ]
    fields = QueueFields(
        is_growth=demand.replaces is not None,
        quota=quota_use(snapshot, demand.queue, analysis.short_quotas(demand.queue)),
        blockers=[_rival(viewer.history, analysis, workload) for workload in idle_first[:_MOST_NAMED]],
        idle_quota=analysis.idle_quota,
        is_place_kept=diagnosis.is_place_kept,
        wasted_evictions=_wasted_evictions(viewer.history, analysis),
    )
    if diagnosis.no_room:
        fields["room"] = room_of(diagnosis.no_room)
    if diagnosis.outlook != "never":
        fields |= _place_in_line(viewer, analysis, demand)
    if decision := diagnosis.decision:
        fields["victims"] = viewer.workloads((target.holding.uid for target in decision.search.targets), _MOST_NAMED)
        fields["cannot_preempt"] = _barriers(viewer, diagnosis, decision)
        fields["remedies"] = _remedies(analysis, decision)
        pods, fewest = (sum(part.pods for part in one.pod_sets) for one in (demand, decision.assignment.demand))
        if fewest < pods and not decision.succeeds:
            fields["partial_admission"] = PartialAdmission(pods=pods, fewest=fewest)
    return fields


def _place_in_line(viewer: Viewer[KueueHistory], analysis: PendingAnalysis, demand: Demand) -> QueueFields:
    snapshot = analysis.snapshot
    rule = line_rule(snapshot.setup, snapshot.behaviour, demand.queue.name, snapshot.readings)
    if rule == "usage-unknown":
        return QueueFields(line_rule=rule)
    if rule == "priority":
        return QueueFields(position=analysis.position)
    in_line = [demand, *analysis.lines.first(demand.queue, _MOST_NAMED)]
    usage: list[LocalQueueUsage] = []
    for namespace, name in dict.fromkeys(waiting.local_queue for waiting in in_line):
        if viewer.namespace in (None, namespace) and (readings := snapshot.readings((namespace, name))):
            is_own = (namespace, name) == demand.local_queue
            usage.append(LocalQueueUsage(namespace=namespace, name=name, is_own=is_own, consumed=_amounts(readings[0])))
    return QueueFields(position=analysis.position, line_rule=rule, usage=usage)


def _amounts(consumed: Consumed) -> list[Amount]:
    return totals({resource: to_amount(resource, f"{units:.3f}") for resource, units in consumed.items()})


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
    snapshot, diagnosis = analysis.snapshot, analysis.diagnosis

    def starts(changed: Demand) -> Decision | None:
        return would_start(snapshot, changed, analysis.lines)

    changes = list(remedies(snapshot, decision, starts)) if diagnosis.cause in _REMEDIABLE else []
    if diagnosis.cause == "too-large":
        changes = filter(None, [within_capacity(snapshot, decision.assignment.demand, diagnosis.shortfalls)])
    demand = decision.assignment.demand
    if diagnosis.cause == "topology" and (crowded := diagnosis.no_room) and "evicted-leave" not in crowded.reliefs:
        changes = [*looser_requests(demand, crowded.misfit, starts), *remedies(snapshot, decision, starts)]
    wanted_pods = sum(pod_set.count for pod_set in analysis.state.size.pod_sets)
    running = wanted_pods - sum(growth.pods for growth in demand.pod_sets) if demand.replaces else 0
    return [
        Remedy(kind=kind, size=totals(size or {}), setting=setting, preempts=preempts, pods=pods and running + pods)
        for kind, size, setting, preempts, pods in changes
    ]


def _rival(history: KueueHistory, analysis: PendingAnalysis, workload: Workload) -> Rival:
    snapshot = analysis.snapshot
    if holding := snapshot.holdings.get(workload.uid):
        state = history.state_of(workload.uid) if holding.evicted else None
        eviction = state.eviction if state else None
        idle = analysis.idle.get(workload.uid)
        return Rival(
            workload=workload,
            idle=idle.kind if idle else None,
            idle_since=maybe_time(idle.since if idle else None),
            idle_for=list(idle.names) if idle else [],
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
