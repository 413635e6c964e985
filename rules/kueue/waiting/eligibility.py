"""Why Kueue does not look for quota for a workload at all."""

from collections.abc import Mapping

from ....events.facts.kueue.state import WorkloadState
from ..setup import Setup
from .diagnosis import Cause, Diagnosis
from .reported import reported_of
from .topology import TopologyFailure

# Kueue finds these before it looks at any quota. Our rules do not check them, so its word is all there is.
_REFUSALS: tuple[Cause, ...] = ("devices", "invalid-request")
QUEUE_PROBLEMS: tuple[Cause, ...] = ("missing-local-queue", "missing-cluster-queue", "queue-inactive", "queue-stopped")


def why_not_in_line(
    setup: Setup, state: WorkloadState, namespace_labels: Mapping[str, str] | None = None
) -> Diagnosis | None:
    """None means that the workload is in line, and `in_line.diagnose` has the answer.

    Kueue makes these tests in `IsAdmissible` in pkg/workload/workload.go,
    in `backoffWaitingTimeExpired` in pkg/cache/queue/cluster_queue.go, and in `nominate` in pkg/scheduler/scheduler.go.
    """
    reported = reported_of(state)
    if not state.activation.active:
        return Diagnosis("deactivated")
    if state.reservation:
        return _why_not_admitted(state)
    diagnosis = _queue_problem(setup, state, reported, namespace_labels)
    if diagnosis is None and reported.cause in _REFUSALS:
        diagnosis = reported
    if diagnosis is None:  # Under concurrent admission a parent stands in no line: its variants do.
        return Diagnosis("unknown") if "variant-parent" in state.terms.features else _hold(state)
    is_confirmed = diagnosis.cause == reported.cause or {diagnosis.cause, reported.cause} == set(QUEUE_PROBLEMS[2:])
    return diagnosis._replace(check="agrees" if is_confirmed else "not-stated")


def _why_not_admitted(state: WorkloadState) -> Diagnosis:
    """Of a workload that has its quota already."""
    if unready_checks := tuple(name for name, check in state.checks.states.items() if check != "Ready"):
        return Diagnosis("admission-check", unready_checks, check="agrees")
    if state.holds.awaits_topology:
        return Diagnosis("topology", topology=TopologyFailure("delayed"), is_reported=True, check="agrees")
    return Diagnosis("unknown")


def _hold(state: WorkloadState) -> Diagnosis | None:
    """All but a gate are read from the status, which is Kueue's own word."""
    checks, requeue = state.checks.states, state.requeue
    if failed_checks := tuple(name for name in checks if checks[name] in ("Retry", "Rejected")):
        return Diagnosis("admission-check", failed_checks, check="agrees")
    if state.holds.awaits_replacement_pods:
        return Diagnosis("awaiting-replacement-pods", is_reported=True, check="agrees")
    if requeue.held and (requeue.not_before or requeue.reason in ("PodsReadyTimeout", "AdmissionCheck")):
        return Diagnosis("backoff", check="agrees")
    if state.pending.reason == "OnHold":
        return Diagnosis("on-hold", check="agrees")
    if "admission-gate" in state.terms.features:
        return Diagnosis("gated", check="agrees" if state.pending.reason == "AdmissionGated" else "not-stated")
    if requeue.held:  # `Inadmissible` is no hold, but a refusal whose wording we do not know.
        return Diagnosis("unknown", check="differs") if requeue.reason == "Inadmissible" else Diagnosis("on-hold")
    return None


def _queue_problem(
    setup: Setup, state: WorkloadState, reported: Diagnosis, namespace_labels: Mapping[str, str] | None
) -> Diagnosis | None:
    """An object that we lack may only be missing from the recording, so it takes Kueue's word to call it missing."""
    namespace, local_name = state.identity.namespace, state.terms.local_queue
    is_refused = reported.cause == "namespace-not-selected"
    local_queue = setup.local_queues.get((namespace, local_name))
    if not local_name:
        return Diagnosis("missing-local-queue", ("",))
    if local_queue is None:
        return reported if is_refused or reported.cause in QUEUE_PROBLEMS else None
    if local_queue.stop_policy != "None":
        return Diagnosis("queue-stopped", (local_name,))
    queue = setup.queues.get(local_queue.queue)
    if queue is None:
        if is_refused:
            return reported._replace(names=(local_queue.queue,))
        return reported if reported.cause in QUEUE_PROBLEMS and local_queue.queue in reported.names else None
    is_selected = setup.selects(queue.name, namespace, namespace_labels)
    if is_selected is False or (is_selected is None and is_refused):
        return Diagnosis("namespace-not-selected", (queue.name,))
    if not setup.is_active(queue.name):
        return Diagnosis("queue-inactive" if queue.stop_policy == "None" else "queue-stopped", (queue.name,))
    return None
