"""One namespace's jobs over a period."""

from ...projector.history import History
from ..answers.reports import RankedJob, TenantReport
from ..explainer import Explainer
from ..notes import tenant_notes
from ..periods import Period
from ..viewer import TenantViewer
from .common import Omissions, report_fields
from .ranking import ranking

_MOST_JOBS = 150
_KEPT_FOR_WAITS = 50


def tenant_report(
    explainer: Explainer[History], viewer: TenantViewer[History], period: Period, checkpoint: int | None
) -> TenantReport:
    history = viewer.history
    ranked = ranking(explainer, viewer, period, checkpoint)
    waiting = [job for job in ranked.jobs if job.waiting_since is not None]
    # Many small losses must not crowd out the jobs that wait.
    kept = {job.row.uid for job in waiting[:_KEPT_FOR_WAITS]}
    omitted = Omissions()
    chosen = omitted.cut("jobs", sorted(ranked.jobs, key=lambda job: job.row.uid not in kept), _MOST_JOBS)
    oldest_first = sorted((job.row for job in chosen), key=lambda row: (row.created or 0, row.name))
    explained = {row.uid: explainer.why(viewer, row, checkpoint, period) for row in oldest_first}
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
        jobs=list(explained.values()),
        queues=explainer.own_queues(viewer),
        omitted=omitted,
        notes=tenant_notes(history, period, [job.row for job in ranked.jobs]),
    )
