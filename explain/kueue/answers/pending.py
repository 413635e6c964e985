"""Why a Workload waits."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Annotated, Literal

from pydantic import StringConstraints

from ....rules.kueue.recent_usage import LineRule
from ....rules.kueue.scheduling.suitability import MismatchKind
from ....rules.kueue.waiting.barriers import BarrierKind
from ....rules.kueue.waiting.devices import DeviceProblemKind
from ....rules.kueue.waiting.diagnosis import Assumption, Cause
from ....rules.kueue.waiting.holders import IdleKind
from ....rules.kueue.waiting.remedies import RemedyKind
from ....rules.kueue.waiting.topology import TopologyProblem
from ...answers import pending as shared_pending
from ...answers.base import Amount, Part, Time, Workload
from ...answers.queues import QueueState, QuotaUse
from .evictions import AdminShares
from .places import NoRoom, OtherPod

# Some names are picked out of Kueue's message. No name has a space, so the message itself does not fit.
Name = Annotated[str, StringConstraints(pattern="^[^ ]*$")]


class Shortfall(shared_pending.Shortfall):
    """With `beyondCapacity`, the queue could never hold the request on this flavor.

    If that is so on every flavor, `amount` is how far the request is above what the queue can hold.
    """

    flavor: str
    beyond_capacity: bool


class Rival(Part):
    """A workload that stands in the way, with what it holds or asks for."""

    workload: Workload
    amounts: list[Amount]
    evicted_at: Time | None = None
    eviction_reason: str | None = None
    reclaimed_pods: int = 0
    idle: IdleKind | None = None  # why nothing runs on its quota
    idle_since: Time | None = None
    idle_for: list[str] = []  # the finalizers or the checks


class Barrier(Part):
    """Why the workload cannot preempt its way in."""

    kind: BarrierKind
    flavor: str | None
    threshold: int | None
    protects: list[Workload]


class Remedy(Part):
    """A change with which the workload would start now, or, as `within-capacity`, would fit its queue at all."""

    kind: RemedyKind
    size: list[Amount]
    setting: str | None
    preempts: bool
    pods: int | None = None  # that make up the `size`. Of an elastic job, `size` is the growth alone.


class IdleQuota(Part):
    """Some of what the workload lacks is held by work that is not running."""

    kinds: list[IdleKind]
    is_enough: bool  # Without that work it would fit.
    is_stuck: bool  # It cannot start until someone removes that work.


class UnsuitableFlavor(Part):
    """`detail` is the taint that the pods do not tolerate, or the label by which their selector rules it out."""

    flavor: str
    kind: MismatchKind
    detail: Name | None
    could_hold: bool | None = None  # Whether the queue's quota on that flavor is large enough, if that is known.


class ExcludedNodes(Part):
    reason: Name
    detail: Name | None
    nodes: int


class TopologyFailure(Part):
    """How the search in the topology failed: `fitting` of the `wanted` pods or slices had room."""

    problem: TopologyProblem
    name: Name | None
    level: Name | None
    fitting: int | None
    wanted: int | None
    unit: Literal["pod", "slice"]
    nodes: int | None
    excluded: list[ExcludedNodes]


class DeviceProblem(Part):
    """`name` is that of the DeviceClass, the ResourceClaimTemplate or the feature."""

    kind: DeviceProblemKind
    name: Name | None


class AdmissionCheck(Part):
    """One that is not ready, with what it wrote on this workload."""

    name: str
    state: str
    said: str | None


class Placement(Part):
    pod_set: str
    flavor: str


class PartialAdmission(Part):
    """The workload accepts as few as `fewest` of its `pods`, and its shortfalls are for that many."""

    pods: int
    fewest: int


class LocalQueueUsage(Part):
    """What a LocalQueue has used lately, as a moving average."""

    namespace: str
    name: str
    is_own: bool
    consumed: list[Amount]


class KueuePending(shared_pending.Pending):
    """`names` are the queue, the checks or the resources that the cause is about.

    Where Kueue's word leads in place of ours, `derivedCause` is what our rules said, and nothing else rests on them.
    """

    cause: Cause
    assumes: Assumption | None
    names: list[Name]
    not_before: Time | None
    position: int | None = None
    shortfalls: list[Shortfall]
    quota: list[QuotaUse] = []
    blockers: list[Rival] = []
    victims: list[Workload] = []
    wasted_evictions: int = 0
    cannot_preempt: list[Barrier] = []
    remedies: list[Remedy] = []
    derived_cause: Cause | None = None
    unmodelled: list[str] = []  # the fields, conditions and feature gates in play that our rules lack
    capacity: list[Amount] = []  # the most that the queue can hold, where the request is more
    unsuitable_flavors: list[UnsuitableFlavor] = []
    added_resources: list[str] = []  # those of `names` that Kueue charges although the pods do not ask for them
    placements: list[Placement] = []
    partial_admission: PartialAdmission | None = None
    is_growth: bool = False  # It is an elastic job's scale-up, which is charged only for what it adds.
    topology: TopologyFailure | None = None
    room: NoRoom | None = None  # Its pods have no place on the nodes now, whether or not that is the cause.
    is_place_kept: bool = False  # What is held back from it is room on the nodes.
    devices: DeviceProblem | None = None
    checks: list[AdmissionCheck] = []
    worker_clusters: list[str] = []  # to which MultiKueue has sent it
    idle_quota: IdleQuota | None = None
    line_rule: LineRule = "priority"
    usage: list[LocalQueueUsage] = []  # of the LocalQueues in line, if that orders them


class TenantPending(KueuePending, shared_pending.TenantPending):
    pass


class AdminPending(KueuePending, shared_pending.AdminPending):
    message: str
    shares: AdminShares | None = None
    queues: list[QueueState] = []
    idle_on_nodes: list[Amount] = []
    other_pods: list[OtherPod] = []
