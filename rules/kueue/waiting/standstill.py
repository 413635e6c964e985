"""Why a workload waits, where that has nothing to do with quota, and what Kueue's own message tells."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ...terms import FlavorResource, Outlook
from ..scheduling.decision import Decision
from ..setup import Setup
from .barriers import Barrier
from .messages import read_pending

Assumption = Literal["default-configuration", "no-cohort-objects"]
Cause = Literal[
    "deactivated",
    "admission-check",
    "backoff",
    "on-hold",
    "gated",
    "missing-local-queue",
    "missing-cluster-queue",
    "queue-stopped",
    "queue-inactive",
    "namespace-not-selected",
    "invalid-request",
    "resource-not-covered",
    "no-matching-flavor",
    "too-large",
    "behind-head",
    "others-ahead",
    "held-back",
    "victims-draining",
    "quota-held-by-evicted",
    "borrowing-limit",
    "insufficient-quota",
    "another-went-first",
    "waiting-for-pods-ready",
    "topology",
    "preemption-not-made",
    "fits",
    "unknown",
]
_OUTLOOKS: dict[Outlook, tuple[Cause, ...]] = {
    "never": (
        "missing-local-queue",
        "missing-cluster-queue",
        "namespace-not-selected",
        "invalid-request",
        "resource-not-covered",
        "no-matching-flavor",
        "too-large",
    ),
    "not-tried": ("deactivated", "on-hold", "gated", "queue-stopped", "queue-inactive", "behind-head"),
    "unknown": ("topology", "preemption-not-made", "fits", "unknown"),
}


class Shortfall(NamedTuple):
    key: FlavorResource
    amount: int
    requested: int | None = None
    capacity: int | None = None  # set when the request is more than the queue could ever hold


class Diagnosis(NamedTuple):
    cause: Cause
    names: tuple[str, ...] = ()  # of the queue, the checks or the resources that the cause is about
    shortfalls: tuple[Shortfall, ...] = ()
    blockers: tuple[str, ...] = ()  # UIDs
    barriers: tuple[Barrier, ...] = ()
    decision: Decision | None = None
    is_reported: bool = False  # It rests on Kueue's message, not on our arithmetic.
    assumes: Assumption | None = None  # What a "never" rests on, that the recording does not prove.

    @property
    def outlook(self) -> Outlook:
        found: list[Outlook] = [outlook for outlook, causes in _OUTLOOKS.items() if self.cause in causes]
        return found[0] if found else "not-yet"


def standstill(
    setup: Setup, state: WorkloadState, namespace_labels: Mapping[str, str] | None = None
) -> Diagnosis | None:
    if not state.activation.active:
        return Diagnosis("deactivated")
    if state.reservation:
        checks = tuple(name for name, each in state.checks.states.items() if each != "Ready")
        return Diagnosis("admission-check", checks) if checks else Diagnosis("unknown")
    if found := _queue_problem(setup, state, namespace_labels):
        return found
    if retrying := tuple(name for name, each in state.checks.states.items() if each in ("Retry", "Rejected")):
        return Diagnosis("admission-check", retrying)
    if state.requeue.held:
        is_backoff = state.requeue.not_before or state.requeue.reason in ("PodsReadyTimeout", "AdmissionCheck")
        return Diagnosis("backoff" if is_backoff else "on-hold")
    if "admission-gate" in state.terms.features or state.pending.reason == "OnHold":
        return Diagnosis("on-hold" if state.pending.reason == "OnHold" else "gated")
    if state.pending.message.startswith(("resources validation failed", "resources didn't satisfy LimitRange")):
        return Diagnosis("invalid-request", is_reported=True)
    return None


def _queue_problem(setup: Setup, state: WorkloadState, namespace_labels: Mapping[str, str] | None) -> Diagnosis | None:
    """An object that we lack may only be missing from the recording, so that takes Kueue's word too."""
    namespace, name, message = state.identity.namespace, state.terms.local_queue, state.pending.message
    local = setup.local_queues.get((namespace, name))
    said_missing = any(words in message for words in ("doesn't exist", "not found", "or missing"))
    words = message.split()
    if local is None:
        if not name or (said_missing and words[0] == "LocalQueue"):
            return Diagnosis("missing-local-queue", (name,))
    elif local.stop_policy != "None":
        return Diagnosis("queue-stopped", (name,))
    elif queue := setup.queues.get(local.queue):
        selects = setup.selects(queue.name, namespace, namespace_labels)
        if selects is False or (selects is None and "namespace doesn't match" in message):
            return Diagnosis("namespace-not-selected", (queue.name,))
        if not setup.is_active(queue.name):
            return Diagnosis("queue-inactive" if queue.stop_policy == "None" else "queue-stopped", (queue.name,))
        return None
    if "namespace doesn't match" in message:
        return Diagnosis("namespace-not-selected", (local.queue,) if local else (), is_reported=True)
    if len(words) < 3 or words[0] not in ("LocalQueue", "ClusterQueue"):
        return None
    is_stopped = message.endswith("is stopped")
    cause: Cause = "missing-cluster-queue" if said_missing else "queue-stopped" if is_stopped else "queue-inactive"
    return Diagnosis(cause, (words[1],), is_reported=True)


def from_message(state: WorkloadState) -> Diagnosis:
    """The best that can be said when the workload's queue was not recorded."""
    message = state.pending.message
    said = read_pending(message)
    shortfalls = tuple(Shortfall(key, amount) for key, amount in said.shortfalls.items())
    # One flavor that is merely full is enough for the workload to start some day.
    hopeless = {flavor for flavor, _ in said.too_large} >= {flavor for flavor, _ in said.shortfalls}
    signs: dict[Cause, object] = {
        "victims-draining": said.victims,
        "resource-not-covered": said.uncovered,
        "too-large": said.too_large and hopeless,
        "topology": 'topology "' in message,
        "borrowing-limit": "borrowing limit for" in message,
        "insufficient-quota": shortfalls,
        "no-matching-flavor": "node affinity" in message or "untolerated taint" in message,
        "another-went-first": "no longer fits" in message or "were prioritized" in message,
        "waiting-for-pods-ready": "PodsReady condition" in message,
        "gated": "gated" in message,
    }
    shown: list[Cause] = [cause for cause, sign in signs.items() if sign]
    cause = shown[0] if shown else "unknown"
    names = said.uncovered or sorted({resource for _, resource in said.too_large if cause == "too-large"})
    return Diagnosis(cause, tuple(names), shortfalls, is_reported=cause != "unknown")
