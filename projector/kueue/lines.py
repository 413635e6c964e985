"""The workloads that waited in each queue at one moment, in Kueue's order."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import islice
from typing import Protocol

from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.heads import line_order
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import Demand, RunningSlice, as_growth, demand_of
from ..moment import FOREVER, Moment
from ..queries.spans import SpanQueries
from ..rows import SpanRow

_SPARE_SAMPLE = 20
_OUT_OF_LINE = {"admission-gate", "variant-parent"}


class _History(Protocol):
    """What it takes of a `KueueHistory`, which keeps the lines of its own moment."""

    spans: SpanQueries

    def state_of(self, uid: str, version: int) -> WorkloadState | None: ...
    def running_slice(self, state: WorkloadState, queue: str, version: int) -> RunningSlice | None: ...
    def namespace_labels(
        self, setup: Setup, namespace: str, queue: str | None, moment: Moment
    ) -> Mapping[str, str] | None: ...


class RecordedLines:
    def __init__(self, history: _History, snapshot: Snapshot, moment: Moment) -> None:
        self._history, self._snapshot, self._moment = history, snapshot, moment
        self.demand = cache(self._demand)
        # A report asks for each of its jobs, and a line may hold thousands.
        self._first, self._line_down_to = cache(self._read_first), cache(self._read_line_down_to)
        self._waiting: dict[str | None, list[SpanRow]] = {}
        lines: dict[tuple[str, str], str | None] = {}
        for span in history.spans.at(moment, "waiting"):
            local_queue = span.namespace, span.local_queue
            if local_queue not in lines:
                lines[local_queue] = self.line_of(*local_queue)
            self._waiting.setdefault(lines[local_queue], []).append(span)

    def head(self, queue: ResourceNode) -> Demand | None:
        return next(iter(self.first(queue, 1)), None)

    def first(self, queue: ResourceNode, count: int) -> list[Demand]:
        return self._first(queue, count).copy()

    def _read_first(self, queue: ResourceNode, count: int) -> list[Demand]:
        # A span's age only approximates its place, since some evictions send a workload to the back.
        spans = self._waiting.get(queue.name, ())
        likeliest = sorted(spans, key=lambda span: (*self._rank(queue, span), span.created))
        return sorted(islice(self._demands(queue, likeliest), count + _SPARE_SAMPLE), key=line_order)[:count]

    def ahead_of(self, demand: Demand) -> Iterator[Demand]:
        line = self._line_down_to(demand.queue, (demand.recent_usage, -demand.priority))
        return islice(line, bisect_left(line, line_order(demand), key=line_order))

    def _read_line_down_to(self, queue: ResourceNode, rank: tuple[float, int]) -> list[Demand]:
        high_enough = [span for span in self._waiting.get(queue.name, ()) if self._rank(queue, span) <= rank]
        return sorted(self._demands(queue, high_enough), key=line_order)

    def _demand(self, uid: str, queue: ResourceNode) -> Demand | None:
        """None for a workload that a gate keeps out of line, or whose variants stand in line for it."""
        history, snapshot, version = self._history, self._snapshot, self._moment.version or FOREVER
        state = history.state_of(uid, version)
        if state is None or not _OUT_OF_LINE.isdisjoint(state.terms.features):
            return None
        demand = demand_of(uid, state, queue, snapshot.behaviour, snapshot.setup.options)
        demand = demand._replace(recent_usage=snapshot.recent_usage(queue, demand.local_queue))
        return as_growth(demand, history.running_slice(state, queue.name, version))

    def _rank(self, queue: ResourceNode, span: SpanRow) -> tuple[float, int]:
        """The start of its `line_order`, which needs no more than the span."""
        boost = span.boost if self._snapshot.behaviour.priority_boost else 0
        return self._snapshot.recent_usage(queue, (span.namespace, span.local_queue)), -span.priority - boost

    def line_of(self, namespace: str, local_queue: str) -> str | None:
        """The ClusterQueue in whose line a LocalQueue's workloads stand. None if they stand in none."""
        setup = self._snapshot.setup
        spec = setup.local_queues.get((namespace, local_queue))
        if spec is None or spec.stop_policy != "None":
            return None
        labels = self._history.namespace_labels(setup, namespace, spec.queue, self._moment)
        return None if setup.selects(spec.queue, namespace, labels) is False else spec.queue

    def _demands(self, queue: ResourceNode, spans: list[SpanRow]) -> Iterator[Demand]:
        return filter(None, (self.demand(span.uid, queue) for span in spans))
