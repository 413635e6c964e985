"""Compares the runs under a changed policy with those of the baseline, and both with what really happened."""

from ...events.times import to_datetime
from ...projector.history import History
from ..answers.differences import Difference
from ..answers.whatif import WhatIf
from ..notes import cluster_notes
from ..periods import Period
from ..wording import say
from .differences import by_reason, differences, gains_and_losses, queues_in
from .jobs import job_changes
from .outcomes import Scenarios


def compare(history: History, start: int, end: int, scenarios: Scenarios) -> WhatIf:
    outcomes = scenarios.outcomes
    by_queue = [difference for queue in queues_in(outcomes) for difference in differences(outcomes, queue)]
    overall = list(differences(outcomes, None))
    headline = _headline(overall, by_queue)
    is_clear = any(difference.stands_out for difference in (*overall, *by_queue))
    is_in_doubt = bool(scenarios.not_replayed) or any(difference.inconclusive for difference in overall)
    gains, losses = gains_and_losses(by_queue)
    answer = WhatIf(
        summary="",
        cluster=history.cluster,
        scheduler=history.stream.scheduler,
        method=scenarios.method,
        runs=len(outcomes.baseline),
        since=to_datetime(start),
        until=to_datetime(end),
        changes=scenarios.changes,
        hypothetical=scenarios.hypothetical,
        not_replayed=list(scenarios.not_replayed),
        inconclusive=not is_clear and is_in_doubt,
        differences=headline,
        by_queue=by_queue,
        by_reason=list(by_reason(outcomes)),
        better_off=gains,
        worse_off=losses,
        **job_changes(outcomes, scenarios.workload)._asdict(),
        recorded=outcomes.recorded.totals,
        baseline=scenarios.baseline,
        changed=scenarios.changed,
        findings=scenarios.findings,
        assumptions=scenarios.assumptions,
        notes=cluster_notes(history, Period(start, end + 1)),
    )
    return answer.with_summary(say("whatif.summary", answer))


def _headline(overall: list[Difference], by_queue: list[Difference]) -> list[Difference]:
    """The overall differences. The queue whose median wait changes most stands in for the overall one."""
    waits = [difference for difference in by_queue if difference.measure == "wait" and difference.stands_out]
    # A wait that grows matters more than one that shrinks.
    most_changed = max(waits, key=lambda wait: (wait.growth > 0, abs(wait.growth)), default=None)
    return [most_changed if most_changed and difference.measure == "wait" else difference for difference in overall]
