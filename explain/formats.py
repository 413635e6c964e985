"""How numbers, times and names are written for people."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from ..events.quantity import is_bytes, to_amount, to_units
from ..events.text import plain as plain
from .answers.base import Amount, Hours, Workload

TimeUnit = tuple[str, int]  # its name, and how many of it make an hour
_NOUNS = {"nvidia.com/gpu": "GPU", "cpu": "CPU"}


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
    return _NOUNS.get(resource, resource)


def time_unit(hours: float) -> TimeUnit:
    """The unit that suits this many hours, and how many of it make an hour."""
    if hours >= 1 or not hours:
        return "hours", 1
    return ("minutes", 60) if hours >= 1 / 6 else ("seconds", 3600)


def resource_time(spent: Hours, page_unit: TimeUnit | None = None) -> str:
    name, factor = page_unit or time_unit(spent.hours)
    measure = f"GiB-{name} of {spent.resource}" if is_bytes(spent.resource) else f"{unit(spent.resource)}-{name}"
    rounded = round(spent.hours * factor, 2)
    return f"{number(rounded or 0.01 * bool(spent.hours))} {measure}"  # What is spent never reads as nothing.


def hours_of(hours: float, resource: str, page_unit: TimeUnit | None = None) -> str:
    return resource_time(Hours(resource=resource, hours=hours), page_unit)


def amount(value: Amount) -> str:
    return f"{value.amount} {value.resource}" + (f" on {value.flavor}" if value.flavor else "")


def noun(resource: str) -> str:
    """A resource as a sentence has it: GPUs, CPUs or memory."""
    return f"{_NOUNS[resource]}s" if resource in _NOUNS else resource


def figure(quantity: str, resource: str) -> str:
    """Writes CPUs as cores, so that 500m does not stand beside 2."""
    return (
        f"{to_units(resource, to_amount(resource, quantity)):.3f}".rstrip("0").rstrip(".")
        if resource == "cpu"
        else quantity
    )


def legible(quantity: str, resource: str) -> str:
    """256Gi less 1500M has no unit that fits, and is a long count of bytes. This rounds such a one down to GiB."""
    if not (is_bytes(resource) and quantity.isdecimal() and int(quantity) >= 2**30):
        return quantity
    return f"{int(quantity) * 10 // 2**30 / 10}Gi"


def pieces_of(quantity: str, resource: str, flavor: str | None = None) -> str:
    """An amount as a sentence has it, such as 6 GPUs (a100)."""
    written = figure(quantity, resource)
    name = _NOUNS.get(resource, resource) if written == "1" else noun(resource)
    return f"{written} {'of ' if is_bytes(resource) else ''}{name}" + (f" ({flavor})" if flavor else "")


def pieces(value: Amount) -> str:
    return pieces_of(value.amount, value.resource, value.flavor)


def sentence(words: str) -> str:
    return words[:1].upper() + words[1:] + ("" if words.endswith(".") else ".")


def title(workload: Workload, beside: Workload | None = None) -> str:
    """The name that its owner knows it by. `beside` another, it has whatever else tells the two apart."""
    name = workload.job or workload.name
    if beside and beside.uid != workload.uid and full_title(beside) == full_title(workload):
        return f"another {'group' if workload.job_kind == 'LeaderWorkerSet' else 'part'} of {name} ({workload.name})"
    return f"{workload.namespace}/{name}" if beside and beside.namespace != workload.namespace else name


def full_title(workload: Workload) -> str:
    return f"{workload.namespace}/{title(workload)}"


def listing(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """Joins items as a sentence would, with `last` before the final one. What is beyond `most` is only counted."""
    words = [plain(item) for item in items]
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
    "figure": figure,
    "full_title": full_title,
    "hours_of": hours_of,
    "legible": legible,
    "listing": listing,
    "moment": moment,
    "noun": noun,
    "number": number,
    "pieces": pieces,
    "pieces_of": pieces_of,
    "plain": plain,
    "resource_time": resource_time,
    "share": share,
    "stamp": stamp,
    "times": times,
    "title": title,
    "unit": unit,
    "counted": count,  # Jinja has a `count` of its own.
}
