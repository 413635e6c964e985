"""Adds up use and loss by namespace, queue or label, and always by flavor."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..events.errors import QueuewhyError
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.queries.charges import ChargeQueries
from ..projector.totals import TotalRow
from ..rules.terms import FlavorResource
from .amounts import hours, maybe_time
from .answers.base import Hours, Note
from .answers.showback import LABEL, Showback, ShowbackRow
from .evictions import group_by
from .notes import cluster_notes, distinct, note
from .prices import Prices, price_key
from .selection import Selection
from .stops import stop_fields
from .unknown_names import filter_notes

GROUPINGS = "namespace", "queue", "flavor", "cluster"
USUAL = "namespace", "queue"


class _Charge(NamedTuple):
    """The amount-seconds of one resource that the workloads with the same labels used and lost in one queue."""

    cluster: str
    namespace: str
    queue: str | None
    labels: dict[str, str]
    key: FlavorResource
    used: float
    lost: float

    def value_of(self, grouping: str) -> str | None:
        return self.labels.get(grouping.removeprefix(LABEL)) if grouping.startswith(LABEL) else getattr(self, grouping)

    @property
    def flavor(self) -> str | None:
        flavor, _ = self.key
        return flavor or None


def showback(
    histories: list[History], by: Sequence[str], selection: Selection, checkpoint: int | None, prices: Prices
) -> Showback:
    if unknown := [name for name in by if not is_grouping(name)]:
        raise QueuewhyError(
            f"Showback cannot be grouped by {unknown[0]!r}. Choose from {', '.join(GROUPINGS)}, label:KEY."
        )
    totalled = {history: _charge_queries(history).totals(*selection.period.bounds) for history in histories}
    charges = [
        charge for history in histories for charge in _charges(history, totalled[history], selection, checkpoint)
    ]
    # A name means another object in each cluster.
    clusters = ["cluster"] if len({charge.cluster for charge in charges}) > 1 else []
    by = [*dict.fromkeys([*clusters, *(name for name in by if name != "flavor")]), "flavor"]
    totals = _rows(charges, ["flavor"], prices)
    recorded = [time for history in histories for time in selection.period.within(history.extent) or ()]
    days = [time for rows in totalled.values() for row in rows for time in (row.since, row.until)]
    coverage = distinct(cluster_notes(history, selection.period) for history in histories)
    if days:
        coverage = [entry for entry in coverage if entry.code != "pruned"]
        coverage.insert(0, note("daily-totals", to_datetime(min(days)), to_datetime(max(days))))
        recorded += [min(days), min(max(days), max(history.now for history in histories))]
    unknown_losses = sum(_unknown_losses(history, selection) for history in histories)
    return Showback(
        by=by,
        since=maybe_time(min(recorded, default=selection.period.since)),
        until=maybe_time(max(recorded, default=selection.period.until)),
        rows=_rows(charges, by, prices),
        totals=totals,
        prices=dict(prices),
        cost=_sum([row.cost for row in totals]),
        lost_cost=_sum([row.lost_cost for row in totals]),
        notes=[
            *([] if charges else filter_notes(histories, selection)),  # Daily totals outlive a queue.
            *_notes(charges, by, prices),
            *([note("loss-unknown", unknown_losses)] if unknown_losses else []),
            *coverage,
        ],
    )


def is_grouping(name: str) -> bool:
    return name in GROUPINGS or (name.startswith(LABEL) and name != LABEL)


def _charges(
    history: History, totals: list[TotalRow], selection: Selection, checkpoint: int | None
) -> Iterator[_Charge]:
    charges = [(row.namespace, row.read_charge()) for row in totals]
    if selection.period.within(history.extent):
        detailed = _charge_queries(history).detailed(*selection.period.bounds, recorded_until=history.now)
        charges += [(namespace, charge) for namespace, of_namespace in detailed.items() for charge in of_namespace]
    queues = selection.queues(history)
    for namespace, charge in charges:
        if selection.namespace in (None, namespace) and (queues is None or charge.queue in queues):
            key, lost = (charge.flavor, charge.resource), charge.lost(checkpoint)
            if charge.used or lost:
                yield _Charge(history.cluster, namespace, charge.queue, dict(charge.labels), key, charge.used, lost)


def _charge_queries(history: History) -> ChargeQueries:
    return ChargeQueries(history._tables)  # pyright: ignore[reportPrivateUsage]


def _unknown_losses(history: History, selection: Selection) -> int:
    return stop_fields(selection.evictions(history), selection.disruptions(history), None)["totals"].unknown_cost


def _rows(charges: list[_Charge], by: Sequence[str], prices: Prices) -> list[ShowbackRow]:
    groups = group_by(charges, lambda charge: tuple(map(charge.value_of, by)))
    in_order = sorted(groups, key=lambda values: [(value is None, value) for value in values])
    return [_row(dict(zip(by, values, strict=True)), groups[values], prices) for values in in_order]


def _row(values: dict[str, str | None], charges: list[_Charge], prices: Prices) -> ShowbackRow:
    used = hours((charge.key, charge.used) for charge in charges)
    lost = hours((charge.key, charge.lost) for charge in charges)
    return ShowbackRow(
        namespace=values.get("namespace"),
        queue=values.get("queue"),
        cluster=values.get("cluster"),
        labels={name.removeprefix(LABEL): value for name, value in values.items() if name.startswith(LABEL)},
        flavor=values["flavor"],
        used=used,
        lost=lost,
        cost=_cost(values["flavor"], used, prices),
        lost_cost=_cost(values["flavor"], lost, prices),
    )


def _cost(flavor: str | None, spent: list[Hours], prices: Prices) -> float | None:
    return _sum([part.hours * prices[key] for part in spent if (key := price_key(prices, flavor, part.resource))])


def _sum(costs: Sequence[float | None]) -> float | None:
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 6) if known else None


def _notes(charges: list[_Charge], by: Sequence[str], prices: Prices) -> Iterator[Note]:
    applied = {key: price_key(prices, *key) for key in sorted({charge.key for charge in charges})}
    if prices and (unpriced := [key for key, price in applied.items() if price is None]):
        yield note("unpriced", unpriced)
    if charges and (unused := [key for key in prices if key not in applied.values()]):
        yield note("prices-unused", unused)
    keys = [name.removeprefix(LABEL) for name in by if name.startswith(LABEL)]
    if charges and (missing := [key for key in keys if not any(key in charge.labels for charge in charges)]):
        yield note("labels-not-recorded", missing)
