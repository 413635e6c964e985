"""How long something will last, given how long it has lasted, going by others like it. It serves runs and waits."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from math import log
from random import Random
from typing import NamedTuple

from ...events.cached import cached_property

# What a job shares with others, from the closest likeness to the loosest. Each is only ever compared for equality,
# so no name or priority can sway a forecast.
Likeness = tuple[Hashable, ...]

_BLUR = 0.1  # Few jobs leave gaps between their lengths, so a draw is off by about this part.
_TAIL = 1 / 5  # The longest of this part show how heavy the tail is.


class Duration(NamedTuple):
    likeness: Likeness
    seconds: float
    has_ended: bool  # If not, it would have lasted longer.
    seen_from: float = 0  # How long it had lasted when we began to look. Had it been shorter, we would not know of it.


class Survival:
    """The part of some durations that outlasts each length: the Kaplan-Meier estimate, with late entries.

    Those that have not ended count for as long as they have lasted. Without them, long ones would seem rare.
    """

    def __init__(self, durations: Sequence[Duration]) -> None:
        self._lengths = sorted(duration.seconds for duration in durations)
        self.longest = self._lengths[-1]
        entries = sorted(duration.seen_from for duration in durations)
        self._ends = sorted(duration.seconds for duration in durations if duration.has_ended)
        self._ended_parts: list[float] = []  # by each of the ends
        surviving, tied = 1.0, 0
        for index, end in enumerate(self._ends):
            tied = tied + 1 if index and end == self._ends[index - 1] else 0
            at_risk = bisect_right(entries, end) - bisect_left(self._lengths, end) - tied
            # Where longer ones entered later, the last one at risk is not the last of all.
            surviving *= 1 - 1 / max(at_risk, 1 if end == self.longest else 2)
            self._ended_parts.append(1 - surviving)

    @cached_property
    def tail_index(self) -> float:
        """That of a Pareto tail, by Hill's estimate. At 1, the heaviest, half of all last as long again."""
        threshold = max(1, self._lengths[int(len(self._lengths) * (1 - _TAIL))])
        excess = sum(log(length / threshold) for length in self._lengths if length > threshold)
        ended = len(self._ends) - bisect_right(self._ends, threshold)
        # It is as if one more had been seen, from the heaviest tail.
        return max(1, (ended + 1) / (excess + 1))

    def outlasting(self, age: float) -> int:
        return len(self._lengths) - bisect_right(self._lengths, age)

    def quantile(self, age: float, part: float) -> float | None:
        """The length by which this part of those that outlast `age` has ended. None if it is beyond the longest."""
        first = bisect_right(self._ends, age)
        ended_before = self._ended_parts[first - 1] if first else 0
        index = bisect_left(self._ended_parts, ended_before + part * (1 - ended_before), first)
        return self._ends[index] if index < len(self._ends) else None


class Durations:
    def __init__(self, durations: Iterable[Duration], looser_weight: float) -> None:
        """Beside the jobs of a closer likeness, all those of a looser one count as `looser_weight` jobs."""
        self._looser_weight = looser_weight
        self._groups: dict[Hashable, list[Duration]] = {}
        self._survivals: dict[Hashable, Survival] = {}
        self.ended = 0
        for duration in durations:
            self.ended += duration.has_ended
            for trait in duration.likeness:
                self._groups.setdefault(trait, []).append(duration)

    def ended_after(self, trait: Hashable, age: float) -> int:
        """How many with this trait outlasted `age`, and have ended."""
        return sum(duration.has_ended and duration.seconds > age for duration in self._groups.get(trait, ()))

    def draw(self, likeness: Likeness, age: float, chance: Random) -> float:
        """The whole length of one that has lasted `age`. The more of a likeness got that far, the more they count."""
        reached, survival = age, None
        for trait in likeness:
            if trait not in self._groups:
                continue
            survival = self._survivals.get(trait) or self._survivals.setdefault(trait, Survival(self._groups[trait]))
            witnesses = survival.outlasting(reached)
            looser = 0 if trait is likeness[-1] else self._looser_weight
            if chance.random() * (witnesses + looser) >= witnesses:
                continue
            if (length := survival.quantile(reached, chance.random())) is not None:
                return age + (length - age) * chance.lognormvariate(0, _BLUR)
            reached = survival.longest
        # None is known to have lasted this long, so it goes by the shape of the tail.
        return max(1, reached) * chance.paretovariate(survival.tail_index if survival else 1)
