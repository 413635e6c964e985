"""The workloads that waited in each queue at one point, in Kueue's order."""

from collections.abc import Iterator

from ...rules.kueue.scene import Scene
from ...rules.kueue.tree import Node
from ...rules.kueue.waiting import line_order
from ...rules.kueue.workloads import Demand, demand_of
from ..rows import SpanRow
from .history import KueueHistory

_HEAD_SAMPLE = 20


class RecordedLines:
    def __init__(self, history: KueueHistory, scene: Scene, version: int) -> None:
        self._history, self._scene, self._version = history, scene, version
        self._spans: dict[str | None, list[SpanRow]] = {}
        for span in history.spans("version", version, version, "phase = 'waiting'"):
            local = scene.setup.local_queues.get((span.namespace, span.local_queue))
            if local and local.stop_policy == "None" and scene.setup.selects(local.queue, span.namespace) is not False:
                self._spans.setdefault(local.queue, []).append(span)

    def head(self, queue: Node) -> Demand | None:
        # A span's age only approximates its place, since some evictions send a workload to the back.
        likeliest = sorted(
            self._spans.get(queue.name, ()), key=lambda span: (-span.priority - span.boost, span.created)
        )
        return min(self._demands(queue, likeliest[:_HEAD_SAMPLE]), key=line_order, default=None)

    def ahead_of(self, demand: Demand) -> Iterator[Demand]:
        spans = self._spans.get(demand.queue.name, ())
        rivals = self._demands(demand.queue, [s for s in spans if s.priority + max(0, s.boost) >= demand.priority])
        return iter(sorted((each for each in rivals if line_order(each) < line_order(demand)), key=line_order))

    def demand(self, uid: str, queue: Node) -> Demand | None:
        state, scene = self._history.state_of(uid, self._version), self._scene
        if state is None or "admission-gate" in state.terms.features:
            return None
        return demand_of(uid, state, queue, scene.behaviour, scene.setup.options)

    def _demands(self, queue: Node, spans: list[SpanRow]) -> Iterator[Demand]:
        return filter(None, (self.demand(span.uid, queue) for span in spans))
