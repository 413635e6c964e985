"""Builds a job's disruptions for a tenant or for an administrator, under any scheduler."""

from collections.abc import Iterable, Iterator, Sequence

from ..events.quantity import to_quantity
from ..events.times import to_datetime
from ..projector.disruptions.rows import Details, DisruptionRow
from ..projector.history import History
from ..projector.queries.disruptions import Disrupted, in_order_of_time
from ..projector.rows import WorkloadRow
from ..rules.terms import FlavorResource
from .amounts import hours, maybe_quantity, maybe_time
from .answers.base import Hours
from .answers.disruptions import AdminDisruption, AdminPod, AdviceKind, Disruption, Shortage
from .answers.evictions import Pod
from .periods import Period
from .viewer import AdminViewer, Viewer

_MAY_BE_ITS_OWN = "crashed", "out-of-memory", "unknown"
_MARKED_AS_DISRUPTION = "scheduler-preemption", "node-drain", "node-taint", "node-lost", "node-pressure"
_REQUEST_SECONDS = 120  # how long before a pod shows it that a request may have been made


def tenant_disruptions(
    viewer: Viewer[History], workloads: Iterable[WorkloadRow], checkpoint: int | None, period: Period
) -> list[Disruption]:
    return [_disruption(item.disruption, checkpoint) for item in _during(viewer.history, workloads, period)]


def admin_disruptions(
    viewer: AdminViewer[History], workloads: Iterable[WorkloadRow], checkpoint: int | None, period: Period
) -> list[AdminDisruption]:
    history = viewer.history
    return [
        AdminDisruption(
            **dict(_disruption(item.disruption, checkpoint)),
            displaced_by=_displacer(history, item) if item.disruption.cause == "scheduler-preemption" else None,
            removed_by=_remover(history, item),
        )
        for item in _during(history, workloads, period)
    ]


def may_have_crashed(history: History, workloads: Iterable[WorkloadRow]) -> bool:
    """Whether any pod of theirs ended in a way that was, or may have been, its program's doing."""
    return any(item.disruption.cause in _MAY_BE_ITS_OWN for item in _during(history, workloads, Period()))


def disrupted_work(row: DisruptionRow, checkpoint: int | None) -> list[tuple[FlavorResource, float]]:
    """The amount-seconds that a disruption lost, which is no more than one checkpoint interval of each pod's work."""
    return [
        (("", resource), amount * (seconds if checkpoint is None else min(seconds, checkpoint)))
        for resource, amount, seconds in row.lost_work
    ]


def disrupted_hours(rows: Iterable[DisruptionRow], checkpoint: int | None) -> list[Hours]:
    return hours(loss for row in rows for loss in disrupted_work(row, checkpoint))


def _during(history: History, workloads: Iterable[WorkloadRow], period: Period) -> Sequence[Disrupted]:
    disrupted = (item for row in workloads for item in history.disruptions.of(row.uid))
    return sorted((item for item in disrupted if period.includes(item.disruption.time)), key=in_order_of_time)


def _disruption(row: DisruptionRow, checkpoint: int | None) -> Disruption:
    details = row.read_details()
    evidence, shortage = details.evidence, details.evidence.shortage
    return Disruption(
        incident=row.incident,
        time=to_datetime(row.time),
        is_time_rough=evidence.is_time_rough,
        cause=row.cause,
        pod=Pod(name=row.pod_name, uid=row.pod_uid or "") if row.pod_name else None,
        node=row.node,
        reported=evidence.reported or None,
        is_only_announced=evidence.is_only_announced,
        ran_seconds=row.ran_seconds,
        lost=None if row.lost is None else disrupted_hours([row], checkpoint),
        aftermath=row.aftermath,
        taken_along=details.taken_along,
        replaced_at=maybe_time(details.replaced_at),
        replaced_on=details.replaced_on,
        advice=list(_advice(row, details)),
        container=evidence.container or None,
        exit_code=evidence.exit_code,
        memory_limit=None if evidence.memory_limit is None else to_quantity("memory", evidence.memory_limit),
        shortage=shortage
        and Shortage(
            resource=shortage.resource,
            used=maybe_quantity(shortage.resource, _rounded(shortage.used)),
            requested=maybe_quantity(shortage.resource, shortage.requested),
            is_own_limit=shortage.is_own_limit,
        ),
        taints=list(evidence.taints),
        was_cordoned=evidence.was_cordoned,
        node_fate=evidence.node_fate,
        noticed_at=maybe_time(evidence.noticed_at),
        is_job_wide=evidence.is_job_wide,
        deadline_seconds=details.deadline_seconds if evidence.is_job_wide else None,
        backoff_limit=details.backoff_limit,
        ignores_disruptions=details.ignores_disruptions,
        pod_priority=details.pod_priority,
        pod_priority_class=details.pod_priority_class or None,
        placed_by=details.placed_by or None,
    )


