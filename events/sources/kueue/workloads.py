"""Reads a Workload into its state.

Its definition, admission and latest eviction are read in the files beside this one.
Most writes change one field. The caches hand back the same fact for the rest, which is quick to compare.
"""

from functools import lru_cache

import msgspec
from msgspec import Raw
from msgspec.json import decode
from msgspec.structs import replace

from ...facts.base import Fact
from ...facts.kueue import workloads as facts
from ...times import parse_time
from ..objects import Condition, Metadata, Quantities, Shape, Sighting, is_absent
from ..observation import Observation, Stamp, created_at, version_of, written_at
from ..pod_specs import Count, read_amounts
from .admission import read_reservation, read_topology
from .definition import read_definition
from .evictions import SchedulingStatsShape, read_eviction, read_tally
from .messages import reason_from_message

_cached = lru_cache(maxsize=2048)
# Every type of condition that Kueue writes. Any other may bear on admission in a way that our rules lack.
_KNOWN_CONDITIONS = {
    "Admitted",
    "BlockedOnPreemptionGates",
    "DeactivationTarget",
    "Evicted",
    "Finished",
    "PodsReady",
    "Preempted",
    "QuotaReserved",
    "Requeued",
    "WaitingForReplacementPods",
}
_NO_TOPOLOGY = facts.TopologyAssigned()


class _PodSetRequest(Shape, frozen=True):
    name: str
    resources: Quantities | None = None


class _NamedEntry(Shape, frozen=True):
    """An admission check with its `state`, a pod set with its `count` of reclaimable pods, or an unhealthy node."""

    name: str
    state: str = ""
    message: str = ""
    count: Count = 0


class _RequeueState(Shape, frozen=True):
    count: Count = 0
    requeue_at: str | None = None


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] | None = None
    admission: Raw = Raw()
    resource_requests: Raw = Raw()
    admission_checks: tuple[_NamedEntry, ...] | None = None
    reclaimable_pods: tuple[_NamedEntry, ...] | None = None
    scheduling_stats: SchedulingStatsShape | None = None
    requeue_state: _RequeueState | None = None
    unhealthy_nodes: tuple[_NamedEntry, ...] | None = None
    cluster_name: str | None = None
    nominated_cluster_names: tuple[str, ...] | None = None


_decode_status = msgspec.json.Decoder(_Status | None).decode


def observe_workload(sighting: Sighting) -> Observation:
    workload = sighting.object
    metadata, created = workload.metadata, created_at(workload)
    if not workload.spec or not metadata.namespace:
        raise msgspec.ValidationError("it has no spec or no namespace")
    status: _Status = (_decode_status(workload.status) if workload.status else None) or _Status()

    # Both tables are keyed by the condition's type.
    conditions: dict[str, Condition] = {}
    since: dict[str, int] = {}
    for condition in status.conditions or ():
        conditions[condition.type], since[condition.type] = condition, condition.since or created
    true_types = frozenset([name for name, condition in conditions.items() if condition.holds])
    # Before v0.5 there was only the Admitted condition.
    quota_condition = "QuotaReserved" if "QuotaReserved" in conditions else "Admitted"

    defined = read_definition(workload, sighting.label_keys)
    admission = bytes(status.admission)
    reservation = read_reservation(admission, since.get(quota_condition, created))
    unhealthy_nodes = tuple(node.name for node in status.unhealthy_nodes) if status.unhealthy_nodes else ()
    tally = read_tally(status.scheduling_stats)
    state = replace(
        defined,
        computed=_computed_requests(bytes(status.resource_requests)),
        pending=_pending(
            None if quota_condition in true_types else conditions.get(quota_condition), metadata.generation
        ),
        checks=_admission_checks(status.admission_checks),
        holds=_holds(true_types, conditions["Admitted"].reason if "Admitted" in conditions else ""),
        dispatch=_dispatch(status.cluster_name, status.nominated_cluster_names),
        reclaimed=_reclaimable_pods(status.reclaimable_pods),
        tally=tally,
        requeue=_requeue(conditions.get("Requeued"), status.requeue_state),
        reservation=reservation,
        topology=read_topology(admission, unhealthy_nodes) if reservation else _NO_TOPOLOGY,
        admitted=_admitted(since["Admitted"]) if reservation and "Admitted" in true_types else None,
        readiness=_readiness(conditions["PodsReady"], since["PodsReady"]) if "PodsReady" in conditions else None,
        eviction=read_eviction(conditions, since, tally) if "Evicted" in conditions else None,
        evicted="Evicted" in true_types,
        finished=_finished(conditions["Finished"].reason, since["Finished"]) if "Finished" in true_types else None,
        deletion=None if sighting.deleted else _deletion(metadata),
        deleted=sighting.deleted,
    )
    written = written_at(sighting, latest_mentioned=max([created, *since.values()]))
    stamps: dict[type[Fact], Stamp] = {}
    if not reservation and quota_condition in since:
        stamps[facts.QuotaReleased] = since[quota_condition], "object"
    return Observation(metadata.uid, version_of(workload), state, sighting.listed, written, stamps)


