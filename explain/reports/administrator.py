"""A period's preemptions, costs, usage and findings, for a quota review."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from ...events.errors import NotFound
from ...events.times import to_datetime
from ...projector.history import History, Judged
from ...projector.rows import FOREVER
from ...projector.usage import measure
from ..amounts import hours, importance
from ..answers.base import Note
from ..answers.evictions import StatsRow
from ..answers.queues import QueueHours, QueueState
from ..answers.reports import AdminReport, Matrix
from ..audit import audit
from ..evictions import Selection, lost, tally
from ..explainer import Explainer
from ..notes import cluster_notes, note
from ..periods import Period
from ..state import state
from ..usage import queue_hours
from .common import Omissions, common_fields, preemptions, unwatched
from .levels import use_over_time

_MOST_QUEUES = 100
_MOST_CHARTS = 36
_MOST_FINDINGS = 30
_MOST_INCIDENTS = 15
_MATRIX_SIDE = 14
_TOLERATED_GAP = 0.02
_LONG_SILENCE = 2 * 86400


def admin_report(explainer: Explainer[History], selection: Selection, checkpoint: int | None) -> AdminReport:
    history = explainer.history
    period, judged, omitted = selection.period, selection.of(history), Omissions()
    recorded = period.within(history.extent)
    _check_names(history, selection)
    for_queue = replace(selection, queue=None, preempting_queue=selection.queue)
    caused = [e for e in for_queue.of(history) if e.eviction.queue != selection.queue] if selection.queue else []
    measured = measure(history, *recorded) if recorded else {}
    hit = Counter(each.eviction.queue for each in judged)
    busiest = sorted(queue_hours(history, selection, measured), key=lambda row: (-hit[row.queue], -_weight(row)))
    usage = omitted.cut("queues", busiest, _MOST_QUEUES)
    charted = use_over_time(history, [row.queue for row in busiest], measured, preemptions(judged), *recorded or (0, 0))
    checked = audit([explainer], selection, measured)
    final = state([explainer], recorded[1] if recorded else None)
    fields = common_fields(history, period, judged, checkpoint, omitted)
    return AdminReport(
        **fields,
        queue=selection.queue,
        cohort=selection.cohort,
        scheduler=final.scheduler,
        before=_before(history, selection, checkpoint),
        audit=checked.model_copy(update={"findings": omitted.cut("findings", checked.findings, _MOST_FINDINGS)}),
        matrix=_matrix(preemptions(judged) + caused, checkpoint, omitted),
        caused=tally(caused, checkpoint) if selection.queue else None,
        tree=_pruned(final.queues, {row.queue for row in usage}),
        use=[chart() for chart in omitted.cut("charts", charted, _MOST_CHARTS)],
        usage=sorted(usage, key=lambda row: row.queue),
        incidents=[*explainer.explained(_costliest(judged, checkpoint), judged, None, checkpoint)],
        omitted=omitted,
        notes=cluster_notes(history, period) + (_silence(history, *recorded) if recorded else []),
    )


def _check_names(history: History, selection: Selection) -> None:
    layouts = [history.layout(time) for time in (*selection.period.bounds, FOREVER)]
    known = {name for layout in layouts for name in (*layout.queues, *layout.parents)}
    for kind, name in (("queue", selection.queue), ("cohort", selection.cohort)):
        if known and name is not None and name not in known and not selection.of(history):
            raise NotFound(f"No {kind} named {name[:253]!r} was recorded.")


def _silence(history: History, start: int, end: int) -> list[Note]:
    """Files do not show when a watch was down, so a long time with no change at all is worth a word."""
    edges = {time for span in history.spans("time", start, end) for time in (span.from_time, span.to_time)}
    times = sorted({start, end, *(time for time in edges if start < time < end)})
    since, until = max(pairwise(times), key=lambda pair: pair[1] - pair[0], default=(0, 0))
    is_long = until - since >= max(_LONG_SILENCE, (end - start) / 10) and not unwatched(history, since, until)
    return [note("silence", to_datetime(since), to_datetime(until))] if is_long else []


def _weight(row: QueueHours) -> float:
    return row.used[0].hours if row.used else 0


def _before(history: History, selection: Selection, checkpoint: int | None) -> StatsRow | None:
    """Only stretches of equal length that were both recorded are compared."""
    recorded = selection.period.within(history.extent)
    if recorded is None or history.extent is None:
        return None
    start, end = recorded
    watched_since = history.log.watched_since(history.stream, history.workload_facts)
    if start == end or watched_since is None or 2 * start - end < watched_since:
        return None
    if unwatched(history, 2 * start - end, end) > _TOLERATED_GAP * (end - start):
        return None
    return tally(preemptions(replace(selection, period=Period(2 * start - end, start)).of(history)), checkpoint)


def _matrix(judged: list[Judged], checkpoint: int | None, omitted: Omissions) -> Matrix:
    def side(what: str, names: list[str | None]) -> list[str | None]:
        counts = Counter(filter(None, names))
        listed = omitted.cut(what, sorted(counts, key=lambda name: (-counts[name], name)), _MATRIX_SIDE)
        return [*listed, None] if set(names) - set(listed) else [*listed]

    preempting = side("preempting queues", [each.verdict.preemptor_queue for each in judged])
    preempted = side("preempted queues", [each.eviction.queue for each in judged])
    groups: dict[tuple[str | None, str | None], list[Judged]] = {}
    for each in judged:
        by, victim = each.verdict.preemptor_queue, each.eviction.queue
        groups.setdefault((by if by in preempting else None, victim if victim in preempted else None), []).append(each)
    cells = [tally(group, checkpoint, preempting_queue=by, queue=victim) for (by, victim), group in groups.items()]
    return Matrix(preempting=preempting, preempted=preempted, cells=cells)


def _pruned(nodes: list[QueueState], queues: set[str]) -> list[QueueState]:
    """These queues and the cohorts above them. Read backwards, a child comes before its parent."""
    kept: list[QueueState] = []
    cohorts: set[str | None] = set()
    for node in reversed(nodes):
        if (node.name in queues and node.kind != "Cohort") or (node.name in cohorts and node.kind != "ClusterQueue"):
            kept.append(node)
            cohorts.add(node.parent)
    return kept[::-1]


def _costliest(judged: list[Judged], checkpoint: int | None) -> list[Judged]:
    """By the scarcest resource that each lost."""

    def rank(each: Judged) -> tuple[int, float]:
        first = next((spent for spent in hours(lost(each.eviction, checkpoint)) if spent.hours), None)
        return (importance(first.resource)[0], -first.hours) if first else (9, 0)

    return sorted(judged, key=rank)[:_MOST_INCIDENTS]
