"""The sentence about each preemption that the service posts to the victim's namespace, as an Event."""

from collections.abc import Callable
from typing import NamedTuple

from ..projector.history import History
from ..projector.rows import WorkloadRow
from ..projector.tenancy import Tenancy
from .explainer import Explainer
from .viewer import tenant_viewer

_RECENT_SECONDS = 1800  # Kubernetes drops an Event after an hour, and then it could be posted again.


class Notice(NamedTuple):
    id: str
    time: int
    subject: dict[str, str]  # a reference to the job
    sentence: str


def announced_until(history: History, now: int) -> int:
    """The resourceVersion up to which preemptions are too old to be announced."""
    before_recent = [row.version - 1 for row in history.evictions.since(now - _RECENT_SECONDS)]
    return min(before_recent, default=history.log.last_version(history.stream) or 0)


def notices(
    explainer: Explainer[History], after: int, until: int, live: Callable[[str], Tenancy | None]
) -> list[Notice]:
    """Gives one for each incident between two resourceVersions. `live` says which namespace has a name now."""
    history = explainer.history
    by_incident: dict[str, Notice] = {}
    for judged in history.evictions.preemptions_written(after, until):
        row, victim = judged.eviction, judged.victim
        viewer = tenant_viewer(history, victim.namespace, live(victim.namespace))
        if row.time_is_bound or not viewer.sees(victim):
            continue
        (incident,) = explainer.explained(viewer, [judged], history.evictions.judged_of(row.uid), None)
        by_incident[incident.id] = Notice(incident.id, row.time, _subject(history, victim), incident.summary)
    return list(by_incident.values())


def _subject(history: History, victim: WorkloadRow) -> dict[str, str]:
    """Refers to the job, or to the workload itself if no job owns it."""
    if victim.job_uid:
        kind, name, uid = victim.job_kind or "", victim.job or "", victim.job_uid
    else:
        kind, name, uid = history.workload_kind, victim.name, victim.uid
    return {"namespace": victim.namespace, "kind": kind, "name": name, "uid": uid}
