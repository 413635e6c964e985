"""What the answers about any scheduler say of preemption loops."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from ..projector.loops import LoopFinder
from ..projector.moment import FOREVER
from ..projector.queries.evictions import Judged, source_order
from ..projector.rows import EvictionRow
from ..rules.loops import LOOP_PAUSE
from .answers.findings import LoopEnding


class Ending(NamedTuple):
    kind: LoopEnding
    uid: str | None  # of the workload that ended or started


def merged_loops(finder: LoopFinder[Any], evictions: list[Judged]) -> list[list[Judged]]:
    """Finds the preemption loops, and merges those that share a job."""
    by_id = {judged.eviction.id: judged for judged in evictions}
    merged: list[tuple[set[Hashable], list[Judged]]] = []
    for rows in finder.among(judged.eviction for judged in evictions):
        jobs = {finder.job_of(rows[0].uid), finder.job_of(rows[0].preemptor_uid or "")}
        loop = [by_id[row.id] for row in rows]
        for other_jobs, other_loop in [other for other in merged if other[0] & jobs]:
            merged.remove((other_jobs, other_loop))
            jobs, loop = jobs | other_jobs, other_loop + loop
        merged.append((jobs, loop))
    return [sorted(loop, key=lambda judged: source_order(judged.eviction)) for _, loop in merged]


def pairs_in(finder: LoopFinder[Any], loop: list[Judged]) -> list[list[Judged]]:
    """Splits a loop into the rounds of each preemptor and victim."""
    pairs: dict[Hashable, list[Judged]] = {}
    for judged in loop:
        row = judged.eviction
        pairs.setdefault((finder.job_of(row.preemptor_uid or ""), finder.job_of(row.uid)), []).append(judged)
    return list(pairs.values())


def is_over(finder: LoopFinder[Any], loop: list[Judged]) -> bool:
    """`loop` has the rounds of one victim, which may be only a part of a circle."""
    if ending_of(finder, loop) is not None:
        return True
    circle = finder.circle_of([judged.eviction for judged in loop]) if takes_turns(finder, loop) else []
    return any(finder.has_ended(uid) or finder.is_deactivated(uid) for uid in set(circle))


def ending_of(finder: LoopFinder[Any], loop: list[Judged]) -> Ending | None:
    """None while any of its pairs may go on. A circle is broken once one of its jobs is gone or deactivated."""
    pairs = sorted(pairs_in(finder, loop), key=lambda rounds: source_order(rounds[-1].eviction))
    endings = [_ending_of_pair(finder, rounds[-1].eviction) for rounds in pairs]
    of_circle = [ending for rounds, ending in zip(pairs, endings, strict=True) if takes_turns(finder, rounds)]
    broken_by = next(filter(None, of_circle), None)
    endings = [
        ending or (broken_by if takes_turns(finder, rounds) else None)
        for rounds, ending in zip(pairs, endings, strict=True)
    ]
    return endings[-1] if all(endings) else None


def takes_turns(finder: LoopFinder[Any], rounds: list[Judged]) -> bool:
    """Whether the preemptor ran between the rounds. That is a loop only if it is preempted in a circle."""
    return _ran_between(finder, [judged.eviction for judged in rounds])


def _ran_between(finder: LoopFinder[Any], rounds: list[EvictionRow]) -> bool:
    return (finder.preemptor_started(rounds[0]) or FOREVER) < rounds[-1].version


def _ending_of_pair(finder: LoopFinder[Any], row: EvictionRow) -> Ending | None:
    """The loop may have gone on after the period that was asked about, so all of its rounds are looked up."""
    rounds = next((loop for loop in finder.of_job(row.uid) if any(other.id == row.id for other in loop)), [row])
    last = rounds[-1]
    has_started = (finder.preemptor_started(last) or FOREVER) < FOREVER and not _ran_between(finder, rounds)
    if has_started and (finder.phase_of(last.preemptor_uid) == "running" or finder.has_ended(last.preemptor_uid)):
        return Ending("preemptor-started", last.preemptor_uid)
    for uid in (last.preemptor_uid, last.uid):
        if finder.has_ended(uid):
            return Ending("job-finished" if finder.phase_of(uid) == "finished" else "job-deleted", uid)
        if finder.is_deactivated(uid):
            return Ending("job-deactivated", uid)
    return Ending("paused", None) if finder.history.now - last.time > LOOP_PAUSE else None
