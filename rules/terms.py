"""The terms that the rules of all schedulers share."""

from collections.abc import Callable
from typing import Literal, NamedTuple

FlavorResource = tuple[str, str]  # A scheduler without flavors leaves the first empty.
Use = dict[FlavorResource, int]

Progress = Callable[[float], None]  # It is told the fraction that is done.
Verdict = Literal["reproduced", "consistent", "unverifiable", "contradicted"]
Outlook = Literal["not-yet", "never", "not-tried", "unknown"]
Severity = Literal["error", "warning", "info"]


class Flaw(NamedTuple):
    code: str
    severity: Severity
    subject: str
    names: tuple[str, ...] = ()
    threshold: int | None = None
