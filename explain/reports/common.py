"""What both reports are made of."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeVar

from ...events.times import to_datetime
from ...projector.history import History, Judged
from ..amounts import maybe_time
from ..answers.reports import Bucket, Interval, Omission, Tally
from ..evictions import exact_reason, grouped, tally
from ..periods import Period, round_length

_BUCKETS = 60
_MOST_REASONS = 12
_MOST_GAPS = 20
Item = TypeVar("Item")


class Omissions(dict[str, Omission]):
    def cut(self, what: str, items: Sequence[Item], most: int) -> list[Item]:
        if len(items) > most:
            self[what] = Omission(shown=most, total=len(items))
        return list(items[:most])


def common_fields(
    history: History, period: Period, judged: list[Judged], checkpoint: int | None, omitted: Omissions
) -> dict[str, Any]:
    recorded = period.within(history.extent)
    start, end = recorded or (0, 0)
    asked = (end if period.until is None else period.until) - (start if period.since is None else period.since)
    gaps = sorted(
        {(gap.from_time, gap.to_time) for gap in history.gaps if gap.from_time <= end and gap.to_time >= start}
    )

    def tallied(what: str, found: list[Judged]) -> Tally:
        by_reason = omitted.cut(what, grouped(found, ["reason"], checkpoint), _MOST_REASONS)
        over_time = buckets(found, start, end, [row.reason or "" for row in by_reason])
        return Tally(total=tally(found, checkpoint), by_reason=by_reason, over_time=over_time)

    return {
        "cluster": history.cluster,
        "since": maybe_time(period.since),
        "until": maybe_time(period.until),
        "recorded": _interval(*recorded) if recorded else None,
        "coverage": 0 if recorded is None else (end - start - unwatched(history, start, end)) / asked if asked else 1,
        "checkpoint_seconds": checkpoint,
        "preemptions": tallied("preemption reasons", preemptions(judged)),
        "other_evictions": tallied("other reasons", [each for each in judged if each.eviction.reason != "Preempted"]),
        "gaps": [_interval(*each) for each in omitted.cut("recording gaps", gaps, _MOST_GAPS)],
    }


def unwatched(history: History, start: int, end: int) -> int:
    seconds = 0
    for since, until in sorted((gap.from_time, gap.to_time) for gap in history.gaps if gap.kind == "not-watched"):
        since, until = max(since, start), min(until, end)
        if since < until:
            seconds, start = seconds + until - since, until
    return seconds


def preemptions(judged: list[Judged]) -> list[Judged]:
    return [each for each in judged if each.eviction.reason == "Preempted"]


def buckets(judged: list[Judged], start: int, end: int, reasons: Sequence[str]) -> list[Bucket]:
    """Those that are not empty. A reason that is not listed counts as `other`."""
    length = round_length((end - start) / _BUCKETS)
    counts: dict[int, Counter[str]] = {}
    for each in judged:
        reason = exact_reason(each.eviction)
        counts.setdefault(each.eviction.time // length, Counter())[reason if reason in reasons else "other"] += 1
    return [
        Bucket(since=to_datetime(n * length), until=to_datetime((n + 1) * length), counts=dict(sorted(found.items())))
        for n, found in sorted(counts.items())
    ]


def _interval(start: int, end: int) -> Interval:
    return Interval(since=to_datetime(start), until=to_datetime(end))
