"""Reads a Workload into its state.

Most writes change one field. The caches hand back the same fact for the rest, which is quick to compare.
"""

import re
from functools import lru_cache

import msgspec
from msgspec import Raw
from msgspec.json import decode

from ...facts.kueue import workloads as facts
from ...facts.kueue.state import WorkloadState
from ...facts.values import Identity, Owner
from ...times import parse_time
from ..objects import Condition, Metadata, Object, Quantities, Reference, Shape
from ..pod_specs import Count, Int32, read_amounts
from .messages import PAST, read_preemption, reason_from_message, split_reason
from .pod_sets import PodSetShape
from .topology import TopologyAssignmentShape

cached = lru_cache(maxsize=2048)
_PREFIX = "kueue.x-k8s.io/"
_NO_TOPOLOGY = facts.TopologyAssigned()


class _Spec(Shape, frozen=True):
    pod_sets: tuple[PodSetShape, ...]
    queue_name: str = ""
    priority: Int32 | None = None
    priority_class_name: str | None = None
    priority_class_source: str = ""
    priority_class_ref: Reference | None = None
    active: bool | None = None
    maximum_execution_time_seconds: Int32 | None = None
    preemption_gates: tuple[Raw, ...] = ()


class _Assignment(Shape, frozen=True):
    name: str = "main"
    flavors: dict[str, str] | None = None
    resource_usage: Quantities | None = None
    count: Count | None = None
    topology_assignment: TopologyAssignmentShape | None = None


class _Admission(Shape, frozen=True):
    cluster_queue: str
    pod_set_assignments: tuple[_Assignment, ...] = ()


class _Request(Shape, frozen=True):
    name: str
    resources: Quantities | None = None


class _Named(Shape, frozen=True):
    name: str
    state: str = ""
    count: Count = 0


class _Tally(Shape, frozen=True):
    reason: str
    count: Count
    underlying_cause: str = ""


class _Stats(Shape, frozen=True):
    evictions: tuple[_Tally, ...] = ()


class _RequeueState(Shape, frozen=True):
    count: Count = 0
    requeue_at: str | None = None


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None
    admission: Raw = Raw()
    resource_requests: Raw = Raw()
    admission_checks: tuple[_Named, ...] | None = None
    reclaimable_pods: tuple[_Named, ...] | None = None
    scheduling_stats: _Stats | None = None
    requeue_state: _RequeueState | None = None
    unhealthy_nodes: tuple[_Named, ...] | None = None


_decode_status = msgspec.json.Decoder(_Status | None).decode


def read_workload(found: Object, created: int, deleted: bool) -> tuple[WorkloadState, int, int | None]:
    """Also gives the latest time that the object mentions, and when its quota was released."""
    metadata = found.metadata
    if not found.spec or not metadata.namespace:
        raise msgspec.ValidationError("it has no spec or no namespace")
    status: _Status = (_decode_status(found.status) if found.status else None) or _Status()
    conditions = {condition.type: condition for condition in status.conditions or ()}
    times = {name: parse_time(c.last_transition_time or "1970-01-01") or created for name, c in conditions.items()}
    true = {name for name, condition in conditions.items() if condition.holds}
    owner = _owner(metadata)
    terms, priority, size, activation = _spec(bytes(found.spec), _marks(metadata), owner is not None and owner.kind)
    # Before v0.5 there was only the Admitted condition.
    quota_condition = "QuotaReserved" if "QuotaReserved" in conditions else "Admitted"
    reservation = _reservation(bytes(status.admission), times.get(quota_condition, created))
    tally = _tally(status.scheduling_stats)
    state = WorkloadState(
        identity=_identity(metadata.namespace, metadata.name, created, owner, found.api_version),
        terms=terms,
        priority=priority,
        size=size,
        activation=activation,
        computed=_computed(bytes(status.resource_requests)),
        pending=_pending(None if quota_condition in true else conditions.get(quota_condition)),
        checks=_checks(status.admission_checks),
        reclaimed=_reclaimed(status.reclaimable_pods),
        tally=tally,
        requeue=_requeue(conditions.get("Requeued"), status.requeue_state),
        reservation=reservation,
        topology=_topology(bytes(status.admission), status.unhealthy_nodes) if reservation else _NO_TOPOLOGY,
        admitted=_admitted(times["Admitted"]) if reservation and "Admitted" in true else None,
        readiness=_readiness(conditions["PodsReady"], times["PodsReady"]) if "PodsReady" in conditions else None,
        eviction=_eviction(conditions, times, tally) if "Evicted" in conditions else None,
        evicted="Evicted" in true,
        finished=_finished(conditions["Finished"].reason, times["Finished"]) if "Finished" in true else None,
        deleted=deleted,
    )
    return state, max([created, *times.values()]), None if reservation else times.get(quota_condition)


