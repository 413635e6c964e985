"""Who waits and why, the worst first. Every job gets a quick check, and only a few get a whole explanation."""

from itertools import chain, zip_longest

from ...projector.history import History
from ...projector.moment import FOREVER
from ...projector.rows import WorkloadRow
from ..amounts import maybe_time
from ..answers.explanations import AdminExplanation
from ..answers.reports import Waits
from ..evictions import group_by
from ..explainer import Explainer
from ..periods import Period
from ..selection import Selection
from ..viewer import AdminViewer

_MOST_NEVER = 30
_MOST_OTHERS = 15


def waits(explainer: Explainer[History], selection: Selection, checkpoint: int | None) -> Waits:
    history, queues = explainer.history, selection.queues(explainer.history)
    _, end = selection.period.bounds
    in_scope = (row for row in explainer.waiting() if queues is None or history.queue_of(row) in queues)
    rows = sorted((row for row in in_scope if (row.created or 0) < end), key=_longest_first)
    hopeless = _in_turns(explainer.hopeless([row for row in rows if row.phase != "running"]))
    hopeless_uids = {row.uid for row in hopeless}
    others = [row for row in rows if row.uid not in hopeless_uids]
    chosen = sorted([*hopeless[:_MOST_NEVER], *others[:_MOST_OTHERS]], key=_longest_first)
    answers = [explainer.why(AdminViewer(history), row, checkpoint, Period()) for row in chosen]
    pending = [answer for row, answer in zip(chosen, answers, strict=True) if answer.pending or row.phase == "running"]
    return Waits(
        as_of=maybe_time(history.now or None),
        total=len(rows) - (len(answers) - len(pending)),
        never=[answer for answer in pending if _never_starts(answer)],
        others=[answer for answer in pending if not _never_starts(answer)],
        unexplained_never=len(hopeless[_MOST_NEVER:]),
    )


def _longest_first(row: WorkloadRow) -> tuple[bool, int, str, str]:
    """A job that was taken out of line on purpose comes last."""
    return row.phase == "held", row.since or FOREVER, row.namespace, row.name


def _in_turns(rows: list[WorkloadRow]) -> list[WorkloadRow]:
    """Takes one of each namespace and queue in turn, so that one mistake made a thousand times hides no other."""
    groups = group_by(rows, lambda row: (row.namespace, row.local_queue))
    return list(filter(None, chain.from_iterable(zip_longest(*groups.values()))))


def _never_starts(answer: AdminExplanation) -> bool:
    return answer.pending is not None and answer.pending.outlook == "never"
