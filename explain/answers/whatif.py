"""The answer to a what-if. It names every tenant's work, so only an administrator gets it."""

from typing import Literal, Self

from .base import Answer, Hours, Note, Part, Time, Workload
from .differences import Difference
from .findings import Finding


class Admission(Part):
    """`repeats` is how many rounds of a loop it stands for."""

    time: Time
    workload: Workload
    repeats: int = 1


class Preemption(Admission):
    """`lost` is that of all the rounds that it stands for."""

    preemption_reason: str
    preemptor: Workload | None
    lost: list[Hours]


class Refusal(Part):
    time: Time
    workload: Workload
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
    """How the period went under one policy, in a typical run: its figures, and each admission and eviction in order."""

    admissions: list[Admission]
    evictions: list[Preemption]
    refusals: list[Refusal] = []


class JobOutcome(Part):
    admitted_at: Time | None
    preemptions: int


class JobChange(Part):
    workload: Workload
    baseline: JobOutcome
    changed: JobOutcome


class WhatIf(Answer):
    """The lists of queues and jobs that gain or lose hold only what stands out from chance.

    `advanced` and `delayed` go by a job's first admission in the period. `runs` counts those under each policy.
    `notReplayed` names the parts of the change whose effect is in none of the figures.
    """

    summary: str
    cluster: str
    scheduler: str
    method: Literal["replayed", "re-judged"]
    runs: int
    since: Time
    until: Time
    changes: list[str]
    hypothetical: bool
    not_replayed: list[str]
    inconclusive: bool
    differences: list[Difference]
    by_queue: list[Difference]
    by_reason: list[Difference]
    better_off: list[Difference]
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
