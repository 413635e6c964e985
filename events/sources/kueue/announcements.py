"""Reads the Kubernetes Events that announce a preemption, or an attempt that failed."""

import re

from msgspec.structs import replace

from ...facts.kueue.workloads import Preemption, PreemptionAnnounced, WaitAnnounced
from ..objects import Object, Reference
from .messages import read_preemption

# An attempt's Event has the reason of its condition, which is Pending unless Kueue gives detailed ones.
_WAIT_REASONS = {
    "Pending",
    "AdmissionGated",
    "ExceedsMaxQuota",
    "Misconfigured",
    "NoMatchingFlavor",
    "Suspended",
    "TopologyPlacementFailed",
    "WaitingForPreemptedWorkloads",
    "WaitingForQuota",
    # These two end a wait.
    "QuotaReserved",
    "Admitted",
}
_VICTIM = re.compile(r"Preempted workload ([^/ ]+)/(\S+) \(UID: ([^)]+)\) in ClusterQueue ([^;\s]+)")
_PRIORITIES = re.compile(
    r"preemptor effective priority: (-?\d{1,11}) .{0,80}preemptee effective priority: (-?\d{1,11})"
)


def is_about_a_workload(event: Object) -> bool:
    return event.subject is not None and event.subject.kind == "Workload"


def read_announcement(event: Object) -> PreemptionAnnounced | WaitAnnounced | None:
    subject, message = event.subject, event.message or event.note or ""
    if subject is None or not subject.uid:
        return None
    if event.reason in _WAIT_REASONS:
        return WaitAnnounced(event.happened, subject.uid, subject.namespace, subject.name, event.reason or "", message)
    return _preemption(event, subject, message) if event.reason in ("Preempted", "PreemptedWorkload") else None


def _preemption(event: Object, subject: Reference, message: str) -> PreemptionAnnounced | None:
    priorities = _PRIORITIES.search(message)
    about_subject = PreemptionAnnounced(
        at=event.happened,
        victim_uid=subject.uid,
        victim_namespace=subject.namespace,
        victim_name=subject.name,
        preemption=read_preemption(message),
        message=message,
        preemptor_priority=int(priorities[1]) if priorities else None,
        victim_priority=int(priorities[2]) if priorities else None,
    )
    if event.reason == "Preempted":
        return about_subject
    if not (victim := _VICTIM.match(message)):
        return None
    return replace(
        about_subject,
        victim_namespace=victim[1],
        victim_name=victim[2],
        victim_uid=victim[3],
        victim_queue=victim[4],
        preemption=Preemption(preemptor_uid=subject.uid),
        preemptor_namespace=subject.namespace,
        preemptor_name=subject.name,
        message="",
    )
