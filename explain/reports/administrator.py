"""A period's preemptions, costs, usage and findings, for a quota review."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import inf

from ...events.errors import NotFound
from ...events.times import to_datetime
from ...projector.history import History
from ...projector.moment import FOREVER, Moment
from ...projector.queries.evictions import Judged
from ...projector.usage import measure
from ..amounts import lost_hours, scarcity
from ..answers.base import Note
from ..answers.evictions import StatsRow
from ..answers.findings import Audit, Finding
from ..answers.queues import QueueHours, QueueState
from ..answers.reports import AdminReport
from ..answers.showback import LABEL, Showback, ShowbackRow
from ..audit import audit
from ..evictions import count_fields
from ..explainer import Explainer
from ..incidents import incidents
from ..notes import cluster_notes, note
from ..periods import Period
from ..prices import Prices
from ..selection import Selection
from ..showback import USUAL, showback
from ..state import state
from ..unknown_names import filter_notes
from ..usage import queue_hours
from ..viewer import AdminViewer
from .common import Omissions, preemptions, report_fields, unwatched_seconds
from .levels import scarcest_keys, use_over_time
from .matrix import matrix
from .waits import waits

_MOST_QUEUES = 100
_MOST_CHARTS = 36
_MOST_FINDINGS = 30
_MOST_INCIDENTS = 15
_MOST_LABELS = 5
_MOST_LINES = 100
_TOLERATED_GAP = 0.02
_LONG_SILENCE = 2 * 86400


def admin_report(
    explainer: Explainer[History], selection: Selection, checkpoint: int | None, prices: Prices | None = None
) -> AdminReport:
    history, period = explainer.history, selection.period
    _check_names(history, selection)
    recorded = period.within(history.extent)
    start, end = recorded or (0, 0)
    evictions = selection.evictions(history)
    preempted = preemptions(evictions)
    caused = _caused_elsewhere(history, selection)
    measured = measure(history, start, end) if recorded else {}
    busiest = _busiest_first(queue_hours(history, selection, measured), evictions)
    charts = [(row.queue, key) for row in busiest for key in scarcest_keys(measured[row.queue])]
    final_state = state([explainer], end if recorded else None)
    costliest = explainer.explained(AdminViewer(history), _costliest(evictions, checkpoint), evictions, checkpoint)
    omitted = Omissions()
    usage = omitted.cut("queues", busiest, _MOST_QUEUES)
    tree = _branches_to(final_state.queues, {row.queue for row in usage})
    return AdminReport(
        **report_fields(history, period, evictions, selection.disruptions(history), checkpoint, omitted),
        queue=selection.queue,
        cohort=selection.cohort,
        scheduler=final_state.scheduler,
        preemption_incidents=len(incidents(preempted))
        if any(judged.eviction.pod_uid for judged in preempted)
        else None,
        before=_period_before(history, selection, checkpoint),
        audit=_shortened(audit([explainer], selection, measured), omitted),
        lint=omitted.cut("findings of lint", _lint(explainer, selection, tree), _MOST_FINDINGS),
        waits=waits(explainer, selection, checkpoint),
        showback=list(_showback(history, selection, checkpoint, prices or {}, omitted)),
        matrix=matrix(preempted + caused, checkpoint, omitted),
        caused=StatsRow(**count_fields(caused, checkpoint)) if selection.queue else None,
        tree=tree,
        use=[
            use_over_time(history, queue, key, measured[queue], preempted, start, end)
            for queue, key in omitted.cut("charts", charts, _MOST_CHARTS)
        ],
        usage=sorted(usage, key=lambda row: row.queue),
        fragmentation=explainer.fragmentation(Moment.at(end), selection.queue) if recorded else [],
        incidents=list(costliest),
        omitted=omitted,
        notes=cluster_notes(history, period)
        + (_silence_notes(history, start, end) if recorded else [])
        + filter_notes([history], selection),
    )


def _check_names(history: History, selection: Selection) -> None:
    layouts = [history.layout(time) for time in (*selection.period.bounds, FOREVER)]
    known = {name for layout in layouts for name in (*layout.queues, *layout.parents)}
    if known:
        known.update(history.workloads.distinct("queue"))  # A queue may have been deleted since.
    for kind, name in (("queue", selection.queue), ("cohort", selection.cohort)):
        if known and name is not None and name not in known and not selection.evictions(history):
            hints = " ".join(entry.message for entry in filter_notes([history], selection))
            raise NotFound(hints or f"No {kind} named {name[:253]!r} was recorded in that period.")


def _caused_elsewhere(history: History, selection: Selection) -> list[Judged]:
    """The evictions that the selected queue caused in other queues."""
    if not selection.queue:
        return []
    as_preemptor = replace(selection, queue=None, preempting_queue=selection.queue)
    return [judged for judged in as_preemptor.evictions(history) if judged.eviction.queue != selection.queue]


def _busiest_first(usage: list[QueueHours], evictions: list[Judged]) -> list[QueueHours]:
    """Orders queues by their evictions, and then by the hours that they used of their scarcest resource."""
    counts = Counter(judged.eviction.queue for judged in evictions)
    return sorted(usage, key=lambda row: (-counts[row.queue], -row.used[0].hours if row.used else 0))


def _shortened(full: Audit, omitted: Omissions) -> Audit:
    """A loop that is over makes way for the other errors. It can come again, so it stays ahead of the warnings."""
    pressing_first = sorted(full.findings, key=lambda finding: (finding.severity != "error", finding.is_over))
    return Audit(
        cluster=full.cluster,
        since=full.since,
        until=full.until,
        verdicts=full.verdicts,
        findings=omitted.cut("findings", pressing_first, _MOST_FINDINGS),
        notes=full.notes,
    )


def _silence_notes(history: History, start: int, end: int) -> list[Note]:
    """Files do not show when a watch was down, so a long time with no change at all is worth a note."""
    changes = {time for span in history.spans.passing(start, end) for time in (span.from_time, span.to_time)}
    times = sorted({start, end, *(time for time in changes if start < time < end)})
    silences = [(until - since, since) for since, until in pairwise(times)]
    length, since = max(silences, key=lambda silence: silence[0], default=(0, 0))
    is_long = length >= max(_LONG_SILENCE, (end - start) / 10)
    if not is_long or unwatched_seconds(history, since, since + length):
        return []
    return [note("silence", to_datetime(since), to_datetime(since + length))]


def _period_before(history: History, selection: Selection, checkpoint: int | None) -> StatsRow | None:
    """Counts the preemptions of an equally long period just before, if both periods were watched."""
    recorded = selection.period.within(history.extent)
    if recorded is None:
        return None
    start, end = recorded
    length = end - start
    earlier_start = start - length
    watched_since = history.watched_since
    if length == 0 or watched_since is None or earlier_start < watched_since:
        return None
    if unwatched_seconds(history, earlier_start, end) > _TOLERATED_GAP * length:
        return None
    earlier = replace(selection, period=Period(earlier_start, start))
    return StatsRow(**count_fields(preemptions(earlier.evictions(history)), checkpoint))


def _lint(explainer: Explainer[History], selection: Selection, tree: list[QueueState]) -> list[Finding]:
    """The report on some queues leaves out what is only about others."""
    findings = explainer.lint(None).findings
    if selection.queue is None and selection.cohort is None:
        return findings
    names = {entry.name for entry in tree}
    return [finding for finding in findings if not names.isdisjoint(finding.evidence.queues)]


def _showback(
    history: History, selection: Selection, checkpoint: int | None, prices: Prices, omitted: Omissions
) -> Iterator[Showback]:
    keys = history.workloads.label_keys(*selection.period.bounds)
    for by in (USUAL, *([f"{LABEL}{key}"] for key in omitted.cut("labels", keys, _MOST_LABELS))):
        whole = showback([history], by, selection, checkpoint, prices)
        largest = omitted.cut(f"lines by {' and '.join(by)}", sorted(whole.rows, key=_largest_first), _MOST_LINES)
        shown = set(map(id, largest))
        yield whole.model_copy(update={"rows": [row for row in whole.rows if id(row) in shown]})


def _largest_first(row: ShowbackRow) -> tuple[float, float, float]:
    if not row.used:
        return 0, inf, 0
    return -(row.cost or 0), scarcity(row.used[0].resource), -row.used[0].hours


def _branches_to(tree: list[QueueState], queues: set[str]) -> list[QueueState]:
    """Keeps these queues and all above them. A ClusterQueue and a Cohort may have the same name."""
    kept: list[QueueState] = []
    parents: set[str | None] = set()
    for entry in reversed(tree):  # A child then comes before its parent.
        is_wanted = entry.name in queues and entry.kind != "Cohort"
        is_above_one = entry.name in parents and entry.kind != "ClusterQueue"
        if is_wanted or is_above_one:
            kept.append(entry)
            parents.add(entry.parent)
    return kept[::-1]


def _costliest(evictions: list[Judged], checkpoint: int | None) -> list[Judged]:
    """Ranks evictions by the scarcest resource that each lost, and then by how much of it."""

    def rank(judged: Judged) -> tuple[float, float]:
        scarcest = next((lost for lost in lost_hours([judged.eviction], checkpoint) if lost.hours), None)
        return (scarcity(scarcest.resource), -scarcest.hours) if scarcest else (inf, 0)

    return sorted(evictions, key=rank)[:_MOST_INCIDENTS]
