"""The queues of one cluster, at one moment."""

from collections.abc import Sequence
from typing import Any

from .amounts import maybe_time
from .answers.queues import State
from .explainer import Explainer
from .notes import cluster_notes
from .periods import Period


def state(explainers: Sequence[Explainer[Any]], at: int | None) -> State:
    found = [each.state(None if at is None or at >= each.history.now else at) for each in explainers]
    period = Period() if at is None else Period(at, at + 1)
    notes = (note for each in explainers for note in cluster_notes(each.history, period, about_evictions=False))
    return State(
        cluster=explainers[-1].history.cluster,
        at=maybe_time(at if at is not None else explainers[-1].history.now or None),
        scheduler=found[-1][0],
        schedulers=[scheduler for scheduler, _ in found],
        queues=[queue for _, queues in found for queue in queues],
        notes=list(dict.fromkeys(notes)),
    )
