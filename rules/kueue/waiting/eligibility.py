"""Why Kueue does not look for quota for a workload at all."""

from collections.abc import Mapping

from ....events.facts.kueue.state import WorkloadState
from ..setup import Setup
from .diagnosis import Cause, Diagnosis

_WRONG_NAMESPACE = "namespace doesn't match"
_MISSING = ("doesn't exist", "not found", "or missing")
_INVALID_REQUEST = ("resources validation failed", "resources didn't satisfy LimitRange")


def why_not_in_line(
    setup: Setup, state: WorkloadState, namespace_labels: Mapping[str, str] | None = None
) -> Diagnosis | None:
    """None means that the workload is in line, and `in_line.diagnose` has the answer.

    Kueue makes these tests in `IsAdmissible` in pkg/workload/workload.go,
    in `backoffWaitingTimeExpired` in pkg/cache/queue/cluster_queue.go, and in `nominate` in pkg/scheduler/scheduler.go.
    """
    if not state.activation.active:
        return Diagnosis("deactivated")
    checks = state.checks.states
    if state.reservation:  # It has its quota already.
        unready_checks = tuple(name for name in checks if checks[name] != "Ready")
        return Diagnosis("admission-check", unready_checks) if unready_checks else Diagnosis("unknown")
    if problem := _queue_problem(setup, state, namespace_labels):
        return problem
    if failed_checks := tuple(name for name in checks if checks[name] in ("Retry", "Rejected")):
        return Diagnosis("admission-check", failed_checks)
    if state.requeue.held:
        is_backoff = state.requeue.not_before or state.requeue.reason in ("PodsReadyTimeout", "AdmissionCheck")
        return Diagnosis("backoff" if is_backoff else "on-hold")
    if state.pending.reason == "OnHold":
        return Diagnosis("on-hold")
    if "admission-gate" in state.terms.features:
        return Diagnosis("gated")
    if state.pending.message.startswith(_INVALID_REQUEST):
        return Diagnosis("invalid-request", is_reported=True)
    return None


def _queue_problem(setup: Setup, state: WorkloadState, namespace_labels: Mapping[str, str] | None) -> Diagnosis | None:
    """An object that we lack may only be missing from the recording, so it takes Kueue's word to call it missing."""
    namespace, local_name, message = state.identity.namespace, state.terms.local_queue, state.pending.message
    local_queue = setup.local_queues.get((namespace, local_name))
    if local_queue is None:
        if not local_name or (_says_missing(message) and message.split()[0] == "LocalQueue"):
            return Diagnosis("missing-local-queue", (local_name,))
        return _reported_queue_problem(message, queue_names=())
    if local_queue.stop_policy != "None":
        return Diagnosis("queue-stopped", (local_name,))
    queue = setup.queues.get(local_queue.queue)
    if queue is None:
        return _reported_queue_problem(message, queue_names=(local_queue.queue,))
    is_selected = setup.selects(queue.name, namespace, namespace_labels)
    if is_selected is False or (is_selected is None and _WRONG_NAMESPACE in message):
        return Diagnosis("namespace-not-selected", (queue.name,))
    if not setup.is_active(queue.name):
        return Diagnosis("queue-inactive" if queue.stop_policy == "None" else "queue-stopped", (queue.name,))
    return None


def _reported_queue_problem(message: str, queue_names: tuple[str, ...]) -> Diagnosis | None:
    """Reads a message such as "ClusterQueue research is inactive". `queue_names` has the queue, if we know it."""
    if _WRONG_NAMESPACE in message:
        return Diagnosis("namespace-not-selected", queue_names, is_reported=True)
    match message.split():
        case ["LocalQueue" | "ClusterQueue", name, _, *_]:
            cause: Cause = "queue-inactive"
            if _says_missing(message):
                cause = "missing-cluster-queue"
            elif message.endswith("is stopped"):
                cause = "queue-stopped"
            return Diagnosis(cause, (name,), is_reported=True)
        case _:
            return None


def _says_missing(message: str) -> bool:
    return any(words in message for words in _MISSING)
