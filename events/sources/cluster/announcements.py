"""Reads the Kubernetes Events in which something other than a batch scheduler stops a pod."""

import re

from ...facts.cluster import PodStopAnnounced
from ..objects import Object, Reference
from .messages import read_shortage

_STOPS = "Preempted", "Evicted", "TaintManagerEviction"
# A watch of the nodes says more than NodeNotReady does, but a researcher who reads one namespace has only that.
_REASONS = *_STOPS, "NodeNotReady"
EVENT_SELECTORS = tuple(f"involvedObject.kind=Pod,reason={reason}" for reason in _STOPS)
HINDSIGHT_SELECTORS = ("involvedObject.kind=Pod,reason=NodeNotReady",)
_PREEMPTED = re.compile(r"Preempted by (?:pod ([0-9a-f-]{36})|.*) on node ([a-z0-9.-]{1,253})")


def is_wanted(event: Object) -> bool:
    return event.subject is not None and event.subject.kind == "Pod" and event.reason in _REASONS


def read_announcement(event: Object) -> PodStopAnnounced | None:
    pod, message = event.subject, event.message or event.note or ""
    if pod is None or not event.reason:
        return None
    if event.reason == "TaintManagerEviction" and not message.startswith("Marking for deletion"):
        return None  # It has the same reason when it calls a deletion off.
    preempted = _PREEMPTED.match(message) if event.reason == "Preempted" else None
    if event.reason == "Preempted" and not preempted:
        return None  # Kueue posts the same reason on a pod that it stops.
    preemptor = (preempted and event.related) or Reference()
    return PodStopAnnounced(
        at=event.happened,
        victim_uid=pod.uid,
        namespace=pod.namespace,
        name=pod.name,
        reason=event.reason,
        node=preempted[2] if preempted else "",
        shortage=read_shortage(message),
        preemptor_uid=preemptor.uid or (preempted and preempted[1]) or "",
        preemptor_namespace=preemptor.namespace,
        preemptor_name=preemptor.name,
    )
