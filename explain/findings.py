"""Words a finding, and puts findings in order."""

from collections.abc import Iterable
from typing import get_args

from ..rules.kueue.lint import Severity
from .answers.findings import Evidence, Finding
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
