"""Reads from one pod and its node what hit the pod."""

from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ...events.facts.base import Value
from ...events.facts.cluster import Shortage
from .records import Exit, Instant, NodeRecord, PodRecord

Cause = Literal[
    "scheduler-preemption",
    "node-drain",
    "node-taint",
    "node-lost",
    "node-pressure",
    "out-of-memory",
    "crashed",
    "deadline",
    "deleted",
    "unknown",
]
NodeFate = Literal["deleted", "not-ready", "shut-down"]

_POD_GC_SECONDS = 60  # `gcOrphaned` in pkg/controller/podgc waits 40 seconds for the node, and looks every 20.
_LOST_NODE_TAINTS = {f"node.kubernetes.io/{name}" for name in ("unreachable", "not-ready", "out-of-service")}
_SHUTDOWN_REASONS = "Terminated", "NodeShutdown", "Shutdown"
_EXIT_UNSEEN = "Unknown", "ContainerStatusUnknown"  # The kubelet lost track of the container, and made up the code.
_BY_TARGET: dict[str, Cause] = {
    "PreemptionByScheduler": "scheduler-preemption",
    "PreemptionByKubeScheduler": "scheduler-preemption",
    "EvictionByEvictionAPI": "node-drain",
    "DeletionByTaintManager": "node-taint",
    "DeletionByDeviceTaintManager": "node-taint",
    "DeletionByPodGC": "node-lost",
}
_BY_EVENT: dict[str, Cause] = {
    "Preempted": "scheduler-preemption",
    "Evicted": "node-pressure",
    "TaintManagerEviction": "node-taint",
}


class Evidence(Value, frozen=True):
    """What is known beyond the cause. All of it is about the pod itself, or the node that it ran on."""

    reported: str = ""  # Kubernetes' own word
    is_only_announced: bool = False  # Nothing but an Event shows it.
    is_time_rough: bool = False
    container: str = ""
    exit_code: int | None = None
    memory_limit: int | None = None
    shortage: Shortage | None = None
    taints: tuple[str, ...] = ()
    was_cordoned: bool | None = None
    node_fate: NodeFate | None = None
    noticed_at: int | None = None  # when a pod on a lost node was given up
    is_job_wide: bool = False  # The deadline or the deletion was the job's, and not the pod's.


class Hit(NamedTuple):
    cause: Cause
    when: Instant
    evidence: Evidence = Evidence()
    restarts_in_place: bool = False


def hits_on(pod: PodRecord) -> list[Hit]:
    """In order. A pod that was simply deleted has none here, since the pod does not show why."""
    failures = list(_container_failures(pod))
    last = _lost_node(pod) or _targeted(pod) or _failed_by_kubelet(pod) or _announced(pod)
    if last:
        return [*(hit for hit in failures if hit.restarts_in_place and hit.when.is_before(last.when)), last]
    is_explained = any(not hit.restarts_in_place for hit in failures)
    if not is_explained and pod.own_end and not pod.has_succeeded:
        return [*failures, Hit("unknown", pod.own_end.when)]
    return failures


def _lost_node(pod: PodRecord) -> Hit | None:
    """The pod shows this minutes later or never, and may be told to stop in between, so the node's word comes first."""
    node, stopped = pod.node, pod.stopped
    if node is None or pod.has_succeeded:
        return None
    noticed_at = stopped and stopped.time
    if stopped and (unready := _unready_since(node, stopped)):
        # A kubelet that reports an exit has come back, and then the pod was lost only if Kubernetes gave it up.
        is_given_up = pod.target is not None and pod.target.reason in ("DeletionByTaintManager", "DeletionByPodGC")
        if is_given_up or not any(unready.is_before(exit.when) for exit in pod.exits):
            return Hit("node-lost", unready, Evidence(node_fate="not-ready", noticed_at=noticed_at))
    if node.deleted and (stopped is None or node.deleted.is_before(stopped)):
        is_rough = not node.is_deletion_dated
        time = max(node.deleted.time, stopped.time - _POD_GC_SECONDS) if stopped and is_rough else node.deleted.time
        evidence = Evidence(node_fate="deleted", noticed_at=noticed_at, is_time_rough=is_rough)
        return Hit("node-lost", node.deleted._replace(time=time), evidence)
    return None


def _unready_since(node: NodeRecord, when: Instant) -> Instant | None:
    unready = list(takewhile(lambda state: not state.is_ready, reversed(node.states_until(when))))
    return unready[-1].since if unready else None


