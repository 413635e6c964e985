"""What each scheduler hands over for a comparison: how the period went, in each run under each policy."""

from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Literal, NamedTuple

from ..answers.base import Note, Workload
from ..answers.findings import Finding
from ..answers.whatif import Figures, Timeline, Totals


class JobResult(NamedTuple):
    admitted_at: float = inf  # for the first time in the period
    preemptions: int = 0


class Outcome(NamedTuple):
    """One run of the period, without its order of events."""

    totals: Totals
    jobs: Mapping[str, JobResult]  # by UID

    def figures(self, queue: str | None) -> Figures:
        """Those of one queue, or with None those of all."""
        if queue is None:
            return self.totals.total
        idle = Figures(queue=queue, admitted=0, not_admitted=0)
        return next((figures for figures in self.totals.queues if figures.queue == queue), idle)

    def job(self, uid: str) -> JobResult:
        return self.jobs.get(uid, JobResult())


class Outcomes(NamedTuple):
    """The period as it was recorded, as our rules have it with no change, and as they have it with the change.

    The runs of the two lists are paired: those in the same place had the same luck.
    """

    recorded: Outcome
    baseline: list[Outcome]
    changed: list[Outcome]


class Scenarios(NamedTuple):
    method: Literal["replayed", "re-judged"]
    changes: list[str]
    hypothetical: bool
    outcomes: Outcomes
    baseline: Timeline  # of a typical run
    changed: Timeline
    workload: Callable[[str], Workload]  # by UID
    findings: list[Finding]
    assumptions: list[Note]
    not_replayed: Sequence[str] = ()
