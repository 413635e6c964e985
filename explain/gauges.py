"""The figures of the dashboard: what waits now, and what happened in the last hour, day and week.

They are gauges because Prometheus cannot work them out from the totals. Its `increase` misses the value with which a
series begins, and that is the whole of a first loss. It also takes the fall of a total at a pruning for a restart.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from ..events.quantity import to_units
from ..projector.disruptions.rows import DisruptionRow
from ..projector.history import History
from ..projector.queries.evictions import Judged
from ..rules.loops import LOOP_PAUSE
from .amounts import lost_work
from .disruptions import disrupted_work
from .evictions import group_by
from .explainer import Explainer
from .periods import Period
from .reasons import exact_reason
from .selection import Selection

Labels = tuple[str | None, ...]
Values = dict[Labels, float]

WINDOWS = {"1h": 3600, "1d": 86400, "7d": 7 * 86400}
MOST_SERIES = 50
OTHERS = "(others)"
_EXAMINING_SECONDS = 2  # of CPU time. By default, a scrape is given 10 in all.


class Gauges:
    def __init__(self, checkpoint: int | None) -> None:
        self._checkpoint = checkpoint
        self.evictions: Values = defaultdict(float)  # by window and reason
        self.preempted_seconds: Values = defaultdict(float)  # by window, resource, victim's and preemptor's queue
        self.disruptions: Values = defaultdict(float)  # by window and cause
        self.disrupted_seconds: Values = defaultdict(float)  # by window, resource and cause
        self.loops: Values = defaultdict(float)  # by state, victim's and preemptor's queue
        self.waiting: Values = defaultdict(float)  # by cause and queue
        self.longest_wait: Values = defaultdict(float)  # by queue

    def add(self, explainer: Explainer[History]) -> None:
        history = explainer.history
        for window, seconds in WINDOWS.items():
            recent = Selection(Period(history.now - seconds))
            self._add_evictions(window, recent.evictions(history))
            self._add_disruptions(window, [item.disruption for item in recent.disruptions(history)])
        self._add_loops(explainer)
        self._add_waits(explainer)

    def _add_evictions(self, window: str, evictions: list[Judged]) -> None:
        for judged in evictions:
            row = judged.eviction
            self.evictions[window, exact_reason(row)] += 1
            if row.reason == "Preempted":
                queues = row.queue, judged.verdict.preemptor_queue
                for (_, resource), amount in lost_work(row, self._checkpoint):
                    self.preempted_seconds[window, resource, *queues] += to_units(resource, amount)

    def _add_disruptions(self, window: str, rows: list[DisruptionRow]) -> None:
        for cause, _ in {(row.cause, row.incident) for row in rows}:
            self.disruptions[window, cause] += 1
        for row in rows:
            for (_, resource), amount in disrupted_work(row, self._checkpoint):
                self.disrupted_seconds[window, resource, row.cause] += to_units(resource, amount)

    def _add_loops(self, explainer: Explainer[History]) -> None:
        """The rounds of a slow loop do not fit into an hour, so its earlier ones are looked for in the last day."""
        history = explainer.history
        of_day = Selection(Period(history.now - WINDOWS["1d"])).evictions(history)
        latest = [judged for judged in of_day if judged.eviction.time >= history.now - LOOP_PAUSE]
        for finding in explainer.findings_on_evictions(latest, of_day):
            if loop := finding.loop:
                queues = {(pair.victim.queue, pair.preemptor and pair.preemptor.queue) for pair in loop.pairs}
                for of_pair in queues:
                    self.loops["over" if loop.is_over else "ongoing", *of_pair] += 1

    def _add_waits(self, explainer: Explainer[History]) -> None:
        history, deadline = explainer.history, time.thread_time() + _EXAMINING_SECONDS
        for row in explainer.waiting():
            cause = explainer.cause_of_wait(row) if time.thread_time() < deadline else "not-examined"
            if cause is None:
                continue
            queue = history.queue_of(row)
            self.waiting[cause, queue] += 1
            if row.phase in ("waiting", "reserved") and row.since is not None:
                self.longest_wait[queue,] = max(self.longest_wait[queue,], history.now - row.since)


def bounded(values: Values, whole_labels: int, combine: Callable[[Iterable[float]], float] = sum) -> Values:
    """Of the series that share their first `whole_labels`, keeps the largest and makes one of the rest."""
    kept: Values = {}
    for shared, series in group_by(values, lambda labels: labels[:whole_labels]).items():
        series.sort(key=lambda labels: (-values[labels], str(labels)))
        kept |= {labels: values[labels] for labels in series[:MOST_SERIES]}
        if rest := series[MOST_SERIES:]:
            kept[shared + (OTHERS,) * (len(rest[0]) - whole_labels)] = combine(values[labels] for labels in rest)
    return kept
