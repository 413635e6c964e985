"""What happens to queues, cohorts, flavors and the scheduler's configuration."""

from typing import Self

from msgspec.structs import replace

from ..base import ERASED_NAME, Tenant, Value
from ..configuration import Configured, Options
from ..values import Quota, Requirement, Toleration


class FlavorQuota(Value, frozen=True):
    name: str
    quotas: dict[str, Quota]


class ResourceGroup(Value, frozen=True):
    resources: tuple[str, ...]
    flavors: tuple[FlavorQuota, ...]


class Policy(Value, frozen=True):
    within_queue: str = "Never"
    reclaim: str = "Never"
    borrow: str = "Never"
    threshold: int | None = None
    queueing: str = "BestEffortFIFO"
    when_can_borrow: str = "MayStopSearch"
    when_can_preempt: str = "TryNextFlavor"
    preference: str | None = None
    admission_mode: str | None = None
    concurrent_admission: bool = False
    # A proposal that Kueue has not shipped. Only a what-if sets these.
    reclaim_threshold: int | None = None
    within_threshold: int | None = None


UnknownFields = tuple[str, ...]  # the paths of the fields in a spec that we do not read. Their values are not kept.


class QuotaConfigured(Configured, frozen=True):
    """A node of the cohort tree."""

    parent: str | None = None
    groups: tuple[ResourceGroup, ...] = ()
    weight: float = 1.0


class CohortConfigured(QuotaConfigured, frozen=True):
    type = "cohort.configured"
    unknown_fields: UnknownFields = ()


class QueueConfigured(QuotaConfigured, frozen=True):
    type = "cluster-queue.configured"
    is_queue = True
    policy: Policy = Policy()
    namespaces: tuple[Requirement, ...] | None = None  # None selects no namespace, and () selects all
    stop_policy: str = "None"
    checks: tuple[str, ...] = ()
    unknown_fields: UnknownFields = ()

    def without(self, tenant: Tenant) -> Self:
        def anonymous(term: Requirement) -> Requirement:
            names = tuple(ERASED_NAME if tenant.has_name(name) else name for name in term.values)
            return replace(term, values=names) if term.key == "kubernetes.io/metadata.name" else term

        return replace(self, namespaces=tuple(map(anonymous, self.namespaces))) if self.namespaces else self


class LocalQueueConfigured(Configured, frozen=True):
    type = "local-queue.configured"
    namespace: str
    queue: str
    stop_policy: str = "None"
    weight: float = 1.0
    unknown_fields: UnknownFields = ()


class FlavorConfigured(Configured, frozen=True):
    type = "flavor.configured"
    labels: dict[str, str] = {}
    taints: tuple[Toleration, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None
    unknown_fields: UnknownFields = ()


class PriorityClassConfigured(Configured, frozen=True):
    type = "priority-class.configured"
    value: int


class Transformation(Value, frozen=True):
    input: str
    replace: bool = False
    outputs: dict[str, str] = {}
    multiply_by: str | None = None


class KueueOptions(Value, Options, frozen=True, tag="kueue"):
    """The parts of Kueue's Configuration that change its decisions."""

    api_version: str = ""
    fair_sharing: bool = False
    strategies: tuple[str, ...] = ()
    gates: dict[str, bool] = {}
    admission_fair_sharing: bool = False
    block_admission: bool = False
    requeue_by_creation: bool = False
    ignore_undeclared: bool = False
    excluded_prefixes: tuple[str, ...] = ()
    transformations: tuple[Transformation, ...] = ()
    # Those of admission fair sharing. Times are in seconds.
    usage_half_life: float = 0
    usage_interval: float = 0
    usage_weights: dict[str, float] = {}  # by resource
