"""Measures how long Kueue and its jobs took to act in a recorded period.

Kubernetes' times have whole seconds. A delay of a tenth of a second is thus recorded as 0 nine times in ten, and
else as 1. One such figure says little, but the mean of many is right.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median, median_low

from .script import TICK, Delay, Delays, PreemptedRun, QueuedRun, ReplayResult

_NEIGHBOURS = 15  # on either side in time, for telling whether a reaction was slow for its time
_LONGEST_REACTION = 60  # The API server gives up on a request after this many seconds.


def measured(recorded: ReplayResult) -> Delays:
    start_ups = [run.ready - int(run.started) for run in recorded.admissions if run.started and run.ready]
    start_up = max(TICK, median(start_ups) if start_ups else 0)
    drains: list[Delay] = []
    early_drains: list[Delay] = []
    for time, victim, _, _ in recorded.preemptions:
        if victim.started and victim.stopped and victim.ended:
            of_its_kind = early_drains if time - victim.started < start_up else drains
            of_its_kind.append(_delay(victim, time, victim.ended))
    reactions = sorted([*_admissions(recorded), *_second_preemptions(recorded)])
    return Delays(list(_without_waits(reactions)), start_up, early_drains, drains)


def _admissions(recorded: ReplayResult) -> Iterator[Delay]:
    """The admissions that waited for nothing but Kueue: at a job's first try, or when its victims had left."""
    victims = defaultdict[str | None, list[QueuedRun]](list)
    for preemption in recorded.preemptions:
        victims[preemption.preemptor_uid].append(preemption.victim)
    for run in recorded.admissions:
        started = run.started or 0
        own_victims = victims[run.uid]
        releases: list[float] = []
        while own_victims and (own_victims[0].ended or started) < started:
            releases.append(own_victims.pop(0).ended or 0)
        if releases:
            yield _delay(run, max(releases), started)
        elif not run.was_refused:
            yield _delay(run, run.queued, started)


def _second_preemptions(recorded: ReplayResult) -> Iterator[Delay]:
    """Those of victims that came back into the way of a preemptor that was still waiting."""
    next_start = recorded.next_starts()
    latest: dict[str, PreemptedRun] = {}  # by victim
    for preemption in recorded.preemptions:
        time, victim, preemptor_uid, _ = preemption
        earlier, latest[victim.uid] = latest.get(victim.uid), preemption
        is_again = earlier and earlier.preemptor_uid == preemptor_uid and next_start(preemptor_uid, earlier.time) > time
        if is_again and victim.started:
            yield _delay(victim, victim.started, time)


def _without_waits(reactions: list[Delay]) -> Iterator[Delay]:
    """One that took far longer than those around it waited for something else, such as the head of its queue."""
    reactions = [reaction for reaction in reactions if reaction.seconds <= _LONGEST_REACTION]
    for index, reaction in enumerate(reactions):
        around = reactions[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
        if reaction.seconds <= 3 * median_low(other.seconds for other in around) + TICK:
            yield reaction


def _delay(run: QueuedRun, since: float, until: float) -> Delay:
    return Delay(since, int(until) - int(since), run.uid)
