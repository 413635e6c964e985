"""When a waiting workload is likely to start."""

from typing import Literal

from .base import Part, Time

Basis = Literal["replay", "past-waits"]
NoForecast = Literal[
    "too-little-history",
    "needs-a-change",
    "cause-unknown",
    "longer-than-past-waits",
    "too-far-back",
    "partly-started",
    "service-busy",
    "state-in-doubt",
]


class Forecast(Part):
    """`start` is the median, and `earliest` and `latest` are the ends of an 80% interval.

    Each lies some seconds after the answer's `asOf`, rounded to two significant figures, or is null if that is more
    than `horizonSeconds`.
    """

    start: Time | None
    earliest: Time | None
    latest: Time | None
    horizon_seconds: int
    basis: Basis
