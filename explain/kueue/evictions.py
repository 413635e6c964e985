"""Builds the answer about one eviction, for a tenant or for an administrator."""

from typing import TypedDict

from ...projector.kueue.contests import KueueLoopFinder
from ...projector.kueue.history import KueueHistory
from ...projector.queries.evictions import Judged
from ...projector.rows import EvictionRow, RemoteStop
from ...rules.kueue.preemption import fair
from ...rules.kueue.scheduling.flavors import Mode
from ...rules.kueue.verification.choice import Ground, grounds, highest_shares, spared
from ...rules.kueue.verification.reruns import Rerun
from ..amounts import amounts, in_order, maybe_time
from ..answers.base import Amount, Time
from ..answers.queues import QueueState, QuotaUse
from ..eviction_fields import admin_eviction_fields, eviction_fields
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers.evictions import (
    AdminAdvice,
    AdminExplained,
    AdminRerun,
    AdminShares,
    AdminVictim,
    Advice,
    ComparedShare,
    FailedCheck,
    PriorityPart,
    Rule,
    SavingClass,
    Spared,
    TenantExplained,
    ThresholdAdvice,
)
from .answers.places import LostPlace, NodeFailure, PreemptorsPods
from .eviction_analysis import EvictionAnalysis
from .eviction_places import lost_place, node_failure, preemptors_pods, restarted_on
from .priority_classes import saving_class
from .queues import quota_use, with_cohorts
from .shares import as_compared, compared_shares, keys_behind, victims_side

_MOST_SPARED = 10


class _RowFields(TypedDict):
    failed_checks: list[FailedCheck]
    remote_stop: RemoteStop | None
    worker_cluster: str | None
    loop_length: int


class _AnalysisFields(TypedDict, total=False):
    more_than_borrowed: bool
    quota: list[QuotaUse]
    quota_is_partial: bool
    rule: Rule | None
    priority: PriorityPart | None
    preemptor_within_nominal: bool
    chosen_because: list[Ground]
    compared_share: ComparedShare | None
    highest_shares: list[ComparedShare]
    spared: list[Spared]
    saving_class: SavingClass | None
    came_back_first: bool
    place: LostPlace | None
    node_failure: NodeFailure | None
    restarted_on: list[str]


class _AdminFields(TypedDict, total=False):
    request: list[Amount]
    preemptors_pods: PreemptorsPods | None
    other_victims: list[AdminVictim]
    shares: AdminShares | None
    rerun_chose: AdminRerun | None
    queues: list[QueueState]
    preemptor_ran: bool
    preemptor_started_at: Time | None


def tenant_eviction(
    viewer: TenantViewer[KueueHistory], judged: Judged, checkpoint: int | None, loop_length: int, in_depth: bool = True
) -> TenantExplained:
    """Without `in_depth`, it uses only the eviction's own row, which is much quicker."""
    fields, of_row = eviction_fields(viewer, judged, checkpoint), _row_fields(judged.eviction, loop_length)
    # An Event that a tenant made up could name any queue, and so read that queue's policy.
    if not in_depth or judged.eviction.is_only_announced:
        return TenantExplained(**fields, **of_row)
    analysis = EvictionAnalysis(viewer.history, judged)
    return TenantExplained(
        **fields, **of_row, **_analysis_fields(viewer, judged, analysis), advice=_tenant_advice(analysis)
    )


def admin_eviction(
    viewer: AdminViewer[KueueHistory], judged: Judged, checkpoint: int | None, loop_length: int, in_depth: bool = True
) -> AdminExplained:
    """Without `in_depth`, it uses only the eviction's own row, which is much quicker."""
    fields, of_row = admin_eviction_fields(viewer, judged, checkpoint), _row_fields(judged.eviction, loop_length)
    if not in_depth:
        return AdminExplained(**fields, **of_row)
    analysis = EvictionAnalysis(viewer.history, judged)
    return AdminExplained(
        **fields,
        **of_row,
        **_analysis_fields(viewer, judged, analysis),
        **_admin_fields(viewer, judged, analysis),
        advice=_admin_advice(analysis),
    )


def loop_lengths(history: KueueHistory, evictions: list[Judged]) -> dict[str, int]:
    """For each eviction that is part of a preemption loop, gives the length of that loop by the eviction's id."""
    rows = [judged.eviction for judged in evictions]
    return {row.id: len(loop) for loop in KueueLoopFinder(history).among(rows) for row in loop}


def _row_fields(row: EvictionRow, loop_length: int) -> _RowFields:
    return _RowFields(
        failed_checks=[FailedCheck(name=name, said=said or None) for name, said in row.said_by_checks.items()],
        remote_stop=row.remote,
        worker_cluster=row.worker,
        loop_length=loop_length,
    )


