"""Answers about evictions. Only the types named `Admin...` have room for another tenant's affairs."""

from typing import Self

from pydantic import model_validator

from ...projector.rows import Outcome
from ...rules.terms import Verdict
from ..wording import say
from .base import Amount, Answer, Hours, Note, Part, Time, Workload, refuse_strangers
from .summaries import Summarised


class Verification(Part):
    verdict: Verdict
    derived_reason: str | None
    obstacle: str | None


class Pod(Part):
    name: str
    uid: str


class Eviction(Part):
    """Where single pods are evicted, there is one for each `pod`, and `preemptor` and `candidates` are inferred."""

    id: str
    scheduler: str
    time: Time
    time_is_upper_bound: bool
    workload: Workload
    pod: Pod | None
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
    candidates: list[Workload]
    preemptor_is_inferred: bool


class AdminEviction(Eviction):
    cluster: str
    cohort: str | None
    preemptor_uid: str | None
    preemptor_queue: str | None
    message: str


class Explained(Summarised, Eviction):
    """An eviction with a sentence on why it happened. A scheduler adds what its own rules have to say."""

    @property
    def incident_id(self) -> str:
        """The pods that were evicted together have the same."""
        return self.id

    def summarise(self) -> str:
        return say("generic.headline", self)


class TenantExplained(Explained):
    """An eviction as the victim's namespace sees it."""

    @model_validator(mode="after")
    def _holds_no_stranger(self) -> Self:
        refuse_strangers(self, self.workload.namespace)
        return self


class AdminExplained(Explained, AdminEviction):
    """An eviction as an administrator sees it."""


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
    scheduler: str | None = None
    count: int
    workloads: int
    lost: list[Hours]
    unknown_cost: int


class Stats(Answer):
    """`rows` and `total` count evictions. `disruptions` are incidents, with the cause as their reason.

    `lost` is what both cost together.
    """

    by: list[str]
    since: Time | None
    until: Time | None
    rows: list[StatsRow]
    total: StatsRow
    disruptions: list[StatsRow]
    disruptions_total: StatsRow
    lost: list[Hours]
    notes: list[Note]
