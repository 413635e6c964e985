"""Which nodes a gang's pods may use, and whether those are enough for it.

The predicates plugin, in pkg/scheduler/plugins/predicates/predicates.go, runs Kubernetes' own tests on each node.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from ...events.facts.cluster import PodConstrained
from ...events.facts.values import Amounts
from ..nodes import Exclusion, Node, Occupants, exclusion, lacking
from .placement import lacking_resources
from .setup import Setup

Unsuitable = Literal["selector-unmatched", "taint-not-tolerated", "nodes-unavailable"]
Room = Callable[[Node], Amounts]
# Kubernetes sets these taints itself while a node is cordoned, not ready or under pressure.
CONDITION_TAINTS = "node.kubernetes.io/"


def when_empty(node: Node) -> Amounts:
    return node.allocatable


def idle(node: Node) -> Amounts:
    """Mirrors `Idle` in pkg/scheduler/api/node_info.go, which the pods of every scheduler lower."""
    return node.free()


def future_idle(node: Node) -> Amounts:
    """Once the pods that are terminating have gone. Mirrors `FutureIdle`."""
    return node.free(lambda pods: not pods.is_leaving)


def is_unmanaged(pods: Occupants) -> bool:
    """Pods outside any PodGroup count in no queue, and neither preempt nor reclaim takes them."""
    return pods.scheduler != "volcano"


def as_checked(setup: Setup, nodes: list[Node]) -> list[Node]:
    """Without the predicates plugin, Volcano looks at nothing of a node but its room."""
    if not setup.options_given or any("predicates" in tier for tier in setup.tiers("enablePredicate")):
        return nodes
    return [Node(node.name, node.allocatable, occupants=node.occupants) for node in nodes]


class Unsuited(NamedTuple):
    """Why the nodes that a gang may use could not hold it, even if they were empty."""

    cause: Unsuitable
    resources: tuple[str, ...]  # that those nodes have too little of. Empty if some pod has no such node.
    exclusions: Counter[Exclusion]


class Gang:
    """The waiting pods of a PodGroup, of which `needed` have to be placed together."""

    def __init__(self, pods: Iterable[tuple[Amounts, PodConstrained]], needed: int) -> None:
        self._needed = needed
        self._requests: list[Amounts] = []
        self._roles: list[tuple[PodConstrained, list[Amounts]]] = []  # the requests of pods that are constrained alike
        for request, constraints in pods:
            self._requests.append(request)
            if alike := next((requests for other, requests in self._roles if other == constraints), None):
                alike.append(request)
            else:
                self._roles.append((constraints, [request]))

    def suitable(self, nodes: list[Node]) -> list[Node]:
        """Those that at least one of its pods may use."""
        return [node for node in nodes if any(not exclusion(constraints, node) for constraints, _ in self._roles)]

    def lacking(self, nodes: list[Node], room: Room) -> tuple[str, ...]:
        """The resources for want of which it cannot be placed on the nodes that suit it. Empty proves nothing."""
        if resources := lacking_resources(self._requests, self._needed, [room(node) for node in self.suitable(nodes)]):
            return resources
        spare_pods = len(self._requests) - self._needed
        for constraints, requests in self._roles if self._roles[1:] else ():
            rooms = [room(node) for node in nodes if not exclusion(constraints, node)]
            needed = len(requests) - spare_pods  # even if all other pods are placed
            if needed > 0 and (resources := lacking_resources(requests, needed, rooms)):
                return resources
        return ()

    def exclusions(self, nodes: list[Node], room: Room | None) -> Counter[Exclusion]:
        """What keeps its pods off how many nodes. Given a `room`, only nodes with enough of it for the pod count."""
        nodes_by_exclusion: dict[Exclusion, set[str]] = {}
        for constraints, requests in self._roles:
            sizes = [dict(size) for size in {frozenset(request.items()) for request in requests}]
            for node in nodes:
                excluded = exclusion(constraints, node)
                if excluded and (room is None or any(not lacking(size, room(node)) for size in sizes)):
                    nodes_by_exclusion.setdefault(excluded, set()).add(node.name)
        return Counter({excluded: len(names) for excluded, names in nodes_by_exclusion.items()})

    def unsuited(self, nodes: list[Node]) -> Unsuited | None:
        """The obstacles are added one at a time, the most lasting first, until the gang no longer fits."""
        stages: dict[Unsuitable, list[Node]] = {
            "selector-unmatched": [node._replace(taints=(), cordoned=False) for node in nodes],
            "taint-not-tolerated": [_in_service(node) for node in nodes],
            "nodes-unavailable": nodes,
        }
        for cause, candidates in stages.items():
            if resources := self.lacking(candidates, when_empty):
                room = None if cause == "selector-unmatched" else when_empty
                if stranded := self._stranded(candidates):
                    return Unsuited(cause, (), stranded.exclusions(candidates, room))
                return Unsuited(cause, resources, self.exclusions(candidates, room))
        return None

    def is_crowded_out(self, nodes: list[Node]) -> bool:
        """For a gang that lacks room: whether unmanaged pods alone leave too little, or it would fit without them."""
        beside_unmanaged = self.lacking(nodes, lambda node: node.free(is_unmanaged))
        beside_managed = self.lacking(nodes, lambda node: node.free(_is_managed_and_stays))
        return bool(beside_unmanaged) or not beside_managed

    def _stranded(self, nodes: list[Node]) -> "Gang | None":
        """Its pods that no node suits, if it cannot do without them."""
        pods = [
            (request, constraints)
            for constraints, requests in self._roles
            if all(exclusion(constraints, node) for node in nodes)
            for request in requests
        ]
        return Gang(pods, len(pods)) if len(self._requests) - len(pods) < self._needed else None


def _is_managed_and_stays(pods: Occupants) -> bool:
    return not is_unmanaged(pods) and not pods.is_leaving


def _in_service(node: Node) -> Node:
    lasting_taints = tuple(taint for taint in node.taints if not taint.key.startswith(CONDITION_TAINTS))
    return node._replace(taints=lasting_taints, cordoned=False)
