"""The cluster's own facts. They belong to no scheduler: each is recorded once, and any scheduler may read it."""

from typing import Any, ClassVar, Literal, Self

from msgspec.structs import replace

from .base import ERASED_NAME, Announcement, DatedFact, Facet, Tenant, Value
from .configuration import Configured
from .values import Amounts, Namespaced, Requirement, Toleration

CLUSTER_STREAM = "kubernetes"  # It stands where the events of a scheduler have that scheduler's name.
_SERVICE_ACCOUNT = "system:serviceaccount:"  # Its namespace and its name follow.

PodObstacle = Literal["taint", "selector", "cordoned", "volume", "pod-affinity", "spread", "ports", "no-nodes", "other"]


class ClusterObject(Facet, frozen=True):
    """The fact with which the history of one of the cluster's objects begins."""

    kind: ClassVar[str]
    begins = True


class Membership(Value, frozen=True):
    """What a scheduler's labels and annotations on a pod or a Job say. What they leave open is empty."""

    scheduler: str
    workload: str = ""  # its name, in the same namespace
    queue: str = ""
    pod_set: str = ""
    priority_class: str = ""
    by_topology: bool = False  # Its place on a node is part of its workload's topology assignment.


class Member(ClusterObject, Namespaced, frozen=True):
    """An object that a scheduler may manage. This is recorded again when its owner or its marks change."""

    memberships: tuple[Membership, ...] = ()

    def membership_of(self, scheduler: str) -> Membership | None:
        return next((membership for membership in self.memberships if membership.scheduler == scheduler), None)


class NamespaceConfigured(ClusterObject, Configured, frozen=True):
    type, kind = "namespace.configured", "Namespace"
    created: int
    labels: dict[str, str] = {}

    @property
    def tenants(self) -> tuple[str, ...]:
        return (self.name,)


class TopologyConfigured(ClusterObject, Configured, frozen=True):
    type, kind = "topology.configured", "Topology"
    levels: tuple[str, ...] = ()  # node labels, the widest domain first


class PodPriorityConfigured(ClusterObject, Configured, frozen=True):
    type, kind = "pod-priority-class.configured", "PriorityClass"
    value: int = 0
    is_default: bool = False


class NodeConfigured(ClusterObject, Configured, frozen=True):
    type, kind = "node.configured", "Node"
    allocatable: Amounts = {}
    labels: dict[str, str] | None = None  # Format 1 did not record them.


class Taint(Value, frozen=True):
    key: str
    effect: str
    value: str = ""
    added: int | None = None


class NodeRestricted(Facet, frozen=True):
    """What keeps pods off a node."""

    type = "node.restricted"
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False


class NodeHealthChanged(Facet, frozen=True):
    type = "node.health-changed"
    ready: str = "True"  # "False" is its kubelet's word, and "Unknown" means that the kubelet is silent.
    pressures: tuple[str, ...] = ()  # such as MemoryPressure


def _with_memberships(pod: dict[str, Any]) -> dict[str, Any]:
    """Version 1 was recorded only for the pods of Volcano's PodGroups."""
    identity = {key: pod[key] for key in ("namespace", "name", "created")}
    membership = {"scheduler": "volcano", "workload": pod["group"], "queue": pod.get("queue", "")}
    return {"identity": identity, "memberships": [membership]}


class PodJoined(Member, frozen=True):
    type, kind = "pod.joined", "Pod"
    upgrades = {2: _with_memberships}


class PodSpecified(Facet, frozen=True):
    type = "pod.specified"
    requests: Amounts
    priority: int = 0
    never_preempts: bool = False
    gated: bool = False
    scheduler_name: str = ""
    priority_class: str = ""


class PodConstrained(Facet, frozen=True):
    """What it demands of its node. This is recorded only while it waits for one."""

    type = "pod.constrained"
    extends_spec = True
    node_selector: dict[str, str] = {}
    affinity: tuple[tuple[Requirement, ...], ...] = ()  # any one term must hold, in full
    tolerations: tuple[Toleration, ...] = ()


class PodUnschedulable(Facet, frozen=True):
    """The gist of why kube-scheduler found no node for it. The message counts nodes, and so changes all the time."""

    type = "pod.unschedulable"
    insufficient: tuple[str, ...] = ()
    obstacles: tuple[PodObstacle, ...] = ()
    taints: tuple[str, ...] = ()  # Newer releases do not name them.


