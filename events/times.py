"""Times are whole seconds since the epoch, which is all the resolution that Kubernetes objects have."""

from datetime import UTC, datetime
from functools import lru_cache

DAY = 86400
LATEST = 253402214400  # The last day that datetime can show.


@lru_cache(maxsize=4096)
def parse_time(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not an RFC 3339 time") from None
    return min(max(0, int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())), LATEST)


def to_datetime(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def format_time(seconds: int) -> str:
    return to_datetime(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")
