"""The choices that Kueue leaves to chance, such as which of two cohorts with equal shares loses a workload.

They follow from the order of Go's maps, which differs each time and is written nowhere.
"""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

Option = TypeVar("Option")


class Chance:
    """Without a seed it always takes the first option. The same seed always gives the same choices."""

    def __init__(self, seed: int | None = None) -> None:
        self._random = None if seed is None else Random(seed)
        self.has_mattered = False  # There was a choice to make, so another seed may lead elsewhere.

    def pick(self, options: Sequence[Option]) -> Option:
        return self.shuffled(options)[0]

    def shuffled(self, options: Sequence[Option]) -> list[Option]:
        self.has_mattered = self.has_mattered or len(options) > 1
        return self._random.sample(options, len(options)) if self._random else list(options)
