"""Why a PodGroup is not enqueued, or its pods are not placed, and why it cannot evict its way in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from ...events.facts.cluster import PodSpecified
from ...events.facts.values import Amounts
from ...events.facts.volcano import PodLeftPending
from ..terms import Outlook
from .enqueue import barred, refusal
from .groups import PODS, PodGroup, comparable
from .snapshot import Account, Snapshot

Cause = Literal[
    "missing-queue",
    "queue-closed",
    "not-a-leaf",
    "broken-tree",
    "insufficient-quota",
    "too-large",
    "overcommitted",
    "too-few-pods",
    "gated",
    "gang-cannot-fit",
    "stopped-at-allocate",
    "pods-leaving",
    "no-room-on-nodes",
    "node-constraints",
    "fits",
    "unknown",
]
Barrier = Literal["not-enqueued", "no-action", "gang-is-whole", "never-preempts", "above-deserved", "above-capability"]
_OUTLOOKS: dict[Cause, Outlook] = {
    "missing-queue": "never",
    "not-a-leaf": "never",
    "too-large": "never",
    "gang-cannot-fit": "never",
    "queue-closed": "not-tried",
    "broken-tree": "not-tried",
    "gated": "not-tried",
    "too-few-pods": "not-tried",
    "node-constraints": "unknown",
    "fits": "unknown",
    "unknown": "unknown",
}


class UnboundPod(NamedTuple):
    spec: PodSpecified
    said: PodLeftPending


class Room(NamedTuple):
    """What is not taken on one node by the pods of PodGroups: now, and once those that are leaving have left."""

    now: Mapping[str, int]
    soon: Mapping[str, int]


class Diagnosis(NamedTuple):
    cause: Cause
    level: str | None = None
    short: Amounts = {}
    requested: Amounts = {}
    resources: tuple[str, ...] = ()  # that no node has enough of
    is_reported: bool = False

    @property
    def outlook(self) -> Outlook:
        return _OUTLOOKS.get(self.cause, "not-yet")


def diagnose(snapshot: Snapshot, group: PodGroup, pods: list[UnboundPod], rooms: list[Room]) -> Diagnosis:
    if not snapshot.setup.queues:
        return _from_the_scheduler(pods) or Diagnosis("unknown")
    if group.phase == "Pending" or group.queue not in snapshot.accounts:
        return _not_enqueued(snapshot, group)
    leaf, needed = snapshot.accounts[group.queue], max(1, group.min_member - group.ready)
    if found := barred(snapshot, leaf):
        return Diagnosis(found.cause, found.level)
    if len(pods) < needed:
        return Diagnosis("too-few-pods")
    if len(requests := [comparable(pod.spec.requests) for pod in pods if not pod.spec.gated]) < needed:
        return Diagnosis("gated")
    least = _least(requests, needed)
    if snapshot.setup.nodes and (lacking := _lacking(requests, needed, snapshot.setup.nodes.values())):
        return Diagnosis("gang-cannot-fit", requested=least, resources=lacking)
    lacking = _lacking(requests, needed, (room.now for room in rooms)) if rooms else ()
    if any(pod.said.waits_for_release for pod in pods) and any(room.now != room.soon for room in rooms):
        return Diagnosis("pods-leaving", requested=least, is_reported=True)
    if stopped := _at_allocate(snapshot, leaf, least):
        return stopped
    if lacking:
        is_passing = not _lacking(requests, needed, (room.soon for room in rooms))
        return Diagnosis("pods-leaving" if is_passing else "no-room-on-nodes", requested=least, resources=lacking)
    return _from_the_scheduler(pods) or Diagnosis("fits" if rooms else "unknown")


def barriers(snapshot: Snapshot, group: PodGroup, pods: list[UnboundPod]) -> Iterator[Barrier]:
    """What is sure to stop it. Whether some node has victims is not worked out."""
    setup = snapshot.setup
    if setup.may("preempt") is False and setup.may("reclaim") is False:
        yield "no-action"
    elif group.phase == "Pending":
        yield "not-enqueued"
    elif setup.plugin("gang") and group.ready >= group.min_member:
        yield "gang-is-whole"
    elif pods and all(pod.spec.never_preempts for pod in pods):
        yield "never-preempts"
    elif pods and setup.may("reclaim") is not False and (leaf := snapshot.accounts.get(group.queue)):
        yield from _against_reclaim(snapshot, leaf, _least([comparable(pod.spec.requests) for pod in pods], 1))


def _against_reclaim(snapshot: Snapshot, leaf: Account, pod: Amounts) -> Iterator[Barrier]:
    capacity = snapshot.setup.plugin("capacity")
    levels = leaf.lineage[: 1 + int(capacity.numbers.get("ancestorReclaimLevel", 0) if capacity else 0)]
    enough = any if capacity else all
    if _beyond(leaf, pod, leaf.real_capability):
        yield "above-capability"
    elif pod and not any(enough(name not in _beyond(each, pod, each.deserved) for name in pod) for each in levels):
        yield "above-deserved"


def _not_enqueued(snapshot: Snapshot, group: PodGroup) -> Diagnosis:
    found, asked = refusal(snapshot, group), comparable(group.min_resources or {})
    if found is None:
        return Diagnosis("fits")
    lineage = snapshot.accounts[group.queue].lineage if found.cause == "insufficient-quota" else ()
    is_hopeless = any(amount > each.real_capability[name] for each in lineage for name, amount in asked.items())
    is_hopeless |= found.cause == "overcommitted" and refusal(Snapshot(snapshot.setup, {}), group) is not None
    return Diagnosis("too-large" if is_hopeless else found.cause, found.level, found.short, asked)


def _at_allocate(snapshot: Snapshot, leaf: Account, request: Amounts) -> Diagnosis | None:
    plugin = snapshot.setup.quota_plugin
    for account in leaf.lineage if plugin else ():
        if missing := _beyond(
            account, request, account.deserved if plugin == "proportion" else account.real_capability
        ):
            return Diagnosis("stopped-at-allocate", account.name, missing, request)
    return None


def _beyond(account: Account, request: Amounts, limits: Mapping[str, float]) -> Amounts:
    excess = ((name, account.allocated[name] + amount - limits.get(name, 0)) for name, amount in request.items())
    return {name: int(amount) for name, amount in excess if amount > 0}


def _least(requests: list[Amounts], count: int) -> Amounts:
    """What any `count` of these pods need at least."""
    names = {name for request in requests for name in request}
    return comparable({name: sum(sorted(each.get(name, 0) for each in requests)[:count]) for name in sorted(names)})


def _lacking(requests: list[Amounts], count: int, nodes: Iterable[Mapping[str, int]]) -> tuple[str, ...]:
    """The resources that prove that `count` of these pods cannot be placed. None proves nothing."""
    nodes, smallest = list(nodes), _least(requests, 1) | {PODS: 1}
    places = [{name: max(0, node.get(name, 0)) // amount for name, amount in smallest.items()} for node in nodes]
    in_total = [n for n, amount in _least(requests, count).items() if amount > sum(max(0, e.get(n, 0)) for e in nodes)]
    alone = [name for name in smallest if sum(each[name] for each in places) < count]
    sizes = Counter(frozenset(request.items()) for request in requests)
    homeless = [size for size in sizes if not any(all(n <= node.get(name, 0) for name, n in size) for node in nodes)]
    if not (in_total or alone) and len(requests) - sum(sizes[size] for size in homeless) < count:
        asked = [each for size in homeless for each in size]
        beyond = {name for name, amount in asked if all(amount > node.get(name, 0) for node in nodes)}
        return tuple(sorted(beyond or {name for name, _ in asked}))
    if not (in_total or alone) and sum(min(each.values()) for each in places) < count:
        return tuple(name for name in smallest if name != PODS)
    return tuple(sorted({*in_total, *alone}))


def _from_the_scheduler(pods: list[UnboundPod]) -> Diagnosis | None:
    """Other pods fill nodes too, and selectors and taints are not recorded."""
    if resources := tuple(sorted({name for pod in pods for name in pod.said.insufficient})):
        return Diagnosis("no-room-on-nodes", resources=resources, is_reported=True)
    return Diagnosis("node-constraints", is_reported=True) if any(pod.said.other_obstacle for pod in pods) else None
