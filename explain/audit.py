"""Looks through a period for what an administrator should fix."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from ..projector.history import History
from ..projector.queries.evictions import Judged
from ..projector.usage import QueueUsage, measure
from ..rules.terms import Verdict
from .amounts import maybe_time
from .answers.findings import Audit, Evidence, Finding
from .explainer import Explainer
from .findings import by_severity, finding
from .notes import cluster_notes, distinct, pruning_notes
from .selection import Selection


def audit(
    explainers: Sequence[Explainer[History]], selection: Selection, measured: dict[str, QueueUsage] | None = None
) -> Audit:
    """Audits the schedulers of one cluster. A caller that has `measured` the queues' usage already may pass it."""
    verdicts = Counter[str | None]()
    findings: list[Finding] = []
    for explainer in explainers:
        evictions = selection.evictions(explainer.history)
        verdicts.update(judged.verdict.verdict for judged in evictions)
        findings += _findings(explainer, selection, evictions, measured)
    start, _ = selection.period.bounds
    return Audit(
        cluster=explainers[-1].history.cluster,
        since=maybe_time(selection.period.since),
        until=maybe_time(selection.period.until),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        findings=by_severity(findings),
        notes=distinct(pruning_notes(explainer.history, start) for explainer in explainers),
    )


def _findings(
    explainer: Explainer[History], selection: Selection, evictions: list[Judged], measured: dict[str, QueueUsage] | None
) -> Iterator[Finding]:
    history = explainer.history
    queues = selection.queues(history)
    of_period = evictions if queues is None else Selection(selection.period).evictions(history)
    suffered = {judged.eviction.id for judged in evictions}
    # A queue answers for the evictions that it causes, too.
    involved = [
        judged
        for judged in of_period
        if judged.eviction.id in suffered or judged.verdict.preemptor_queue in (queues or ())
    ]
    yield from explainer.findings_on_evictions(involved, of_period)
    if recorded := selection.period.within(history.extent):
        start, end = recorded
        usage = measure(history, start, end) if measured is None else measured
        for queue_finding in explainer.findings_on_queues(start, end, usage):
            if queues is None or queue_finding.evidence.queues[0] in queues:
                yield queue_finding
    if gaps := [note for note in cluster_notes(history, selection.period) if note.code != "pruned"]:
        yield finding("gaps", "recording-gap", "warning", len(gaps), Evidence(), gaps)
