"""Sets the course under a changed policy beside the baseline, and both beside what really happened."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from ...events.times import to_datetime
from ...projector.history import History
from ..amounts import importance
from ..answers.base import Note
from ..answers.findings import Finding
from ..answers.whatif import Course, Difference, Fate, Figures, JobChange, Measure, Tallied, WhatIf
from ..notes import cluster_notes
from ..periods import Period
from ..wording import say

_NOTICEABLE_WAIT = timedelta(seconds=1)
_NOTICEABLE_LOSS = 0.02  # of the larger figure


class Trial(NamedTuple):
    """What a scheduler makes of a proposal. `shaken` is the baseline again, with slightly other timing."""

    method: Literal["replayed", "re-judged"]
    changes: list[str]
    hypothetical: bool
    recorded: Tallied
    baseline: Course
    changed: Course
    shaken: Tallied
    findings: list[Finding]
    assumptions: list[Note]


def compare(history: History, start: int, end: int, trial: Trial) -> WhatIf:
    by_queue = [each for name in _queue_names(trial) for each in _differences(trial, name)]
    waits = [each for each in by_queue if each.measure == "wait" and _moves(each)]
    # A wait that grows matters more than one that shrinks.
    marked = max(waits, key=lambda d: (not d.inconclusive, d.changed > d.baseline, abs(_growth(d))), default=None)
    differences = [each for each in _differences(trial, None) if each.measure != "wait" or marked is None]
    differences[2:2] = [marked] if marked else []
    # The count of preemptions leads even if it stays, for that too may be an error.
    leading = next((d for d in differences if _moves(d) or (d.measure == "preemptions" and d.error)), None)
    moved = [each for each in differences if _moves(each) and (each is leading or not each.inconclusive)]
    jobs = sorted(
        _job_changes(trial.baseline, trial.changed), key=lambda j: -j.baseline.preemptions - j.changed.preemptions
    )
    answer = WhatIf(
        summary="",
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        method=trial.method,
        since=to_datetime(start),
        until=to_datetime(end),
        changes=trial.changes,
        hypothetical=trial.hypothetical,
        inconclusive=bool(trial.changes and leading and leading.inconclusive),
        differences=differences,
        worse_off=[each for each in by_queue if _moves(each) and (_growth(each) > 0) != (each.measure == "admitted")],
        spared=[each for each in jobs if each.baseline.preemptions and not each.changed.preemptions],
        newly_hit=[each for each in jobs if each.changed.preemptions and not each.baseline.preemptions],
        advanced=sorted((each for each in jobs if _delay(each) <= -_NOTICEABLE_WAIT), key=_delay),
        delayed=sorted((each for each in jobs if _delay(each) >= _NOTICEABLE_WAIT), key=_delay, reverse=True),
        recorded=trial.recorded,
        baseline=trial.baseline,
        changed=trial.changed,
        findings=trial.findings,
        assumptions=trial.assumptions,
        notes=cluster_notes(history, Period(start, end + 1)),
    )
    return answer.with_summary(say("whatif.summary", answer, moved, leading))


def figures_of(side: Tallied, queue: str | None) -> Figures:
    found = side.total if queue is None else next((each for each in side.queues if each.queue == queue), None)
    return found or Figures(queue=queue, admitted=0, not_admitted=0)


def _queue_names(trial: Trial) -> list[str]:
    return sorted({each.queue for side in (trial.baseline, trial.changed) for each in side.queues if each.queue})


def _differences(trial: Trial, queue: str | None) -> Iterator[Difference]:
    sides = [figures_of(each, queue) for each in (trial.recorded, trial.baseline, trial.changed, trial.shaken)]
    lost = (each.resource for side in (trial.baseline, trial.changed) for each in side.total.lost)
    resource = min(lost, key=importance, default=None)
    measures: dict[Measure, list[float]] = {}
    if trial.method == "replayed":
        measures["preemptions"] = [each.preemptions or 0 for each in sides]
        if resource:
            measures["lost"] = [sum(h.hours for h in each.lost if h.resource == resource) for each in sides]
        measures["wait"] = [each.median_wait_seconds or 0 for each in sides]
        if queue:
            measures["p95-wait"] = [each.p95_wait_seconds or 0 for each in sides]
    measures["admitted"] = [each.admitted for each in sides]
    for measure, (recorded, baseline, changed, shaken) in measures.items():
        error = round(max(abs(baseline - recorded), abs(baseline - shaken)), 6)
        yield Difference(
            measure=measure,
            queue=queue,
            resource=resource if measure == "lost" else None,
            recorded=recorded,
            baseline=baseline,
            changed=changed,
            error=error,
            inconclusive=error > abs(changed - baseline),
        )


def _growth(difference: Difference) -> float:
    return difference.changed - difference.baseline


def _moves(difference: Difference) -> bool:
    size = abs(_growth(difference))
    if difference.measure == "lost":
        return size > _NOTICEABLE_LOSS * max(difference.baseline, difference.changed)
    return size >= 1


def _job_changes(baseline: Course, changed: Course) -> Iterator[JobChange]:
    sides = baseline, changed
    workloads = {e.workload.uid: e.workload for side in sides for e in (*side.admissions, *side.evictions)}
    firsts = [{each.workload.uid: each.time for each in reversed(side.admissions)} for side in sides]
    counts = [Counter(each.workload.uid for each in side.evictions) for side in sides]
    for uid, workload in workloads.items():
        before, after = ((firsts[side].get(uid), counts[side][uid]) for side in (0, 1))
        if before != after:
            fates = [Fate(admitted_at=time, preemptions=count) for time, count in (before, after)]
            yield JobChange(workload=workload, baseline=fates[0], changed=fates[1])


def _delay(job: JobChange) -> timedelta:
    before, after = job.baseline.admitted_at, job.changed.admitted_at
    if before and after:
        return after - before
    return timedelta(0) if before == after else timedelta.max if before else timedelta.min
