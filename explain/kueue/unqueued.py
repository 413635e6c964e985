"""Explains a Job or a pod for which no Workload was recorded."""

from typing import Literal

from ...events.facts import cluster as facts
from ...events.facts.kueue.queues import PriorityClassConfigured
from ...projector.cluster.history import RecordedObject
from ...projector.kueue.history import KueueHistory
from ...projector.moment import FOREVER, LATEST
from ...rules.terms import Outlook
from ..amounts import maybe_time
from ..answers.base import Workload
from ..answers.explanations import WorkloadState
from ..answers.pending import Source
from ..explanation_fields import ExplanationFields
from ..forecasts import ForecastFields, not_for_outlook
from ..viewer import AdminViewer, TenantViewer
from .answers.explanations import AdminExplanation, TenantExplanation
from .answers.pending import AdminPending, Shortfall, TenantPending
from .answers.standing import Unqueued

# The Jobs and pods of these are queued themselves. Those of any other owner are queued with it.
_MERE_MAKERS = "CronJob", "ReplicaSet", "DaemonSet", "ReplicationController"


class _Fields(ExplanationFields):
    unqueued: Unqueued
    finished_as: None
    reclaimed_pods: int
    unseen_evictions: int
    exposure: None
    overtaken: None
    pods_lost: None


class _PendingFields(ForecastFields):
    cause: Literal["no-workload"]
    outlook: Outlook
    source: Source
    assumes: None
    names: list[str]
    not_before: None
    shortfalls: list[Shortfall]


def tenant_explanation(viewer: TenantViewer[KueueHistory], member: RecordedObject) -> TenantExplanation:
    fields = _fields(viewer.history, member)
    pending = TenantPending(**_pending(fields["unqueued"])) if fields["state"] == "pending" else None
    return TenantExplanation(**fields, namespace=viewer.namespace, evictions=[], pending=pending)


def admin_explanation(viewer: AdminViewer[KueueHistory], member: RecordedObject) -> AdminExplanation:
    fields = _fields(viewer.history, member)
    pending = AdminPending(**_pending(fields["unqueued"]), message="") if fields["state"] == "pending" else None
    return AdminExplanation(**fields, evictions=[], pending=pending)


def _fields(history: KueueHistory, member: RecordedObject) -> _Fields:
    row, state = member.row, _state(member)
    return _Fields(
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        workload=Workload(namespace=row.namespace, name=row.name, uid=row.uid, job=row.name, job_kind=row.kind),
        state=state,
        since=maybe_time(row.from_time if state == "pending" else None),
        as_of=maybe_time(max(history.now, row.from_time)),
        history=[],
        namesakes=[],
        notes=[],
        crash_ruled_out=False,
        unqueued=_reason(history, member),
        finished_as=None,
        reclaimed_pods=0,
        unseen_evictions=0,
        exposure=None,
        overtaken=None,
        pods_lost=None,
    )


def _pending(unqueued: Unqueued) -> _PendingFields:
    outlook: Outlook = "never" if unqueued.is_certain else "unknown"
    return _PendingFields(
        **not_for_outlook(outlook),
        cause="no-workload",
        outlook=outlook,
        source="derived",
        assumes=None,
        names=[],
        not_before=None,
        shortfalls=[],
    )


def _state(member: RecordedObject) -> WorkloadState:
    state = member.state
    conditions = (state.get(facts.JobConditionsChanged) or facts.JobConditionsChanged()).conditions
    job, pod = state.get(facts.JobSpecified), state.get(facts.PodSpecified)
    if member.row.to_version != FOREVER:
        return "deleted"
    if state.get(facts.PodEnded) or any(condition.type in ("Complete", "Failed") for condition in conditions):
        return "finished"
    if (job and job.suspended) or (pod and pod.gated):
        return "pending"
    return "running" if state.get(facts.PodStarted) else "unknown"


def _reason(history: KueueHistory, member: RecordedObject) -> Unqueued:
    joined = member.state.first
    assert isinstance(joined, facts.Member)
    marks = joined.membership_of(history.stream.scheduler) or facts.Membership(history.stream.scheduler)
    owner = joined.identity.owner
    if owner and owner.kind not in _MERE_MAKERS and not marks.workload:
        return Unqueued(reason="has-owner", name=f"{owner.kind.lower()}/{owner.name}", is_certain=False)
    if not marks.queue:
        # Kueue can be set to take jobs with no label, but it can start none of them.
        return Unqueued(reason="no-queue-label", name=None, is_certain=_state(member) == "pending")
    if _state(member) == "pending" and (missing := _missing_class(history, member, marks)):
        return missing
    if marks.workload and member.row.kind == "Pod" and _state(member) == "pending":
        return Unqueued(reason="incomplete-group", name=marks.workload, is_certain=False)
    return Unqueued(reason="unknown", name=None, is_certain=False)


def _missing_class(history: KueueHistory, member: RecordedObject, marks: facts.Membership) -> Unqueued | None:
    """Kueue makes no Workload whose priority it cannot look up, and the label's class goes before the pods'.

    See `ExtractPriority` in pkg/controller/jobframework/reconciler.go. A class is known to be missing only if others
    of its kind were recorded.
    """
    if name := marks.priority_class:
        known = {spec.name for spec in history.setup.specs if isinstance(spec, PriorityClassConfigured)}
        return None if name in known else Unqueued(reason="unknown-priority-class", name=name, is_certain=bool(known))
    job = member.state.get(facts.JobSpecified)
    if not job or not job.pod_priority_class:
        return None
    known = {recorded.row.name for recorded in history.cluster_objects.objects(facts.PodPriorityConfigured, LATEST)}
    if job.pod_priority_class in known:
        return None
    return Unqueued(reason="unknown-pod-priority-class", name=job.pod_priority_class, is_certain=bool(known))
