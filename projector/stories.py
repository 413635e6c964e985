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
_SUFFIX = f"{GENERATED}{{5}}"
# What follows a job's name in the names of its pods.
_POD_ENDINGS = {
    "Job": rf"(\d+-)?{_SUFFIX}",
    "JobSet": rf".+-\d+-(\d+-)?{_SUFFIX}",
    "StatefulSet": r"\d+",
    "LeaderWorkerSet": r"\d+(-\d+)?",
}
# The operators of Kubeflow, Ray and Spark name a pod for its role.
_ROLE_ENDING = rf"(.+-)?(master|chief|launcher|head|driver|worker|ps|node)(-\d+)*(-{_SUFFIX})?"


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


def prefixes_of(pod_name: str) -> list[tuple[str, str]]:
    """Each way to cut the name into that of a job and an ending, with the longest job name first."""
    dashes = [dash.start() for dash in re.finditer("-", pod_name[:253])]
    return [(pod_name[:dash], pod_name[dash + 1 :]) for dash in reversed(dashes)]


def names_its_pods(row: WorkloadRow, ending: str) -> bool:
    return row.job_kind != "Pod" and bool(re.fullmatch(_POD_ENDINGS.get(row.job_kind or "", _ROLE_ENDING), ending))
