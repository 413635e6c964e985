"""Adds up what each namespace used and lost: from the workloads' own rows, or from the totals of a pruned time."""

from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

from ...events.facts.totals import Charge
from ...events.facts.values import Labels
from ...rules.terms import FlavorResource
from ..rows import unpack
from ..tables import StreamTables
from ..totals import TOTALS, TotalRow
from .disruptions import DisruptionQueries
from .evictions import EvictionQueries
from .spans import SpanQueries
from .streams import coverage_of
from .workloads import WorkloadQueries

_SPANS_AT_ONCE = 2000


class _Account(NamedTuple):
    namespace: str
    queue: str | None
    labels: Labels
    key: FlavorResource


class ChargeQueries:
    """A period runs from `start` until before `end`."""

    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables
        self._spans = SpanQueries(tables)

    def totalled_until(self) -> int:
        """Before this time the totals count, and not the details that are left."""
        (until,) = self._tables.column("SELECT coalesce(max(until), 0) FROM model_totals WHERE stream = :stream")
        return until

    def totals(self, start: int, end: int) -> list[TotalRow]:
        """Those that begin in a period. So periods that follow each other count each total once."""
        clauses = "AND until > :start AND since >= :start AND since < :end ORDER BY since, uid, number"
        return self._tables.select(TOTALS, "t", clauses, start=start, end=end)

    def detailed(self, start: int, end: int, recorded_until: int) -> dict[str, list[Charge]]:
        """By namespace, for the part of a period that has no totals. Use is counted up to `recorded_until`."""
        start = max(start, self.totalled_until())
        if start >= end:
            return {}
        used = Counter[_Account]()
        lost = defaultdict[_Account, Counter[int]](Counter)  # amounts, by the seconds of work that they lost

        held_from, held_until = max(start, coverage_of(self._tables).pruned_before), min(end, recorded_until)
        spans = self._spans.passing(held_from, held_until, "holding")
        while some := list(islice(spans, _SPANS_AT_ONCE)):
            labels = self._labels({span.uid for span in some})
            for span in some:
                if (seconds := min(span.to_time, held_until) - max(span.from_time, held_from)) > 0:
                    for key, amount in unpack(span.held or "[]").items():
                        used[_Account(span.namespace, span.queue, labels.get(span.uid, ()), key)] += amount * seconds

        evictions = EvictionQueries(self._tables).judged_during(start, end)
        disrupted = DisruptionQueries(self._tables).during(start, end)
        rows = *(judged.eviction for judged in evictions), *(item.disruption for item in disrupted)
        labels = self._labels({row.uid for row in rows})
        for _, eviction, _, victim in evictions:
            for key, amount in unpack(eviction.held or "[]").items():
                if amount and eviction.lost_seconds:
                    account = _Account(victim.namespace, eviction.queue, labels.get(victim.uid, ()), key)
                    lost[account][eviction.lost_seconds] += amount
        for _, disruption, workload in disrupted:
            flavors = self._flavors_held(disruption.uid, disruption.time)
            for resource, amount, seconds in disruption.lost_work:
                key = flavors.get(resource, ""), resource
                if amount and seconds:
                    account = _Account(workload.namespace, disruption.queue, labels.get(workload.uid, ()), key)
                    lost[account][seconds] += amount

        charges = defaultdict[str, list[Charge]](list)
        for account in sorted({*+used, *lost}, key=str):
            flavor, resource = account.key
            losses = tuple(sorted(lost[account].items()))
            charge = Charge(resource, flavor, account.queue, account.labels, float(used[account]), losses)
            charges[account.namespace].append(charge)
        return charges

    def _labels(self, uids: set[str]) -> dict[str, Labels]:
        return {uid: tuple(sorted(found.items())) for uid, found in WorkloadQueries(self._tables).labels(uids).items()}

    def _flavors_held(self, uid: str, time: int) -> dict[str, str]:
        """A pod does not show its flavor, so each resource has the first that its workload last held it on."""
        held = [span.held for span in self._spans.of(uid) if span.held and span.from_time <= time]
        return {resource: flavor for flavor, resource in sorted(unpack(held[-1]), reverse=True)} if held else {}
