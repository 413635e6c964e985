"""Tells an effect of a change from chance.

Busy queues are chaotic: a decision that comes a millisecond later alters all that follow. So any change that alters
one decision alters every figure a little, and only a difference that the runs agree on is due to the change.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

# The lowest and the highest of nine runs hold a tenth between them 8 times in 10.
RUNS = 9
AGREEMENT = 0.95  # See `Samples.direction`.


class Samples(NamedTuple):
    """One figure as it was recorded, and in each run. Runs in the same place are a pair."""

    recorded: float
    baseline: Sequence[float]
    changed: Sequence[float]

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in zip(self.baseline, self.changed, strict=True)]

    def direction(self, agreement: float) -> int:
        """1 if the change raises the figure, -1 if it lowers it, and 0 if neither stands out.

        Every pair has to show it, and so has the share `agreement` of all ways to hold a changed run against a
        baseline. Where the baseline missed the recording, the change also has to go beyond the recording.
        """
        for sign in (1, -1):
            is_in_every_pair = all(
                sign * after > sign * before for before, after in zip(self.baseline, self.changed, strict=True)
            )
            if is_in_every_pair and sign * middle(self.changed) > sign * self.recorded:
                any_two = [sign * after > sign * before for before, after in product(self.baseline, self.changed)]
                return sign if sum(any_two) >= agreement * len(any_two) else 0
        return 0


def middle(values: Sequence[float]) -> float:
    """The median, which is always one of the values."""
    return sorted(values)[len(values) // 2]
