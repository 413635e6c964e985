"""Words findings, and puts them in order."""

from collections import defaultdict
from collections.abc import Iterable
from typing import get_args

from ..events.facts.configuration import SchedulerConfigured
from ..rules.terms import Flaw, Severity
from .answers.findings import Evidence, Finding, Lint
from .answers.fixes import Fix, FixOutcome, Proof
from .wording import rows

MOST_EVIDENCE = 10


def finding(template: str, code: str, severity: Severity, count: int, evidence: Evidence, *details: object) -> Finding:
    """The template's macro that is named after the code writes the message and the fix."""
    sentences = dict(rows(f"{template}.{code}", count, evidence, *details))
    return Finding(
        code=code, severity=severity, message=sentences["message"], fix=sentences["fix"], count=count, evidence=evidence
    )


def fix_for(
    finding: Finding, outcome: FixOutcome, message: str, tried: Iterable[str] = (), proof: Proof | None = None
) -> Fix:
    queues, since = finding.evidence.queues, finding.evidence.first
    return Fix(
        code=finding.code, queues=queues, since=since, outcome=outcome, message=message, tried=[*tried], proof=proof
    )


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Within a severity, a loop that is over comes last."""
    severities = get_args(Severity)

    def rank(finding: Finding) -> tuple[int, bool, int]:
        return severities.index(finding.severity), finding.is_over, -finding.count

    return sorted(findings, key=rank)


def from_flaws(template: str, flaws: Iterable[Flaw], *details: object) -> list[Finding]:
    """The same flaw in several queues is one finding."""
    queues_by_flaw: defaultdict[Flaw, list[str]] = defaultdict(list)
    for flaw in flaws:
        queues_by_flaw[flaw._replace(subject="")].append(flaw.subject)
    return by_severity(
        finding(template, flaw.code, flaw.severity, len(queues), Evidence(queues=queues), flaw, *details)
        for flaw, queues in queues_by_flaw.items()
    )


def override_for(scheduler: str, override: SchedulerConfigured | None) -> SchedulerConfigured | None:
    """A version or configuration that the user gave applies only to the scheduler that it is of."""
    return override if override and override.name == scheduler else None


def joined_lints(lints: list[Lint]) -> Lint:
    """Makes one answer of the lints of several schedulers."""
    return Lint(
        scheduler=lints[-1].scheduler,
        schedulers=[lint.scheduler for lint in lints],
        findings=by_severity(finding for lint in lints for finding in lint.findings),
        queues=[queue for lint in lints for queue in lint.queues],
    )
