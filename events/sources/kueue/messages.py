"""What Kueue's condition and Event messages say, in every wording since v0.4."""

import re

from ...facts.kueue.workloads import Preemption, Wording

PAST = "Previously: "

_PREEMPTED = re.compile(
    r"Preempted to accommodate a workload \(UID: (?P<uid>[^,)]*)(?P<job>, JobUID: [^)]*)?\)"
    r"(?: due to (?P<why>[^;]*)| in the (?P<scope>\w+))?"
    r"(?:; preemptor path: (?P<preemptor>[^;]*); preemptee path: (?P<victim>[^;]*))?"
)
_BARE = re.compile(r"Preempted (?:to accommodate a higher priority Workload|by another workload in the (?P<scope>\w+))")
_REASONS = {
    "prioritization in the clusterqueue": "InClusterQueue",
    "reclamation within the cohort": "InCohortReclamation",
    "fair sharing within the cohort": "InCohortFairSharing",
    "reclamation within the cohort while borrowing": "InCohortReclaimWhileBorrowing",
    "clusterqueue": "InClusterQueue",
    "cohort": "InCohort",
}
# Once a workload is admitted again, the message is all that is left of an eviction's reason.
_EVICTIONS = {
    "Preempted ": "Preempted",
    "Exceeded the PodsReady timeout": "PodsReadyTimeout",
    "At least one admission check": "AdmissionCheck",
    "Evicted due to AdmissionCheck": "AdmissionCheck",
    "The ClusterQueue is stopped": "ClusterQueueStopped",
    "The LocalQueue is stopped": "LocalQueueStopped",
    "The workload is deactivated": "Deactivated",
    "Workload was evicted as there was no replacement": "NodeFailures",
    "Workload eviction triggered due to multiple TAS": "NodeFailures",
    "Evicted to accommodate a workload": "FlavorMigration",
}
_DEACTIVATION = re.compile(r"(?:Deactivated(?:DueTo)?|InactiveWorkload)(.*)")


def read_preemption(message: str, reason: str | None = None) -> Preemption:
    """A reason from the Preempted condition is kept as it came. Otherwise the message gives it."""
    if match := _PREEMPTED.match(message):
        wording: Wording = (
            "paths" if match["victim"] else "job-uid" if match["job"] else "scope" if match["scope"] else "reason"
        )
        return Preemption(
            reason=reason or _REASONS.get((match["why"] or match["scope"] or "").lower()),
            preemptor_uid=None if match["uid"] in ("", "UNKNOWN") else match["uid"],
            preemptor_path=_path(match["preemptor"]),
            victim_path=_path(match["victim"]),
            wording=wording,
        )
    if match := _BARE.match(message):
        return Preemption(reason=reason or _REASONS.get((match["scope"] or "").lower()), wording="bare")
    return Preemption(reason=reason)


def reason_from_message(message: str) -> str | None:
    return next((reason for start, reason in _EVICTIONS.items() if message.startswith(start)), None)


def split_reason(reason: str) -> tuple[str, str]:
    """A condition's reason, as the reason and underlying cause that Kueue's counters have."""
    match = _DEACTIVATION.fullmatch(reason)
    if not match:
        return reason, ""
    return "Deactivated" if reason.startswith("Deactivated") else "InactiveWorkload", match[1]


def _path(text: str | None) -> tuple[str, ...]:
    return tuple(text[1:].split("/")) if text and text.startswith("/") else ()
