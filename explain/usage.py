"""Each queue's resource-hours and waits over a period."""

import math
from typing import TypeVar

from ..projector.history import History
from ..projector.usage import QueueUsage, measure
from .amounts import hours, maybe_time
from .answers.queues import QueueHours, Usage
from .evictions import Selection
from .notes import cluster_notes

Number = TypeVar("Number", int, float)


def usage(histories: list[History], selection: Selection) -> Usage:
    """Of the schedulers of one cluster."""
    period = selection.period
    found = [(history, recorded) for history in histories if (recorded := period.within(history.extent))]
    return Usage(
        cluster=histories[-1].cluster,
        since=maybe_time(min((start for _, (start, _) in found), default=period.since)),
        until=maybe_time(max((end for _, (_, end) in found), default=period.until)),
        rows=[row for each, recorded in found for row in queue_hours(each, selection, measure(each, *recorded))],
        notes=list(dict.fromkeys(n for each in histories for n in cluster_notes(each, period, about_evictions=False))),
    )


def queue_hours(history: History, selection: Selection, measured: dict[str, QueueUsage]) -> list[QueueHours]:
    layout, wanted = history.layout(selection.period.bounds[1]), selection.queues(history)
    queues = layout.queues
    return [
        _row(history.stream.scheduler, name, queues[name].parent if name in queues else None, measured[name])
        for name in sorted(measured)
        # A parent is a leaf until its first child is made.
        if (wanted is None or name in wanted) and (name in queues or name not in layout.parents)
    ]


def _row(scheduler: str, name: str, cohort: str | None, measured: QueueUsage) -> QueueHours:
    meters = measured.meters.items()
    return QueueHours(
        queue=name,
        scheduler=scheduler,
        cohort=cohort,
        used=hours((key, meter.used) for key, meter in meters),
        borrowed=hours((key, meter.borrowed) for key, meter in meters),
        lent=hours((key, meter.lent) for key, meter in meters),
        idle=hours((key, meter.idle) for key, meter in meters),
        waits=len(measured.waits),
        still_waiting=measured.still_waiting,
        median_wait_seconds=percentile(measured.waits, 0.5),
        p95_wait_seconds=percentile(measured.waits, 0.95),
        under_nominal_seconds=measured.under_nominal,
    )


def percentile(values: list[Number], fraction: float) -> Number | None:
    """By nearest rank, so that it is a wait that somebody had."""
    return sorted(values)[math.ceil(fraction * len(values)) - 1] if values else None
