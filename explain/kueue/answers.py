"""Kueue's answers. Only the types named `Admin...` have room for another tenant's affairs."""

from typing import Literal

from ...rules.kueue.preemption.exposure import Reach
from ...rules.kueue.scheduling.heads import Rule as HeadRule
from ...rules.kueue.verification.advice import AdviceKind
from ...rules.kueue.verification.choice import Ground, Shelter
from ...rules.kueue.waiting.barriers import BarrierKind
from ...rules.kueue.waiting.diagnosis import Assumption, Cause
from ...rules.kueue.waiting.remedies import RemedyKind
from ...rules.terms import Outlook
from ..answers.base import Amount, ForTenant, Part, Quantity, Time, Workload
from ..answers.evictions import AdminEviction, Explained
from ..answers.explanations import Explanation
from ..answers.queues import QueueState, QuotaUse


class Rule(Part):
    """The field of the preempting queue's policy that allowed the preemption."""

    field: Literal["withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"]
    value: str
    threshold: int | None = None
    overrode_shares: bool = False


class PriorityPart(Part):
    role: Literal["required", "equal-but-older", "none", "unknown"]
    preemptor_was: Literal["higher", "equal", "lower"] | None


class Spared(Part):
    workload: Workload
    shelter: Shelter
    flavor: str | None


class Advice(Part):
    """`priority` is left out where it would give away another tenant's."""

    kind: AdviceKind
    priority: int | None = None
    size: list[Amount] = []
    flavor: str | None = None
    displaces: bool = False


class KueueExplained(Explained):
    """`quota` is the victim's queue just before, for the resources that were contested."""

    quota: list[QuotaUse] = []
    quota_is_partial: bool = False
    rule: Rule | None = None
    priority: PriorityPart | None = None
    preemptor_within_nominal: bool | None = None
    chosen_because: list[Ground] = []
    spared: list[Spared] = []
    advice: list[Advice] = []
    loop_length: int = 0
    came_back_first: bool = False


class TenantExplained(KueueExplained):
    pass


class AdminVictim(Part):
    workload: Workload
    preemption_reason: str | None


class AdminShares(Part):
    """The shares that were compared. The preemptor's side counts it as admitted."""

    preemptor_side: str
    preemptor_share: float | None
    victim_side: str
    victim_share: float | None
    victim_share_after: float | None


class AdminExplained(KueueExplained, AdminEviction):
    request: list[Amount] = []
    other_victims: list[AdminVictim] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []
    preemptor_ran: bool | None = None
    preemptor_started_at: Time | None = None


class Shortfall(Part):
    flavor: str
    resource: str
    amount: Quantity
    requested: Quantity | None
    beyond_capacity: bool


class Rival(Part):
    """A workload that stands in the way, with what it holds or asks for."""

    workload: Workload
    amounts: list[Amount]
    evicted_at: Time | None = None
    eviction_reason: str | None = None
    reclaimed_pods: int = 0


class Barrier(Part):
    kind: BarrierKind
    flavor: str | None
    threshold: int | None
    protects: list[Workload]


class Remedy(Part):
    kind: RemedyKind
    size: list[Amount]
    setting: str | None
    preempts: bool


class Overtaken(Part):
    time: Time
    rule: HeadRule
    by: Workload | None
    priority_counts: bool


class Pending(Part):
    cause: Cause
    outlook: Outlook
    source: Literal["derived", "reported"]
    assumes: Assumption | None
    names: list[str]
    not_before: Time | None
    position: int | None = None
    shortfalls: list[Shortfall]
    quota: list[QuotaUse] = []
    blockers: list[Rival] = []
    victims: list[Workload] = []
    wasted_evictions: int = 0
    cannot_preempt: list[Barrier] = []
    remedies: list[Remedy] = []


class TenantPending(Pending):
    pass


class AdminPending(Pending):
    message: str
    capacity: list[Amount] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []


class Risk(Part):
    reason: str
    reach: Reach
    now: bool


class Exposure(Part):
    exposed: bool
    risks: list[Risk]
    quota: list[QuotaUse]


class PodsLost(Part):
    """The pods stopped being ready, and Kueue evicted nothing."""

    time: Time
    has_pod_priority: bool


class KueueExplanation(Explanation):
    finished_as: str | None
    reclaimed_pods: int
    unseen_evictions: int
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None


class TenantExplanation(KueueExplanation, ForTenant):
    evictions: list[TenantExplained]
    pending: TenantPending | None


class AdminExplanation(KueueExplanation):
    viewer: Literal["administrator"] = "administrator"
    evictions: list[AdminExplained]
    pending: AdminPending | None
