"""The single jobs whose fate a change alters. A period has thousands, so the runs have to leave no doubt of any."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from ...events.times import to_datetime
from ..answers.base import Workload
from ..answers.whatif import JobChange, JobOutcome
from .noise import Samples, middle
from .outcomes import JobResult, Outcomes

_NOTICEABLE_SECONDS = 1
_NEARLY_ALL = 0.8


class JobChanges(NamedTuple):
    """Each list has the largest changes first."""

    spared: list[JobChange]
    newly_hit: list[JobChange]
    advanced: list[JobChange]
    delayed: list[JobChange]


def job_changes(outcomes: Outcomes, workload: Callable[[str], Workload]) -> JobChanges:
    changes = JobChanges([], [], [], [])
    delays: dict[str, float] = {}
    for uid in dict.fromkeys(uid for run in (*outcomes.baseline, *outcomes.changed) for uid in run.jobs):
        recorded = outcomes.recorded.job(uid)
        before, after = [run.job(uid) for run in outcomes.baseline], [run.job(uid) for run in outcomes.changed]
        starts = Samples(recorded.admitted_at, [job.admitted_at for job in before], [job.admitted_at for job in after])
        # Never being admitted counts as infinitely late.
        delay = delays[uid] = middle(starts.changed) - middle(starts.baseline) if starts.direction(1) else 0
        lists = [
            (changes.spared, recorded.preemptions and _hit(before) >= _NEARLY_ALL and not _hit(after)),
            (changes.newly_hit, not recorded.preemptions and not _hit(before) and _hit(after) >= _NEARLY_ALL),
            (changes.advanced, delay <= -_NOTICEABLE_SECONDS),
            (changes.delayed, delay >= _NOTICEABLE_SECONDS),
        ]
        for listed, belongs in lists:
            if belongs:
                listed.append(JobChange(workload=workload(uid), baseline=_typical(before), changed=_typical(after)))
    for listed in (changes.spared, changes.newly_hit):
        listed.sort(key=lambda job: -job.baseline.preemptions - job.changed.preemptions)
    for listed in (changes.advanced, changes.delayed):
        listed.sort(key=lambda job: -abs(delays[job.workload.uid]))
    return changes


def _hit(runs: Sequence[JobResult]) -> float:
    """The share of the runs in which the job is preempted."""
    return sum(job.preemptions > 0 for job in runs) / len(runs)


def _typical(runs: Sequence[JobResult]) -> JobOutcome:
    admitted_at = middle([job.admitted_at for job in runs])
    return JobOutcome(
        admitted_at=None if admitted_at == inf else to_datetime(int(admitted_at)),
        preemptions=int(middle([job.preemptions for job in runs])),
    )
