"""The answer to a what-if. It names every tenant's work, so only an administrator gets it."""

from typing import Literal, Self

from .base import Answer, Hours, Note, Part, Time, Workload
from .findings import Finding

Measure = Literal["preemptions", "lost", "wait", "p95-wait", "admitted"]


class Admission(Part):
    time: Time
    workload: Workload


class Preemption(Admission):
    preemption_reason: str
    preemptor: Workload | None
    lost: list[Hours]


class Refusal(Admission):
    cause: str
    blocked_at: str | None


class Loop(Part):
    workload: Workload
    preemptor: Workload | None
    since: Time
    count: int


class Figures(Part):
    """The figures of one queue, or of all if `queue` is null. What a re-judging cannot tell is null.

    A job's wait is all of its waiting in the period. `utilisation` is use over nominal quota, by resource.
    """

    queue: str | None
    admitted: int
    not_admitted: int
    preemptions: int | None = None
    by_reason: dict[str, int] = {}
    lost: list[Hours] = []
    used: list[Hours] = []
    utilisation: dict[str, float] = {}
    median_wait_seconds: float | None = None
    p95_wait_seconds: float | None = None


class Totals(Part):
    """The figures of a period, in all and for each queue."""

    total: Figures
    queues: list[Figures]
    loops: list[Loop] = []


class Timeline(Totals):
    """How the period went under one policy: its figures, and each admission and eviction in order."""

    admissions: list[Admission]
    evictions: list[Preemption]
    refusals: list[Refusal] = []


class Difference(Part):
    """`error` is how far the baseline is from what was recorded, or from a baseline with other timing if more.

    `lost` is in hours of `resource`, and `wait` is a median, in seconds.
    """

    measure: Measure
    queue: str | None
    resource: str | None
    recorded: float
    baseline: float
    changed: float
    error: float
    inconclusive: bool


class JobOutcome(Part):
    admitted_at: Time | None
    preemptions: int


class JobChange(Part):
    workload: Workload
    baseline: JobOutcome
    changed: JobOutcome


class WhatIf(Answer):
    """`advanced` and `delayed` go by a job's first admission in the period."""

    summary: str
    cluster: str
    scheduler: str
    method: Literal["replayed", "re-judged"]
    since: Time
    until: Time
    changes: list[str]
    hypothetical: bool
    inconclusive: bool
    differences: list[Difference]
    worse_off: list[Difference]
    spared: list[JobChange]
    newly_hit: list[JobChange]
    advanced: list[JobChange]
    delayed: list[JobChange]
    recorded: Totals
    baseline: Timeline
    changed: Timeline
    findings: list[Finding]
    assumptions: list[Note]
    notes: list[Note]

    def with_summary(self, summary: str) -> Self:
        return self.model_validate(dict(self, summary=summary))
