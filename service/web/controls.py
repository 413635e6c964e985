"""What a report's controls are set to."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends
from pydantic import AfterValidator

from ...events.schedulers import SCHEDULERS
from ...events.times import to_datetime
from ...explain.api import Administrator, Tenant
from ...explain.periods import read_time
from .parameters import Time

Last = Literal["hour", "day", "week", "month", "all"]
_SECONDS: dict[Last, int] = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}


def _checked_scheduler(name: str | None) -> str | None:
    if name and name not in SCHEDULERS:
        raise ValueError("There is no such scheduler.")
    return name or None


@dataclass(frozen=True)
class Controls:
    """`last` counts back from the end of the recording, or from `until`. `since` overrules it."""

    since: Time = None
    until: Time = None
    last: Last = "week"
    scheduler: Annotated[str | None, AfterValidator(_checked_scheduler)] = None

    @property
    def period(self) -> dict[str, object]:
        """The parameters that give it."""
        last = None if self.since or self.last == Controls.last else self.last
        return {"since": self.since, "until": self.until, "last": last}

    @property
    def schedulers(self) -> list[str]:
        return list(SCHEDULERS)

    def start(self, viewer: Tenant | Administrator) -> datetime | str | None:
        return self.since or (viewer.latest(_SECONDS[self.last], self.until) if self.last in _SECONDS else None)

    def time(self, name: Literal["since", "until"]) -> datetime | None:
        text = self.since if name == "since" else self.until
        return to_datetime(read_time(text)) if text else None


Chosen = Annotated[Controls, Depends()]