class PodNominated(Facet, frozen=True):
    """It has had pods evicted from this node."""

    type = "pod.nominated"
    node: str = ""


class PodBound(Facet, DatedFact, frozen=True):
    type = "pod.bound"
    once = True
    node: str


class PodStarted(Facet, DatedFact, frozen=True):
    """Its phase became Running."""

    type = "pod.started"
    once = True


class PodTargeted(Facet, frozen=True):
    """Its DisruptionTarget condition. With no reason, that has been withdrawn."""

    type = "pod.disruption-targeted"
    reason: str = ""
    since: int | None = None

    @property
    def stated_time(self) -> int | None:
        return self.since


class PodTerminating(Facet, DatedFact, frozen=True):
    type = "pod.terminating"
    once = True


class ContainerExit(Value, frozen=True):
    """What the container wrote as its last message is never kept."""

    container: str
    exit_code: int
    reason: str = ""
    at: int | None = None
    restarts: int = 0  # before the run that ended
    memory_limit: int | None = None  # only of one that was killed


class ContainersEnded(Facet, frozen=True):
    """How each container's latest run ended, for those that have ended at least once."""

    type = "pod.containers-ended"
    exits: tuple[ContainerExit, ...] = ()


class Shortage(Value, frozen=True):
    """What a kubelet evicted a pod for. The amounts are those of the first container that was over its request."""

    resource: str
    used: int | None = None
    requested: int | None = None
    is_own_limit: bool = False  # The pod passed its own limit, so the node may have had plenty.


class PodEnded(Facet, frozen=True):
    """Its phase became Succeeded or Failed."""

    type = "pod.ended"
    once = True
    succeeded: bool
    reason: str = ""  # the kubelet's, such as Evicted
    shortage: Shortage | None = None


class JobJoined(Member, frozen=True):
    type, kind = "job.joined", "Job"


class JobSpecified(Facet, frozen=True):
    type = "job.specified"
    suspended: bool = False
    deadline_seconds: int | None = None
    backoff_limit: int | None = None
    has_failure_policy: bool = False
    pod_priority_class: str = ""
    ignores_disruptions: bool = False  # Its podFailurePolicy does not count a pod that has a DisruptionTarget.


class JobCondition(Value, frozen=True):
    type: str
    reason: str = ""
    since: int | None = None


class JobConditionsChanged(Facet, frozen=True):
    """The conditions that are true."""

    type = "job.conditions-changed"
    conditions: tuple[JobCondition, ...] = ()


class PodStopAnnounced(Announcement, frozen=True):
    """A Kubernetes Event about a pod, which outlives the pod by up to an hour. Some give no `victim_uid`."""

    type = "pod.stop-announced"
    namespace: str
    name: str
    reason: str
    node: str = ""
    shortage: Shortage | None = None
    preemptor_uid: str = ""
    preemptor_namespace: str = ""
    preemptor_name: str = ""

    def uids_in(self, namespace: str) -> tuple[str, ...]:
        pods = (self.namespace, self.victim_uid), (self.preemptor_namespace, self.preemptor_uid)
        return tuple(uid for of_namespace, uid in pods if of_namespace == namespace)

    def without(self, tenant: Tenant) -> Self:
        if tenant.has_uid(self.preemptor_uid) or tenant.has_name(self.preemptor_namespace):
            return replace(self, preemptor_uid="", preemptor_namespace="", preemptor_name="")
        return self


class RemovalAudited(DatedFact, frozen=True):
    """An audit log shows who evicted a pod, or deleted a pod, a job or a node. It names the object, with no UID."""

    type = "removal.audited"
    resource: str  # such as pods
    namespace: str
    name: str
    user: str
    is_eviction: bool = False

    @property
    def tenants(self) -> tuple[str, ...]:
        return (self.name if self.resource == "namespaces" else self.namespace,)

    def without(self, tenant: Tenant) -> Self:
        namespace, _, _ = self.user.removeprefix(_SERVICE_ACCOUNT).partition(":")
        is_its_account = self.user.startswith(_SERVICE_ACCOUNT) and tenant.has_name(namespace)
        return replace(self, user=_SERVICE_ACCOUNT + ERASED_NAME) if is_its_account else self
