"""The workloads that waited in each queue at one moment, in Kueue's order."""

from collections.abc import Iterator

from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.heads import line_order
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import Demand, demand_of
from ..moment import FOREVER, Moment
from ..rows import SpanRow
from .history import KueueHistory

_HEAD_SAMPLE = 20


class RecordedLines:
    def __init__(self, history: KueueHistory, snapshot: Snapshot, moment: Moment) -> None:
        self._history, self._snapshot, self._moment = history, snapshot, moment
        self._waiting: dict[str | None, list[SpanRow]] = {}
        lines: dict[tuple[str, str], str | None] = {}
        for span in history.spans.at(moment, "waiting"):
            local_queue = span.namespace, span.local_queue
            if local_queue not in lines:
                lines[local_queue] = self._line_of(*local_queue)
            self._waiting.setdefault(lines[local_queue], []).append(span)

    def head(self, queue: ResourceNode) -> Demand | None:
        # A span's age only approximates its place, since some evictions send a workload to the back.
        spans = self._waiting.get(queue.name, ())
        likeliest = sorted(spans, key=lambda span: (-span.priority - span.boost, span.created))
        return min(self._demands(queue, likeliest[:_HEAD_SAMPLE]), key=line_order, default=None)

    def ahead_of(self, demand: Demand) -> Iterator[Demand]:
        spans = self._waiting.get(demand.queue.name, ())
        high_enough = [span for span in spans if span.priority + max(0, span.boost) >= demand.priority]
        ahead = (rival for rival in self._demands(demand.queue, high_enough) if line_order(rival) < line_order(demand))
        return iter(sorted(ahead, key=line_order))

    def demand(self, uid: str, queue: ResourceNode) -> Demand | None:
        """None for a workload that a gate keeps out of line."""
        state = self._history.state_of(uid, self._moment.version or FOREVER)
        if state is None or "admission-gate" in state.terms.features:
            return None
        return demand_of(uid, state, queue, self._snapshot.behaviour, self._snapshot.setup.options)

    def _line_of(self, namespace: str, local_queue: str) -> str | None:
        """The ClusterQueue in whose line a LocalQueue's workloads stand. None if they stand in none."""
        setup = self._snapshot.setup
        spec = setup.local_queues.get((namespace, local_queue))
        if spec is None or spec.stop_policy != "None":
            return None
        labels = self._history.namespace_labels(setup, namespace, spec.queue, self._moment)
        return None if setup.selects(spec.queue, namespace, labels) is False else spec.queue

    def _demands(self, queue: ResourceNode, spans: list[SpanRow]) -> Iterator[Demand]:
        return filter(None, (self.demand(span.uid, queue) for span in spans))
