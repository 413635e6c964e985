"""Puts a namespace's jobs in the order in which its owner would want to hear of them."""

from typing import NamedTuple

from ...projector.history import History
from ...projector.moment import FOREVER
from ...projector.queries.disruptions import Disrupted
from ...projector.queries.evictions import Judged
from ...projector.rows import WorkloadRow
from ..answers.stops import Cause, Totals
from ..evictions import group_by
from ..explainer import Explainer
from ..periods import Period
from ..selection import Selection
from ..stops import stop_fields
from ..viewer import TenantViewer
from ..workloads import is_waiting


class Job(NamedTuple):
    """`totals` and `causes` are those of the period."""

    row: WorkloadRow
    totals: Totals
    causes: list[Cause]
    waiting_since: int | None


class Ranking(NamedTuple):
    jobs: list[Job]  # those that lost the most, then those that have waited longest, then the newest
    evictions: list[Judged]
    disrupted: list[Disrupted]
    totals: Totals
    causes: list[Cause]


def ranking(
    explainer: Explainer[History], viewer: TenantViewer[History], period: Period, checkpoint: int | None
) -> Ranking:
    history = viewer.history
    of_that_name = Selection(period, namespace=viewer.namespace)
    evictions = [judged for judged in of_that_name.evictions(history) if viewer.sees(judged.victim)]
    disrupted = [item for item in of_that_name.disruptions(history) if viewer.sees(item.workload)]
    evictions_of = group_by(evictions, lambda judged: judged.victim.uid)
    disruptions_of = group_by(disrupted, lambda item: item.workload.uid)
    whole = stop_fields(evictions, disrupted, checkpoint)

    def job(row: WorkloadRow, uids: list[str]) -> Job:
        its_evictions = [judged for uid in uids for judged in evictions_of.get(uid, ())]
        its_disruptions = [item for uid in uids for item in disruptions_of.get(uid, ())]
        return Job(
            row,
            **stop_fields(its_evictions, its_disruptions, checkpoint),
            waiting_since=row.since or 0 if is_waiting(history, row) else None,
        )

    def relevance(job: Job) -> tuple[object, ...]:
        lost = [-hours for hours in whole["totals"].weigh(job.totals.lost)]
        stops = sum(cause.count for cause in job.causes)
        waiting_since = FOREVER if job.waiting_since is None else job.waiting_since
        return lost, -stops, waiting_since, -(job.row.created or 0), job.row.name

    rows = history.workloads.alive(viewer.tenancy, *period.bounds) if period.within(history.extent) else []
    covered = {row.uid: [other.uid for other in explainer.covered(viewer, row)] for row in rows}
    told_with_another = {uid for teller, uids in covered.items() for uid in uids if uid != teller}
    jobs = [job(row, covered[row.uid]) for row in rows if row.uid not in told_with_another]
    return Ranking(sorted(jobs, key=relevance), evictions, disrupted, **whole)
