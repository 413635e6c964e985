"""Compares the timeline under a changed policy with the baseline, and both with what really happened."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Literal, NamedTuple

from ...events.times import to_datetime
from ...projector.history import History
from ..amounts import importance
from ..answers.base import Note
from ..answers.findings import Finding
from ..answers.whatif import Difference, Figures, JobChange, JobOutcome, Measure, Timeline, Totals, WhatIf
from ..notes import cluster_notes
from ..periods import Period
from ..wording import say

_NOTICEABLE_WAIT = timedelta(seconds=1)
_NOTICEABLE_LOSS = 0.02  # of the larger figure


class Scenarios(NamedTuple):
    """The same period as it was recorded, as our rules have it with no change, and as they have it with the change."""

    method: Literal["replayed", "re-judged"]
    changes: list[str]
    hypothetical: bool
    recorded: Totals
    baseline: Timeline
    changed: Timeline
    retimed: Totals  # The baseline again with slightly other timing, which shows how much is down to chance.
    findings: list[Finding]
    assumptions: list[Note]


def compare(history: History, start: int, end: int, scenarios: Scenarios) -> WhatIf:
    baseline, changed = scenarios.baseline, scenarios.changed
    queues = sorted({figures.queue for figures in (*baseline.queues, *changed.queues) if figures.queue})
    by_queue = [difference for queue in queues for difference in _differences(scenarios, queue)]
    headline = _headline_differences(scenarios, by_queue)
    leading = next(filter(_may_lead, headline), None)
    jobs = sorted(_job_changes(baseline, changed), key=lambda job: -job.baseline.preemptions - job.changed.preemptions)
    answer = WhatIf(
        summary="",
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        method=scenarios.method,
        since=to_datetime(start),
        until=to_datetime(end),
        changes=scenarios.changes,
        hypothetical=scenarios.hypothetical,
        inconclusive=bool(scenarios.changes and leading and leading.inconclusive),
        differences=headline,
        worse_off=list(filter(_is_worse, by_queue)),
        spared=[job for job in jobs if job.baseline.preemptions and not job.changed.preemptions],
        newly_hit=[job for job in jobs if job.changed.preemptions and not job.baseline.preemptions],
        advanced=sorted((job for job in jobs if _delay(job) <= -_NOTICEABLE_WAIT), key=_delay),
        delayed=sorted((job for job in jobs if _delay(job) >= _NOTICEABLE_WAIT), key=_delay, reverse=True),
        recorded=scenarios.recorded,
        baseline=baseline,
        changed=changed,
        findings=scenarios.findings,
        assumptions=scenarios.assumptions,
        notes=cluster_notes(history, Period(start, end + 1)),
    )
    noticeable = filter(_is_noticeable, headline)
    mentioned = [difference for difference in noticeable if difference is leading or not difference.inconclusive]
    return answer.with_summary(say("whatif.summary", answer, mentioned, leading))


def figures_of(totals: Totals, queue: str | None) -> Figures:
    """Gives the figures of one queue, or with None those of all."""
    if queue is None:
        return totals.total
    idle = Figures(queue=queue, admitted=0, not_admitted=0)
    return next((figures for figures in totals.queues if figures.queue == queue), idle)


def _headline_differences(scenarios: Scenarios, by_queue: list[Difference]) -> list[Difference]:
    """Gives the overall differences. The queue whose wait changes most stands in for the overall wait."""
    overall = list(_differences(scenarios, None))
    waits = [difference for difference in by_queue if difference.measure == "wait" and _is_noticeable(difference)]
    if not waits:
        return overall
    # A wait that grows matters more than one that shrinks.
    most_changed = max(waits, key=lambda wait: (not wait.inconclusive, _growth(wait) > 0, abs(_growth(wait))))
    headline = [difference for difference in overall if difference.measure != "wait"]
    headline.insert(2, most_changed)  # after the preemptions and what they lost
    return headline


def _differences(scenarios: Scenarios, queue: str | None) -> Iterator[Difference]:
    lost = [*scenarios.baseline.total.lost, *scenarios.changed.total.lost]
    scarcest = min((hours.resource for hours in lost), key=importance, default=None)
    measures: dict[Measure, Callable[[Figures], float]] = {}
    if scenarios.method == "replayed":
        measures["preemptions"] = lambda figures: figures.preemptions or 0
        if scarcest:
            measures["lost"] = lambda figures: sum(hours.hours for hours in figures.lost if hours.resource == scarcest)
        measures["wait"] = lambda figures: figures.median_wait_seconds or 0
        if queue:
            measures["p95-wait"] = lambda figures: figures.p95_wait_seconds or 0
    measures["admitted"] = lambda figures: figures.admitted
    for measure, value_in in measures.items():
        recorded = value_in(figures_of(scenarios.recorded, queue))
        baseline = value_in(figures_of(scenarios.baseline, queue))
        changed = value_in(figures_of(scenarios.changed, queue))
        retimed = value_in(figures_of(scenarios.retimed, queue))
        error = round(max(abs(baseline - recorded), abs(baseline - retimed)), 6)
        yield Difference(
            measure=measure,
            queue=queue,
            resource=scarcest if measure == "lost" else None,
            recorded=recorded,
            baseline=baseline,
            changed=changed,
            error=error,
            inconclusive=error > abs(changed - baseline),
        )


def _growth(difference: Difference) -> float:
    return difference.changed - difference.baseline


def _is_noticeable(difference: Difference) -> bool:
    size = abs(_growth(difference))
    if difference.measure == "lost":
        return size > _NOTICEABLE_LOSS * max(difference.baseline, difference.changed)
    return size >= 1


def _may_lead(difference: Difference) -> bool:
    """The count of preemptions leads even if it stays the same, since that too may be an error."""
    return _is_noticeable(difference) or (difference.measure == "preemptions" and difference.error > 0)


def _is_worse(difference: Difference) -> bool:
    if not _is_noticeable(difference):
        return False
    return _growth(difference) < 0 if difference.measure == "admitted" else _growth(difference) > 0


def _job_changes(baseline: Timeline, changed: Timeline) -> Iterator[JobChange]:
    events = [*baseline.admissions, *baseline.evictions, *changed.admissions, *changed.evictions]
    workloads = {event.workload.uid: event.workload for event in events}
    before, after = _job_outcomes(baseline, workloads), _job_outcomes(changed, workloads)
    for uid, workload in workloads.items():
        if before[uid] != after[uid]:
            yield JobChange(workload=workload, baseline=before[uid], changed=after[uid])


def _job_outcomes(timeline: Timeline, uids: Iterable[str]) -> dict[str, JobOutcome]:
    first_admitted = {admission.workload.uid: admission.time for admission in reversed(timeline.admissions)}
    preemptions = Counter(eviction.workload.uid for eviction in timeline.evictions)
    return {uid: JobOutcome(admitted_at=first_admitted.get(uid), preemptions=preemptions[uid]) for uid in uids}


def _delay(job: JobChange) -> timedelta:
    """How much later the change admits a job. Never being admitted counts as infinitely late."""
    before, after = job.baseline.admitted_at, job.changed.admitted_at
    if before == after:
        return timedelta(0)
    if after is None:
        return timedelta.max
    if before is None:
        return timedelta.min
    return after - before
