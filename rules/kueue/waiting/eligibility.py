"""Why a workload waits, where that has nothing to do with quota, and what Kueue's own message tells."""

from collections.abc import Mapping

from ....events.facts.kueue.state import WorkloadState
from ..setup import Setup
from .diagnosis import Cause, Diagnosis


def why_not_in_line(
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
