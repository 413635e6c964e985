"""What Kueue's condition and Event messages say, in every wording since v0.4."""

import re

from ...facts.kueue.workloads import Preemption, Wording

PREVIOUSLY = "Previously: "  # Kueue puts this before the message of an eviction that is over.

_PREEMPTED = re.compile(
    r"Preempted to accommodate a workload \(UID: (?P<uid>[^,)]*)(?P<job>, JobUID: [^)]*)?\)"
    r"(?: due to (?P<why>[^;]*)| in the (?P<scope>\w+))?"
    r"(?:; preemptor path: (?P<preemptor>[^;]*); preemptee path: (?P<victim>[^;]*))?"
)
# The oldest wordings do not name the preemptor.
_PREEMPTED_BARE = re.compile(
    r"Preempted (?:to accommodate a higher priority Workload|by another workload in the (?P<scope>\w+))"
)
_PREEMPTION_REASONS = {
    "prioritization in the clusterqueue": "InClusterQueue",
    "reclamation within the cohort": "InCohortReclamation",
    "fair sharing within the cohort": "InCohortFairSharing",
    "reclamation within the cohort while borrowing": "InCohortReclaimWhileBorrowing",
    "clusterqueue": "InClusterQueue",
    "cohort": "InCohort",
}
# Once a workload is admitted again, the message is all that is left of an eviction's reason.
_EVICTION_REASONS = {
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
    "Admitted variant was evicted": "VariantEvicted",
    "No variant is running": "ConcurrentAdmission",
}
_EVICTION_STARTS = tuple(_EVICTION_REASONS)
_DEACTIVATION = re.compile(r"(?:Deactivated(?:DueTo)?|InactiveWorkload)(?P<cause>.*)")


def read_preemption(message: str, reason: str | None = None) -> Preemption:
    """A reason from the Preempted condition is kept as it came. Otherwise the message gives it."""
    if match := _PREEMPTED.match(message):
        phrase = match["why"] or match["scope"] or ""
        return Preemption(
            reason=reason or _PREEMPTION_REASONS.get(phrase.lower()),
            preemptor_uid=None if match["uid"] in ("", "UNKNOWN") else match["uid"],
            preemptor_path=_queue_path(match["preemptor"]),
            victim_path=_queue_path(match["victim"]),
            wording=_wording(match),
        )
    if match := _PREEMPTED_BARE.match(message):
        phrase = match["scope"] or ""
        return Preemption(reason=reason or _PREEMPTION_REASONS.get(phrase.lower()), wording="bare")
    return Preemption(reason=reason)


def _wording(match: re.Match[str]) -> Wording:
    """Which generation of the message this is, the newest first."""
    if match["victim"]:
        return "paths"
    if match["job"]:
        return "job-uid"
    return "scope" if match["scope"] else "reason"


def reason_from_message(message: str) -> str | None:
    if not message.startswith(_EVICTION_STARTS):
        return None
    return next(reason for start, reason in _EVICTION_REASONS.items() if message.startswith(start))


def split_reason(reason: str) -> tuple[str, str]:
    """A condition's reason, as the reason and underlying cause that Kueue's counters have."""
    match = _DEACTIVATION.fullmatch(reason)
    if not match:
        return reason, ""
    base_reason = "Deactivated" if reason.startswith("Deactivated") else "InactiveWorkload"
    return base_reason, match["cause"]


def _queue_path(text: str | None) -> tuple[str, ...]:
    """The names in a path such as /root-cohort/cohort/queue."""
    return tuple(text[1:].split("/")) if text and text.startswith("/") else ()
