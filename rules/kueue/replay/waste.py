"""Finds the preemptions of a replay that bought nothing."""

from collections import defaultdict
from itertools import pairwise
from math import inf

from .script import TICK, PreemptedRun, QueuedRun, ReplayResult

_START_SECONDS = 2 * TICK  # A preemptor normally starts in the cycle after its victims are gone.


def wasted_in(result: ReplayResult, end: float) -> list[PreemptedRun]:
    """The victim was back on its flavors before the preemptor started, or the preemptor never did."""
    runs_by_uid = defaultdict[str, list[QueuedRun]](list)
    for run in result.queued_runs:
        runs_by_uid[run.uid].append(run)
    comebacks = {id(run): following for runs in runs_by_uid.values() for run, following in pairwise(runs)}
    next_start = result.next_starts()

    def is_wasted(preemption: PreemptedRun) -> bool:
        victim, started = preemption.victim, next_start(preemption.preemptor_uid, preemption.time)
        comeback = comebacks.get(id(victim))
        if comeback and comeback.started and comeback.started < started and _share_a_flavor(victim, comeback):
            return True
        return started == inf and (victim.ended or end) + _START_SECONDS <= end

    return [preemption for preemption in result.preemptions if preemption.preemptor_uid and is_wasted(preemption)]


def _share_a_flavor(one: QueuedRun, other: QueuedRun) -> bool:
    return any(not use.keys().isdisjoint(other_use) for _, use in one.uses[-1:] for _, other_use in other.uses[:1])
