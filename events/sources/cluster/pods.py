"""Reads a pod.

Of any pod, capacity needs its node, its requests and when it left, and blame needs its name, owner and priority.
How it ran and ended is kept only for a pod that a queue may manage.
"""

from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Raw
from msgspec.json import decode
from msgspec.structs import replace

from ...facts import cluster as facts
from ...facts.base import Facet
from ...times import parse_time
from ..objects import Condition, Metadata, Object, Shape, Sighting
from ..observation import Observation, identity_of, observed_facets
from ..pod_specs import Count, Int32, PodSpec, pod_requests
from ..schedulers import scheduler_sources
from .messages import read_shortage, read_unschedulable

# A queue that manages the pods of these marks each pod. The pods of a Job, or of an operator's job, may have no mark.
_OWNERS_OF_MARKED_PODS = "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Node"
_KILLED = 137  # the exit code after SIGKILL


class _Placement(Shape, frozen=True):
    node_name: str = ""
    scheduler_name: str = ""
    priority: Int32 = 0
    priority_class_name: str = ""
    preemption_policy: str = ""
    scheduling_gates: tuple[Raw, ...] = ()


class _Run(Shape, frozen=True):
    started_at: str | None = None
    finished_at: str | None = None
    exit_code: Int32 = 0
    reason: str = ""


class _ContainerState(Shape, frozen=True):
    running: _Run | None = None
    terminated: _Run | None = None


class _ContainerStatus(Shape, frozen=True):
    name: str = ""
    state: _ContainerState = _ContainerState()
    last_state: _ContainerState = _ContainerState()
    restart_count: Count = 0

    def read_exit(self, pod: Object) -> facts.ContainerExit | None:
        """A restart moves the exit to `lastState`, where it reads the same."""
        run = self.state.terminated or self.last_state.terminated
        if run is None:
            return None
        has_restarted_since = self.state.running is not None
        restarts = max(0, self.restart_count - has_restarted_since)
        at = parse_time(run.finished_at) if run.finished_at else None
        was_killed = run.exit_code == _KILLED or run.reason == "OOMKilled"
        memory_limit = pod.spec_as(PodSpec).memory_limit(self.name) if was_killed else None
        return facts.ContainerExit(self.name, run.exit_code, run.reason, at, restarts, memory_limit)


class _Status(Shape, frozen=True):
    phase: str = ""
    reason: str = ""
    message: str = ""
    start_time: str | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] | None = None
    init_container_statuses: tuple[_ContainerStatus, ...] | None = None
    container_statuses: tuple[_ContainerStatus, ...] | None = None

    def condition(self, name: str) -> Condition | None:
        return next((condition for condition in self.conditions or () if condition.type == name), None)


def observe_pod(sighting: Sighting) -> Observation:
    pod = sighting.object
    identity, status = identity_of(pod, sighting.label_keys), pod.status_as(_Status)
    if not pod.spec:
        raise msgspec.ValidationError("it has no spec")
    node, specified, constrained = _read_spec(bytes(pod.spec))
    marked = [(source, marks) for source in scheduler_sources().values() if (marks := source.read_membership(pod))]
    may_be_queued = bool(marked or (identity.owner and identity.owner.kind not in _OWNERS_OF_MARKED_PODS))

    facets: list[Facet] = [facts.PodJoined(identity, tuple(marks for _, marks in marked))]
    facets.append(specified if may_be_queued else replace(specified, gated=False, scheduler_name=""))
    scheduled = status.condition("PodScheduled")
    if node:
        facets.append(facts.PodBound((scheduled and scheduled.since) or identity.created, node))
    elif may_be_queued:
        facets += constrained, read_unschedulable(scheduled.message if scheduled else "")
    facets.append(facts.PodNominated(status.nominated_node_name))
    for source, _ in marked:
        facets += source.read_pod(pod)
    if may_be_queued:
        facets += _how_it_ran(pod, status, identity.created)
    if (deleted_at := _deletion_time(pod.metadata)) is not None:
        facets.append(facts.PodTerminating(max(identity.created, deleted_at)))
    if status.phase in ("Succeeded", "Failed"):
        reason = status.reason if may_be_queued else ""
        shortage = read_shortage(status.message) if reason == "Evicted" else None
        facets.append(facts.PodEnded(status.phase == "Succeeded", reason, shortage))

    transitions = (condition.since or 0 for condition in status.conditions or ())
    return observed_facets(sighting, facets, max([deleted_at or 0, *transitions]))


@lru_cache(maxsize=512)
def _read_spec(raw: bytes) -> tuple[str, facts.PodSpecified, facts.PodConstrained]:
    """Its node, if it has one, and the rest. Most writes of a pod change only its status."""
    placement, spec = decode(raw, type=_Placement), decode(raw, type=PodSpec)
    specified = facts.PodSpecified(
        requests=pod_requests(spec),
        priority=placement.priority,
        never_preempts=placement.preemption_policy == "Never",
        gated=bool(placement.scheduling_gates),
        scheduler_name=placement.scheduler_name,
        priority_class=placement.priority_class_name,
    )
    tolerations = tuple(toleration.read() for toleration in spec.tolerations)
    constrained = facts.PodConstrained(spec.node_selector or {}, spec.required_affinity(), tolerations)
    return placement.node_name, specified, constrained


def _how_it_ran(pod: Object, status: _Status, created: int) -> Iterator[Facet]:
    containers = (*(status.init_container_statuses or ()), *(status.container_statuses or ()))
    if status.phase == "Running":
        runs = (container.state.running or container.state.terminated for container in status.container_statuses or ())
        starts = [run.started_at for run in runs if run and run.started_at] or [status.start_time]
        yield facts.PodStarted(min((parse_time(start) for start in starts if start), default=created))
    target = status.condition("DisruptionTarget")
    yield facts.PodTargeted(target.reason, target.since) if target and target.holds else facts.PodTargeted()
    yield facts.ContainersEnded(tuple(filter(None, (container.read_exit(pod) for container in containers))))


def _deletion_time(metadata: Metadata) -> int | None:
    """When its deletion was asked for. The timestamp itself is when the grace period ends."""
    if not metadata.deletion_timestamp:
        return None
    return parse_time(metadata.deletion_timestamp) - max(0, metadata.deletion_grace_period_seconds)