def _rounded(size: int | None) -> int | None:
    """A kubelet measures to the KiB. This keeps two digits or more, in the largest unit that allows it."""
    unit = next((unit for unit in (2**30, 2**20) if size and size >= 10 * unit), 1)
    return size and round(size / unit) * unit


def _advice(row: DisruptionRow, details: Details) -> Iterator[AdviceKind]:
    """What would have prevented it comes first, and then what would have made it cheaper."""
    shortage = details.evidence.shortage
    match row.cause:
        case "scheduler-preemption":
            yield "pod-priority-class"
        case "node-pressure" if shortage and shortage.is_own_limit:
            yield "raise-storage-limit"
            return  # The kubelet does not mark that as a disruption.
        case "node-pressure" if shortage and shortage.used is not None:
            yield "request-what-it-uses"
        case "out-of-memory":
            yield "raise-memory-limit"
        case "crashed":
            yield "read-logs"
        case "deadline":
            yield "raise-deadline"
        case _:
            pass
    if row.cause in _MARKED_AS_DISRUPTION:
        # A suspended Job's pods do not count as failures, so an eviction spares it that.
        counts_as_failure = details.ignores_disruptions is False and row.aftermath != "evicted"
        yield "pod-failure-policy" if counts_as_failure else "checkpoint"


def _displacer(history: History, item: Disrupted) -> AdminPod | None:
    row, objects = item.disruption, history.cluster_objects
    events = objects.stops_announced(item.workload.namespace, row.pod_name or "")
    event = next((event for event in events if event.preemptor_uid and event.victim_uid == row.pod_uid), None)
    if event is None:
        return None
    identity, spec = objects.identity_of(event.preemptor_uid), objects.spec_of(event.preemptor_uid)
    return AdminPod(
        namespace=identity.namespace if identity else event.preemptor_namespace or None,
        name=identity.name if identity else event.preemptor_name or None,
        uid=event.preemptor_uid,
        priority=spec.priority if spec else None,
    )


def _remover(history: History, item: Disrupted) -> str | None:
    """An audit entry has a name and no UID, so it counts only if it is from the time of the disruption."""
    row, workload = item.disruption, item.workload
    evidence, namespace = row.read_details().evidence, workload.namespace
    objects: list[tuple[str, str, str | None]] = []
    if row.cause == "deleted" and evidence.is_job_wide:
        objects = [(f"{(workload.job_kind or '').lower()}s", namespace, workload.job), ("namespaces", "", namespace)]
    if row.cause in ("deleted", "node-drain"):
        objects.append(("pods", namespace, row.pod_name))
    elif evidence.node_fate == "deleted":
        objects.append(("nodes", "", row.node))
    removals = (
        removal
        for resource, within, name in objects
        for removal in history.cluster_objects.removals(resource, within, name or "")
        if abs(removal.at - row.time) <= _REQUEST_SECONDS and removal.is_eviction == (row.cause == "node-drain")
    )
    nearest = min(removals, key=lambda removal: abs(removal.at - row.time), default=None)
    return nearest.user if nearest else None
