"""Adds to an audit the changes that were tried against its findings."""

from collections.abc import Sequence

from ..projector.history import History
from ..rules.terms import Progress, part_of
from .answers.findings import Audit, Finding
from .answers.fixes import Fix
from .explainer import Explainer
from .findings import fix_for
from .periods import Period
from .whatif.question import watched_part
from .wording import say

_FIXABLE = "preemption-loop", "wasted-eviction", "waiting-under-nominal"
_MOST_TRIED = 5  # Each takes some dozens of replays.


def fixable(audit: Audit) -> list[Finding]:
    return [finding for finding in audit.findings if finding.code in _FIXABLE and finding.evidence.queues]


def with_fixes(
    audit: Audit, explainers: Sequence[Explainer[History]], period: Period, checkpoint: int | None, progress: Progress
) -> Audit:
    """The gravest findings come first in an audit, and only the first few are tried."""
    findings = fixable(audit)
    searches = {
        explainer: explainer.fix_search(*watched_part(explainer.history, period), checkpoint)
        for explainer in explainers
        if findings and period.within(explainer.history.extent)
    }
    fixes: list[Fix] = []
    for number, finding in enumerate(findings[:_MOST_TRIED]):
        owner = next((explainer for explainer in searches if _is_about(explainer.history, finding)), None)
        if search := owner and searches[owner]:
            share = 1 / min(len(findings), _MOST_TRIED)
            fixes.append(search(finding, part_of(progress, number * share, (number + 1) * share)))
        else:
            fixes.append(fix_for(finding, "not-replayable", say("fixes.not-replayable")))
    fixes += (fix_for(finding, "not-tried", say("fixes.not-tried", _MOST_TRIED)) for finding in findings[_MOST_TRIED:])
    return audit.model_copy(update={"fixes": fixes})


def _is_about(history: History, finding: Finding) -> bool:
    """Two schedulers may have queues of one name, so a workload tells them apart if there is one."""
    if workloads := finding.evidence.workloads:
        return history.workloads.get(workloads[0].uid) is not None
    return finding.evidence.queues[0] in history.layout(history.now).queues