def _analysis_fields(viewer: Viewer[KueueHistory], judged: Judged, analysis: EvictionAnalysis) -> _AnalysisFields:
    row = judged.eviction
    fields = _AnalysisFields(
        rule=analysis.rule,
        priority=analysis.priority,
        place=lost_place(viewer.history, row, analysis),
        node_failure=node_failure(viewer.history, row, analysis),
        restarted_on=restarted_on(viewer.history, row),
    )
    if contested := analysis.contested:
        fields["quota"] = quota_use(analysis.snapshot, contested.queue, contested.keys)
        fields["quota_is_partial"] = contested.is_partial
        fields["more_than_borrowed"] = analysis.took_more_than_borrowed(contested)
    if sequel := analysis.sequel:
        fields["came_back_first"] = sequel.victim_came_first
    if rerun := analysis.rerun:
        fields["chosen_because"] = grounds(rerun)
        fields["compared_share"] = victims_side(rerun)
        fields["highest_shares"] = list(map(as_compared, highest_shares(rerun)))
        fields["spared"] = _spared(viewer, rerun)
        fields["saving_class"] = saving_class(viewer, judged.victim, rerun)
        snapshot, preemptor, victim = rerun.plausible
        if victim.queue is not preemptor.queue:
            fields["preemptor_within_nominal"] = fair.within_nominal(snapshot, rerun.decision.assignment)
    return fields


def _admin_fields(viewer: AdminViewer[KueueHistory], judged: Judged, analysis: EvictionAnalysis) -> _AdminFields:
    fields = _AdminFields()
    if sequel := analysis.sequel:
        fields["preemptor_ran"] = sequel.preemptor_started is not None
        fields["preemptor_started_at"] = maybe_time(sequel.preemptor_started)
    if analysis.is_preemption:
        fields["other_victims"] = [
            AdminVictim(workload=workload, preemption_reason=row.preemption_reason)
            for row in analysis.evidence.fellows
            if row.id != judged.eviction.id and (workload := viewer.workload(row.uid, row.queue, row.priority))
        ]
    if rerun := analysis.rerun:
        snapshot, _, victim = rerun.plausible
        fields["request"] = amounts(rerun.decision.assignment.request)
        fields["preemptors_pods"] = preemptors_pods(rerun)
        fields["shares"] = compared_shares(snapshot, rerun.decision.assignment, victim)
    if contested := analysis.contested:
        both_queues = [contested.queue, analysis.preempting_queue or contested.queue]
        keys = contested.keys + keys_behind(fields.get("shares"))
        fields["queues"] = with_cohorts(analysis.snapshot, both_queues, keys)
    if judged.verdict.verdict in ("consistent", "contradicted"):
        fields["rerun_chose"] = _rerun_chose(viewer, analysis)
    return fields


def _rerun_chose(viewer: AdminViewer[KueueHistory], analysis: EvictionAnalysis) -> AdminRerun | None:
    recorded = analysis.recorded
    if recorded is None:
        return None
    decision = recorded.run()
    victims = [
        AdminVictim(workload=workload, preemption_reason=reason)
        for holding, reason in decision.search.targets
        if (workload := viewer.workload(holding.uid, holding.queue.name, holding.priority))
    ]
    return AdminRerun(victims=victims, fits=decision.mode == Mode.FIT)


def _spared(viewer: Viewer[KueueHistory], rerun: Rerun) -> list[Spared]:
    visible: list[Spared] = []
    for holding, shelter in spared(rerun):
        if workload := viewer.workload(holding.uid, holding.queue.name, holding.priority):
            flavor = next((flavor for flavor, _ in in_order(holding.use)), None)
            visible.append(Spared(workload=workload, shelter=shelter, flavor=flavor))
    visible.sort(key=lambda entry: (entry.workload.priority, entry.workload.name))
    return visible[:_MOST_SPARED]


def _tenant_advice(analysis: EvictionAnalysis) -> list[Advice | ThresholdAdvice]:
    """The priority that would have saved the victim is some other workload's, or one more, so it is never read."""
    threshold = analysis.rule.threshold if analysis.rule else None
    return [
        ThresholdAdvice(priority=threshold + 1, displaces=advice.displaces)
        if advice.kind == "above-threshold" and threshold is not None
        else Advice(kind=advice.kind, size=amounts(advice.size or {}), flavor=advice.flavor, displaces=advice.displaces)
        for advice in analysis.advice()
    ]


def _admin_advice(analysis: EvictionAnalysis) -> list[AdminAdvice]:
    return [
        AdminAdvice(
            kind=advice.kind,
            priority=advice.priority,
            size=amounts(advice.size or {}),
            flavor=advice.flavor,
            displaces=advice.displaces,
        )
        for advice in analysis.advice()
    ]
