"""How numbers, times and names are written for people."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from ..events.quantity import is_bytes
from .answers.base import Amount, Hours, Workload

_SPANS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def plain(text: object) -> str:
    """Text from a cluster must not steer a terminal or reverse the writing direction."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def duration(seconds: float) -> str:
    """The two largest units. Hours go up to 72, since that is how people count a long run."""
    seconds = int(seconds)
    spans = [span for span in _SPANS if seconds >= (3 * span[1] if span[0] == "d" else span[1])] or [_SPANS[-1]]
    parts = [f"{seconds // spans[0][1]}{spans[0][0]}"]
    if spans[1:] and (rest := seconds % spans[0][1] // spans[1][1]):
        parts.append(f"{rest}{spans[1][0]}")
    return " ".join(parts)


def moment(time: datetime, beside: datetime | None = None) -> str:
    """The date is left out beside another time of the same day."""
    return time.strftime("%H:%M:%S UTC" if beside and beside.date() == time.date() else "%H:%M:%S UTC on %Y-%m-%d")


def stamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S")


def number(value: float) -> str:
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.3g}" if abs(value) >= 0.001 else f"{value:.6f}".rstrip("0")


def unit(resource: str) -> str:
    if is_bytes(resource):
        return f"{resource} GiB"
    return "GPU" if resource == "nvidia.com/gpu" else "CPU" if resource == "cpu" else resource


def time_unit(hours: float) -> tuple[str, int]:
    """The unit that suits this many hours, and how many of it make an hour."""
    return ("hours", 1) if hours >= 1 or not hours else ("minutes", 60) if hours >= 1 / 6 else ("seconds", 3600)


def resource_time(spent: Hours) -> str:
    name, factor = time_unit(spent.hours)
    measure = f"GiB-{name} of {spent.resource}" if is_bytes(spent.resource) else f"{unit(spent.resource)}-{name}"
    return f"{number(round(spent.hours * factor, 2))} {measure}"


def hours_of(hours: float, resource: str) -> str:
    return resource_time(Hours(resource=resource, hours=hours))


def amount(each: Amount) -> str:
    return f"{each.amount} {each.resource}" + (f" on {each.flavor}" if each.flavor else "")


def title(workload: Workload, beside: Workload | None = None) -> str:
    """The name that its owner knows it by, with its namespace if that differs from another's."""
    name = workload.job or workload.name
    return f"{workload.namespace}/{name}" if beside and beside.namespace != workload.namespace else name


def full_title(workload: Workload) -> str:
    return f"{workload.namespace}/{title(workload)}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def count(value: int, noun: str, plural: str | None = None) -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def times(value: int) -> str:
    return {1: "once", 2: "twice"}.get(value, f"{value:,} times")


def share(value: float | None) -> str:
    return "infinite" if value is None else f"{value:,.1f}".removesuffix(".0")


_NAMED = (plain, duration, moment, stamp, number, unit, resource_time, amount, title, full_title, listing, times, share)
FILTERS: dict[str, Callable[..., Any]] = {each.__name__: each for each in (*_NAMED, hours_of)} | {"counted": count}
