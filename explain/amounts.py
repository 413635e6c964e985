"""Turns the rules' integers into the amounts and hours of an answer, the scarcest resource first."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

from ..events.facts.values import Amounts
from ..events.quantity import to_quantity, to_units
from ..events.times import to_datetime
from ..rules.terms import FlavorResource
from .answers.base import Amount, Hours


def importance(resource: str) -> tuple[int, str]:
    """GPUs, then other devices, then cpu, then the rest."""
    return (0 if "gpu" in resource.lower() else 1 if "/" in resource else 2 if resource == "cpu" else 3, resource)


def in_order(keys: Iterable[FlavorResource]) -> list[FlavorResource]:
    return sorted(keys, key=lambda key: (importance(key[1]), key[0]))


def amounts(use: Mapping[FlavorResource, int]) -> list[Amount]:
    return [
        Amount(flavor=key[0] or None, resource=key[1], amount=to_quantity(key[1], use[key])) for key in in_order(use)
    ]


def totals(size: Amounts) -> list[Amount]:
    return [Amount(resource=name, amount=to_quantity(name, size[name])) for name in sorted(size, key=importance)]


def hours(amount_seconds: Iterable[tuple[FlavorResource, float]]) -> list[Hours]:
    summed: defaultdict[str, float] = defaultdict(float)
    for (_, resource), value in amount_seconds:
        summed[resource] += value
    ordered = sorted(summed, key=importance)
    return [Hours(resource=name, hours=round(to_units(name, summed[name]) / 3600, 6) + 0.0) for name in ordered]


def maybe_time(seconds: int | None) -> datetime | None:
    return None if seconds is None else to_datetime(seconds)
