"""Kubernetes quantities, as the integers that Kueue counts in: millicores for cpu, else whole units."""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))(?:[eE]([+-]?\d{1,3})|([KMGTPE]i|[numkMGTPE])?)")
_BINARY = {f"{prefix}i": 1024 ** (power + 1) for power, prefix in enumerate("KMGTPE")}
_DECIMAL = {prefix.strip(): Fraction(1000) ** (power - 3) for power, prefix in enumerate("num kMGTPE")}
_LARGEST = 2**63 - 1


@lru_cache(maxsize=4096)
def parse_quantity(text: str | float) -> Fraction:
    match = _QUANTITY.fullmatch(str(text))
    if not match:
        raise ValueError(f"{str(text)[:40]!r} is not a quantity")
    number, exponent, suffix = match.groups("")
    return Fraction(number) * Fraction(10) ** int(exponent or 0) * (_BINARY.get(suffix) or _DECIMAL[suffix])


def round_up(resource: str, exact: Fraction) -> int:
    return min(math.ceil(exact * 1000 if resource == "cpu" else exact), _LARGEST)


@lru_cache(maxsize=4096)
def to_amount(resource: str, text: str | float) -> int:
    return round_up(resource, parse_quantity(text))


def to_quantity(resource: str, amount: int) -> str:
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if amount and is_bytes(resource):
        for suffix, factor in (*reversed(_BINARY.items()), ("T", 10**12), ("G", 10**9), ("M", 10**6)):
            if amount % factor == 0 and (suffix != "Ki" or amount % 10**6):
                return f"{amount // factor}{suffix}"
    return str(amount)


def is_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def to_units(resource: str, amount: float) -> float:
    """An amount in the unit that resource-hours use: cores, GiB, or pieces."""
    return amount / (1000 if resource == "cpu" else 1024**3 if is_bytes(resource) else 1)
