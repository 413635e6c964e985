"""The sentence about each preemption that the service posts to the victim's namespace, as an Event."""

from typing import NamedTuple

from ..projector.history import History
from ..projector.rows import WorkloadRow
from .explainer import Explainer
from .viewer import TenantViewer

_RECENT_SECONDS = 1800  # Kubernetes drops an Event after an hour, and then it could be posted again.


class Notice(NamedTuple):
    id: str
    time: int
    subject: dict[str, str]  # a reference to the job
    sentence: str


def announced_until(history: History, now: int) -> int:
    """The resourceVersion up to which preemptions are too old to be announced."""
    before_recent = [row.version - 1 for row in history.evictions("time >= ?", now - _RECENT_SECONDS)]
    return min(before_recent, default=history.log.last_version(history.stream) or 0)


def notices(explainer: Explainer[History], after: int, until: int) -> list[Notice]:
    """Gives one for each incident between two resourceVersions."""
    history = explainer.history
    by_incident: dict[str, Notice] = {}
    for judged in history.judged("e.version > ? AND e.version <= ? AND e.reason = 'Preempted'", after, until):
        row, victim = judged.eviction, judged.victim
        if row.time_is_bound:
            continue
        viewer = TenantViewer(history, victim.namespace)
        (incident,) = explainer.explained(viewer, [judged], history.judged("e.uid = ?", row.uid), None)
        by_incident[incident.id] = Notice(incident.id, row.time, _subject(history, victim), incident.summary)
    return list(by_incident.values())


def _subject(history: History, victim: WorkloadRow) -> dict[str, str]:
    """Refers to the job, or to the workload itself if no job owns it."""
    if victim.job_uid:
        kind, name, uid = victim.job_kind or "", victim.job or "", victim.job_uid
    else:
        kind, name, uid = history.workload_kind, victim.name, victim.uid
    return {"namespace": victim.namespace, "kind": kind, "name": name, "uid": uid}
