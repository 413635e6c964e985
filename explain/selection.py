"""The evictions and queues that a question is narrowed to."""

from dataclasses import dataclass, field

from ..projector.history import History
from ..projector.queries.disruptions import Disrupted
from ..projector.queries.evictions import Judged
from ..projector.rows import EvictionRow
from .periods import Period
from .reasons import exact_reason, family


@dataclass(frozen=True)
class Selection:
    """A filter that is None lets everything through."""

    period: Period = field(default_factory=Period)
    namespace: str | None = None
    queue: str | None = None
    preempting_queue: str | None = None
    cohort: str | None = None
    reason: str | None = None
    verdict: str | None = None
    id: str | None = None

    def evictions(self, history: History) -> list[Judged]:
        evictions = history.evictions.judged_during(
            *self.period.bounds,
            namespace=self.namespace,
            queue=self.queue,
            preempting_queue=self.preempting_queue,
            verdict=self.verdict,
            id=self.id,
        )
        if self.cohort is not None:
            cohorts = history.layout().under(self.cohort)
            evictions = [judged for judged in evictions if judged.verdict.cohort in cohorts]
        if self.reason is not None:
            evictions = [judged for judged in evictions if self.reason.lower() in _reason_names(judged.eviction)]
        return evictions

    def disruptions(self, history: History) -> list[Disrupted]:
        """A disruption has no preempting queue and no verdict. Its cause stands for a reason."""
        if self.preempting_queue is not None or self.verdict is not None:
            return []
        disrupted = history.disruptions.during(*self.period.bounds)
        queues = self.queues(history) if disrupted else None
        return [
            item
            for item in disrupted
            if (queues is None or item.disruption.queue in queues)
            and self.namespace in (None, item.workload.namespace)
            and self.id in (None, item.disruption.incident)
            and (self.reason is None or self.reason.lower() == item.disruption.cause)
        ]

    def queues(self, history: History) -> set[str] | None:
        """The queues that it covers at any time in its period, or None for all."""
        if self.cohort is None:
            return None if self.queue is None else {self.queue}
        start, end = self.period.bounds
        cohorts = history.layout().under(self.cohort)
        edit_times = {time for time, queue in history.edits() if queue and start <= time < end}
        members: set[str] = set()
        for time in {start, end, *edit_times}:
            # A queue may have left the cohort by an edit, or joined it.
            for layout in (history.layout(time - 1), history.layout(time)):
                members.update(name for name, queue in layout.queues.items() if queue.parent in cohorts)
        return members if self.queue is None else members & {self.queue}


def _reason_names(row: EvictionRow) -> set[str]:
    return {name.lower() for name in (row.reason, exact_reason(row), family(row))}
