"""What counts as a preemption loop, in a recording and in a replay."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

LOOP_LENGTH = 3  # It takes this many preemptions of one victim by one preemptor to make a loop.
LOOP_PAUSE = 3600  # A longer pause between two of them, in seconds, ends the loop.
_TOO_SHORT_TO_RUN = 60  # A preemptor that is back within this many seconds has got nothing done.
Preemption = TypeVar("Preemption")


class Round(NamedTuple):
    """One preemption. A position is a place in the order of events, such as a resourceVersion."""

    id: str
    victim: Hashable  # The replacement pods of one owner have the same key.
    preemptor: Hashable
    time: float
    position: float
    victim_started: float | None  # the position at which the run that this ended began, if that is known
    preemptor_started: float | None  # the position of its next start: infinite if it had none, None if not known


def loops_among(rounds: Sequence[Round]) -> list[list[Round]]:
    """Finds the streaks in which a victim comes back only to be preempted again, and its preemptor gains nothing.

    The rounds come in order. To see a circle, they have to include the preemptions of the preemptors.
    """
    by_time = sorted(rounds, key=attrgetter("time"))
    loops: list[list[Round]] = []
    for streak in repeats(((current.victim, current.preemptor), current.time, current) for current in rounds):
        stretches = [[streak[0]]]
        for current in streak[1:]:
            if _paid_off(stretches[-1][-1], current, by_time):
                stretches.append([])
            stretches[-1].append(current)
        loops += [stretch for stretch in stretches if _comebacks(stretch) + 1 >= LOOP_LENGTH]
    return loops


def _paid_off(current: Round, following: Round, by_time: list[Round]) -> bool:
    """Whether the preemptor ran between two rounds, other than to be thrown out by those that it throws out."""
    if current.preemptor_started is None:
        return following.time - current.time > _TOO_SHORT_TO_RUN
    if current.preemptor_started > following.position:
        return False
    first = bisect_left(by_time, current.time, key=attrgetter("time"))
    end = bisect_right(by_time, following.time, key=attrgetter("time"))
    is_quick = following.time - current.time <= _TOO_SHORT_TO_RUN
    if is_quick and any(other.victim == current.preemptor for other in by_time[first:end]):
        # A circle now and then skips a job that was slow to start, so the rounds just before count too.
        first = bisect_left(by_time, current.time - _TOO_SHORT_TO_RUN, key=attrgetter("time"))
    return not _is_in_a_circle(current.preemptor, by_time[first:end])


def _is_in_a_circle(workload: Hashable, rounds: list[Round]) -> bool:
    """Whether going from each victim to its preemptors leads back to this workload."""
    preemptors: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    for current in rounds:
        preemptors[current.victim].add(current.preemptor)
    reached: set[Hashable] = set()
    unvisited = [workload]
    while unvisited:
        new = preemptors[unvisited.pop()] - reached
        reached |= new
        unvisited += new
    return workload in reached


def _comebacks(stretch: list[Round]) -> int:
    """Several pods of one owner may be taken together, or one after another, without any having come back."""
    count, last = 0, stretch[0]
    for current in stretch[1:]:
        if current.victim_started is None or current.victim_started > last.position:
            count, last = count + 1, current
    return count


def repeats(preemptions: Iterable[tuple[Hashable, float, Preemption]]) -> list[list[Preemption]]:
    """Finds the streaks in which one workload preempts the same victim again and again.

    The preemptions come in order, each with a key for its pair of workloads and with its time.
    """
    streaks: list[list[Preemption]] = []
    open_streaks: dict[Hashable, list[Preemption]] = {}
    last_times: dict[Hashable, float] = {}
    for pair, time, preemption in preemptions:
        if pair not in open_streaks or time - last_times[pair] > LOOP_PAUSE:
            open_streaks[pair] = []
            streaks.append(open_streaks[pair])
        open_streaks[pair].append(preemption)
        last_times[pair] = time
    return [streak for streak in streaks if len(streak) >= LOOP_LENGTH]
