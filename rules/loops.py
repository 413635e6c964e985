"""What counts as a preemption loop, in a recording and in a replay."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

LOOP_LENGTH = 3
LOOP_PAUSE = 3600  # A longer pause between two preemptions of one pair ends a loop.
Item = TypeVar("Item")


def repeats(preemptions: Iterable[tuple[Hashable, float, Item]]) -> list[list[Item]]:
    """Runs in which one workload preempts the same victim again and again. Each comes with that pair and its time."""
    runs: list[list[Item]] = []
    latest: dict[Hashable, tuple[float, list[Item]]] = {}
    for pair, time, item in preemptions:
        last, run = latest.get(pair, (time, list[Item]()))
        if not run or time - last > LOOP_PAUSE:
            runs.append(run := [])
        run.append(item)
        latest[pair] = time, run
    return [run for run in runs if len(run) >= LOOP_LENGTH]