def _owner(metadata: Metadata) -> Reference | None:
    if metadata.annotations and _PREFIX + "is-group-workload" in metadata.annotations:
        return Reference(kind="PodGroup", name=metadata.name)
    return metadata.owner


_MARKS = (
    "priority-boost",
    "elastic-job",
    "workload-slice-replacement-for",
    "workload-allowed-resource-flavors",
    "admission-gated-by",
    "concurrent-admission-parent",
    "multikueue-origin",
)
_MARK_KEYS = frozenset(_PREFIX + mark for mark in _MARKS)


def _marks(metadata: Metadata) -> tuple[tuple[str, str], ...]:
    """The few labels and annotations that change how Kueue schedules."""
    return tuple(
        (key.removeprefix(_PREFIX), str(decode(texts[key])))
        for texts in (metadata.labels, metadata.annotations)
        if texts
        for key in sorted(_MARK_KEYS.intersection(texts))
    )


@cached
def _identity(namespace: str, name: str, created: int, owner: Reference | None, api: str) -> Identity:
    return Identity(
        namespace=namespace,
        name=name,
        created=created,
        owner=Owner(kind=owner.kind, name=owner.name, uid=owner.uid) if owner else None,
        api_version=api.rpartition("/")[2],
    )


@cached
def _spec(
    raw: bytes, pairs: tuple[tuple[str, str], ...], owner_kind: str | bool
) -> tuple[facts.TermsChanged, facts.PriorityChanged, facts.Resized, facts.ActivationChanged]:
    spec, marks = decode(raw, type=_Spec), dict(pairs)
    features: dict[facts.Feature, object] = {
        "elastic": marks.get("elastic-job") == "true",
        "variant": owner_kind == "Workload",
        "variant-parent": "concurrent-admission-parent" in marks,
        "admission-gate": marks.get("admission-gated-by"),
        "preemption-gate": spec.preemption_gates,
        "multikueue": "multikueue-origin" in marks,
    }
    terms = facts.TermsChanged(
        local_queue=spec.queue_name,
        time_limit=spec.maximum_execution_time_seconds,
        features=tuple(feature for feature, present in features.items() if present),
        allowed_flavors=tuple(re.findall(r"[^,\s]+", marks.get("workload-allowed-resource-flavors", ""))),
        replaces=marks.get("workload-slice-replacement-for"),
    )
    reference, boost = spec.priority_class_ref, marks.get("priority-boost", "")
    priority = facts.PriorityChanged(
        priority=spec.priority or 0,
        boost=int(boost) if re.fullmatch(r"[+-]?\d{1,10}", boost) else 0,
        class_name=reference.name if reference else spec.priority_class_name or None,
        from_pod_class=(reference.group if reference else spec.priority_class_source).startswith("scheduling."),
    )
    size = facts.Resized(pod_sets=tuple(pod_set.read() for pod_set in spec.pod_sets))
    return terms, priority, size, facts.ActivationChanged(active=spec.active is not False)


@cached
def _reservation(raw: bytes, at: int) -> facts.QuotaReserved | None:
    if raw in (b"", b"null"):
        return None
    admission = decode(raw, type=_Admission)
    assignments = tuple(
        facts.PodSetAssignment(
            name=each.name,
            flavors=each.flavors or {},
            usage=read_amounts(each.resource_usage),
            count=each.count,
            placed=each.topology_assignment is not None,
        )
        for each in admission.pod_set_assignments
    )
    return facts.QuotaReserved(at=at, queue=admission.cluster_queue, assignments=assignments)


