"""An eviction by Kueue, explained."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Literal, Self

from pydantic import model_validator

from ....projector.rows import RemoteStop
from ....rules.kueue.verification.advice import AdviceKind
from ....rules.kueue.verification.choice import Ground, Shelter
from ...answers import evictions as shared_evictions
from ...answers.base import Amount, Part, Quantity, Time, Workload
from ...answers.queues import QueueState, QuotaUse
from ...answers.stops import PriorityClass
from ...wording import say
from .places import LostPlace, NodeFailure, PreemptorsPods

PriorityRole = Literal["required", "equal-but-older", "none", "unknown"]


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
    counts_boosts: bool = False  # The comparison includes a `priority-boost` of either side.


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


class ComparedShare(Part):
    """The victim's queue, or a cohort above it, where fair sharing compared that one's share with another."""

    node: str
    is_cohort: bool


class SavingClass(PriorityClass):
    """A class with which the victim would have been spared. With `displaces`, another would have been taken instead."""

    displaces: bool


class FailedCheck(Part):
    """An admission check that rejected the workload, or asked for a retry."""

    name: str
    said: str | None


class KueueExplained(shared_evictions.Explained):
    """`quota` is the victim's queue just before, for the resources that were contested.

    `more_than_borrowed` says that the decision took more of those from the queue than it had borrowed.
    """

    failed_checks: list[FailedCheck] = []
    remote_stop: RemoteStop | None = None
    worker_cluster: str | None = None
    more_than_borrowed: bool = False
    quota: list[QuotaUse] = []
    quota_is_partial: bool = False
    rule: Rule | None = None
    priority: PriorityPart | None = None
    preemptor_within_nominal: bool | None = None
    chosen_because: list[Ground] = []
    compared_share: ComparedShare | None = None  # with that of the preemptor's side
    highest_shares: list[ComparedShare] = []  # with those of the other candidates
    spared: list[Spared] = []
    saving_class: SavingClass | None = None
    loop_length: int = 0
    came_back_first: bool = False
    place: LostPlace | None = None
    node_failure: NodeFailure | None = None
    restarted_on: list[str] = []  # the places of its next run, under topology-aware scheduling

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


class AdminRerun(Part):
    """What our rules decide on the recorded state. With no `victims`, the preemptor either `fits` or has to wait."""

    victims: list[AdminVictim]
    fits: bool


class DominantResource(Part):
    """What gives a queue or a cohort its share: `borrowed`, in thousandths of `lendable`, divided by `weight`."""

    borrowed: list[Amount]
    lendable: Quantity
    weight: float


class AdminShares(Part):
    """The shares that were compared. The preemptor's side counts it as admitted."""

    preemptor_side: str
    preemptor_share: float | None
    victim_side: str
    victim_share: float | None
    victim_share_after: float | None
    preemptor_resource: DominantResource | None = None
    victim_resource: DominantResource | None = None


class AdminExplained(KueueExplained, shared_evictions.AdminExplained):
    advice: list[AdminAdvice] = []
    request: list[Amount] = []
    preemptors_pods: PreemptorsPods | None = None
    other_victims: list[AdminVictim] = []
    shares: AdminShares | None = None
    rerun_chose: AdminRerun | None = None  # where that is not what Kueue did
    queues: list[QueueState] = []
    preemptor_ran: bool | None = None
    preemptor_started_at: Time | None = None
