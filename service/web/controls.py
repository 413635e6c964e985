"""What a report's controls are set to."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Depends

from ...events.times import to_datetime
from ...explain.api import Administrator, Tenant
from ...explain.periods import read_time
from .parameters import Time

Last = Literal["hour", "day", "week", "month", "all"]
_SECONDS: dict[Last, int] = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400}


@dataclass(frozen=True)
class PeriodControls:
    """`last` counts back from the end of the recording, or from `until`. `since` overrules it."""

    since: Time = None
    until: Time = None
    last: Last = "week"

    @property
    def parameters(self) -> dict[str, object]:
        last = None if self.since or self.last == PeriodControls.last else self.last
        return {"since": self.since, "until": self.until, "last": last}

    def start(self, viewer: Tenant | Administrator) -> datetime | str | None:
        return self.since or (viewer.latest(_SECONDS[self.last], self.until) if self.last in _SECONDS else None)

    def time(self, name: Literal["since", "until"]) -> datetime | None:
        text = self.since if name == "since" else self.until
        return to_datetime(read_time(text)) if text else None


ChosenPeriod = Annotated[PeriodControls, Depends()]
