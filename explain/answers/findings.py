"""The answers to `audit` and `lint`, which are for administrators."""

from typing import Literal

from ...rules.terms import Severity, Verdict
from .base import Answer, Note, Part, Time, Workload
from .fixes import Fix
from .queues import Scheduler

LoopEnding = Literal["job-finished", "job-deleted", "job-deactivated", "preemptor-started", "paused"]


class Evidence(Part):
    """The lists hold the first few."""

    first: Time | None = None
    last: Time | None = None
    queues: list[str] = []
    workloads: list[Workload] = []
    evictions: list[str] = []


class Setting(Part):
    """A field of a queue's spec, or with no `queue` of the scheduler's configuration."""

    queue: str | None = None
    field: str
    value: str


class LoopPair(Part):
    """One job that preempts another again and again."""

    preemptor: Workload | None
    victim: Workload
    count: int
    reason: str
    allowed_by: Setting | None


class LoopCause(Part):
    """What makes a loop repeat. `ahead` are the jobs that stood before the `preemptor` in its line."""

    kind: Literal[
        "circle",
        "overrides-shares",
        "never-ready",
        "others-ahead",
        "victim-ahead",
        "outranked",
        "still-short",
        "victim-first",
        "unknown",
    ]
    preemptor: Workload | None = None
    victim: Workload | None = None
    setting: Setting | None = None
    ahead: list[Workload] = []
    rule: str | None = None  # by which the victim goes first


class Loop(Part):
    """`endedBy` is the job that ended or started, where that is what ended the loop."""

    pairs: list[LoopPair]
    cause: LoopCause
    is_over: bool
    ending: LoopEnding | None
    ended_by: Workload | None
    quiet_seconds: int  # from its last round to the end of the recording


class Finding(Part):
    code: str
    severity: Severity
    message: str
    fix: str
    count: int = 1
    evidence: Evidence
    loop: Loop | None = None

    @property
    def is_over(self) -> bool:
        return self.loop is not None and self.loop.is_over


class Findings(Answer):
    findings: list[Finding]

    @property
    def has_errors(self) -> bool:
        return any(finding.severity == "error" for finding in self.findings)


class Audit(Findings):
    """`fixes` is null unless they were asked for."""

    cluster: str
    since: Time | None
    until: Time | None
    verdicts: dict[Verdict, int]
    fixes: list[Fix] | None = None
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
    notes: list[Note] = []