def _deletion(metadata: Metadata) -> facts.DeletionRequested | None:
    if not metadata.deletion_timestamp:
        return None
    return facts.DeletionRequested(parse_time(metadata.deletion_timestamp), tuple(metadata.finalizers or ()))


@_cached
def _pending(quota_condition: Condition | None, generation: int) -> facts.LeftPending:
    if quota_condition is None:
        return facts.LeftPending()
    # At a release Kueue copies the eviction's message here, which says nothing about waiting.
    is_copy = reason_from_message(quota_condition.message) is not None
    message = "" if is_copy else quota_condition.message
    is_outdated = bool(message) and 0 < quota_condition.observed_generation < generation
    return facts.LeftPending(reason=quota_condition.reason, message=message, is_outdated=is_outdated)


@_cached
def _computed_requests(resource_requests: bytes) -> facts.RequestsComputed:
    pod_sets = [] if is_absent(resource_requests) else decode(resource_requests, type=list[_PodSetRequest])
    return facts.RequestsComputed(totals={pod_set.name: read_amounts(pod_set.resources) for pod_set in pod_sets})


@_cached
def _requeue(requeued: Condition | None, state: _RequeueState | None) -> facts.RequeueChanged:
    is_held = requeued is not None and not requeued.holds
    return facts.RequeueChanged(
        held=is_held,
        reason=requeued.reason if requeued and is_held else "",
        attempts=state.count if state else 0,
        not_before=parse_time(state.requeue_at) if state and state.requeue_at else None,
    )


@_cached
def _admission_checks(checks: tuple[_NamedEntry, ...] | None) -> facts.ChecksChanged:
    return facts.ChecksChanged(
        states={check.name: check.state for check in checks or ()},
        messages={check.name: check.message for check in checks or () if check.message},
    )


@_cached
def _holds(true_types: frozenset[str], admitted_reason: str) -> facts.HoldsChanged:
    return facts.HoldsChanged(
        awaits_replacement_pods="WaitingForReplacementPods" in true_types,
        is_preemption_gated="BlockedOnPreemptionGates" in true_types,
        awaits_topology=admitted_reason == "PendingDelayedTopologyRequests",
        unknown_conditions=tuple(sorted(true_types - _KNOWN_CONDITIONS)),
    )


@_cached
def _dispatch(cluster: str | None, nominated: tuple[str, ...] | None) -> facts.Dispatched:
    return facts.Dispatched(cluster=cluster or None, nominated=nominated or ())


@_cached
def _reclaimable_pods(pod_sets: tuple[_NamedEntry, ...] | None) -> facts.PodsReclaimed:
    return facts.PodsReclaimed(counts={pod_set.name: pod_set.count for pod_set in pod_sets or ()})


@_cached
def _readiness(pods_ready: Condition, at: int) -> facts.ReadinessChanged:
    return facts.ReadinessChanged(at=at, ready=pods_ready.holds, reason=pods_ready.reason)


@_cached
def _admitted(at: int) -> facts.Admitted:
    return facts.Admitted(at=at)


@_cached
def _finished(reason: str, at: int) -> facts.Finished:
    return facts.Finished(at=at, reason=reason)
