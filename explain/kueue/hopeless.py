"""A quick check of which workloads can never start. It looks for no victims and at no other workload in line."""

from ...events.cached import cached_property
from ...projector.kueue.history import KueueHistory
from ...projector.rows import WorkloadRow
from ...rules.kueue.scheduling.decision import decide, smallest
from ...rules.kueue.scheduling.requests import uses_topology
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.never import why_never
from ...rules.kueue.waiting.reported import reported_of, taken_at_its_word
from ...rules.kueue.workloads import Demand

_MOST_SHAPES_PLACED = 100


class QuickCheck:
    def __init__(self, history: KueueHistory) -> None:
        self._history, self._snapshot = history, history.snapshot
        self._placeable: dict[tuple[str, str], bool] = {}  # by queue and pod sets

    def seems_hopeless(self, row: WorkloadRow) -> bool:
        """By our rules or by Kueue's word. The whole explanation holds the two against each other."""
        history, snapshot = self._history, self._snapshot
        state, queue_name = history.state_of(row.uid), history.queue_of(row)
        if state is None:
            return False
        labels = history.namespace_labels(snapshot.setup, row.namespace, queue_name, history.moment)
        if out_of_line := why_not_in_line(snapshot.setup, state, labels):
            return out_of_line.outlook == "never"
        if taken_at_its_word(reported_of(state)).outlook == "never":
            return True
        queue = snapshot.forest.queues.get(queue_name or "")
        demand = history.lines.demand(row.uid, queue) if queue and not queue.cyclic else None
        if demand is None:
            return False
        demand = smallest(snapshot, demand)
        return why_never(snapshot, demand) is not None or (
            uses_topology(snapshot, demand) and self._has_no_place(demand)
        )

    def _has_no_place(self, demand: Demand) -> bool:
        """Even with every other workload gone. Placing is slow, so it is done once for a shape, and not for all."""
        shape = demand.queue.name, repr(demand.pod_sets)
        if shape not in self._placeable and len(self._placeable) < _MOST_SHAPES_PLACED:
            self._placeable[shape] = decide(self._emptied, demand).succeeds
        return not self._placeable.get(shape, True)

    @cached_property
    def _emptied(self) -> Snapshot:
        return self._snapshot.without(self._snapshot.holdings.values())
