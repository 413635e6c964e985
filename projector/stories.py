"""Which workloads stand for one job in its owner's eyes, so that they have one story."""

import re
from typing import NamedTuple

from ..events.facts.values import Identity, Owner
from .rows import WorkloadRow

# Kubernetes leaves vowels and look-alike digits out of the names that it makes up.
GENERATED = "[bcdfghjklmnpqrstvwxz2456789]"
_TEMPLATE_HASH = f"{GENERATED}{{6,10}}"
_OF_A_DEPLOYMENT = {
    "ReplicaSet": re.compile(rf"(.+)-{_TEMPLATE_HASH}"),
    "Pod": re.compile(rf"(.+)-{_TEMPLATE_HASH}-[a-z0-9]{{5}}"),
}
_WITH_SEVERAL_WORKLOADS = "StatefulSet", "LeaderWorkerSet"


class Story(NamedTuple):
    """The object that the workloads stand for. A workload that stands alone is its own, of the kind Workload."""

    namespace: str
    kind: str
    name: str
    uid: str  # empty where it is known only by name


def story_of(row: WorkloadRow, pod: Identity | None) -> Story:
    """`pod` is given for the workload of a single pod, if that pod was recorded."""
    owner = pod.owner if pod else row.owner
    if owner and (deployment := _deployment_of(owner)):
        return Story(row.namespace, "Deployment", deployment, "")
    if owner and (pod or row.role or owner.kind in _WITH_SEVERAL_WORKLOADS):
        return Story(row.namespace, owner.kind, owner.name, owner.uid)
    return Story(row.namespace, "Workload", row.name, row.uid)


def _deployment_of(owned: Owner) -> str | None:
    """Neither Deployments nor ReplicaSets are recorded, but what a Deployment makes is named after it."""
    pattern = _OF_A_DEPLOYMENT.get(owned.kind)
    match = pattern.fullmatch(owned.name) if pattern else None
    return match[1] if match else None
