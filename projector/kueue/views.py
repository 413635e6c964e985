"""What else Kueue may have seen when it decided. It learns of releases late, and of its own admissions early."""

from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

from ...rules.kueue.workloads import RecordedHolding
from ..rows import SpanRow
from .history import as_holding

# How far Kueue's view of the cluster may be from a watcher's, in seconds and in changes each way.
LAG_SECONDS = 5
LAG_CHANGES = 8


class _View(NamedTuple):
    """Kueue knows of the releases up to one resourceVersion, and of the admissions up to another."""

    releases_until: int
    admissions_until: int


def other_views(spans: list[SpanRow], version: int, preemptor_uid: str | None) -> Iterator[list[RecordedHolding]]:
    """Each set of holdings that differs from the one recorded after `version`, the nearest first.

    The `spans` are those that held quota within `LAG_SECONDS` of the decision.
    """
    spans = sorted(spans, key=lambda span: (span.from_version, span.number))
    recorded = _View(version, version)
    views = _nearest_first(spans, version)
    widest = _View(min(view.releases_until for view in views), max(view.admissions_until for view in views))
    spans = [span for span in spans if _is_in(span, widest) and span.uid != preemptor_uid]

    # Most workloads are the same in every view, so they are worked out once.
    changing_uids = {
        span.uid for span in spans if span.from_version > widest.releases_until or span.to_version <= version
    }
    changing = [span for span in spans if span.uid in changing_uids]
    unchanging = [span for span in spans if span.uid not in changing_uids]
    steady = [as_holding(span) for span in _seen(unchanging, recorded)]

    tried = {frozenset(_seen(changing, recorded))}
    for view in views:
        seen = _seen(changing, view)
        if frozenset(seen) not in tried:
            tried.add(frozenset(seen))
            yield [*steady, *(as_seen_by(span, version) for span in seen)]


def as_seen_by(span: SpanRow, version: int) -> RecordedHolding:
    """An eviction can be written before the admission that it undoes, and Kueue cannot have known of a later one."""
    holding = as_holding(span)
    return holding._replace(evicted=False) if span.from_version > version else holding


def _nearest_first(spans: list[SpanRow], version: int) -> list[_View]:
    releases = sorted({span.to_version for span in spans if span.to_version <= version}, reverse=True)
    before_releases = [version, *(release - 1 for release in releases[:LAG_CHANGES])]
    is_admission = [span.reserved_at == span.from_time and span.phase != "draining" for span in spans]
    admissions = sorted({span.from_version for span in compress(spans, is_admission) if span.from_version > version})
    after_admissions = [version, *admissions[:LAG_CHANGES]]

    # A view is as far from the recorded one as the releases that it misses and the admissions that it adds.
    distances = sorted(product(range(len(before_releases)), range(len(after_admissions))), key=sum)
    views = [_View(before_releases[missed], after_admissions[added]) for missed, added in distances]
    wholly_behind = [_View(earlier, earlier) for earlier in before_releases]
    return list(dict.fromkeys([*views, *wholly_behind]))


def _is_in(span: SpanRow, view: _View) -> bool:
    return span.from_version <= view.admissions_until and span.to_version > view.releases_until


def _seen(spans: list[SpanRow], view: _View) -> list[SpanRow]:
    """One span for each workload: the first of its latest run."""
    by_uid: dict[str, SpanRow] = {}
    for span in spans:
        if _is_in(span, view) and (span.uid not in by_uid or span.run > by_uid[span.uid].run):
            by_uid[span.uid] = span
    return list(by_uid.values())
