"""Reads the times and lengths that people write."""

import math
import re
import time
from datetime import datetime, timedelta
from typing import NamedTuple

from ..events.errors import QueuewhyError
from ..events.times import LATEST, parse_time

When = datetime | str
Length = timedelta | str

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_ROUND = [
    count * _UNITS[unit]
    for unit, counts in (
        ("s", (1, 2, 5, 10, 15, 30)),
        ("m", (1, 2, 5, 10, 15, 30)),
        ("h", (1, 2, 3, 6, 12)),
        ("d", (1, 2, 4, 7, 14, 28, 56, 91, 182)),
    )
    for count in counts
]
_LENGTH = re.compile(r"(?:\d{1,9}[smhdw])+")
# As answers print a time, or Go does, where the name only repeats the offset.
_ZONE_NAME = re.compile(r"(?<=\d) ?(?:UTC|GMT)$|(?<= [+-]\d{4}) [A-Z]{3,5}$")
_DAY_LAST = re.compile(r"(.+) ON (\S+)")  # as in 17:11:39 UTC on 2026-12-25


def round_length(seconds: float) -> int:
    """Rounds up to a length that people would divide time by, such as 15 minutes or a week."""
    year = 365 * _UNITS["d"]
    return next((length for length in _ROUND if length >= seconds), math.ceil(seconds / year) * year)


def read_length(length: Length) -> int:
    if isinstance(length, timedelta):
        return max(0, int(length.total_seconds()))
    text = _as_length(length)
    if not _LENGTH.fullmatch(text):
        raise QueuewhyError(f"{length[:40]!r} is not a length of time. Write it like 90s, 30m, 1h30m or 7d.")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\D)", text))


def _as_length(text: str) -> str:
    """Answers write 1h 30m. A capital M by itself could be months, and is left to be refused."""
    text = re.sub(r"(?<=\D) ", "", text.strip())
    return text if re.fullmatch(r"\d+M", text) else text.lower()


def read_time(when: When) -> int:
    """A length counts back from now. Days, and times with no zone, are in UTC."""
    text = when.strip() if isinstance(when, str) else when.isoformat()
    now = int(time.time())
    midnight = now - now % _UNITS["d"]
    if named := {"now": now, "today": midnight, "yesterday": midnight - _UNITS["d"]}.get(text.lower()):
        return named
    if _LENGTH.fullmatch(_as_length(text)):
        return max(0, now - read_length(text))
    try:
        day_first = _DAY_LAST.sub(r"\2 \1", text[:100].upper())
        return parse_time(_ZONE_NAME.sub("", day_first).replace(" +", "+").replace(" -", "-"))
    except ValueError:
        advice = "Write it like 7d, yesterday, 2026-03-01 or 2026-03-01T14:00:00Z."
        raise QueuewhyError(f"{text[:40]!r} is not a time. {advice}") from None


class Period(NamedTuple):
    """`since` is included, and `until` is not."""

    since: int | None = None
    until: int | None = None

    @classmethod
    def read(cls, since: When | None, until: When | None) -> "Period":
        period = cls(None if since is None else read_time(since), None if until is None else read_time(until))
        start, end = period.bounds
        if start > end:
            raise QueuewhyError("The period ends before it begins: its start is later than its end.")
        return period

    @property
    def bounds(self) -> tuple[int, int]:
        return self.since or 0, LATEST + 1 if self.until is None else self.until

    def includes(self, time: int) -> bool:
        start, end = self.bounds
        return start <= time < end

    def within(self, extent: tuple[int, int] | None) -> tuple[int, int] | None:
        """Gives the part that lies in a recording's `extent`, or None if there is no such part."""
        if extent is None:
            return None
        start, end = self.bounds
        first, last = extent
        if start > last or end <= first:
            return None
        return max(start, first), min(end, last)
