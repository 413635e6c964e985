"""What the answers about any scheduler say of preemption loops."""

from collections.abc import Hashable
from typing import Any

from ..projector.loops import LoopFinder
from ..projector.queries.evictions import Judged, source_order
from ..rules.loops import LOOP_PAUSE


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


def is_over(finder: LoopFinder[Any], loop: list[Judged]) -> bool:
    """A loop ends with a long pause, or with either job of its last round."""
    last = loop[-1].eviction
    return finder.history.now - last.time > LOOP_PAUSE or any(map(finder.has_ended, (last.uid, last.preemptor_uid)))
