"""Looks through a period for what an administrator should fix."""

from collections import Counter
from typing import get_args

from ...projector.history import History
from ...projector.usage import QueueUsage, measure
from ...rules.kueue.verdicts import Verdict
from ..amounts import maybe_time
from ..answers.findings import Audit
from ..evictions import Selection, cohorts_under
from ..findings import by_severity
from ..viewer import Viewer
from . import evictions, fairness, recording


def audit(history: History, selection: Selection, measured: dict[str, QueueUsage] | None = None) -> Audit:
    viewer, period, judged = Viewer(history, None), selection.period, selection.of(history)
    findings = list(evictions.findings(viewer, judged))
    if recorded := period.within(history.extent):
        measured = measure(history, *recorded) if measured is None else measured
        about_queues = [*fairness.findings(viewer, *recorded, measured), *recording.usage(history, recorded[1])]
        names = _selected_queues(history, selection)
        findings += [each for each in about_queues if names is None or each.evidence.queues[0] in names]
    findings += recording.gaps(history, period)
    counts = Counter(each.verdict.verdict for each in judged)
    return Audit(
        cluster=history.cluster,
        since=maybe_time(period.since),
        until=maybe_time(period.until),
        verdicts={verdict: counts[verdict] for verdict in get_args(Verdict)},
        findings=by_severity(findings),
    )


def _selected_queues(history: History, selection: Selection) -> set[str] | None:
    if selection.cohort is None:
        return None if selection.queue is None else {selection.queue}
    cohorts = cohorts_under(history, selection.cohort)
    return {name for name, queue in history.settings.at().queues.items() if queue.parent in cohorts}