@cached
def _topology(admission: bytes, unhealthy_nodes: tuple[_Named, ...] | None) -> facts.TopologyAssigned:
    pod_sets = decode(admission, type=_Admission).pod_set_assignments
    return facts.TopologyAssigned(
        {pod_set.name: pod_set.topology_assignment.read() for pod_set in pod_sets if pod_set.topology_assignment},
        tuple(node.name for node in unhealthy_nodes or ()),
    )


def _eviction(
    conditions: dict[str, Condition], times: dict[str, int], tally: facts.EvictionsTallied
) -> facts.Evicted | None:
    evicted, preempted, requeued = (conditions["Evicted"], conditions.get("Preempted"), conditions.get("Requeued"))
    message, at = evicted.message, times["Evicted"]
    if evicted.holds:
        reason, cause = split_reason(evicted.reason)
    else:
        while message.startswith(PAST):
            message = message.removeprefix(PAST)
        counted = {key.partition("/")[0] for key in tally.counts}
        found = reason_from_message(message) or (counted.pop() if len(counted) == 1 else None)
        if found is None and message == evicted.message:
            return None
        reason, cause = found or "Unknown", ""
        # Requeued dates the release, which is closer. But it stays true, so it keeps the time of the first one.
        if requeued and requeued.message == message and sum(tally.counts.values()) == 1:
            at = min(at, times["Requeued"])
    if reason == "Preempted":
        stated = preempted.reason if evicted.holds and preempted and preempted.holds else None
        return _preempted(at, message, stated)
    return facts.Evicted(at=at, reason=reason, cause=cause, message=message)


@cached
def _preempted(at: int, message: str, reason: str | None) -> facts.Preempted:
    return facts.Preempted(at=at, reason="Preempted", message=message, preemption=read_preemption(message, reason))


@cached
def _pending(condition: Condition | None) -> facts.LeftPending:
    if condition is None:
        return facts.LeftPending()
    # At a release Kueue copies the eviction's message here, which says nothing about waiting.
    is_copy = reason_from_message(condition.message) is not None
    return facts.LeftPending(reason=condition.reason, message="" if is_copy else condition.message)


@cached
def _computed(raw: bytes) -> facts.RequestsComputed:
    requests = decode(raw, type=list[_Request]) if raw not in (b"", b"null") else []
    return facts.RequestsComputed(totals={each.name: read_amounts(each.resources) for each in requests})


@cached
def _requeue(condition: Condition | None, state: _RequeueState | None) -> facts.RequeueChanged:
    held = condition is not None and not condition.holds
    return facts.RequeueChanged(
        held=held,
        reason=condition.reason if condition and held else "",
        attempts=state.count if state else 0,
        not_before=parse_time(state.requeue_at) if state and state.requeue_at else None,
    )


@cached
def _tally(stats: _Stats | None) -> facts.EvictionsTallied:
    counts: dict[str, int] = {}
    for each in stats.evictions if stats else ():
        reason, cause = split_reason(each.reason)
        counts[f"{reason}/{each.underlying_cause or cause}"] = each.count
    return facts.EvictionsTallied(counts=counts)


@cached
def _checks(checks: tuple[_Named, ...] | None) -> facts.ChecksChanged:
    return facts.ChecksChanged(states={check.name: check.state for check in checks or ()})


@cached
def _reclaimed(pods: tuple[_Named, ...] | None) -> facts.PodsReclaimed:
    return facts.PodsReclaimed(counts={each.name: each.count for each in pods or ()})


@cached
def _readiness(condition: Condition, at: int) -> facts.ReadinessChanged:
    return facts.ReadinessChanged(at=at, ready=condition.holds, reason=condition.reason)


@cached
def _admitted(at: int) -> facts.Admitted:
    return facts.Admitted(at=at)


@cached
def _finished(reason: str, at: int) -> facts.Finished:
    return facts.Finished(at=at, reason=reason)
