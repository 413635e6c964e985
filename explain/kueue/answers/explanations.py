"""All that is said of one Workload."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from ....rules.kueue.preemption.exposure import Reach
from ....rules.kueue.scheduling.heads import Rule as HeadRule
from ...answers import explanations as shared_explanations
from ...answers.base import Part, Time, Workload
from ...answers.disruptions import AdminDisruption, Unplaced
from ...answers.queues import QuotaUse
from .evictions import AdminExplained, TenantExplained
from .pending import AdminPending, TenantPending
from .places import JobPlacement
from .standing import AdmittedPods, Leftover, PartOf, ScaleUp, Unqueued, Variant, Wait, Worker


class Risk(Part):
    """One way to be preempted. Unless it is `now`, it arises only once the queue borrows."""

    reason: str
    reach: Reach
    now: bool


class Exposure(Part):
    """Whether and how a running workload may be preempted."""

    exposed: bool
    risks: list[Risk]
    quota: list[QuotaUse]


class Overtaken(Part):
    """Another queue's workload took the room that this one could have had."""

    time: Time
    rule: HeadRule
    by: Workload | None
    priority_counts: bool


class PodsLost(Part):
    """The pods stopped being ready, and Kueue evicted nothing."""

    time: Time
    has_pod_priority: bool


class TenantWait(Wait):
    pending: TenantPending


class AdminWait(Wait):
    pending: AdminPending


class KueueExplanation(shared_explanations.Explanation):
    """With `podDeleted`, Kueue deleted the job's one pod to evict it. With `unqueued`, `workload` is the job itself.

    With `awaitsPodsReady`, waitForPodsReady may evict it.
    """

    wording = "kueue/workloads"

    reclaimed_pods: int
    unseen_evictions: int
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None
    unplaced: Unplaced | None = None
    awaits_pods_ready: bool = False
    deleted_while_running: bool = False
    pod_deleted: bool = False
    part_of: PartOf | None = None
    scale_up: ScaleUp | None = None
    variants: list[Variant] = []
    leftover: Leftover | None = None
    worker: Worker | None = None
    unqueued: Unqueued | None = None
    placement: JobPlacement | None = None
    admitted_pods: AdmittedPods | None = None


class TenantExplanation(KueueExplanation, shared_explanations.TenantExplanation):
    evictions: list[TenantExplained]
    pending: TenantPending | None
    last_wait: TenantWait | None = None


class AdminExplanation(KueueExplanation, shared_explanations.AdminExplanation):
    evictions: list[AdminExplained]
    disruptions: list[AdminDisruption] = []
    pending: AdminPending | None
    last_wait: AdminWait | None = None
