"""The finding about a preemption loop: who preempts whom, what makes it repeat, and whether it is over."""

from collections.abc import Callable
from typing import Any

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.loops import LoopFinder
from ..projector.queries.evictions import Judged
from .answers.base import Workload
from .answers.findings import Evidence, Finding, Loop, LoopCause, LoopPair, Setting
from .findings import MOST_EVIDENCE, finding
from .loops import ending_of, merged_loops, pairs_in
from .reasons import exact_reason
from .viewer import AdminViewer, as_workload


def loops_with(finder: LoopFinder[Any], chosen: list[Judged], among: list[Judged]) -> list[list[Judged]]:
    """The whole loops that any of the chosen evictions is part of."""
    ids = {judged.eviction.id for judged in chosen}
    return [loop for loop in merged_loops(finder, among) if any(judged.eviction.id in ids for judged in loop)]


def loop_finding(
    template: str,
    finder: LoopFinder[Any],
    rounds: list[Judged],
    cause: LoopCause,
    allowed_by: Callable[[Judged], Setting | None],
) -> Finding:
    viewer = AdminViewer[History](finder.history)
    pairs = [_pair(viewer, of_pair, allowed_by(of_pair[-1])) for of_pair in pairs_in(finder, rounds)]
    ending, first, last = ending_of(finder, rounds), rounds[0].eviction, rounds[-1].eviction
    loop = Loop(
        pairs=pairs[:MOST_EVIDENCE],
        cause=cause,
        is_over=ending is not None,
        ending=ending.kind if ending else None,
        ended_by=viewer.workload(ending.uid) if ending else None,
        quiet_seconds=viewer.history.now - last.time,
    )
    jobs = {finder.job_of(job.uid): job for pair in pairs for job in (pair.preemptor, pair.victim) if job}
    queues = (queue for judged in rounds for queue in (judged.verdict.preemptor_queue, judged.eviction.queue))
    evidence = Evidence(
        first=to_datetime(first.time),
        last=to_datetime(last.time),
        queues=list(dict.fromkeys(filter(None, queues)))[:MOST_EVIDENCE],
        workloads=list(jobs.values())[:MOST_EVIDENCE],
        evictions=[judged.eviction.id for judged in rounds[:MOST_EVIDENCE]],
    )
    return finding(template, "preemption-loop", "error", len(rounds), evidence, loop).model_copy(update={"loop": loop})


def sides_of(viewer: AdminViewer[History], judged: Judged) -> tuple[Workload | None, Workload]:
    """The preemptor and its victim, with their queues and priorities of that moment."""
    row, verdict = judged.eviction, judged.verdict
    preemptor = viewer.workload(row.preemptor_uid, verdict.preemptor_queue, verdict.preemptor_priority)
    return preemptor, as_workload(judged.victim, row.queue, row.priority)


def _pair(viewer: AdminViewer[History], rounds: list[Judged], allowed_by: Setting | None) -> LoopPair:
    """Of a job that has had several workloads, the latest stands for all."""
    preemptor, victim = sides_of(viewer, rounds[-1])
    reason = exact_reason(rounds[-1].eviction)
    return LoopPair(preemptor=preemptor, victim=victim, count=len(rounds), reason=reason, allowed_by=allowed_by)
