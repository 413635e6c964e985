"""The terms that the rules of all schedulers share."""

from collections.abc import Callable
from typing import Literal, NamedTuple

FlavorResource = tuple[str, str]  # A flavor and a resource. A scheduler without flavors leaves the flavor empty.
Use = dict[FlavorResource, int]  # CPU is in millicores, and everything else in whole units.

Progress = Callable[[float], None]  # It is called with the fraction of the work that is done.
Verdict = Literal["reproduced", "consistent", "unverifiable", "contradicted"]  # on a reported preemption
Outlook = Literal["not-yet", "never", "not-tried", "unknown"]  # on whether a waiting workload will start
Check = Literal["agrees", "differs", "not-stated"]  # of a derived wait, against the scheduler's current word
Severity = Literal["error", "warning", "info"]


class Flaw(NamedTuple):
    """Something wrong in a scheduler's configuration."""

    code: str
    severity: Severity
    subject: str  # the name of the object that has the flaw
    names: tuple[str, ...] = ()  # the flavors, resources or fields that the flaw's wording mentions
    threshold: int | None = None


def part_of(progress: Progress, since: float, until: float) -> Progress:
    """The progress of a step that takes the whole from one fraction to another."""
    return lambda done: progress(since + done * (until - since))
