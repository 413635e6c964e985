"""Places figures on axes. Positions are percentages, so that a chart stretches and its text does not."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple

from ...events.times import to_datetime
from ..answers.evictions import Eviction
from ..answers.explanations import Stretch
from ..answers.reports import Bucket, Level
from ..formats import duration, number
from ..periods import round_length

_DAY = 86400


class Tick(NamedTuple):
    at: float
    label: str


class TimeAxis:
    def __init__(self, times: Iterable[datetime]) -> None:
        seconds = [int(time.timestamp()) for time in times]
        self._start = min(seconds)
        self._end = max(*seconds, self._start + 1)

    def at(self, time: datetime) -> float:
        percent = 100 * (time.timestamp() - self._start) / (self._end - self._start)
        return round(min(100, max(0, percent)), 2)

    def width(self, since: datetime, until: datetime | None) -> float:
        return round((100 if until is None else self.at(until)) - self.at(since), 2)

    def shows(self, since: datetime, until: datetime | None) -> bool:
        return since.timestamp() <= self._end and (until is None or until.timestamp() >= self._start)

    @property
    def ticks(self) -> list[Tick]:
        step = round_length((self._end - self._start) / 4)
        first = math.ceil(self._start / step) * step
        times = map(to_datetime, range(first, self._end + 1, step))
        return [Tick(self.at(time), time.strftime(self._tick_format(step))) for time in times]

    def _tick_format(self, step: int) -> str:
        if step > 60 * _DAY:
            return "%b %Y"
        if step >= _DAY:
            return "%b %d"
        if step >= 3600 and self._start // _DAY != self._end // _DAY:
            return "%a %H:%M"
        return "%H:%M" if step >= 60 else "%H:%M:%S"


class ValueAxis:
    """Runs from zero at the bottom to a round number at the top. With `whole`, no tick is a fraction."""

    def __init__(self, values: Iterable[float], whole: bool = False, written: Callable[[float], str] = number) -> None:
        self._written = written
        highest = max(values, default=0) or 1
        power = 10.0 ** math.floor(math.log10(highest / 4))
        self._step = next(multiple * power for multiple in (1, 2, 5, 10) if 4 * multiple * power >= highest)
        if whole:
            self._step = max(1.0, self._step)
        if written is duration:
            self._step = float(round_length(highest / 3))
        self._count = math.ceil(round(highest / self._step, 6))

    def size(self, value: float) -> float:
        return round(100 * value / (self._step * self._count), 2)

    def at(self, value: float) -> float:
        return round(100 - self.size(value), 2)

    @property
    def ticks(self) -> list[Tick]:
        values = [index * self._step for index in range(self._count + 1)]
        return [Tick(self.at(value), self._written(value)) for value in values]


def within(x: TimeAxis, stretches: Iterable[Stretch]) -> list[Stretch]:
    return [stretch for stretch in stretches if x.shows(stretch.since, stretch.until)]


def reasons(evictions: Iterable[Eviction]) -> list[str]:
    return [eviction.preemption_reason or eviction.reason for eviction in evictions]


def count_axis(buckets: Sequence[Bucket]) -> ValueAxis:
    return ValueAxis((sum(bucket.counts.values()) for bucket in buckets), whole=True)


def use_axis(levels: Sequence[Level]) -> ValueAxis:
    values = [value or 0 for level in levels for value in (level.peak or level.used, level.nominal, level.ceiling)]
    return ValueAxis(values, whole=all(value == int(value) for value in values))


def paired_axis(bars: Iterable[tuple[object, float, float]], written: Callable[[float], str]) -> ValueAxis:
    values = [value for _, *pair in bars for value in pair]
    return ValueAxis(values, all(value == int(value) for value in values), written)


def line(levels: Sequence[Level], field: str, x: TimeAxis, y: ValueAxis) -> str:
    """The SVG path of a step line through one field of the levels, which breaks where the field is null."""
    return _step_path([(level.time, getattr(level, field)) for level in levels], x, y)


def areas(levels: Sequence[Level], x: TimeAxis, y: ValueAxis) -> tuple[str, str]:
    """The SVG paths of all that was used, and of the part within nominal quota, which is drawn over it."""
    used = _step_path([(level.time, level.used) for level in levels], x, y)
    within_nominal = _step_path([(level.time, min(level.used, level.nominal)) for level in levels], x, y)
    along_the_axis = f"V100H{x.at(levels[0].time):g}Z"
    return used + along_the_axis, within_nominal + along_the_axis


def _step_path(steps: Iterable[tuple[datetime, float | None]], x: TimeAxis, y: ValueAxis) -> str:
    commands: list[str] = []
    previous: float | None = None
    for time, value in steps:
        if value == previous:
            continue
        if previous is not None:
            commands.append(f"H{x.at(time):g}")
        if value is not None:
            commands.append(f"M{x.at(time):g} {y.at(value):g}" if previous is None else f"V{y.at(value):g}")
        previous = value
    if previous is not None:
        commands.append("H100")
    return "".join(commands)
