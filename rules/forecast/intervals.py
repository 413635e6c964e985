"""Turns possible waits into the three figures that a forecast gives."""

from collections.abc import Callable, Sequence
from math import ceil, floor, inf
from random import Random
from typing import NamedTuple

from .durations import Durations, Likeness

FEWEST_ENDED = 10  # With fewer runs or waits to go by, there is no forecast.
_LONGEST_HORIZON = 14 * 86400
_HORIZON_OVER_HISTORY = 10
_DRAWS = 400
_UNFORESEEN = 1 / 4  # Jobs are deleted, demand shifts and the scheduler's cycles race. No draw holds any of that.


class Interval(NamedTuple):
    """Seconds from now: the 10th, 50th and 90th percentile."""

    earliest: float
    median: float
    latest: float

    def spanning(self, other: "Interval") -> "Interval":
        """The same median, with ends that hold the other's too."""
        return Interval(min(self.earliest, other.earliest), self.median, max(self.latest, other.latest))

    def rounded(self, horizon: int) -> tuple[int | None, int | None, int | None]:
        """To two significant figures, the ends outwards, and None beyond the horizon."""
        return (
            None if self.earliest > horizon else two_figures(self.earliest, floor),
            None if self.median > horizon else two_figures(self.median),
            None if self.latest > horizon else two_figures(max(1, self.latest), ceil),
        )


def horizon_for(history_seconds: int) -> int:
    """How far ahead a history of this length can speak."""
    return two_figures(min(_LONGEST_HORIZON, _HORIZON_OVER_HISTORY * history_seconds), floor)


def two_figures(seconds: float, to_whole: Callable[[float], int] = round) -> int:
    step = 10 ** max(0, len(str(int(seconds))) - 2)
    return to_whole(seconds / step) * step


def interval_of(waits: Sequence[float]) -> Interval:
    """The fewer the waits, the less their extremes say, so the interval is widened by what they may have missed."""
    ordered = sorted(waits)
    doubt = 1 + _UNFORESEEN + 1 / len(ordered)
    return Interval(_percentile(ordered, 0.1) / doubt, _percentile(ordered, 0.5), _percentile(ordered, 0.9) * doubt)


def from_past_waits(waits: Durations, likeness: Likeness, waited: float) -> Interval:
    """How much longer those like it waited, once they had waited as long."""
    chance = Random(0)
    return interval_of([waits.draw(likeness, waited, chance) - waited for _ in range(_DRAWS)])


def _percentile(ordered: Sequence[float], part: float) -> float:
    """A further draw falls below the k-th of n with a chance of k / (n + 1)."""
    place = min(max(part * (len(ordered) + 1) - 1, 0), len(ordered) - 1)
    below, above = ordered[floor(place)], ordered[ceil(place)]
    return inf if above == inf else below + (above - below) * (place % 1)
