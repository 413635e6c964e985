"""Finds quota that is held by work that is not running."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.idle import idle_holders
from ....rules.kueue.waiting.holders import OVERDUE_SECONDS, IdleHolder, IdleKind
from ....rules.kueue.workloads import Holding
from ....rules.terms import FlavorResource, Severity
from ...amounts import amounts
from ...answers.findings import Evidence, Finding
from ...findings import MOST_EVIDENCE, finding
from ...viewer import AdminViewer


class _Verdict(NamedTuple):
    code: str
    at_first: Severity | None  # None if it is no finding yet
    when_overdue: Severity


_VERDICTS: dict[IdleKind, _Verdict] = {
    "deleted": _Verdict("quota-held-by-deleted", "info", "error"),
    "orphan": _Verdict("quota-held-by-orphan", "warning", "warning"),
    "admission-check": _Verdict("quota-held-for-check", None, "warning"),
}


def findings(viewer: AdminViewer[KueueHistory], end: int) -> Iterator[Finding]:
    history = viewer.history
    if end < history.now:  # Only the present holders are looked at.
        return
    groups: defaultdict[tuple[str, IdleKind, bool], list[tuple[Holding, IdleHolder]]] = defaultdict(list)
    for uid, idle in idle_holders(history, history.snapshot.holdings).items():
        holding = history.snapshot.holdings[uid]
        groups[holding.queue.name, idle.kind, history.now - idle.since >= OVERDUE_SECONDS].append((holding, idle))
    for (queue, kind, is_overdue), group in sorted(groups.items()):
        code, at_first, when_overdue = _VERDICTS[kind]
        if (severity := when_overdue if is_overdue else at_first) is None:
            continue
        held = Counter[FlavorResource]()
        for holding, _ in group:
            held.update(holding.use)
        times = [idle.since for _, idle in group]
        names = sorted({name for _, idle in group for name in idle.names})
        evidence = Evidence(
            first=to_datetime(min(times)),
            last=to_datetime(max(times)),
            queues=[queue],
            workloads=viewer.workloads([holding.uid for holding, _ in group], MOST_EVIDENCE),
        )
        details = amounts(held), history.now - min(times), is_overdue, names
        yield finding("kueue/audit", code, severity, len(group), evidence, *details)
