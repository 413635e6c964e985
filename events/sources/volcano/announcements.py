"""Reads the Kubernetes Events in which Volcano evicts a pod, or refuses a PodGroup. Its others repeat a condition."""

from ...facts.volcano import EvictionAnnounced, RefusalAnnounced
from ..objects import Object
from .messages import read_refusal
from .pods import EVICTION_ACTION


def is_wanted(event: Object) -> bool:
    kind = event.subject.kind if event.subject else None
    return (kind, event.reason) in (("Pod", "Evict"), ("PodGroup", "Unschedulable"))


def read_announcement(event: Object) -> EvictionAnnounced | RefusalAnnounced | None:
    subject, message = event.subject, event.message or event.note or ""
    if subject is None:
        return None
    if subject.kind == "Pod":
        action = EVICTION_ACTION.match(message)
        return EvictionAnnounced(event.happened, subject.uid, action[1], event.metadata.namespace) if action else None
    refusal = read_refusal(message)
    return RefusalAnnounced(event.last_happened, subject.uid, subject.namespace, *refusal) if refusal else None
