"""Each queue's use of its scarcest resource over time, cut down to what a chart can show."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from operator import itemgetter

from ...events.facts.values import Quota
from ...events.quantity import to_units
from ...events.times import to_datetime
from ...projector.history import History, Judged
from ...projector.rows import unpack
from ...projector.usage import QueueUsage
from ...rules.terms import FlavorResource
from ..amounts import in_order
from ..answers.reports import Level, UseOverTime
from ..evictions import exact_reason
from .common import buckets

_MOST_LEVELS = 240
_MOST_EDITS = 40
Step = tuple[int, int, Quota]


def use_over_time(
    history: History, queues: list[str], measured: dict[str, QueueUsage], judged: list[Judged], start: int, end: int
) -> list[Callable[[], UseOverTime]]:
    """One for each queue and flavor. They are made only when called, since a page has room for few."""

    def chart(queue: str, key: FlavorResource) -> UseOverTime:
        steps = measured[queue].meters[key].steps
        hit = [each for each in judged if each.eviction.queue == queue and key in unpack(each.eviction.held or "[]")]
        is_mean = len(steps) > _MOST_LEVELS
        return UseOverTime(
            queue=queue,
            flavor=key[0],
            resource=key[1],
            levels=_means(key[1], steps, start, end) if is_mean else [_level(key[1], *step) for step in steps],
            is_mean=is_mean,
            preemptions=buckets(hit, start, end, sorted({exact_reason(each.eviction) for each in hit})),
            edits=[to_datetime(time) for time, name in history.edits() if name == queue and start <= time <= end][
                -_MOST_EDITS:
            ],
        )

    return [partial(chart, queue, key) for queue in queues for key in _scarcest(measured[queue])]


def _scarcest(usage: QueueUsage) -> list[FlavorResource]:
    meters = usage.meters.items()
    keys = in_order(key for key, meter in meters if any(used or quota.nominal for _, used, quota in meter.steps))
    return [key for key in keys if key[1] == keys[0][1]]


def _means(resource: str, steps: list[Step], start: int, end: int) -> list[Level]:
    edges = sorted({start + (end - start) * n // _MOST_LEVELS for n in range(_MOST_LEVELS)})
    levels: list[Level] = []
    for since, until in zip(edges, [*edges[1:], end + 1], strict=True):
        first = max(0, bisect_right(steps, since, key=itemgetter(0)) - 1)
        if during := steps[first : bisect_left(steps, until, key=itemgetter(0))]:
            ends = [*(time for time, _, _ in during[1:]), until]
            total = sum(used * (to - max(time, since)) for (time, used, _), to in zip(during, ends, strict=True))
            peak = max(used for _, used, _ in during)
            levels.append(_level(resource, since, total / (until - since), during[-1][2], peak))
    return levels


def _level(resource: str, time: int, used: float, quota: Quota, peak: int | None = None) -> Level:
    return Level(
        time=to_datetime(time),
        used=to_units(resource, used),
        peak=None if peak is None else to_units(resource, peak),
        nominal=to_units(resource, quota.nominal),
        ceiling=None if quota.borrowing_limit is None else to_units(resource, quota.nominal + quota.borrowing_limit),
        kept=None if quota.lending_limit is None else to_units(resource, quota.nominal - quota.lending_limit),
    )
