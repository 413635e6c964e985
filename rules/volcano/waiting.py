"""Why a PodGroup is not enqueued, or its pods are not placed, and why it cannot evict its way in."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from ...events.facts.cluster import PodConstrained, PodSpecified
from ...events.facts.values import Amounts
from ...events.facts.volcano import PodLeftPending
from ..nodes import Exclusion, Node
from ..terms import Outlook
from .accounts import Account
from .enqueue import Refusal, barred, refusal
from .groups import PodGroup, comparable
from .placement import lacking_resources, least_needed
from .snapshot import Snapshot
from .suitability import Gang, as_checked, future_idle, idle

Cause = Literal[
    "missing-queue",
    "queue-closed",
    "not-a-leaf",
    "broken-tree",
    "insufficient-quota",
    "too-large",
    "overcommitted",
    "namespace-quota",
    "other-scheduler",
    "too-few-pods",
    "gated",
    "gang-cannot-fit",
    "selector-unmatched",
    "taint-not-tolerated",
    "nodes-unavailable",
    "stopped-at-allocate",
    "pods-leaving",
    "no-room-on-nodes",
    "node-constraints",
    "fits",
    "unknown",
]
Barrier = Literal["not-enqueued", "no-action", "gang-is-whole", "never-preempts", "above-deserved", "above-capability"]
Cap = Literal["capability", "nodes", "guarantees"]  # what makes a job too large. The guarantees are other queues'.
_OUTLOOKS: dict[Cause, Outlook] = {
    "missing-queue": "never",
    "not-a-leaf": "never",
    "too-large": "never",
    "gang-cannot-fit": "never",
    "selector-unmatched": "never",
    "taint-not-tolerated": "never",
    "queue-closed": "not-tried",
    "broken-tree": "not-tried",
    "other-scheduler": "not-tried",
    "gated": "not-tried",
    "too-few-pods": "not-tried",
    "node-constraints": "unknown",
    "fits": "unknown",
    "unknown": "unknown",
}


class UnboundPod(NamedTuple):
    """A pod that has no node yet, with what the scheduler last wrote into its `PodScheduled` condition."""

    spec: PodSpecified
    condition: PodLeftPending
    constraints: PodConstrained

    @property
    def other_scheduler(self) -> str | None:
        """Volcano can be run under any name, which shows once it writes on the pod."""
        name = self.spec.scheduler_name
        return None if name in ("", "volcano") or self.condition.is_stated else name


class Diagnosis(NamedTuple):
    """The one cause that keeps a PodGroup waiting, with its details."""

    cause: Cause
    level: str | None = None  # the queue that stops it: its own, or an ancestor
    short: Amounts = {}
    requested: Amounts = {}
    resources: tuple[str, ...] = ()  # that the nodes have too little of, or that Volcano named
    caps: tuple[Cap, ...] = ()
    exclusions: Mapping[Exclusion, int] = {}  # what keeps its pods off nodes that would have helped, and off how many
    is_crowded_out: bool = False  # Pods outside any PodGroup take room that it needs.
    is_reported: bool = False  # It rests on the scheduler's word, not on our arithmetic.

    @property
    def outlook(self) -> Outlook:
        if self.is_reported and self.cause not in ("pods-leaving", "too-few-pods"):
            return "unknown"  # Volcano has the same words for a job that waits its turn and one that can never fit.
        return _OUTLOOKS.get(self.cause, "not-yet")


def diagnose(snapshot: Snapshot, group: PodGroup, pods: list[UnboundPod], nodes: list[Node]) -> Diagnosis:
    """Follows a PodGroup through the enqueue and allocate actions, to the first test that it fails."""
    own_pods = [pod for pod in pods if not pod.other_scheduler]
    if len(own_pods) < min(len(pods), _needed(group)):
        return Diagnosis("other-scheduler")
    if not snapshot.setup.queues:
        return Diagnosis("unknown")
    if group.phase == "Pending" or group.queue not in snapshot.accounts:
        return _not_enqueued(snapshot, group)
    return _not_allocated(snapshot, group, own_pods, as_checked(snapshot.setup, nodes))


def barriers(snapshot: Snapshot, group: PodGroup, pods: list[UnboundPod]) -> Iterator[Barrier]:
    """What is sure to keep it from evicting others. Whether some node has victims is not worked out.

    Mirrors the first tests of `Execute` in pkg/scheduler/actions/reclaim/reclaim.go, which preempt makes too.
    """
    setup = snapshot.setup
    if setup.may("preempt") is False and setup.may("reclaim") is False:
        yield "no-action"
    elif group.phase == "Pending":
        yield "not-enqueued"
    elif setup.plugin("gang") and group.ready >= group.min_member:
        yield "gang-is-whole"  # Only a starving job may evict.
    elif pods and all(pod.spec.never_preempts for pod in pods):
        yield "never-preempts"
    elif pods and setup.may("reclaim") is not False and (leaf := snapshot.accounts.get(group.queue)):
        smallest_pod = least_needed([comparable(pod.spec.requests) for pod in pods], 1)
        yield from _against_reclaim(snapshot, leaf, smallest_pod)


def _against_reclaim(snapshot: Snapshot, leaf: Account, request: Amounts) -> Iterator[Barrier]:
    """A queue may only reclaim up to what it deserves.

    For the capacity plugin one resource within deserved is enough, while proportion wants all of them. Mirrors what
    each registers with `AddPreemptiveFn` in pkg/scheduler/plugins/capacity/capacity.go and its sibling.
    """
    if _beyond(leaf, request, leaf.real_capability):
        yield "above-capability"
        return
    capacity = snapshot.setup.plugin("capacity")
    ancestors_that_count = int(capacity.numbers.get("ancestorReclaimLevel", 0)) if capacity else 0
    any_or_all = any if capacity else all
    for account in leaf.lineage[: 1 + ancestors_that_count]:
        beyond_deserved = _beyond(account, request, account.deserved)
        if any_or_all(resource not in beyond_deserved for resource in request):
            return
    if request:
        yield "above-deserved"


def _not_enqueued(snapshot: Snapshot, group: PodGroup) -> Diagnosis:
    refused = refusal(snapshot, group)
    if refused is None:
        return Diagnosis("fits")
    requested = comparable(group.min_resources or {})
    caps = _caps(snapshot, group, refused)
    if caps:
        return Diagnosis("too-large", refused.level, refused.short, requested, caps=caps)
    is_crowded_out = refused.cause == "overcommitted" and all(
        amount <= snapshot.unqueued.unmanaged[resource] for resource, amount in refused.short.items()
    )
    return Diagnosis(refused.cause, refused.level, refused.short, requested, is_crowded_out=is_crowded_out)


def _caps(snapshot: Snapshot, group: PodGroup, refused: Refusal) -> tuple[Cap, ...]:
    """What would have it refused even with nothing else running."""
    if refused.cause != "insufficient-quota":
        is_always_refused = refused.cause == "overcommitted" and refusal(Snapshot(snapshot.setup, {}), group)
        return ("nodes",) if is_always_refused else ()
    lineage, setup = snapshot.accounts[group.queue].lineage, snapshot.setup
    caps: set[Cap] = set()
    for resource, amount in comparable(group.min_resources or {}).items():
        if any(amount > account.real_capability[resource] for account in lineage):
            is_beyond: dict[Cap, bool] = {
                "capability": any(amount > account.own_capability.get(resource, amount) for account in lineage),
                "nodes": bool(setup.nodes) and amount > setup.total[resource],
            }
            caps.update([cap for cap in is_beyond if is_beyond[cap]] or ["guarantees"])
    return tuple(sorted(caps))


def _needed(group: PodGroup) -> int:
    return max(1, group.min_member - group.ready)


def _not_allocated(snapshot: Snapshot, group: PodGroup, pods: list[UnboundPod], nodes: list[Node]) -> Diagnosis:
    """Nothing is bound until `minMember` pods can be, so each test is about all the pods that are still needed."""
    leaf = snapshot.accounts[group.queue]
    if refused := barred(snapshot, leaf):
        return Diagnosis(refused.cause, refused.level)
    needed = _needed(group)
    if len(pods) < needed:
        return Diagnosis("too-few-pods")
    requests = [comparable(pod.spec.requests) for pod in pods if not pod.spec.gated]
    if len(requests) < needed:
        return Diagnosis("gated")
    requested = least_needed(requests, needed)
    empty_nodes = snapshot.setup.nodes.values()
    if empty_nodes and (lacking := lacking_resources(requests, needed, empty_nodes)):
        return Diagnosis("gang-cannot-fit", requested=requested, resources=lacking)
    gang = Gang(((comparable(pod.spec.requests), pod.constraints) for pod in pods if not pod.spec.gated), needed)
    if nodes and (unsuited := gang.unsuited(nodes)):
        return Diagnosis(
            unsuited.cause, requested=requested, resources=unsuited.resources, exclusions=unsuited.exclusions
        )
    are_pods_leaving = any(occupants.is_leaving for node in nodes for occupants in node.occupants)
    if are_pods_leaving and any(pod.condition.waits_for_release for pod in pods):
        return Diagnosis("pods-leaving", requested=requested, is_reported=True)
    if stopped := _stopped_by_quota(snapshot, leaf, requested):
        return stopped
    return _short_of_room(gang, nodes, requested) if nodes else Diagnosis("unknown")


def _short_of_room(gang: Gang, nodes: list[Node], requested: Amounts) -> Diagnosis:
    lacking = gang.lacking(nodes, idle)
    if not lacking:
        return Diagnosis("fits")
    if not gang.lacking(nodes, future_idle):
        return Diagnosis("pods-leaving", requested=requested, resources=lacking)
    return Diagnosis(
        "no-room-on-nodes",
        requested=requested,
        resources=lacking,
        exclusions=gang.exclusions(nodes, future_idle),
        is_crowded_out=gang.is_crowded_out(nodes),
    )


def _stopped_by_quota(snapshot: Snapshot, leaf: Account, request: Amounts) -> Diagnosis | None:
    """Quota is tested again for each pod. Capacity lets a queue go beyond what it deserves, and proportion does not.

    Mirrors `checkQueueAllocatableHierarchically` in pkg/scheduler/plugins/capacity/capacity.go,
    and `queueAllocatable` in pkg/scheduler/plugins/proportion/proportion.go.
    """
    plugin = snapshot.setup.quota_plugin
    if plugin is None:
        return None
    for account in leaf.lineage:
        limits = account.deserved if plugin == "proportion" else account.real_capability
        if excess := _beyond(account, request, limits):
            return Diagnosis("stopped-at-allocate", account.name, excess, request)
    return None


def _beyond(account: Account, request: Amounts, limits: Mapping[str, float]) -> Amounts:
    """By how much the request would take the queue's allocation beyond these limits."""
    beyond: Amounts = {}
    for resource, amount in request.items():
        excess = account.allocated[resource] + amount - limits.get(resource, 0)
        if excess > 0:
            beyond[resource] = int(excess)
    return beyond
