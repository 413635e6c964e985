"""One namespace's jobs over a period."""

from collections.abc import Callable
from itertools import zip_longest

from ...projector.history import History
from ..answers.reports import RankedJob, TenantReport
from ..explainer import Explainer
from ..notes import tenant_notes
from ..periods import Period
from ..viewer import TenantViewer
from .common import Omissions, report_fields, until_enough
from .ranking import ranking

_MOST_JOBS = 150
_KEPT_FOR_WAITS = 50


def tenant_report(
    explainer: Explainer[History],
    viewer: TenantViewer[History],
    period: Period,
    checkpoint: int | None,
    has_had_enough: Callable[[], bool] = lambda: False,
) -> TenantReport:
    history = viewer.history
    ranked = ranking(explainer, viewer, period, checkpoint)
    waiting = [job for job in ranked.jobs if job.waiting_since is not None]
    # Many small losses must not crowd out the jobs that wait.
    kept = {job.row.uid for job in waiting[:_KEPT_FOR_WAITS]}
    others = [job for job in ranked.jobs if job.row.uid not in kept]
    # They alternate, so that a report that is cut short still has the first of both.
    candidates = [job for pair in zip_longest(others, waiting[:_KEPT_FOR_WAITS]) for job in pair if job]
    explained = {
        job.row.uid: explainer.why(viewer, job.row, checkpoint, period)
        for job in until_enough(candidates[:_MOST_JOBS], has_had_enough)
    }
    omitted = Omissions()
    oldest_first = sorted(
        omitted.cut("jobs", candidates, len(explained)), key=lambda job: (job.row.created or 0, job.row.name)
    )
    shown = [job for job in ranked.jobs if job.row.uid in explained]
    return TenantReport(
        **report_fields(history, period, ranked.evictions, ranked.disrupted, checkpoint, omitted),
        namespace=viewer.namespace,
        totals=ranked.totals,
        causes=ranked.causes,
        stopped=sum(bool(job.causes) for job in ranked.jobs),
        waiting=len(waiting),
        ranking=[
            RankedJob(workload=explained[job.row.uid].workload, totals=job.totals, causes=job.causes)
            for job in shown
            if job.causes or job.waiting_since is not None or explained[job.row.uid].needs_action
        ],
        jobs=[explained[job.row.uid] for job in oldest_first],
        queues=explainer.own_queues(viewer),
        omitted=omitted,
        notes=tenant_notes(history, period, [job.row for job in ranked.jobs]),
    )
