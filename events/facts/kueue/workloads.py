"""What happens to a workload."""

import re
from typing import Any, Literal, Self

from msgspec.structs import replace

from ..base import Announcement, DatedFact, Fact, Tenant, Value
from ..values import Amounts, Identity, Owner, Requirement, Toleration

Feature = Literal["elastic", "variant", "variant-parent", "admission-gate", "preemption-gate", "multikueue"]
# Which generation of Kueue's wording a preemption's message has. It hints at the version.
Wording = Literal["bare", "scope", "reason", "job-uid", "paths"]
_PREEMPTOR = re.compile(r"\(UID: (?P<uid>[^,)]*)(?P<job>, JobUID: [^)]*)?\)")


def _without_preemptor(message: str, tenant: Tenant) -> str:
    """It then reads as Kueue words it for a preemptor that it does not know."""

    def anonymous(named: re.Match[str]) -> str:
        unknown = "(UID: UNKNOWN, JobUID: UNKNOWN)" if named["job"] else "(UID: UNKNOWN)"
        return unknown if tenant.has_uid(named["uid"]) else named[0]

    return _PREEMPTOR.sub(anonymous, message)


class PodSlices(Value, frozen=True):
    """Each group of `size` pods has to lie within one domain of this level."""

    level: str
    size: int


class TopologyRequest(Value, frozen=True):
    """A level is named by its node label."""

    required: str | None = None
    preferred: str | None = None
    unconstrained: bool = False
    slices: tuple[PodSlices, ...] = ()  # the outermost first
    group: str | None = None  # Pod sets with one podSetGroupName are placed together.


def _with_topology_request(pod_set: dict[str, Any]) -> dict[str, Any]:
    """Earlier versions have text, such as "required kubernetes.io/hostname" or "unconstrained"."""
    if not pod_set.get("topology"):
        return pod_set
    mode, _, level = pod_set["topology"].partition(" ")
    return pod_set | {"topology": {mode: level or True}}


class PodSet(Value, frozen=True):
    upgrades = {3: _with_topology_request}
    name: str
    count: int
    requests: Amounts  # of one pod
    min_count: int | None = None
    node_selector: dict[str, str] = {}
    affinity: tuple[tuple[Requirement, ...], ...] = ()  # any one term must hold, in full
    tolerations: tuple[Toleration, ...] = ()
    topology: TopologyRequest | None = None
    has_claims: bool = False


class PodSetAssignment(Value, frozen=True):
    name: str
    flavors: dict[str, str]
    usage: Amounts  # of the whole pod set
    count: int | None = None
    placed: bool = False  # by topology-aware scheduling. `TopologyAssigned` says where.


class Preemption(Value, frozen=True):
    """What Kueue said about a preemption. Older versions say less."""

    reason: str | None = None
    preemptor_uid: str | None = None
    preemptor_path: tuple[str, ...] = ()
    victim_path: tuple[str, ...] = ()
    wording: Wording | None = None

    @property
    def preemptor_queue(self) -> str | None:
        return self.preemptor_path[-1] if self.preemptor_path else None

    @property
    def victim_queue(self) -> str | None:
        return self.victim_path[-1] if self.victim_path else None

    def without(self, tenant: Tenant) -> Self:
        return replace(self, preemptor_uid=None) if self.preemptor_uid and tenant.has_uid(self.preemptor_uid) else self


class TermsChanged(Fact, frozen=True):
    type = "workload.terms-changed"
    local_queue: str = ""
    time_limit: int | None = None
    features: tuple[Feature, ...] = ()
    allowed_flavors: tuple[str, ...] = ()
    replaces: str | None = None  # the slice of an elastic job that it is to replace, as NAMESPACE/NAME
    unknown_fields: tuple[str, ...] = ()  # of its spec. Only their names are kept.


class OwnersChanged(Fact, frozen=True):
    """What the one owner in a workload's identity leaves out."""

    type = "workload.owners-changed"
    group_owners: tuple[Owner, ...] = ()  # of a pod group: its pods, and any StatefulSet or LeaderWorkerSet
    is_orphan: bool = False  # Its label names a job, but nothing owns it.


class PriorityChanged(Fact, frozen=True):
    type = "workload.priority-changed"
    priority: int = 0
    boost: int = 0
    class_name: str | None = None
    from_pod_class: bool = False


class Resized(Fact, frozen=True):
    type = "workload.resized"
    pod_sets: tuple[PodSet, ...] = ()


class Submitted(Fact, frozen=True):
    type = "workload.submitted"
    identity: Identity
    terms: TermsChanged
    priority: PriorityChanged
    size: Resized

    @property
    def stated_time(self) -> int:
        return self.identity.created


class ActivationChanged(Fact, frozen=True):
    type = "workload.activation-changed"
    active: bool = True


class RequestsComputed(Fact, frozen=True):
    """Kueue's own totals per pod set, which include LimitRanges and resource transformations."""

    type = "workload.requests-computed"
    totals: dict[str, Amounts] = {}


class LeftPending(Fact, frozen=True):
    """Kueue's last word on why quota was not reserved. No reason means that it has said nothing."""

    type = "workload.left-pending"
    reason: str = ""
    message: str = ""
    is_outdated: bool = False  # The workload's spec has been edited since.

    def without(self, tenant: Tenant) -> Self:
        return replace(self, message=_without_preemptor(self.message, tenant))


