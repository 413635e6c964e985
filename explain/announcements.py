"""The one sentence that a tenant is told of each preemption, unasked."""

from typing import NamedTuple

from ..projector.history import History
from .explainer import Explainer

_NEWS_SECONDS = 1800  # Kubernetes drops an Event after an hour, and then it could be posted again.


class Announcement(NamedTuple):
    id: str
    time: int
    subject: dict[str, str]  # a reference to the job
    sentence: str


def announced_until(history: History, now: int) -> int:
    """The resourceVersion up to which nothing is news any more."""
    recent = [row.version - 1 for row in history.evictions("time >= ?", now - _NEWS_SECONDS)]
    return min(recent, default=history.log.last_version(history.stream) or 0)


def announcements(explainer: Explainer[History], after: int, until: int) -> list[Announcement]:
    """Between two resourceVersions, one for each incident."""
    found: dict[str, Announcement] = {}
    history = explainer.history
    for each in history.judged("e.version > ? AND e.version <= ? AND e.reason = 'Preempted'", after, until):
        row, victim = each.eviction, each.victim
        if not row.time_is_bound:
            kind, name = (victim.job_kind, victim.job) if victim.job_uid else (history.workload_kind, victim.name)
            subject = {
                "namespace": victim.namespace,
                "kind": kind or "",
                "name": name or "",
                "uid": victim.job_uid or victim.uid,
            }
            (said,) = explainer.explained([each], history.judged("e.uid = ?", row.uid), victim.namespace, None)
            found[said.id] = Announcement(said.id, row.time, subject, said.summary)
    return list(found.values())
