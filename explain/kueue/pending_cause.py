"""The fields of a wait that say what its cause is. They need no look into the queue."""

from typing import NotRequired, TypedDict

from ...events.facts.kueue.state import WorkloadState
from ...events.quantity import to_quantity
from ...rules.kueue.waiting.checks import check_message
from ...rules.kueue.waiting.diagnosis import Assumption, Cause, Diagnosis
from ...rules.terms import Check, Outlook
from ..amounts import amounts, in_order, maybe_quantity, maybe_time
from ..answers.base import Amount, Time
from ..answers.pending import Source
from .answers import pending as answers


class CauseFields(TypedDict):
    cause: Cause
    outlook: Outlook
    source: Source
    check: Check
    derived_cause: Cause | None
    unmodelled: list[str]
    assumes: Assumption | None
    names: list[str]
    not_before: Time | None
    shortfalls: list[answers.Shortfall]
    capacity: list[Amount]
    unsuitable_flavors: list[answers.UnsuitableFlavor]
    placements: list[answers.Placement]
    topology: answers.TopologyFailure | None
    devices: answers.DeviceProblem | None
    added_resources: NotRequired[list[str]]
    checks: NotRequired[list[answers.AdmissionCheck]]
    worker_clusters: NotRequired[list[str]]


def cause_fields(diagnosis: Diagnosis, state: WorkloadState | None) -> CauseFields:
    """`state` is None for a workload that only Events show."""
    devices = diagnosis.devices
    fields = CauseFields(
        cause=diagnosis.cause,
        outlook=diagnosis.outlook,
        source="reported" if diagnosis.is_reported else "derived",
        check=diagnosis.check,
        derived_cause=diagnosis.overruled,
        unmodelled=list(diagnosis.unmodelled),
        assumes=diagnosis.assumes,
        names=[name for name in diagnosis.names if " " not in name],
        not_before=maybe_time(state.requeue.not_before if state else None),
        shortfalls=_shortfalls(diagnosis),
        capacity=amounts({short.key: short.capacity for short in diagnosis.shortfalls if short.capacity is not None}),
        unsuitable_flavors=[
            answers.UnsuitableFlavor(flavor=flavor, kind=kind, detail=_name(detail), could_hold=could_hold)
            for flavor, kind, detail, could_hold in diagnosis.mismatches
        ],
        placements=[answers.Placement(pod_set=pod_set, flavor=flavor) for pod_set, flavor in diagnosis.placements],
        topology=_topology(diagnosis),
        devices=answers.DeviceProblem(kind=devices.kind, name=devices.name) if devices else None,
    )
    if state and diagnosis.cause == "resource-not-covered":
        asked = {resource for pod_set in state.size.pod_sets for resource in pod_set.requests}
        fields["added_resources"] = [resource for resource in diagnosis.names if resource not in asked]
    if state and diagnosis.cause == "admission-check":
        fields["checks"] = [_check(state, name) for name in diagnosis.names]
        fields["worker_clusters"] = [state.dispatch.cluster] if state.dispatch.cluster else [*state.dispatch.nominated]
    return fields


def _name(text: str | None) -> str | None:
    """Only damaged input has a name with a space in it."""
    return None if text is None or " " in text else text


def _shortfalls(diagnosis: Diagnosis) -> list[answers.Shortfall]:
    by_key = {shortfall.key: shortfall for shortfall in diagnosis.shortfalls}
    shortfalls: list[answers.Shortfall] = []
    for flavor, resource in in_order(by_key):
        short = by_key[flavor, resource]
        shortfalls.append(
            answers.Shortfall(
                flavor=flavor,
                resource=resource,
                amount=to_quantity(resource, short.amount),
                requested=maybe_quantity(resource, short.requested),
                beyond_capacity=short.capacity is not None,
            )
        )
    return shortfalls


def _topology(diagnosis: Diagnosis) -> answers.TopologyFailure | None:
    failure = diagnosis.topology
    if failure is None:
        return None
    return answers.TopologyFailure(
        problem=failure.problem,
        name=failure.name,
        level=_name(failure.level),
        fitting=failure.fitting,
        wanted=failure.wanted,
        unit=failure.unit,
        nodes=failure.nodes,
        excluded=[answers.ExcludedNodes(**excluded._asdict()) for excluded in failure.excluded],
    )


def _check(state: WorkloadState, name: str) -> answers.AdmissionCheck:
    said = check_message(state.checks.messages.get(name, ""))
    return answers.AdmissionCheck(name=name, state=state.checks.states[name], said=said)
