"""What came of trying changes against a finding of the audit. It is for administrators."""

from typing import Literal

from .base import Part, Time
from .differences import Difference

FixOutcome = Literal["helps", "none-helps", "not-reproduced", "not-replayable", "not-tried"]


class Proof(Part):
    """A change that helps. `patch` is a command if it is for a `queue`, and else YAML for the configuration.

    `before` and `after` are the median size of the trouble from `since` to `until`: a number of preemptions, or
    seconds of waiting. The differences are those of the whole period, as `command` shows them.
    """

    setting: str
    queue: str | None
    patch: str
    command: str
    since: Time
    until: Time
    before: float
    after: float
    differences: list[Difference]
    better_off: list[Difference]
    worse_off: list[Difference]
    findings: list[str]  # what `lint` would newly say


class Fix(Part):
    """`code`, `queues` and `since` are those of the finding."""

    code: str
    queues: list[str]
    since: Time | None
    outcome: FixOutcome
    message: str
    tried: list[str]
    proof: Proof | None
