"""The one sentence that a tenant is told of each preemption, unasked."""

from typing import NamedTuple

from ..projector.history import History
from .preemptions import Incident
from .viewer import Viewer

_NEWS_SECONDS = 1800  # Kubernetes drops an Event after an hour, and then it could be posted again.


class Announcement(NamedTuple):
    id: str
    version: int
    time: int
    subject: dict[str, str]  # a reference to the job
    sentence: str


def first_worth_announcing(history: History, now: int) -> int:
    recent = [row.version for row in history.evictions("time >= ?", now - _NEWS_SECONDS)]
    return min(recent, default=(history.log.last_version(history.cluster) or 0) + 1)


def announcements(history: History, after: int, until: int) -> list[Announcement]:
    """Between two resourceVersions."""
    found: list[Announcement] = []
    for each in history.judged("e.version > ? AND e.version <= ? AND e.reason = 'Preempted'", after, until):
        row, victim = each.eviction, each.victim
        if not row.time_is_bound:
            is_owned = bool(victim.job_uid)
            subject = {
                "namespace": victim.namespace,
                "kind": (is_owned and victim.job_kind) or "Workload",
                "name": (is_owned and victim.job) or victim.name,
                "uid": victim.job_uid or victim.uid,
            }
            sentence = Incident(Viewer(history, victim.namespace), each, None, 0, True).for_tenant().summary
            found.append(Announcement(row.id, row.version, row.time, subject, sentence))
    return found
