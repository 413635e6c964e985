"""The answers to `audit` and `lint`, which are for administrators."""

from typing import Literal

from ...rules.terms import Severity, Verdict
from .base import Answer, Note, Part, Time, Workload
from .queues import Scheduler


class Evidence(Part):
    """The lists hold the first few."""

    first: Time | None = None
    last: Time | None = None
    queues: list[str] = []
    workloads: list[Workload] = []
    evictions: list[str] = []


class Finding(Part):
    code: str
    severity: Severity
    message: str
    fix: str
    count: int = 1
    evidence: Evidence


class Findings(Answer):
    findings: list[Finding]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


class Audit(Findings):
    cluster: str
    since: Time | None
    until: Time | None
    verdicts: dict[Verdict, int]
    notes: list[Note] = []


class Threat(Part):
    """Some queues that may preempt in one way. `threshold` is the highest priority that they may take."""

    queues: list[str]
    reason: str
    reach: Literal["lower", "lower-or-newer", "any"]
    threshold: int | None


class QueueThreats(Part):
    queue: str
    preemptable_by: list[Threat]


class Lint(Findings):
    scheduler: Scheduler
    schedulers: list[Scheduler]
    queues: list[QueueThreats]
