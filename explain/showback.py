"""Adds up use and loss by namespace, queue or label, and always by flavor."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..events.errors import QueuewhyError
from ..projector.history import History
from ..projector.rows import unpack
from ..rules.terms import FlavorResource
from .amounts import hours, lost_work, maybe_time
from .answers.base import Hours, Note
from .answers.showback import LABEL, Showback, ShowbackRow
from .disruptions import disrupted_work
from .evictions import group_by
from .notes import cluster_notes, distinct, note
from .prices import Prices, price_key
from .selection import Selection
from .stops import stop_fields

GROUPINGS = "namespace", "queue", "flavor", "cluster"
USUAL = "namespace", "queue"


class _Charge(NamedTuple):
    """The amount-seconds of one resource that a workload used and lost in one queue."""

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
    charges = [charge for history in histories for charge in _charges(history, selection, checkpoint)]
    # A name means another object in each cluster.
    clusters = ["cluster"] if len({charge.cluster for charge in charges}) > 1 else []
    by = [*dict.fromkeys([*clusters, *(name for name in by if name != "flavor")]), "flavor"]
    totals = _rows(charges, ["flavor"], prices)
    recorded = [time for history in histories for time in selection.period.within(history.extent) or ()]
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
            *_notes(charges, by, prices),
            *([note("loss-unknown", unknown_losses)] if unknown_losses else []),
            *distinct(cluster_notes(history, selection.period) for history in histories),
        ],
    )


def is_grouping(name: str) -> bool:
    return name in GROUPINGS or (name.startswith(LABEL) and name != LABEL)


def _charges(history: History, selection: Selection, checkpoint: int | None) -> Iterator[_Charge]:
    recorded = selection.period.within(history.extent)
    if recorded is None:
        return
    start, end = recorded
    used, lost = (Counter[tuple[str, str, str | None, FlavorResource]]() for _ in range(2))
    for span in history.spans.during("time", start, end, "holding"):
        seconds = min(span.to_time, end) - max(span.from_time, start)
        for key, amount in unpack(span.held or "[]").items():
            used[span.uid, span.namespace, span.queue, key] += amount * max(0, seconds)
    of_period = Selection(selection.period)
    for judged in of_period.evictions(history):
        for key, amount in lost_work(judged.eviction, checkpoint):
            lost[judged.victim.uid, judged.victim.namespace, judged.eviction.queue, key] += int(amount)
    for item in of_period.disruptions(history):
        row = item.disruption
        flavors = _flavors_held(history, row.uid, row.time)
        for (_, resource), amount in disrupted_work(row, checkpoint):
            lost[row.uid, item.workload.namespace, row.queue, (flavors.get(resource, ""), resource)] += int(amount)
    queues, labels = selection.queues(history), history.workloads.labels()
    for entry in used + lost:
        uid, namespace, queue, key = entry
        if selection.namespace in (None, namespace) and (queues is None or queue in queues):
            yield _Charge(history.cluster, namespace, queue, labels.get(uid, {}), key, used[entry], lost[entry])


def _unknown_losses(history: History, selection: Selection) -> int:
    return stop_fields(selection.evictions(history), selection.disruptions(history), None)["totals"].unknown_cost


def _flavors_held(history: History, uid: str, time: int) -> dict[str, str]:
    """A pod does not show its flavor, so each resource has the first that its workload last held it on."""
    held = [span.held for span in history.spans.of(uid) if span.held and span.from_time <= time]
    return {resource: flavor for flavor, resource in sorted(unpack(held[-1]), reverse=True)} if held else {}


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
