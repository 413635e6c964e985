"""What happens to a workload."""

from typing import Literal

from ..base import Announcement, DatedFact, Fact, Value
from ..values import Amounts, Identity, Requirement, Toleration

Feature = Literal["elastic", "variant", "variant-parent", "admission-gate", "preemption-gate", "multikueue"]
# Which generation of Kueue's wording a preemption's message has. It hints at the version.
Wording = Literal["bare", "scope", "reason", "job-uid", "paths"]


class PodSet(Value, frozen=True):
    name: str
    count: int
    requests: Amounts  # of one pod
    min_count: int | None = None
    node_selector: dict[str, str] = {}
    affinity: tuple[tuple[Requirement, ...], ...] = ()  # any one term must hold, in full
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None  # such as "required kubernetes.io/hostname"
    has_claims: bool = False


class PodSetAssignment(Value, frozen=True):
    name: str
    flavors: dict[str, str]
    usage: Amounts  # of the whole pod set
    count: int | None = None
    placed: bool = False  # by topology-aware scheduling


class Preemption(Value, frozen=True):
    """What Kueue said about a preemption. Older versions say less."""

    reason: str | None = None
    preemptor_uid: str | None = None
    preemptor_path: tuple[str, ...] = ()
    victim_path: tuple[str, ...] = ()
    wording: Wording | None = None


class TermsChanged(Fact, frozen=True):
    type = "workload.terms-changed"
    local_queue: str = ""
    time_limit: int | None = None
    features: tuple[Feature, ...] = ()
    allowed_flavors: tuple[str, ...] = ()
    replaces: str | None = None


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


class QuotaReserved(DatedFact, frozen=True):
    type = "workload.quota-reserved"
    queue: str
    assignments: tuple[PodSetAssignment, ...]


class ChecksChanged(Fact, frozen=True):
    type = "workload.checks-changed"
    states: dict[str, str] = {}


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


class PreemptionAnnounced(Announcement, frozen=True):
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
