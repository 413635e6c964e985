"""A quick check of whether a workload can ever start. It looks for no victims and at no other workload in line."""

from ...projector.kueue.history import KueueHistory
from ...projector.rows import WorkloadRow
from ...rules.kueue.scheduling.decision import smallest
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.never import why_never
from ...rules.kueue.waiting.reported import reported_of, taken_at_its_word
from ..viewer import AdminViewer
from .waits import open_queue


def seems_hopeless(viewer: AdminViewer[KueueHistory], row: WorkloadRow) -> bool:
    """By our rules or by Kueue's word. The whole explanation holds the two against each other."""
    history = viewer.history
    state, snapshot, queue = history.state_of(row.uid), history.snapshot, open_queue(viewer, row)
    if state is None:
        return False
    labels = history.namespace_labels(snapshot.setup, row.namespace, queue and queue.name, history.moment)
    if out_of_line := why_not_in_line(snapshot.setup, state, labels):
        return out_of_line.outlook == "never"
    if taken_at_its_word(reported_of(state)).outlook == "never":
        return True
    demand = history.lines.demand(row.uid, queue) if queue and not queue.cyclic else None
    return demand is not None and why_never(snapshot, smallest(snapshot, demand)) is not None
