"""How a change of policy moves one figure."""

from collections.abc import Sequence
from typing import Literal, Self

from .base import Part

Measure = Literal["preemptions", "lost", "wait", "p95-wait", "used", "admitted"]


class Interval(Part):
    """The lowest and the highest figure of the runs. One more run would fall between them 8 times in 10."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        return cls(low=round(min(values), 6), high=round(max(values), 6))


class Difference(Part):
    """One figure of a queue, or of all. `baseline` and `changed` are medians, and `interval` is for their difference.

    A difference `standsOut` from chance, or is `inconclusive`, or is too small to matter in every run. `error` is half
    the interval, or how far the baseline is from the recording if that is more.
    `lost` and `used` are in hours of `resource`, and `wait` is a median, in seconds.
    """

    measure: Measure
    queue: str | None
    resource: str | None
    reason: str | None
    recorded: float
    baseline: float
    changed: float
    baseline_interval: Interval
    changed_interval: Interval
    interval: Interval
    error: float
    stands_out: bool
    inconclusive: bool

    @property
    def growth(self) -> float:
        return self.changed - self.baseline
