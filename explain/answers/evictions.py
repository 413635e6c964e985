"""Answers about evictions. Only the types named `Admin...` have room for another tenant's affairs."""

from typing import Literal

from ...projector.rows import Outcome
from ...rules.kueue.advice import AdviceKind
from ...rules.kueue.choice import Ground, Shelter
from ...rules.kueue.verdicts import Obstacle, Verdict
from .base import Amount, Answer, Hours, Note, Part, Time, Workload
from .queues import QueueState, QuotaUse


class Verification(Part):
    verdict: Verdict
    derived_reason: str | None
    obstacle: Obstacle | None


class Eviction(Part):
    id: str
    time: Time
    time_is_upper_bound: bool
    workload: Workload
    reason: str
    underlying_cause: str
    preemption_reason: str | None
    family: str
    outcome: Outcome
    reconstructed: bool
    was_admitted: bool | None
    ran_seconds: int | None
    released_at: Time | None
    reserved_again_at: Time | None
    held: list[Amount] | None
    lost: list[Hours] | None
    verification: Verification | None
    preemptor: Workload | None


class AdminEviction(Eviction):
    cluster: str
    cohort: str | None
    preemptor_uid: str | None
    preemptor_queue: str | None
    message: str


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


class Explained(Eviction):
    """`quota` is the victim's queue just before, for the resources that were contested."""

    summary: str = ""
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


class TenantExplained(Explained):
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


class AdminExplained(Explained, AdminEviction):
    request: list[Amount] = []
    other_victims: list[AdminVictim] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []
    preemptor_ran: bool | None = None
    preemptor_started_at: Time | None = None


class Evictions(Answer):
    items: list[AdminEviction]
    total: int
    next_offset: int | None = None
    notes: list[Note]


class StatsRow(Part):
    """What the rows were not grouped by is null."""

    reason: str | None = None
    family: str | None = None
    queue: str | None = None
    preempting_queue: str | None = None
    cohort: str | None = None
    namespace: str | None = None
    day: str | None = None
    cluster: str | None = None
    count: int
    workloads: int
    lost: list[Hours]
    unknown_cost: int


class Stats(Answer):
    by: list[str]
    since: Time | None
    until: Time | None
    rows: list[StatsRow]
    total: StatsRow
    notes: list[Note]
