"""What else Kueue may have seen when it decided.

It learns of releases late. It counts an admission from the next cycle on, whether that is before or after the write.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ...rules.kueue.verification.evidence import OtherHolders
from ...rules.kueue.workloads import RecordedHolding
from ..rows import SpanRow
from .history import as_holding

# How far Kueue's view of the cluster may be from a watcher's, in seconds and in changes each way.
LAG_SECONDS = 5
LAG_CHANGES = 8
_MOST_IN_ONE_CYCLE = 3  # admissions that are written before a victim of the same cycle


class _View(NamedTuple):
    """Kueue knows of the releases up to one resourceVersion, and of the admissions up to another."""

    releases_until: int
    admissions_until: int


def other_views(spans: list[SpanRow], version: int, time: int, preemptor_uid: str | None) -> Iterator[OtherHolders]:
    """Each set of holdings that differs from the one recorded after `version`, the nearest first.

    The `spans` are those that held quota within `LAG_SECONDS` of the decision.
    """
    spans = sorted(spans, key=lambda span: (span.from_version, span.number))
    distances = _distances(spans, version, time)
    earliest = min(min(view) for view in distances)
    widest = _View(earliest, max(view.admissions_until for view in distances))
    spans = [span for span in spans if _is_in(span, widest) and span.uid != preemptor_uid]

    # Most workloads are the same in every view, so they are worked out once.
    changing_uids = {
        span.uid for span in spans if span.from_version > earliest or span.to_version <= version or _is_new(span, time)
    }
    changing = [span for span in spans if span.uid in changing_uids]
    recorded = _View(version, version)
    steady = [as_holding(span) for span in _seen([span for span in spans if span.uid not in changing_uids], recorded)]

    tried: set[frozenset[SpanRow]] = set()
    for view, distance in distances.items():
        seen = _seen(changing, view)
        if frozenset(seen) in tried:
            continue
        tried.add(frozenset(seen))
        holders = [as_seen_by(span, version) for span in seen]
        if view != recorded:
            yield OtherHolders(distance, [*steady, *holders])
        if (finely_timed := _finely_timed(seen, holders, time)) != holders:
            yield OtherHolders(distance, [*steady, *finely_timed])


def as_seen_by(span: SpanRow, version: int) -> RecordedHolding:
    """An eviction can be written before the admission that it undoes, and Kueue cannot have known of a later one."""
    holding = as_holding(span)
    return holding._replace(evicted=False) if span.from_version > version else holding


def _finely_timed(spans: list[SpanRow], holders: list[RecordedHolding], time: int) -> list[RecordedHolding]:
    """Until an admission comes back through its watch, Kueue knows its time to less than a second."""
    per_second = Counter(span.reserved_at for span in spans if _is_new(span, time))
    places = {span: place for place, span in enumerate(sorted(spans, key=lambda span: span.from_version), 1)}
    return [
        holder._replace(reserved_at=holder.reserved_at + places[span] / (len(spans) + 1))
        if per_second[span.reserved_at] > 1
        else holder
        for span, holder in zip(spans, holders, strict=True)
    ]


def _distances(spans: list[SpanRow], version: int, time: int) -> dict[_View, int]:
    """A view is as far from the recorded one as the releases that it misses and the admissions that differ."""
    releases = sorted({span.to_version for span in spans if span.to_version <= version}, reverse=True)
    before_releases = [version, *(release - 1 for release in releases[:LAG_CHANGES])]
    admissions = [span for span in spans if _is_admission(span)]
    later = sorted({span.from_version for span in admissions if span.from_version > version})[:LAG_CHANGES]
    just_before = {span.from_version - 1 for span in admissions if span.from_version <= version and _is_new(span, time)}
    earlier = sorted(just_before, reverse=True)[:_MOST_IN_ONE_CYCLE]
    admission_ends = [(0, version), *enumerate(later, 1), *enumerate(earlier, 1)]

    distances = {_View(end, end): missed + _MOST_IN_ONE_CYCLE for missed, end in enumerate(before_releases)}
    for (missed, releases_until), (differing, admissions_until) in product(enumerate(before_releases), admission_ends):
        distances[_View(releases_until, admissions_until)] = missed + differing
    return dict(sorted(distances.items(), key=lambda item: item[1]))


def _is_admission(span: SpanRow) -> bool:
    return span.reserved_at == span.from_time and span.phase != "draining"


def _is_new(span: SpanRow, time: int) -> bool:
    return (span.reserved_at or 0) >= time - 1


def _is_in(span: SpanRow, view: _View) -> bool:
    known_until = view.admissions_until if _is_admission(span) else max(view)
    return span.from_version <= known_until and span.to_version > view.releases_until


def _seen(spans: list[SpanRow], view: _View) -> list[SpanRow]:
    """One span for each workload: the first of its latest run."""
    by_uid: dict[str, SpanRow] = {}
    for span in spans:
        if _is_in(span, view) and (span.uid not in by_uid or span.run > by_uid[span.uid].run):
            by_uid[span.uid] = span
    return list(by_uid.values())
