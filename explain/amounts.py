"""Turns the rules' integers into the amounts and hours of an answer, the scarcest resource first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from ..events.facts.values import Amounts
from ..events.quantity import to_quantity, to_units
from ..events.times import to_datetime
from ..projector.rows import EvictionRow, unpack
from ..rules.terms import FlavorResource
from .answers.base import Amount, Hours, Quantity
from .answers.queues import QuotaLeft


def scarcity(resource: str) -> int:
    """Ranks GPUs first, then other devices, then cpu, then the rest."""
    if "gpu" in resource.lower():
        return 0
    if "/" in resource:
        return 1
    return 2 if resource == "cpu" else 3


def importance(resource: str) -> tuple[int, str]:
    """The key that sorts resources, the scarcest first."""
    return scarcity(resource), resource


def in_order(keys: Iterable[FlavorResource]) -> list[FlavorResource]:
    def rank(key: FlavorResource) -> tuple[tuple[int, str], str]:
        flavor, resource = key
        return importance(resource), flavor

    return sorted(keys, key=rank)


def amounts(use: Mapping[FlavorResource, int]) -> list[Amount]:
    """Gives an amount for each flavor and resource."""
    return [
        Amount(flavor=flavor or None, resource=resource, amount=to_quantity(resource, use[flavor, resource]))
        for flavor, resource in in_order(use)
    ]


def totals(size: Amounts) -> list[Amount]:
    """Gives an amount for each resource, with no flavor."""
    resources = sorted(size, key=importance)
    return [Amount(resource=resource, amount=to_quantity(resource, size[resource])) for resource in resources]


def hours(amount_seconds: Iterable[tuple[FlavorResource, float]]) -> list[Hours]:
    """Adds up amount-seconds over the flavors, into resource-hours."""
    by_resource: defaultdict[str, float] = defaultdict(float)
    for (_, resource), value in amount_seconds:
        by_resource[resource] += value
    return [
        # Adding zero turns a rounded -0.0 into 0.0.
        Hours(resource=resource, hours=round(to_units(resource, by_resource[resource]) / 3600, 6) + 0.0)
        for resource in sorted(by_resource, key=importance)
    ]


def lost_work(row: EvictionRow, checkpoint: int | None) -> list[tuple[FlavorResource, float]]:
    """The amount-seconds that an eviction lost, which is no more than one checkpoint interval of work."""
    if not row.held or row.lost_seconds is None:
        return []
    seconds = row.lost_seconds if checkpoint is None else min(row.lost_seconds, checkpoint)
    return [(key, amount * seconds) for key, amount in unpack(row.held).items()]


def lost_hours(rows: Iterable[EvictionRow], checkpoint: int | None) -> list[Hours]:
    return hours(loss for row in rows for loss in lost_work(row, checkpoint))


def maybe_quantity(resource: str, amount: int | None) -> Quantity | None:
    return None if amount is None else to_quantity(resource, amount)


def maybe_time(seconds: int | None) -> datetime | None:
    return None if seconds is None else to_datetime(seconds)


def quota_left(key: FlavorResource, own: int, used: int) -> QuotaLeft:
    flavor, resource = key
    return QuotaLeft(
        flavor=flavor or None,
        resource=resource,
        own=to_quantity(resource, own),
        used=to_quantity(resource, used),
        free=to_quantity(resource, max(0, own - used)),
    )
