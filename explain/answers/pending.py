"""Why a workload waits, in the terms that all schedulers share."""

from typing import Literal

from ...rules.terms import Check, Outlook
from .base import Part, Quantity
from .forecasts import Forecast, NoForecast

Source = Literal["derived", "reported"]


class Shortfall(Part):
    """How much of one resource the workload lacks."""

    flavor: str | None
    resource: str
    amount: Quantity
    requested: Quantity | None


class Pending(Part):
    """`source` says whether the cause was derived from the recorded state, or reported by the scheduler.

    `check` says how what was derived compares with what the scheduler said. Where it differs, the scheduler's leads.
    Where a present wait has no `forecast`, `noForecast` says why.
    """

    cause: str
    outlook: Outlook
    source: Source
    check: Check = "not-stated"
    shortfalls: list[Shortfall]
    forecast: Forecast | None = None
    no_forecast: NoForecast | None = None


class TenantPending(Pending):
    """A wait as the workload's namespace sees it."""


class AdminPending(Pending):
    """A wait as an administrator sees it."""
