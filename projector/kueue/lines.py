"""The workloads that waited in each queue at one point, in Kueue's order."""

from collections.abc import Iterator

from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.waiting.in_line import line_order
from ...rules.kueue.workloads import Demand, demand_of
from ..rows import SpanRow
from .history import KueueHistory

_HEAD_SAMPLE = 20


class RecordedLines:
    def __init__(self, history: KueueHistory, snapshot: Snapshot, version: int) -> None:
        self._history, self._snapshot, self._version = history, snapshot, version
        self._spans: dict[str | None, list[SpanRow]] = {}
        for span in history.spans("version", version, version, "phase = 'waiting'"):
            local = snapshot.setup.local_queues.get((span.namespace, span.local_queue))
            if (
                local
                and local.stop_policy == "None"
                and snapshot.setup.selects(local.queue, span.namespace) is not False
            ):
                self._spans.setdefault(local.queue, []).append(span)

    def head(self, queue: ResourceNode) -> Demand | None:
        # A span's age only approximates its place, since some evictions send a workload to the back.
        likeliest = sorted(
            self._spans.get(queue.name, ()), key=lambda span: (-span.priority - span.boost, span.created)
        )
        return min(self._demands(queue, likeliest[:_HEAD_SAMPLE]), key=line_order, default=None)

    def ahead_of(self, demand: Demand) -> Iterator[Demand]:
        spans = self._spans.get(demand.queue.name, ())
        rivals = self._demands(demand.queue, [s for s in spans if s.priority + max(0, s.boost) >= demand.priority])
        return iter(sorted((each for each in rivals if line_order(each) < line_order(demand)), key=line_order))

    def demand(self, uid: str, queue: ResourceNode) -> Demand | None:
        state, snapshot = self._history.state_of(uid, self._version), self._snapshot
        if state is None or "admission-gate" in state.terms.features:
            return None
        return demand_of(uid, state, queue, snapshot.behaviour, snapshot.setup.options)

    def _demands(self, queue: ResourceNode, spans: list[SpanRow]) -> Iterator[Demand]:
        return filter(None, (self.demand(span.uid, queue) for span in spans))