def _targeted(pod: PodRecord) -> Hit | None:
    """A DisruptionTarget is only a notice until the pod goes, and means nothing on one that was going already."""
    stopped = pod.stopped
    if pod.target is None or stopped is None or stopped.is_before(pod.target.when):
        return None
    when, reason = pod.target
    if reason == "TerminationByKubelet":
        return _failed_by_kubelet(pod) or Hit("unknown", when, Evidence(reason))
    cause = _BY_TARGET.get(reason, "unknown")
    if reason == "DeletionByTaintManager":
        return _tainted(pod, when, Evidence(reason))
    states = pod.node.states_until(when) if pod.node and cause == "node-drain" else []
    return Hit(cause, when, Evidence(reason, was_cordoned=states[-1].restricted.cordoned if states else None))


def _tainted(pod: PodRecord, when: Instant, evidence: Evidence) -> Hit:
    """The taint manager also removes the pods of a silent node, and only the node says which taint it acted on."""
    states = pod.node.states_until(when) if pod.node else []
    taints = [taint.key for state in states[-1:] for taint in state.restricted.taints if taint.effect == "NoExecute"]
    was_unready = not taints and any(event.reason == "NodeNotReady" for event in pod.announced)
    if was_unready or (taints and set(taints) <= _LOST_NODE_TAINTS):
        return Hit("node-lost", when, replace(evidence, node_fate="not-ready"))
    return Hit("node-taint", when, replace(evidence, taints=tuple(taints)))


def _failed_by_kubelet(pod: PodRecord) -> Hit | None:
    if pod.own_end is None or not pod.own_end.status.reason:
        return None
    when, end = pod.own_end
    if end.reason == "Evicted":
        limits = (exit.status.memory_limit for exit in pod.exits)
        evidence = Evidence(end.reason, shortage=end.shortage, memory_limit=next(filter(None, limits), None))
        return Hit("node-pressure", when, evidence)
    if end.reason in _SHUTDOWN_REASONS:
        return Hit("node-lost", when, Evidence(end.reason, node_fate="shut-down"))
    return Hit("deadline" if end.reason == "DeadlineExceeded" else "unknown", when, Evidence(end.reason))


def _announced(pod: PodRecord) -> Hit | None:
    """An Event is sent whether or not the pod then goes, so it counts only for one that went unseen."""
    stops = [event for event in pod.announced if event.reason in _BY_EVENT]
    if not stops or not (pod.spec is None or (pod.deleted and pod.stopped is pod.deleted)):
        return None
    event = stops[0]
    evidence = Evidence(event.reason, is_only_announced=True, shortage=event.shortage)
    cause, when = _BY_EVENT[event.reason], Instant(event.at)
    return _tainted(pod, when, evidence) if cause == "node-taint" else Hit(cause, when, evidence)


def _container_failures(pod: PodRecord) -> Iterator[Hit]:
    """One for each run of the pod's containers that failed before anyone told the pod to stop."""
    failed = [exit for exit in pod.exits if _is_own_failure(pod, exit)]
    for _, of_one_run in groupby(failed, key=lambda exit: exit.status.restarts):
        # The others follow the first, as a sidecar does. Within one second, the kernel's word is the most telling.
        first = min(of_one_run, key=lambda exit: (exit.when.time, exit.status.reason != "OOMKilled"))
        status = first.status
        # 137 alone is SIGKILL, which anything may have sent.
        cause = "out-of-memory" if status.reason == "OOMKilled" else "crashed"
        evidence = Evidence(
            status.reason, container=status.container, exit_code=status.exit_code, memory_limit=status.memory_limit
        )
        if status.reason in _EXIT_UNSEEN:
            cause, evidence = "unknown", Evidence(status.reason)
        yield Hit(cause, first.when, evidence, restarts_in_place=not pod.own_end or _has_run_again(pod, first))


def _is_own_failure(pod: PodRecord, exit: Exit) -> bool:
    if exit.status.exit_code == 0 or (pod.terminating and not exit.when.is_before(pod.terminating)):
        return False
    # When the work is done, the kubelet stops the sidecars with a signal.
    return not pod.has_succeeded or _has_run_again(pod, exit)


def _has_run_again(pod: PodRecord, exit: Exit) -> bool:
    statuses = (other.status for other in pod.exits if other.status.container == exit.status.container)
    return any(status.restarts > exit.status.restarts for status in statuses)
