"""Each queue's use of its scarcest resource over time, cut down to what a chart can show."""

from bisect import bisect_left, bisect_right
from itertools import pairwise
from typing import NamedTuple

from ...events.facts.values import Quota
from ...events.quantity import to_units
from ...events.times import to_datetime
from ...projector.history import History
from ...projector.queries.evictions import Judged
from ...projector.rows import unpack
from ...projector.usage import QueueUsage
from ...rules.terms import FlavorResource
from ..amounts import in_order
from ..answers.reports import Level, UseOverTime
from ..reasons import exact_reason
from .common import buckets

_MOST_LEVELS = 240
_MOST_EDITS = 40


class _Step(NamedTuple):
    """The use and the quota that hold from `time` until the next step."""

    time: int
    used: int
    quota: Quota


def scarcest_keys(usage: QueueUsage) -> list[FlavorResource]:
    """Gives each flavor of the scarcest resource that the queue used or had quota of."""
    keys = in_order(
        key for key, meter in usage.meters.items() if any(used or quota.nominal for _, used, quota in meter.steps)
    )
    resources = [resource for _, resource in keys]
    return [(flavor, resource) for flavor, resource in keys if resource == resources[0]]


def use_over_time(
    history: History,
    queue: str,
    key: FlavorResource,
    usage: QueueUsage,
    preemptions: list[Judged],
    start: int,
    end: int,
) -> UseOverTime:
    flavor, resource = key
    steps = [_Step(*step) for step in usage.meters[key].steps]
    is_mean = len(steps) > _MOST_LEVELS
    in_queue = [judged for judged in preemptions if judged.eviction.queue == queue]
    of_resource = [judged for judged in in_queue if key in unpack(judged.eviction.held or "[]")]
    reasons = sorted({exact_reason(judged.eviction) for judged in of_resource})
    edits = [to_datetime(time) for time, edited in history.edits() if edited == queue and start <= time <= end]
    return UseOverTime(
        queue=queue,
        flavor=flavor,
        resource=resource,
        levels=_means(resource, steps, start, end) if is_mean else [_level(resource, *step) for step in steps],
        is_mean=is_mean,
        preemptions=buckets(of_resource, start, end, reasons),
        edits=edits[-_MOST_EDITS:],
    )


def _means(resource: str, steps: list[_Step], start: int, end: int) -> list[Level]:
    """Cuts the period into equal slices, and gives the mean and the peak of each."""
    slice_starts = sorted({start + (end - start) * index // _MOST_LEVELS for index in range(_MOST_LEVELS)})
    step_times = [step.time for step in steps]
    levels: list[Level] = []
    for since, until in pairwise([*slice_starts, end + 1]):
        in_force_at_start = max(0, bisect_right(step_times, since) - 1)
        during = steps[in_force_at_start : bisect_left(step_times, until)]
        if not during:
            continue
        step_ends = [*(step.time for step in during[1:]), until]
        amount_seconds = sum(
            step.used * (step_end - max(step.time, since)) for step, step_end in zip(during, step_ends, strict=True)
        )
        peak = max(step.used for step in during)
        levels.append(_level(resource, since, amount_seconds / (until - since), during[-1].quota, peak))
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
