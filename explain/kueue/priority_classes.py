"""Finds a priority class that would have saved a victim, among those that its namespace has used."""

from collections.abc import Iterator

from ...events.facts.kueue.queues import PriorityClassConfigured
from ...projector.kueue.history import KueueHistory
from ...projector.rows import WorkloadRow
from ...rules.kueue.verification.advice import at_priority
from ...rules.kueue.verification.reruns import Rerun
from ..viewer import Viewer
from .answers.evictions import SavingClass

_MOST_TRIED = 10


def saving_class(viewer: Viewer[KueueHistory], victim: WorkloadRow, rerun: Rerun) -> SavingClass | None:
    """The lowest that has no other workload taken instead, or else the lowest."""
    return min(_saving_classes(viewer, victim, rerun), key=lambda saving: saving.displaces, default=None)


def _saving_classes(viewer: Viewer[KueueHistory], victim: WorkloadRow, rerun: Rerun) -> Iterator[SavingClass]:
    history = viewer.history
    own = history.state_of(victim.uid)
    has_label = bool(own and own.priority.class_name and not own.priority.from_pod_class)
    values = {spec.name: spec.value for spec in history.setup.specs if isinstance(spec, PriorityClassConfigured)}
    for example in viewer.priority_examples(victim, rerun.plausible.victim.priority + 1)[:_MOST_TRIED]:
        state = history.state_of(example.uid)
        used = state.priority if state else None
        # Beside the label, the pods' class counts for nothing.
        if used is None or not used.class_name or (used.from_pod_class and has_label):
            continue
        value = used.priority if used.from_pod_class else values.get(used.class_name, used.priority)
        if advice := at_priority(rerun, value):
            yield SavingClass(name=used.class_name, is_for_pods=used.from_pod_class, displaces=advice.displaces)
