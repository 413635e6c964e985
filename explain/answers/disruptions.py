"""Answers about what stopped pods from outside their scheduler, and about pods that have no node."""

from typing import Literal

from ...events.facts.cluster import PodObstacle
from ...rules.disruptions.causes import Cause, NodeFate
from ...rules.disruptions.incidents import Aftermath
from .base import Amount, Hours, Part, Quantity, Time
from .evictions import Pod

AdviceKind = Literal[
    "pod-priority-class",
    "pod-failure-policy",
    "checkpoint",
    "raise-memory-limit",
    "request-what-it-uses",
    "raise-storage-limit",
    "read-logs",
    "raise-deadline",
]


class Shortage(Part):
    """What a kubelet evicted the pod for, and what one of the pod's containers used and had requested of that."""

    resource: str
    used: Quantity | None
    requested: Quantity | None
    is_own_limit: bool


class Disruption(Part):
    """One pod that was hit. Those that were hit together share an `incident`. With no `pod`, nothing is left of it.

    `reported` is Kubernetes' own word. `takenAlong` counts the job's other pods that were stopped as a result, and
    `lost` includes their work. With `isJobWide`, the deadline or the deletion was the job's and not the pod's.
    """

    incident: str
    time: Time
    is_time_rough: bool
    cause: Cause
    pod: Pod | None
    node: str | None
    reported: str | None
    is_only_announced: bool
    ran_seconds: int | None
    lost: list[Hours] | None
    aftermath: Aftermath
    taken_along: int
    replaced_at: Time | None
    replaced_on: str | None
    advice: list[AdviceKind]
    # These belong to some causes only.
    container: str | None
    exit_code: int | None
    memory_limit: Quantity | None
    shortage: Shortage | None
    taints: list[str]
    was_cordoned: bool | None
    node_fate: NodeFate | None
    noticed_at: Time | None
    is_job_wide: bool
    deadline_seconds: int | None
    backoff_limit: int | None
    ignores_disruptions: bool | None
    pod_priority: int | None
    pod_priority_class: str | None
    placed_by: str | None


class AdminPod(Part):
    """Any tenant's pod. What its Event left out, and was not recorded either, is null."""

    namespace: str | None
    name: str | None
    uid: str
    priority: int | None


class AdminDisruption(Disruption):
    """`displacedBy` is the pod that kube-scheduler made room for. `removedBy` is a user, from an audit log."""

    displaced_by: AdminPod | None
    removed_by: str | None


class Unplaced(Part):
    """Pods of an admitted job that have no node. The reasons are kube-scheduler's, about the one that waited longest.

    `mostFree` is what the roomiest node that this pod may use has free, of the scarcest resource that is lacking.
    """

    pods: int
    placed_pods: int
    since: Time
    requests: list[Amount]
    is_gated: bool
    insufficient: list[str]
    obstacles: list[PodObstacle]
    taints: list[str]
    most_free: Amount | None
    is_too_large: bool
