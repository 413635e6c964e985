"""What an hour of a resource costs. A price is keyed by FLAVOR:RESOURCE, or by RESOURCE for all other flavors."""

import math
from collections.abc import Iterable, Mapping

from ..events.errors import QueuewhyError

Prices = Mapping[str, float]
_HIGHEST = 1e15


def read_prices(texts: Iterable[str]) -> dict[str, float]:
    prices: dict[str, float] = {}
    for text in texts:
        key, _, amount = text.partition("=")
        try:
            prices[key] = float(amount)
        except ValueError:
            prices[key] = math.nan
        if not all(key.split(":", 1)) or not 0 <= prices[key] < _HIGHEST:
            raise QueuewhyError(f"{text[:80]!r} is not a price. Write it like h100:nvidia.com/gpu=4.25 or cpu=0.03.")
    return prices


def price_key(prices: Prices, flavor: str | None, resource: str) -> str | None:
    """The key of the price that applies, if any does."""
    return next((key for key in (f"{flavor or ''}:{resource}", resource) if key in prices), None)
