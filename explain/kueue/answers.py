"""Kueue's answers, which extend the shared ones. Only those named `Admin...` can hold another tenant's affairs."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Annotated, Literal, Self

from pydantic import StringConstraints, model_validator

from ...rules.kueue.preemption.exposure import Reach
from ...rules.kueue.scheduling.heads import Rule as HeadRule
from ...rules.kueue.verification.advice import AdviceKind
from ...rules.kueue.verification.choice import Ground, Shelter
from ...rules.kueue.waiting.barriers import BarrierKind
from ...rules.kueue.waiting.diagnosis import Assumption, Cause
from ...rules.kueue.waiting.remedies import RemedyKind
from ..answers import evictions as shared_evictions
from ..answers import explanations as shared_explanations
from ..answers import pending as shared_pending
from ..answers.base import Amount, Part, Time, Workload
from ..answers.queues import QueueState, QuotaUse
from ..wording import say

PriorityRole = Literal["required", "equal-but-older", "none", "unknown"]
# Some names are picked out of Kueue's message. No name has a space, so the message itself does not fit.
Name = Annotated[str, StringConstraints(pattern="^[^ ]*$")]


class Rule(Part):
    """The field of the preempting queue's policy that allowed the preemption."""

    field: Literal["withinClusterQueue", "reclaimWithinCohort", "borrowWithinCohort"]
    value: str
    threshold: int | None = None
    overrode_shares: bool = False


class PriorityPart(Part):
    """The part that priority played in a preemption."""

    role: PriorityRole
    preemptor_was: Literal["higher", "equal", "lower"] | None


class Spared(Part):
    """A workload that was left running, and what sheltered it."""

    workload: Workload
    shelter: Shelter
    flavor: str | None


class Advice(Part):
    """What would have saved the victim. With `displaces`, another workload would have been taken instead."""

    kind: AdviceKind
    priority: None = None
    size: list[Amount] = []
    flavor: str | None = None
    displaces: bool = False


class ThresholdAdvice(Part):
    """The only advice that gives a tenant a priority: the lowest above the `threshold` of the eviction's `rule`."""

    kind: Literal["above-threshold"] = "above-threshold"
    priority: int
    size: list[Amount] = []
    flavor: None = None
    displaces: bool = False


class AdminAdvice(Advice):
    """`priority` is the lowest that would have saved the victim, which follows from other workloads' priorities."""

    priority: int | None = None


class KueueExplained(shared_evictions.Explained):
    """`quota` is the victim's queue just before, for the resources that were contested."""

    quota: list[QuotaUse] = []
    quota_is_partial: bool = False
    rule: Rule | None = None
    priority: PriorityPart | None = None
    preemptor_within_nominal: bool | None = None
    chosen_because: list[Ground] = []
    spared: list[Spared] = []
    loop_length: int = 0
    came_back_first: bool = False

    def summarise(self) -> str:
        return say("kueue/evictions.headline", self)


class TenantExplained(KueueExplained, shared_evictions.TenantExplained):
    advice: list[Advice | ThresholdAdvice] = []

    @model_validator(mode="after")
    def _advises_only_the_threshold(self) -> Self:
        threshold = self.rule.threshold if self.rule else None
        for advice in self.advice:
            if advice.priority is not None and advice.priority - 1 != threshold:
                raise ValueError("a tenant's advice may name no priority but the lowest above the rule's threshold")
        return self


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


class AdminExplained(KueueExplained, shared_evictions.AdminExplained):
    advice: list[AdminAdvice] = []
    request: list[Amount] = []
    other_victims: list[AdminVictim] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []
    preemptor_ran: bool | None = None
    preemptor_started_at: Time | None = None


class Shortfall(shared_pending.Shortfall):
    """With `beyondCapacity`, the queue could never hold the request on this flavor."""

    flavor: str
    beyond_capacity: bool


class Rival(Part):
    """A workload that stands in the way, with what it holds or asks for."""

    workload: Workload
    amounts: list[Amount]
    evicted_at: Time | None = None
    eviction_reason: str | None = None
    reclaimed_pods: int = 0


class Barrier(Part):
    """Why the workload cannot preempt its way in."""

    kind: BarrierKind
    flavor: str | None
    threshold: int | None
    protects: list[Workload]


class Remedy(Part):
    """A change with which the workload would start now."""

    kind: RemedyKind
    size: list[Amount]
    setting: str | None
    preempts: bool


class Overtaken(Part):
    """Another queue's workload took the room that this one could have had."""

    time: Time
    rule: HeadRule
    by: Workload | None
    priority_counts: bool


class KueuePending(shared_pending.Pending):
    """`names` are the queue, the checks or the resources that the cause is about."""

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


class TenantPending(KueuePending, shared_pending.TenantPending):
    pass


class AdminPending(KueuePending, shared_pending.AdminPending):
    message: str
    capacity: list[Amount] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []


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
