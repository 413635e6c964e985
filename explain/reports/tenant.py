"""One namespace's jobs over a period."""

from ...projector.history import History
from ...projector.rows import FOREVER
from ..answers.reports import TenantReport
from ..evictions import Selection
from ..explainer import Explainer
from ..notes import period_notes
from ..periods import Period
from .common import Omissions, common_fields

_MOST_JOBS = 150


def tenant_report(
    explainer: Explainer[History], namespace: str, period: Period, checkpoint: int | None
) -> TenantReport:
    history = explainer.history
    judged, omitted = Selection(period, namespace=namespace).of(history), Omissions()
    start, end = period.bounds
    lived = "namespace = ? AND coalesce(created, 0) < ? AND (phase NOT IN ('finished', 'deleted') OR since >= ?)"
    rows = history.workloads(lived, namespace, end, start) if period.within(history.extent) else []
    evicted = {each.victim.uid for each in judged}
    waiting = {row.uid: row.since or 0 for row in rows if row.phase in ("waiting", "held", "reserved")}
    rows.sort(key=lambda row: (row.uid not in evicted, waiting.get(row.uid, FOREVER), -(row.created or 0), row.name))
    shown = sorted(omitted.cut("jobs", rows, _MOST_JOBS), key=lambda row: (row.created or 0, row.name))
    fields = common_fields(history, period, judged, checkpoint, omitted)
    return TenantReport(
        **fields,
        namespace=namespace,
        waiting=len(waiting),
        jobs=[explainer.why(row, namespace, checkpoint, period) for row in shown],
        omitted=omitted,
        notes=period_notes(history, period, rows),
    )
