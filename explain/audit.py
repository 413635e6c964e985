"""Looks through a period for what an administrator should fix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from ..projector.history import History, Judged
from ..projector.usage import QueueUsage, measure
from ..rules.terms import Verdict
from .amounts import maybe_time
from .answers.findings import Audit, Evidence, Finding
from .evictions import Selection
from .explainer import Explainer
from .findings import by_severity, finding
from .notes import cluster_notes, pruned


def audit(
    explainers: Sequence[Explainer[Any]], selection: Selection, measured: dict[str, QueueUsage] | None = None
) -> Audit:
    """Of the schedulers of one cluster."""
    counts, findings = Counter[str | None](), list[Finding]()
    for explainer in explainers:
        judged = selection.of(explainer.history)
        counts.update(each.verdict.verdict for each in judged)
        findings += _findings(explainer, selection, judged, measured)
    return Audit(
        cluster=explainers[-1].history.cluster,
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        verdicts={verdict: counts[verdict] for verdict in get_args(Verdict)},
        findings=by_severity(findings),
        notes=list(dict.fromkeys(n for each in explainers for n in pruned(each.history, selection.period.bounds[0]))),
    )


def _findings(
    explainer: Explainer[History], selection: Selection, judged: list[Judged], measured: dict[str, QueueUsage] | None
) -> Iterator[Finding]:
    history = explainer.history
    yield from explainer.findings_on_evictions(judged)
    if recorded := selection.period.within(history.extent):
        names = selection.queues(history)
        found = explainer.findings_on_queues(*recorded, measure(history, *recorded) if measured is None else measured)
        yield from (each for each in found if names is None or each.evidence.queues[0] in names)
    if notes := [each for each in cluster_notes(history, selection.period) if each.code != "pruned"]:
        yield finding("common", "recording-gap", "warning", len(notes), Evidence(), notes)
