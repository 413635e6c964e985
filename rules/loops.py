"""What counts as a preemption loop, in a recording and in a replay."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

LOOP_LENGTH = 3  # It takes this many preemptions of one victim by one preemptor to make a loop.
LOOP_PAUSE = 3600  # A longer pause between two of them, in seconds, ends the loop.
Preemption = TypeVar("Preemption")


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
