"""Builds the answer about a PodGroup that is not enqueued, or whose pods are not placed."""

from ...events.facts.volcano import NodeObstacle
from ...events.quantity import to_quantity
from ...projector.volcano.history import VolcanoHistory
from ...rules.terms import Check, Outlook
from ...rules.volcano import enqueue
from ...rules.volcano.accounts import Account
from ...rules.volcano.groups import PODS, PodGroup
from ...rules.volcano.waiting import Barrier, Cap, Cause
from ..amounts import importance, totals
from ..answers.base import Amount, Workload
from ..answers.pending import Source
from ..forecasts import ForecastFields, by_past_waits, not_for_outlook
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers import (
    AdminExcludedNodes,
    AdminGroupPending,
    AdminRuleVerdict,
    AdminUnmanagedPod,
    GroupShortfall,
    TenantGroupPending,
)
from .pending_analysis import PendingAnalysis
from .queues import tree
from .stuck import refused_for, stuck_in

_MOST_NAMED = 20


class _PendingFields(ForecastFields):
    cause: Cause
    outlook: Outlook
    source: Source
    phase: str
    min_member: int
    ready_pods: int
    unbound_pods: int
    blocked_at: str | None
    shortfalls: list[GroupShortfall]
    requested: list[Amount]
    lacking: list[str]
    entitled_by: enqueue.Entitlement | None
    others_overuse: bool
    blockers: list[Workload]
    cannot_preempt: list[Barrier]
    check: Check
    derived_cause: Cause | None
    capped_by: list[Cap]
    nodes_have: list[Amount]
    node_obstacles: list[NodeObstacle]
    taints: list[str]
    scheduler_names: list[str]
    unmodelled: list[str]
    selectors: list[str]
    crowded_out: bool
    other_voters: list[str]
    may_admit: list[str]
    is_behind_stuck_job: bool


def tenant_pending(viewer: TenantViewer[VolcanoHistory], uid: str, group: PodGroup) -> TenantGroupPending:
    analysis = PendingAnalysis(viewer.history, uid, group)
    is_own_queue = viewer.history.is_open_to(group.queue, viewer.tenancy)
    fields = _pending_fields(viewer, uid, analysis)
    if not is_own_queue and fields["cause"] == "too-large" and analysis.holders():
        fields["shortfalls"] = []  # With an oversized job, anyone could measure what others use.
    return TenantGroupPending(**fields, quota=analysis.quota() if is_own_queue else [])


def admin_pending(viewer: AdminViewer[VolcanoHistory], uid: str, group: PodGroup) -> AdminGroupPending:
    analysis = PendingAnalysis(viewer.history, uid, group)
    queue, diagnosis = analysis.queue, analysis.diagnosis
    overusers = analysis.overusers()
    is_refused = diagnosis.cause in ("insufficient-quota", "too-large") and not diagnosis.is_reported
    return AdminGroupPending(
        **_pending_fields(viewer, uid, analysis),
        quota=analysis.quota(),
        rules=[_rule_verdict(analysis, queue, rule) for rule in enqueue.RULES] if queue and is_refused else [],
        overusers=[account.name for account in overusers],
        queues=tree(analysis.snapshot, [queue, *overusers], diagnosis.short) if queue and diagnosis.short else [],
        excluded_nodes=[
            AdminExcludedNodes(obstacle=excluded.obstacle, detail=excluded.detail, nodes=count)
            for excluded, count in sorted(diagnosis.exclusions.items())
        ],
        unmanaged_pods=[
            AdminUnmanagedPod(
                namespace=identity.namespace, name=identity.name, node=pod.node, holds=totals(pod.requests)
            )
            for pod in analysis.unmanaged_pods()[:_MOST_NAMED]
            if (identity := viewer.history.cluster_objects.identity_of(pod.uid))
        ],
    )


def _pending_fields(viewer: Viewer[VolcanoHistory], uid: str, analysis: PendingAnalysis) -> _PendingFields:
    group, queue, diagnosis = analysis.group, analysis.queue, analysis.diagnosis
    lacks_quota = diagnosis.cause == "insufficient-quota" and not diagnosis.is_reported
    stuck = stuck_in(viewer.history, queue) if queue and lacks_quota else []
    outlook = analysis.outlook()
    return _PendingFields(
        **(by_past_waits(viewer.history, group.queue, uid) if outlook == "not-yet" else not_for_outlook(outlook)),
        cause=diagnosis.cause,
        outlook=outlook,
        source="reported" if diagnosis.is_reported else "derived",
        phase=group.phase,
        min_member=group.min_member,
        ready_pods=group.ready,
        unbound_pods=group.unbound.get(PODS, 0),
        blocked_at=diagnosis.level,
        shortfalls=[
            GroupShortfall(
                resource=resource,
                amount=to_quantity(resource, diagnosis.short[resource]),
                requested=to_quantity(resource, diagnosis.requested[resource]),
            )
            for resource in sorted(diagnosis.short, key=importance)
        ],
        requested=totals(diagnosis.requested),
        lacking=sorted(diagnosis.resources, key=importance),
        entitled_by=enqueue.entitlement(queue, group) if queue and lacks_quota else None,
        others_overuse=bool(analysis.overusers()),
        blockers=viewer.workloads(analysis.blockers(), _MOST_NAMED),
        cannot_preempt=analysis.barriers(),
        check=analysis.checked.check,
        derived_cause=analysis.checked.overruled,
        capped_by=list(diagnosis.caps),
        nodes_have=totals(analysis.cluster_size()),
        node_obstacles=sorted(analysis.obstacles()),
        taints=sorted(analysis.taints_for_tenant()),
        scheduler_names=sorted({name for pod in analysis.unbound_pods if (name := pod.other_scheduler)}),
        unmodelled=analysis.unmodelled(),
        selectors=sorted(analysis.excluded_for("selector")),
        crowded_out=diagnosis.is_crowded_out,
        other_voters=list(analysis.voters),
        may_admit=[name for name, can_overrule in analysis.voters.items() if can_overrule],
        is_behind_stuck_job=bool(refused_for(analysis.snapshot, stuck, [uid])),
    )


def _rule_verdict(analysis: PendingAnalysis, queue: Account, rule: enqueue.Rule) -> AdminRuleVerdict:
    """A resource is exhausted if it is short, and the job is not entitled to it either."""
    group = analysis.group
    if enqueue.refusal(analysis.snapshot, group, rule) is not None:
        return AdminRuleVerdict(rule=rule, admits=False, exhausted=[])
    short = {resource for level in queue.lineage for resource in enqueue.short(level, group)}
    wanted = enqueue.wanted(queue, group)
    exhausted = [name for name in short if wanted[name] > max(queue.guarantee[name], queue.deserved[name])]
    return AdminRuleVerdict(rule=rule, admits=True, exhausted=sorted(exhausted, key=importance))
