"""One namespace's jobs over a period."""

from ...projector.history import History
from ...projector.moment import FOREVER
from ...projector.rows import WorkloadRow
from ..answers.reports import TenantReport
from ..explainer import Explainer
from ..notes import tenant_notes
from ..periods import Period
from ..selection import Selection
from ..viewer import TenantViewer
from .common import Omissions, report_fields

_MOST_JOBS = 150


def tenant_report(
    explainer: Explainer[History], viewer: TenantViewer[History], period: Period, checkpoint: int | None
) -> TenantReport:
    history = viewer.history
    of_that_name = Selection(period, namespace=viewer.namespace)
    evictions = [judged for judged in of_that_name.evictions(history) if viewer.sees(judged.victim)]
    disrupted = [item for item in of_that_name.disruptions(history) if viewer.sees(item.workload)]
    rows = _workloads_during(viewer, period)
    stopped = {judged.victim.uid for judged in evictions} | {item.workload.uid for item in disrupted}
    waiting_since = {row.uid: row.since or 0 for row in rows if row.phase in ("waiting", "held", "reserved")}

    def relevance(row: WorkloadRow) -> tuple[bool, int, int, str]:
        """Puts those that were stopped first, then those that have waited longest, then the newest."""
        return row.uid not in stopped, waiting_since.get(row.uid, FOREVER), -(row.created or 0), row.name

    omitted = Omissions()
    shown = omitted.cut("jobs", sorted(rows, key=relevance), _MOST_JOBS)
    shown.sort(key=lambda row: (row.created or 0, row.name))
    return TenantReport(
        **report_fields(history, period, evictions, disrupted, checkpoint, omitted),
        namespace=viewer.namespace,
        waiting=len(waiting_since),
        jobs=[explainer.why(viewer, row, checkpoint, period) for row in shown],
        omitted=omitted,
        notes=tenant_notes(history, period, rows),
    )


def _workloads_during(viewer: TenantViewer[History], period: Period) -> list[WorkloadRow]:
    if not period.within(viewer.history.extent):
        return []
    alive = viewer.history.workloads.alive(viewer.tenancy, *period.bounds)
    # A parent's explanation covers its variants.
    with_parent = {viewer.history.story_of(row) for row in alive if row.role == "parent"}
    return [row for row in alive if row.role != "variant" or viewer.history.story_of(row) not in with_parent]
