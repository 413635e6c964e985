"""What will be submitted: a stretch of the recent past over again, which keeps its bursts and its lulls."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import count
from operator import itemgetter
from random import Random
from typing import TypeVar

Job = TypeVar("Job")
_SHORTEST_LOOK_BACK = 1 / 8  # of the past that is given


def draw_arrivals(past: Sequence[tuple[float, Job]], length: float, chance: Random) -> Iterator[tuple[float, Job]]:
    """Goes on for ever, in order. Times are seconds from now, and the `past` is that of the last `length` seconds.

    Demand drifts, so some futures repeat only the latest stretch, and others all of it.
    """
    look_back = length * _SHORTEST_LOOK_BACK ** chance.random()
    start = -look_back * chance.random()
    first, index = (bisect_left(past, time, key=itemgetter(0)) for time in (-look_back, start))
    for lap in count() if first < len(past) else ():
        for place in range(first if lap else index, len(past)):
            time, job = past[place]
            yield time - start + lap * look_back, job
