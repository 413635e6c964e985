"""What will be submitted: a stretch of the recent past over again, which keeps its bursts and its lulls."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from math import sqrt
from random import Random
from typing import Generic, NamedTuple, TypeVar

Job = TypeVar("Job")
_SHORTEST_LOOK_BACK = 1 / 8  # of the past that is given
_MOST_DRIFT = 1.5  # Jobs may come this many times as often as they did, or as seldom.


class Arrival(NamedTuple, Generic[Job]):
    time: float  # in seconds from now
    job: Job
    has_started: bool


def draw_arrivals(past: Sequence[Arrival[Job]], length: float, future: int) -> Iterator[tuple[float, Job]]:
    """For the future of this number, in order and for ever. The `past` is that of the last `length` seconds.

    Demand drifts, so futures differ in how far they look back, and in their pace. Jobs that still wait may show a
    lasting overload or only a burst, so futures also differ in how many of those they repeat.
    """
    # Multiples of irrational numbers spread evenly, so that even a few futures cover the range of each.
    reach, pace, lasting_part, lull = ((0.5 + future * sqrt(prime)) % 1 for prime in (2, 3, 5, 7))
    if lull < _chance_of_a_stop(past):
        return
    chance = Random(f"arrivals {future}")
    look_back, slowness = length * _SHORTEST_LOOK_BACK**reach, _MOST_DRIFT ** (2 * pace - 1)
    start = -look_back * chance.random()
    stretch = past[bisect_left(past, -look_back, key=lambda arrival: arrival.time) :]
    repeated = [arrival for arrival in stretch if arrival.has_started or chance.random() < lasting_part]
    for lap in count() if repeated else ():
        for time, job, _ in repeated:
            if lap or time >= start:
                yield (time - start + lap * look_back) * slowness, job


def _chance_of_a_stop(past: Sequence[Arrival[Job]]) -> float:
    """Demand may have ended, if nothing has come for longer than ever before."""
    longest_gap = max((later.time - earlier.time for earlier, later in pairwise(past)), default=0)
    return 1 - longest_gap / max(1, -past[-1].time) if past else 1
