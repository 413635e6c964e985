"""Why a workload waits, in the terms that all schedulers share."""

from typing import Literal

from ...rules.terms import Outlook
from .base import Part, Quantity

Source = Literal["derived", "reported"]


class Shortfall(Part):
    """How much of one resource the workload lacks."""

    flavor: str | None
    resource: str
    amount: Quantity
    requested: Quantity | None


class Pending(Part):
    """`source` says whether the cause was derived from the recorded state, or reported by the scheduler."""

    cause: str
    outlook: Outlook
    source: Source
    shortfalls: list[Shortfall]


class TenantPending(Pending):
    """A wait as the workload's namespace sees it."""


class AdminPending(Pending):
    """A wait as an administrator sees it."""
