"""Words a finding, and puts findings in order."""

from collections.abc import Iterable
from typing import get_args

from ..rules.terms import Flaw, Severity
from .answers.findings import Evidence, Finding, Lint
from .wording import rows

MOST_EVIDENCE = 10


def finding(file: str, code: str, severity: Severity, count: int, evidence: Evidence, *details: object) -> Finding:
    """The macro named after the code writes the message and the fix."""
    said = dict(rows(f"{file}.{code}", count, evidence, *details))
    return Finding(
        code=code, severity=severity, message=said["message"], fix=said["fix"], count=count, evidence=evidence
    )


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: (get_args(Severity).index(each.severity), -each.count))


def from_flaws(file: str, flaws: Iterable[Flaw], *details: object) -> list[Finding]:
    """The same flaw in several queues is one finding."""
    repeats: dict[Flaw, list[str]] = {}
    for flaw in flaws:
        repeats.setdefault(flaw._replace(subject=""), []).append(flaw.subject)
    return by_severity(
        finding(file, flaw.code, flaw.severity, len(names), Evidence(queues=names), flaw, *details)
        for flaw, names in repeats.items()
    )


def together(lints: list[Lint]) -> Lint:
    return Lint(
        scheduler=lints[-1].scheduler,
        schedulers=[each.scheduler for each in lints],
        findings=by_severity(found for each in lints for found in each.findings),
        queues=[queue for each in lints for queue in each.queues],
    )
