"""The queues of one cluster, at one moment."""

from collections.abc import Sequence

from ..projector.history import History
from ..projector.moment import LATEST, Moment
from .amounts import maybe_time
from .answers.queues import QueueState, Scheduler, State
from .explainer import Explainer
from .notes import cluster_notes, distinct
from .periods import Period


def state(explainers: Sequence[Explainer[History]], at: int | None) -> State:
    schedulers: list[Scheduler] = []
    queues: list[QueueState] = []
    for explainer in explainers:
        moment = LATEST if at is None or at >= explainer.history.now else Moment.at(at)
        scheduler, its_queues = explainer.state(moment)
        schedulers.append(scheduler)
        queues += its_queues
    period = Period() if at is None else Period(at, at + 1)
    notes = (
        cluster_notes(history, period, about_evictions=False, gaps=history.gaps.at(history.now if at is None else at))
        for history in (explainer.history for explainer in explainers)
    )
    last_recorded = explainers[-1].history
    return State(
        cluster=last_recorded.cluster,
        at=maybe_time(at if at is not None else last_recorded.now or None),
        scheduler=schedulers[-1],
        schedulers=schedulers,
        queues=queues,
        unrecorded_kinds=last_recorded.cluster_objects.unrecorded_kinds(),
        notes=distinct(notes),
    )
