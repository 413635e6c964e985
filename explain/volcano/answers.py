"""Volcano's answers. Only the types named `Admin...` have room for another tenant's affairs."""

from typing import Literal, Self

from ...rules.terms import Outlook
from ...rules.volcano.enqueue import Entitlement, Rule
from ...rules.volcano.evicting import Chooser, Standing
from ...rules.volcano.waiting import Barrier, Cause
from ..answers.base import Amount, ForTenant, Hours, Part, Quantity, Workload
from ..answers.evictions import AdminEviction, Explained
from ..answers.explanations import Explanation
from ..answers.queues import QueueAccount, QueueState


class PodIncident(Part):
    """The pods of one job that were evicted together. Its `id` is that of the first, and `pods` names up to 20."""

    id: str
    pod_count: int
    pods: list[str]
    lost: list[Hours]
    ran_seconds: int | None
    ready_before: int | None
    min_member: int | None


class PodExplained(Explained):
    """`quota` is the victim's queue just before, for the resources that the pod held."""

    incident: PodIncident
    quota: list[QueueAccount] = []
    standing: Standing | None = None
    below_guarantee: list[str] = []
    chosen_by: Chooser | None = None
    preemptor_was: Literal["higher", "equal", "lower"] | None = None

    def as_a_whole(self) -> Self:
        """Stands for its whole incident in a list of those."""
        return self.model_copy(update={"lost": self.incident.lost})


class TenantPodExplained(PodExplained):
    pass


class AdminPodExplained(PodExplained, AdminEviction):
    queues: list[QueueState] = []


class GroupShortfall(Part):
    flavor: None = None
    resource: str
    amount: Quantity
    requested: Quantity | None


class GroupPending(Part):
    """`blockedAt` is the queue that refuses: the job's own, or one above it."""

    cause: Cause
    outlook: Outlook
    source: Literal["derived", "reported"]
    phase: str
    min_member: int
    ready_pods: int
    unbound_pods: int
    blocked_at: str | None
    shortfalls: list[GroupShortfall]
    requested: list[Amount]
    lacking: list[str]
    entitled_by: Entitlement | None
    others_overuse: bool
    quota: list[QueueAccount]
    blockers: list[Workload]
    cannot_preempt: list[Barrier]


class TenantGroupPending(GroupPending):
    pass


class AdminRuleVerdict(Part):
    """`exhausted` names the resources of which there is too little, although the rule admits."""

    rule: Rule
    admits: bool
    exhausted: list[str]


class AdminGroupPending(GroupPending):
    rules: list[AdminRuleVerdict]
    overusers: list[str]
    queues: list[QueueState]


class TenantGroupExplanation(Explanation, ForTenant):
    evictions: list[TenantPodExplained]
    pending: TenantGroupPending | None


class AdminGroupExplanation(Explanation):
    viewer: Literal["administrator"] = "administrator"
    evictions: list[AdminPodExplained]
    pending: AdminGroupPending | None
