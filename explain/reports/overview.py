"""What a tenant is told when it names no job: which of its jobs wait or were stopped, and what its queues have left."""

from collections.abc import Callable, Sequence

from ...events.times import to_datetime
from ...projector.history import History
from ..amounts import maybe_time
from ..answers.explanations import TenantExplanation
from ..answers.reports import TenantOverview
from ..explainer import Explainer
from ..notes import distinct, tenant_notes
from ..periods import Period
from ..viewer import TenantViewer
from .common import until_enough
from .ranking import Job, ranking

_LATELY_SECONDS = 7 * 86400
_MOST_JOBS = 10  # of each kind, for each scheduler
Source = tuple[Explainer[History], TenantViewer[History]]


def overview(
    namespace: str,
    sources: Sequence[Source],
    checkpoint: int | None,
    has_had_enough: Callable[[], bool] = lambda: False,
) -> TenantOverview:
    """There is a source for each scheduler and cluster."""
    now = max(viewer.history.now for _, viewer in sources)
    period = Period(since=max(0, now - _LATELY_SECONDS))
    ranked = [ranking(explainer, viewer, period, checkpoint).jobs for explainer, viewer in sources]
    waiting = [
        sorted((job for job in jobs if job.waiting_since is not None), key=lambda job: job.waiting_since or 0)
        for jobs in ranked
    ]
    stopped = [[job for job in jobs if job.causes] for jobs in ranked]

    def explained(of_each: list[list[Job]]) -> list[TenantExplanation]:
        return [
            explainer.why(viewer, job.row, checkpoint, Period())
            for (explainer, viewer), jobs in zip(sources, of_each, strict=True)
            for job in until_enough(jobs[:_MOST_JOBS], has_had_enough)
        ]

    explained_waits = explained(waiting)
    listed = {job.workload.uid for job in explained_waits}
    return TenantOverview(
        namespace=namespace,
        since=to_datetime(period.since or 0),
        as_of=maybe_time(now or None),
        waiting=sorted(explained_waits, key=lambda job: not (job.pending and job.pending.outlook == "never")),
        waiting_total=sum(map(len, waiting)),
        stopped=explained([[job for job in jobs if job.row.uid not in listed] for jobs in stopped]),
        stopped_total=sum(map(len, stopped)),
        queues=[queue for explainer, viewer in sources for queue in explainer.own_queues(viewer)],
        notes=distinct(
            tenant_notes(viewer.history, period, [job.row for job in jobs])
            for (_, viewer), jobs in zip(sources, ranked, strict=True)
        ),
    )
