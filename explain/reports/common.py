"""What both reports are made of."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypedDict, TypeVar

from ...events.times import to_datetime
from ...projector.history import History
from ...projector.queries.disruptions import Disrupted
from ...projector.queries.evictions import Judged
from ..amounts import maybe_time
from ..answers.base import Time
from ..answers.reports import Bucket, Interval, Omission, ReasonRow, Tally
from ..evictions import count_fields, disruption_counts, group_by
from ..gaps import outages
from ..periods import Period, round_length
from ..reasons import exact_reason

_BUCKETS = 60
_MOST_REASONS = 12
_MOST_GAPS = 20
Item = TypeVar("Item")


class Omissions(dict[str, Omission]):
    """Cuts lists short, and remembers by how much, so that the report can say so."""

    def cut(self, what: str, items: Sequence[Item], most: int) -> list[Item]:
        if len(items) > most:
            self[what] = Omission(shown=most, total=len(items))
        return list(items[:most])


def until_enough(jobs: Iterable[Item], has_had_enough: Callable[[], bool]) -> Iterator[Item]:
    """Gives the first in any case."""
    for job in jobs:
        yield job
        if has_had_enough():
            return


class ReportFields(TypedDict):
    cluster: str
    since: Time | None
    until: Time | None
    recorded: Interval | None
    coverage: float
    checkpoint_seconds: int | None
    preemptions: Tally
    other_evictions: Tally
    disruptions: Tally
    gaps: list[Interval]


def report_fields(
    history: History,
    period: Period,
    evictions: list[Judged],
    disrupted: list[Disrupted],
    checkpoint: int | None,
    omitted: Omissions,
) -> ReportFields:
    recorded = period.within(history.extent)
    start, end = recorded or (0, 0)
    gaps = outages(gap for gap in history.gaps.during(start, end + 1) if gap.to_time >= start)
    other_evictions = [judged for judged in evictions if judged.eviction.reason != "Preempted"]

    def tally(what: str, counted: list[Judged]) -> Tally:
        by_reason = omitted.cut(what, _by_reason(counted, checkpoint), _MOST_REASONS)
        over_time = buckets(counted, start, end, [row.reason or "" for row in by_reason])
        return Tally(total=ReasonRow(**count_fields(counted, checkpoint)), by_reason=by_reason, over_time=over_time)

    return ReportFields(
        cluster=history.cluster,
        since=maybe_time(period.since),
        until=maybe_time(period.until),
        recorded=_interval(start, end) if recorded else None,
        coverage=_coverage(history, period, start, end) if recorded else 0,
        checkpoint_seconds=checkpoint,
        preemptions=tally("preemption reasons", preemptions(evictions)),
        other_evictions=tally("other reasons", other_evictions),
        disruptions=_disruption_tally(disrupted, start, end, checkpoint),
        gaps=[_interval(*gap) for gap in omitted.cut("recording gaps", gaps, _MOST_GAPS)],
    )


def unwatched_seconds(history: History, start: int, end: int) -> int:
    """Gaps that overlap count once."""
    gaps = (gap for gap in history.gaps.open if gap.kind == "not-watched" and not history.gaps.is_of_settings(gap))
    return sum(max(0, min(until, end) - max(since, start)) for since, until in outages(gaps))


def preemptions(evictions: list[Judged]) -> list[Judged]:
    return [judged for judged in evictions if judged.eviction.reason == "Preempted"]


def buckets(evictions: list[Judged], start: int, end: int, reasons: Sequence[str]) -> list[Bucket]:
    """Counts evictions over time, and leaves empty buckets out. A reason that is not listed counts as `other`."""
    stops = ((judged.eviction.time, exact_reason(judged.eviction)) for judged in evictions)
    return _over_time(((time, reason if reason in reasons else "other") for time, reason in stops), start, end)


def _over_time(stops: Iterable[tuple[int, str]], start: int, end: int) -> list[Bucket]:
    length = round_length((end - start) / _BUCKETS)
    counts_by_start: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for time, reason in stops:
        counts_by_start[time // length * length][reason] += 1
    return [
        Bucket(since=to_datetime(since), until=to_datetime(since + length), counts=dict(sorted(counts.items())))
        for since, counts in sorted(counts_by_start.items())
    ]


def _by_reason(evictions: list[Judged], checkpoint: int | None) -> list[ReasonRow]:
    groups = group_by(evictions, lambda judged: exact_reason(judged.eviction))
    rows = [ReasonRow(reason=reason, **count_fields(group, checkpoint)) for reason, group in groups.items()]
    return sorted(rows, key=lambda row: (-row.count, row.reason))


def _disruption_tally(disrupted: list[Disrupted], start: int, end: int, checkpoint: int | None) -> Tally:
    by_cause = group_by(disrupted, lambda item: item.disruption.cause)
    rows = [ReasonRow(reason=cause, **disruption_counts(group, checkpoint)) for cause, group in by_cause.items()]
    firsts = (pods[0].disruption for pods in group_by(disrupted, lambda item: item.disruption.incident).values())
    return Tally(
        total=ReasonRow(**disruption_counts(disrupted, checkpoint)),
        by_reason=sorted(rows, key=lambda row: (-row.count, row.reason)),
        over_time=_over_time(((first.time, first.cause) for first in firsts), start, end),
    )


def _coverage(history: History, period: Period, start: int, end: int) -> float:
    """The fraction of the period that was watched. `start` and `end` are those of its recorded part."""
    asked_start = start if period.since is None else period.since
    asked_end = end if period.until is None else period.until
    if asked_start == asked_end:
        return 1
    watched = end - start - unwatched_seconds(history, start, end)
    return watched / (asked_end - asked_start)


def _interval(start: int, end: int) -> Interval:
    return Interval(since=to_datetime(start), until=to_datetime(end))
