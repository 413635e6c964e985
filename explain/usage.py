"""Each queue's resource-hours and waits over a period."""

import math

from ..events.queue_facts import QueueConfigured
from ..projector.history import History
from ..projector.usage import QueueUsage, measure
from .amounts import hours, maybe_time
from .answers.queues import QueueHours, Usage
from .evictions import Selection, cohorts_under
from .notes import cluster_notes


def usage(history: History, selection: Selection) -> Usage:
    recorded = selection.period.within(history.extent)
    return Usage(
        cluster=history.cluster,
        since=maybe_time(recorded[0] if recorded else selection.period.since),
        until=maybe_time(recorded[1] if recorded else selection.period.until),
        rows=queue_hours(history, selection, measure(history, *recorded)) if recorded else [],
        notes=cluster_notes(history, selection.period, about_evictions=False),
    )


def queue_hours(history: History, selection: Selection, measured: dict[str, QueueUsage]) -> list[QueueHours]:
    queues = history.settings.at_time(selection.period.bounds[1]).queues
    rows = [_row(name, queues[name].parent if name in queues else None, measured[name]) for name in sorted(measured)]
    cohorts = cohorts_under(history, selection.cohort) if selection.cohort else None
    start, end = selection.period.bounds
    edits = (fact for row, fact in history.settings.changes if start <= row.time < end)
    specs = (*history.settings.at_time(start).queues.values(), *(f for f in edits if isinstance(f, QueueConfigured)))
    members = {spec.name for spec in specs if cohorts and spec.parent in cohorts}  # at any time in the period
    return [row for row in rows if selection.queue in (None, row.queue) and (not cohorts or row.queue in members)]


def _row(name: str, cohort: str | None, measured: QueueUsage) -> QueueHours:
    meters = measured.meters.items()
    return QueueHours(
        queue=name,
        cohort=cohort,
        used=hours((key, meter.used) for key, meter in meters),
        borrowed=hours((key, meter.borrowed) for key, meter in meters),
        lent=hours((key, meter.lent) for key, meter in meters),
        idle=hours((key, meter.idle) for key, meter in meters),
        waits=len(measured.waits),
        still_waiting=measured.still_waiting,
        median_wait_seconds=_percentile(measured.waits, 0.5),
        p95_wait_seconds=_percentile(measured.waits, 0.95),
        under_nominal_seconds=measured.under_nominal,
    )


def _percentile(values: list[int], fraction: float) -> int | None:
    """By nearest rank, so that it is a wait that somebody had."""
    return sorted(values)[math.ceil(fraction * len(values)) - 1] if values else None
