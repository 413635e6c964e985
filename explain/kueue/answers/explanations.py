"""All that is said of one Workload."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from ....rules.kueue.preemption.exposure import Reach
from ....rules.kueue.scheduling.heads import Rule as HeadRule
from ...answers import explanations as shared_explanations
from ...answers.base import Part, Time, Workload
from ...answers.queues import QuotaUse
from ...wording import say
from .evictions import AdminExplained, TenantExplained
from .pending import AdminPending, TenantPending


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


class KueueExplanation(shared_explanations.Explanation):
    finished_as: str | None
    reclaimed_pods: int
    unseen_evictions: int
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None

    def summarise(self) -> str:
        return say("kueue/workloads.summary", self)


class TenantExplanation(KueueExplanation, shared_explanations.TenantExplanation):
    evictions: list[TenantExplained]
    pending: TenantPending | None


class AdminExplanation(KueueExplanation, shared_explanations.AdminExplanation):
    evictions: list[AdminExplained]
    pending: AdminPending | None
