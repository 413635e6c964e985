"""How a change moves the figures of each queue, and of all."""

from collections.abc import Callable, Iterator

from ..amounts import importance
from ..answers.base import Hours
from ..answers.differences import Difference, Interval, Measure
from ..answers.whatif import Figures
from .noise import AGREEMENT, Samples, middle
from .outcomes import Outcomes

_MORE_IS_BETTER = "admitted", "used"
_Value = Callable[[Figures], float]


def queues_in(outcomes: Outcomes) -> list[str]:
    """Those that had jobs."""
    runs = (*outcomes.baseline, *outcomes.changed)
    busy = (figures for run in runs for figures in run.totals.queues if figures.admitted or figures.not_admitted)
    return sorted({figures.queue for figures in busy if figures.queue})


def differences(outcomes: Outcomes, queue: str | None) -> Iterator[Difference]:
    """Those of one queue, or with None those of all."""
    totals = [run.totals.total for run in (*outcomes.baseline, *outcomes.changed)]
    if totals[0].preemptions is not None:
        yield difference(outcomes, queue, "preemptions", lambda figures: figures.preemptions or 0)
        if lost := _scarcest([hours for total in totals for hours in total.lost]):
            yield difference(outcomes, queue, "lost", lambda figures: _hours(figures.lost, lost), resource=lost)
        yield difference(outcomes, queue, "wait", lambda figures: figures.median_wait_seconds or 0)
        yield difference(outcomes, queue, "p95-wait", lambda figures: figures.p95_wait_seconds or 0)
        if used := _scarcest([hours for total in totals for hours in total.used]):
            yield difference(outcomes, queue, "used", lambda figures: _hours(figures.used, used), resource=used)
    yield difference(outcomes, queue, "admitted", lambda figures: figures.admitted)


def by_reason(outcomes: Outcomes) -> Iterator[Difference]:
    runs = (outcomes.recorded, *outcomes.baseline, *outcomes.changed)
    for reason in sorted({reason for run in runs for reason in run.totals.total.by_reason}):
        count: _Value = lambda figures, reason=reason: figures.by_reason.get(reason, 0)  # noqa: E731
        yield difference(outcomes, None, "preemptions", count, reason=reason)


def difference(
    outcomes: Outcomes,
    queue: str | None,
    measure: Measure,
    value_in: _Value,
    resource: str | None = None,
    reason: str | None = None,
) -> Difference:
    samples = Samples(
        value_in(outcomes.recorded.figures(queue)),
        [value_in(run.figures(queue)) for run in outcomes.baseline],
        [value_in(run.figures(queue)) for run in outcomes.changed],
    )
    baseline, changed, spread = middle(samples.baseline), middle(samples.changed), Interval.of(samples.differences)
    is_noticeable = abs(changed - baseline) >= _least_noticeable(measure, max(baseline, changed))
    stands_out = is_noticeable and baseline != changed and bool(samples.direction(AGREEMENT))
    may_be_noticeable = max(-spread.low, spread.high) >= _least_noticeable(measure, max(baseline, changed))
    return Difference(
        measure=measure,
        queue=queue,
        resource=resource,
        reason=reason,
        recorded=samples.recorded,
        baseline=baseline,
        changed=changed,
        baseline_interval=Interval.of(samples.baseline),
        changed_interval=Interval.of(samples.changed),
        interval=spread,
        error=round(max(abs(baseline - samples.recorded), (spread.high - spread.low) / 2), 6),
        stands_out=stands_out,
        inconclusive=any(samples.differences) and may_be_noticeable and not stands_out,
    )


def gains_and_losses(by_queue: list[Difference]) -> tuple[list[Difference], list[Difference]]:
    """Use includes the work that is lost, so it is neither where half of its change is in that."""
    lost = {(each.queue, each.resource): each.growth for each in by_queue if each.measure == "lost"}
    gains: list[Difference] = []
    losses: list[Difference] = []
    for each in by_queue:
        if not each.stands_out:
            continue
        if each.measure != "used" or lost.get((each.queue, each.resource), 0) / each.growth < 0.5:
            (gains if (each.growth > 0) == (each.measure in _MORE_IS_BETTER) else losses).append(each)
    return gains, losses


def _least_noticeable(measure: Measure, size: float) -> float:
    """Nobody would act on less than one job, one second, or a fiftieth of a time."""
    if measure in ("lost", "used"):
        return size / 50
    return max(1, size / 50) if measure in ("wait", "p95-wait") else 1


def _scarcest(hours: list[Hours]) -> str | None:
    return min((spent.resource for spent in hours), key=importance, default=None)


def _hours(hours: list[Hours], resource: str) -> float:
    return sum(spent.hours for spent in hours if spent.resource == resource)
