"""How numbers, times and names are written for people."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from ..events.quantity import is_bytes
from .answers.base import Amount, Hours, Workload


def plain(value: object) -> str:
    """Escapes what is not printable, since text from a cluster must not steer a terminal or reverse its direction."""
    text = str(value)
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def duration(seconds: float) -> str:
    """Writes the two largest units. Hours go up to 72, since that is how people count a long run."""
    if seconds < 0:  # Clocks can disagree.
        return f"{int(seconds)}s"
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 72:
        days, hours = divmod(hours, 24)
        return f"{days}d {hours}h" if hours else f"{days}d"
    if hours:
        return f"{hours}h {minutes}m" if minutes else f"{hours}h"
    if minutes:
        return f"{minutes}m {seconds}s" if seconds else f"{minutes}m"
    return f"{seconds}s"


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
    return {"nvidia.com/gpu": "GPU", "cpu": "CPU"}.get(resource, resource)


def time_unit(hours: float) -> tuple[str, int]:
    """The unit that suits this many hours, and how many of it make an hour."""
    if hours >= 1 or not hours:
        return "hours", 1
    return ("minutes", 60) if hours >= 1 / 6 else ("seconds", 3600)


def resource_time(spent: Hours) -> str:
    name, factor = time_unit(spent.hours)
    measure = f"GiB-{name} of {spent.resource}" if is_bytes(spent.resource) else f"{unit(spent.resource)}-{name}"
    return f"{number(round(spent.hours * factor, 2))} {measure}"


def hours_of(hours: float, resource: str) -> str:
    return resource_time(Hours(resource=resource, hours=hours))


def amount(value: Amount) -> str:
    return f"{value.amount} {value.resource}" + (f" on {value.flavor}" if value.flavor else "")


def title(workload: Workload, beside: Workload | None = None) -> str:
    """The name that its owner knows it by, with its namespace if that differs from another's."""
    name = workload.job or workload.name
    return f"{workload.namespace}/{name}" if beside and beside.namespace != workload.namespace else name


def full_title(workload: Workload) -> str:
    return f"{workload.namespace}/{title(workload)}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Joins items as a sentence would, with `last` before the final one. What is beyond `most` is only counted."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    leading, final = ", ".join(words[:-1]), "".join(words[-1:])
    return f"{leading} {last} {final}" if leading and final else leading or final


def count(value: int, noun: str, plural: str | None = None) -> str:
    return f"{value:,} {noun if value == 1 else plural or noun + 's'}"


def times(value: int) -> str:
    return {1: "once", 2: "twice"}.get(value, f"{value:,} times")


def share(value: float | None) -> str:
    return "infinite" if value is None else f"{value:,.1f}".removesuffix(".0")


FILTERS: dict[str, Callable[..., Any]] = {
    "amount": amount,
    "duration": duration,
    "full_title": full_title,
    "hours_of": hours_of,
    "listing": listing,
    "moment": moment,
    "number": number,
    "plain": plain,
    "resource_time": resource_time,
    "share": share,
    "stamp": stamp,
    "times": times,
    "title": title,
    "unit": unit,
    "counted": count,  # Jinja has a `count` of its own.
}
