"""Each queue's resource-hours and waits over a period."""

import math
from typing import TypedDict, TypeVar

from ..projector.history import History
from ..projector.usage import QueueUsage, measure
from .amounts import hours, maybe_time
from .answers.base import Hours
from .answers.queues import FlavorHours, QueueHours, Usage
from .notes import cluster_notes, distinct
from .selection import Selection
from .unknown_names import filter_notes

Number = TypeVar("Number", int, float)


class _HourFields(TypedDict):
    used: list[Hours]
    borrowed: list[Hours]
    lent: list[Hours]
    idle: list[Hours]


def usage(histories: list[History], selection: Selection) -> Usage:
    """Measures the schedulers of one cluster."""
    period = selection.period
    rows: list[QueueHours] = []
    starts: list[int] = []
    ends: list[int] = []
    for history in histories:
        if recorded := period.within(history.extent):
            start, end = recorded
            rows += queue_hours(history, selection, measure(history, start, end))
            starts.append(start)
            ends.append(end)
    coverage = distinct(cluster_notes(history, period, about_evictions=False) for history in histories)
    return Usage(
        cluster=histories[-1].cluster,
        since=maybe_time(min(starts, default=period.since)),
        until=maybe_time(max(ends, default=period.until)),
        rows=rows,
        notes=filter_notes(histories, selection) + coverage,
    )


def queue_hours(history: History, selection: Selection, measured: dict[str, QueueUsage]) -> list[QueueHours]:
    _, end = selection.period.bounds
    layout = history.layout(end)
    selected = selection.queues(history)
    rows: list[QueueHours] = []
    for name in sorted(measured):
        queue = layout.queues.get(name)
        # A parent was measured as a leaf until its first child was made.
        became_parent = queue is None and name in layout.parents
        if not became_parent and (selected is None or name in selected):
            rows.append(_row(history.stream.scheduler, name, queue.parent if queue else None, measured[name]))
    return rows


def _row(scheduler: str, name: str, cohort: str | None, measured: QueueUsage) -> QueueHours:
    flavors = sorted({flavor for flavor, _ in measured.meters if flavor})
    return QueueHours(
        queue=name,
        scheduler=scheduler,
        cohort=cohort,
        **_hour_fields(measured, None),
        flavors=[FlavorHours(flavor=flavor, **_hour_fields(measured, flavor)) for flavor in flavors],
        waits=len(measured.waits),
        still_waiting=measured.still_waiting,
        median_wait_seconds=percentile(measured.waits, 0.5),
        p95_wait_seconds=percentile(measured.waits, 0.95),
        under_nominal_seconds=measured.under_nominal,
    )


def _hour_fields(measured: QueueUsage, only_flavor: str | None) -> _HourFields:
    meters = [(key, meter) for key, meter in measured.meters.items() if only_flavor in (None, key[0])]
    return _HourFields(
        used=hours((key, meter.used) for key, meter in meters),
        borrowed=hours((key, meter.borrowed) for key, meter in meters),
        lent=hours((key, meter.lent) for key, meter in meters),
        idle=hours((key, meter.idle) for key, meter in meters),
    )


def percentile(values: list[Number], fraction: float) -> Number | None:
    """Takes the nearest rank, so that the result is a wait that somebody had."""
    return sorted(values)[math.ceil(fraction * len(values)) - 1] if values else None
