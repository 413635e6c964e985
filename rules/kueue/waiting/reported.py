"""The diagnosis that Kueue's word gives by itself."""

from collections.abc import Sequence
from itertools import takewhile

from ....events.facts.kueue.state import WorkloadState
from ....events.facts.kueue.workloads import PodSet, WaitAnnounced
from .diagnosis import Cause, Diagnosis, Shortfall
from .messages import Attempt, Excess, Statement, read_pending

# The detailed reasons of the gate UnadmittedWorkloadsObservability. They count where the message says nothing more.
_REASONS: dict[str, Cause] = {
    "AdmissionGated": "gated",
    "ExceedsMaxQuota": "too-large",
    "NoMatchingFlavor": "no-matching-flavor",
    "TopologyPlacementFailed": "topology",
    "WaitingForPodsReady": "waiting-for-pods-ready",
    "WaitingForPreemptedWorkloads": "victims-draining",
    "WaitingForQuota": "insufficient-quota",
}
_WORST_FIRST: tuple[Cause, ...] = (
    "resource-not-covered",
    "no-matching-flavor",
    "too-large",
    "borrowing-limit",
    "insufficient-quota",
    "unknown",
)


def statement_on(state: WorkloadState) -> Statement:
    """When Kueue releases an evicted workload's quota, it copies the eviction's message. That is about no wait."""
    is_copy = state.eviction is not None and state.pending.message == state.eviction.message
    return read_pending("" if is_copy else state.pending.message)


def reported_of(state: WorkloadState) -> Diagnosis:
    reported = from_statement(statement_on(state), state.pending.reason, state.size.pod_sets)
    if state.pending.is_outdated:  # Its numbers are those of an earlier spec.
        return reported._replace(is_unproven=True, assumes=None, shortfalls=())
    # One that has run before did fit some flavor, and the last attempt may have skipped that.
    return reported._replace(is_unproven=True, assumes=None) if reported.assumes and state.eviction else reported


def from_statement(statement: Statement, reason: str = "", pod_sets: Sequence[PodSet] = ()) -> Diagnosis:
    """`reason` is that of the condition, and `pod_sets` are the workload's, if it was recorded."""
    diagnosis = _from_message(statement, pod_sets)
    if diagnosis.cause == "unknown" and reason in _REASONS:
        diagnosis = Diagnosis(_REASONS[reason], is_unproven=reason == "ExceedsMaxQuota")
    assumes = None if diagnosis.is_unproven else diagnosis.assumes
    return diagnosis._replace(is_reported=diagnosis.cause != "unknown", assumes=assumes)


def from_announcements(waits: Sequence[WaitAnnounced]) -> Diagnosis:
    """By the latest Event. Each attempt names only one of the resources that are not covered, so those add up."""
    in_time = sorted(waits, key=lambda wait: wait.at)
    diagnoses = [from_statement(read_pending(wait.message), wait.reason) for wait in in_time]
    latest = diagnoses[-1]
    if latest.cause == "resource-not-covered":
        alike = takewhile(lambda diagnosis: diagnosis.cause == latest.cause, reversed(diagnoses))
        latest = latest._replace(names=tuple(sorted({name for diagnosis in alike for name in diagnosis.names})))
    return taken_at_its_word(latest)


def taken_at_its_word(reported: Diagnosis) -> Diagnosis:
    """For an answer that has nothing but Kueue's word, and so cannot differ from it."""
    return reported._replace(check="agrees" if reported.is_reported else "not-stated")


def _from_message(statement: Statement, pod_sets: Sequence[PodSet]) -> Diagnosis:
    if statement.cause:
        return Diagnosis(statement.cause, statement.names)
    if statement.devices:
        return Diagnosis("devices", devices=statement.devices)
    shortfalls = tuple(Shortfall(key, amount) for key, amount in statement.shortfalls.items())
    if statement.victims:
        return Diagnosis("victims-draining", shortfalls=shortfalls)
    if statement.failed_to_preempt:
        return Diagnosis("preemption-not-made", shortfalls=shortfalls)
    if failure := statement.topology:
        levels = {pod_set.topology.required for pod_set in pod_sets if pod_set.topology}
        level = failure.level or (levels.pop() if len(levels) == 1 else None)
        return Diagnosis("topology", topology=failure._replace(level=level))
    of_pod_sets = [_from_attempt(attempt, pod_sets) for attempt in statement.attempts]
    worst = min(of_pod_sets, key=lambda diagnosis: _WORST_FIRST.index(diagnosis.cause), default=Diagnosis("unknown"))
    return worst._replace(shortfalls=shortfalls) if worst.outlook == "not-yet" else worst


def _from_attempt(attempt: Attempt, pod_sets: Sequence[PodSet]) -> Diagnosis:
    """An attempt has an item for each flavor. One that is merely full is enough for the workload to start some day.

    A retry resumes after the flavor that was tried last, and then the message leaves out the earlier ones.
    """
    if attempt.uncovered:
        return Diagnosis("resource-not-covered", attempt.uncovered)
    too_small = {flavor for (flavor, _), *_ in attempt.excesses}
    if any(flavor not in too_small for flavor, _ in attempt.over_limit):
        return Diagnosis("borrowing-limit", mismatches=attempt.mismatches)
    if any(flavor not in too_small for flavor, _ in attempt.shortfalls):
        return Diagnosis("insufficient-quota", mismatches=attempt.mismatches)
    flavors = tuple(dict.fromkeys(mismatch.flavor for mismatch in attempt.mismatches))
    unmatched = Diagnosis("no-matching-flavor", flavors, mismatches=attempt.mismatches, assumes="every-flavor-tried")
    never = _too_large(attempt, pod_sets) if attempt.excesses else unmatched
    # What was said of some flavor is not understood, so that one may suit it.
    return never if attempt.flavors.issuperset(attempt.mentioned) else never._replace(is_unproven=True)


def _too_large(attempt: Attempt, pod_sets: Sequence[PodSet]) -> Diagnosis:
    """Kueue's message is about all the pods, on top of the flavors that it happened to give the earlier pod sets."""
    if len(pod_sets) == 1 and any(_fewer_would_fit(excess, pod_sets[0]) for excess in attempt.excesses):
        return Diagnosis("insufficient-quota")
    stands_alone = len(pod_sets) == 1 or all(excess.earlier == 0 for excess in attempt.excesses)
    may_shrink = len(pod_sets) > 1 and any(pod_set.min_count is not None for pod_set in pod_sets)
    shortfalls = tuple(
        Shortfall(key, requested - capacity, requested, capacity)
        for key, requested, capacity, _ in attempt.excesses
        if requested is not None and capacity is not None
    )
    return Diagnosis(
        "too-large",
        names=tuple(sorted({resource for (_, resource), *_ in attempt.excesses})),
        shortfalls=shortfalls,
        mismatches=attempt.mismatches,
        assumes="every-flavor-tried",
        is_unproven=may_shrink or not (stands_alone or len(attempt.flavors) == 1),
    )


def _fewer_would_fit(excess: Excess, pod_set: PodSet) -> bool:
    """Whether the pod set's `minCount` may be within what the queue can hold."""
    if pod_set.min_count is None:
        return False
    if excess.requested is None or excess.capacity is None:
        return True
    return excess.requested * pod_set.min_count <= excess.capacity * pod_set.count
