"""Chooses the jobs that a list of explanations holds. Explaining one takes far longer than choosing among all."""

from collections.abc import Sequence
from typing import NamedTuple

from ..projector.history import History
from .answers.base import Note
from .notes import distinct, tenant_notes
from .periods import Period
from .viewer import Viewer

_LATELY_SECONDS = 7 * 86400


class JobName(NamedTuple):
    namespace: str
    name: str


class LatestJobs(NamedTuple):
    jobs: list[JobName]  # by namespace and name
    total: int  # with those that were left out
    notes: list[Note]


def latest_jobs(viewers: Sequence[Viewer[History]], most: int, name: str | None = None) -> LatestJobs:
    """Those that have not ended go first, and then those that ended lately. One of a given `name` may be of any age."""
    since = max(0, max(viewer.history.now for viewer in viewers) - _LATELY_SECONDS)
    chosen = [
        viewer.history.workloads.latest_jobs(viewer.tenancy, 0 if name else since, name, most) for viewer in viewers
    ]
    ranked = sorted(
        (job for jobs, _ in chosen for job in jobs), key=lambda job: (job.has_ended, not job.was_stopped, -job.changed)
    )
    names = list(dict.fromkeys(JobName(job.namespace, job.name) for job in ranked))
    not_fetched = sum(total - len(jobs) for jobs, total in chosen)
    notes = distinct(tenant_notes(viewer.history, Period(since=since), []) for viewer in viewers)
    return LatestJobs(sorted(names[:most]), len(names) + not_fetched, notes)