class QuotaReserved(DatedFact, frozen=True):
    type = "workload.quota-reserved"
    queue: str
    assignments: tuple[PodSetAssignment, ...]


class Domain(Value, frozen=True):
    values: tuple[str, ...]  # one for each level
    count: int  # of pods


class TopologyAssignment(Value, frozen=True):
    levels: tuple[str, ...]  # only the hostname, if that is the topology's lowest level
    domains: tuple[Domain, ...]


class TopologyAssigned(Fact, frozen=True):
    """Where the pods of a reservation go. Kueue may replace a failed node in it, with no eviction."""

    type = "workload.topology-assigned"
    pod_sets: dict[str, TopologyAssignment] = {}
    unhealthy_nodes: tuple[str, ...] = ()


class ChecksChanged(Fact, frozen=True):
    type = "workload.checks-changed"
    states: dict[str, str] = {}
    messages: dict[str, str] = {}  # what each check said, if anything


class Dispatched(Fact, frozen=True):
    """Where MultiKueue has sent it."""

    type = "workload.dispatched"
    cluster: str | None = None  # the worker cluster that admitted it
    nominated: tuple[str, ...] = ()  # those that are being asked


class HoldsChanged(Fact, frozen=True):
    """The conditions that keep a workload waiting whatever quota is free, or that may."""

    type = "workload.holds-changed"
    awaits_replacement_pods: bool = False
    is_preemption_gated: bool = False
    awaits_topology: bool = False  # It has quota, and is placed once its nodes have been provisioned.
    unknown_conditions: tuple[str, ...] = ()  # the types of those that are true


class Admitted(DatedFact, frozen=True):
    type = "workload.admitted"


class AdmissionWithdrawn(Fact, frozen=True):
    """No longer admitted, while the quota stays reserved."""

    type = "workload.admission-withdrawn"


class ReadinessChanged(DatedFact, frozen=True):
    type = "workload.readiness-changed"
    ready: bool
    reason: str = ""


class PodsReclaimed(Fact, frozen=True):
    type = "workload.pods-reclaimed"
    counts: dict[str, int] = {}


class Evicted(DatedFact, frozen=True):
    type = "workload.evicted"
    reason: str
    cause: str = ""
    message: str = ""
    # Known only from the trace that it left on a workload admitted since. Then `at` is an upper bound.
    past: bool = False
    preemption: Preemption | None = None
    stage: Literal["waiting", "reserved"] | None = None  # as far as it had got, if its conditions rule out admission

    @property
    def is_hindsight(self) -> bool:
        return self.past

    def without(self, tenant: Tenant) -> Self:
        preemption = self.preemption and self.preemption.without(tenant)
        return replace(self, message=_without_preemptor(self.message, tenant), preemption=preemption)


class Preempted(Evicted, frozen=True):
    type = "workload.preempted"


class EvictionCleared(Fact, frozen=True):
    """Normally the next reservation clears an eviction. `erased` means that a late write undid it."""

    type = "workload.eviction-cleared"
    erased: bool = False


class EvictionsTallied(Fact, frozen=True):
    """Kueue's own count, by "reason/cause". It reveals evictions that nobody saw."""

    type = "workload.evictions-tallied"
    counts: dict[str, int] = {}


class QuotaReleased(Fact, frozen=True):
    type = "workload.quota-released"


class RequeueChanged(Fact, frozen=True):
    type = "workload.requeue-changed"
    held: bool = False
    reason: str = ""
    attempts: int = 0
    not_before: int | None = None


class Finished(DatedFact, frozen=True):
    type = "workload.finished"
    reason: str = ""


class FinishErased(Fact, frozen=True):
    type = "workload.finish-erased"


class DeletionRequested(DatedFact, frozen=True):
    """It lives on, and keeps its quota, until these finalizers are removed."""

    type = "workload.deletion-requested"
    finalizers: tuple[str, ...] = ()


class WaitAnnounced(Announcement, frozen=True):
    """Kueue posts an Event for each attempt that fails. It repeats the Workload's own condition."""

    type = "workload.wait-announced"
    repeats_its_subject = True
    namespace: str
    name: str
    reason: str
    message: str

    def without(self, tenant: Tenant) -> Self:
        return replace(self, message=_without_preemptor(self.message, tenant))


class PreemptionAnnounced(Announcement, frozen=True):
    """Kueue posts one Event on the victim and one on the preemptor. Only the latter has `preemptor_namespace`."""

    type = "workload.preemption-announced"
    victim_namespace: str
    victim_name: str
    preemption: Preemption
    message: str = ""
    victim_queue: str | None = None
    victim_priority: int | None = None
    preemptor_priority: int | None = None
    preemptor_namespace: str | None = None
    preemptor_name: str | None = None

    @property
    def posted_in(self) -> str:
        """The namespace of the Event. Anyone who may create Events there could have written it."""
        return self.victim_namespace if self.preemptor_namespace is None else self.preemptor_namespace

    @property
    def tenants(self) -> tuple[str, ...]:
        return self.victim_namespace, self.posted_in

    def uids_in(self, namespace: str) -> tuple[str, ...]:
        workloads = (self.victim_namespace, self.victim_uid), (self.preemptor_namespace, self.preemption.preemptor_uid)
        return tuple(uid for of_namespace, uid in workloads if uid and of_namespace == namespace)

    def without(self, tenant: Tenant) -> Self:
        return replace(
            self, message=_without_preemptor(self.message, tenant), preemption=self.preemption.without(tenant)
        )
