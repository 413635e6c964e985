"""What happens to queues, cohorts, flavors and the scheduler's configuration."""

from typing import ClassVar

from .fact import Amounts, Fact, Requirement, Toleration, Value


class Quota(Value, frozen=True):
    """An absent limit is unlimited, which differs from zero."""

    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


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


class Configured(Fact, frozen=True):
    """The whole of what we keep of a named object's spec."""

    is_queue: ClassVar[bool] = False
    name: str

    @property
    def identity(self) -> tuple[str, str, str]:
        """What no two objects share at one time."""
        return self.type, getattr(self, "namespace", ""), self.name


class NodeConfigured(Configured, frozen=True):
    """A node of the cohort tree."""

    parent: str | None = None
    groups: tuple[ResourceGroup, ...] = ()
    weight: float = 1.0


class CohortConfigured(NodeConfigured, frozen=True):
    type = "cohort.configured"


class QueueConfigured(NodeConfigured, frozen=True):
    type = "cluster-queue.configured"
    is_queue = True
    policy: Policy = Policy()
    namespaces: tuple[Requirement, ...] | None = None  # None selects no namespace, and () selects all
    stop_policy: str = "None"
    checks: tuple[str, ...] = ()


class LocalQueueConfigured(Configured, frozen=True):
    type = "local-queue.configured"
    namespace: str
    queue: str
    stop_policy: str = "None"
    weight: float = 1.0


class FlavorConfigured(Configured, frozen=True):
    type = "flavor.configured"
    labels: dict[str, str] = {}
    taints: tuple[Toleration, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None


class PriorityClassConfigured(Configured, frozen=True):
    type = "priority-class.configured"
    value: int


class QueueReported(Fact, frozen=True):
    """A queue's status. It lags the workloads, so it serves as a cross-check only."""

    type = "queue.reported"
    inactive_reason: str | None = None
    reserved: dict[str, Amounts] = {}  # by flavor, zeros left out
    has_share: bool = False


class Transformation(Value, frozen=True):
    input: str
    replace: bool = False
    outputs: dict[str, str] = {}
    multiply_by: str | None = None


class KueueOptions(Value, frozen=True, tag="kueue"):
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


class Plugin(Value, frozen=True):
    name: str
    switches: dict[str, bool] = {}
    numbers: dict[str, float] = {}


class VolcanoOptions(Value, frozen=True, tag="volcano"):
    actions: tuple[str, ...] = ()
    tiers: tuple[tuple[Plugin, ...], ...] = ()


Options = KueueOptions | VolcanoOptions


class SchedulerConfigured(Configured, frozen=True):
    """What someone told us about the scheduler. None is for what they did not."""

    type = "scheduler.configured"
    version: str | None = None
    options: Options | None = None

    def or_else(self, version: str | None, options: Options | None) -> "SchedulerConfigured":
        """With these for whatever it leaves open."""
        return SchedulerConfigured(self.name, self.version or version, self.options or options)
