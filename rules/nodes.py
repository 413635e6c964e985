"""Which nodes a pod can use, what keeps it off the others, and what is free on them.

These tests are Kubernetes' own, and every scheduler makes them. Those that depend on other pods, such as pod affinity,
and those about volumes are left out. So a node that is excluded here is sure to be, and any other may still be.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple, Protocol

from ..events.facts.cluster import Taint
from ..events.facts.values import Amounts, Requirement, Toleration
from .selectors import matches, tolerates

PODS = "pods"  # Each pod takes one of these from its node.
_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Constraints(Protocol):
    """What a pod, or a pod's template, demands of its node."""

    @property
    def node_selector(self) -> Mapping[str, str]: ...

    @property
    def affinity(self) -> tuple[tuple[Requirement, ...], ...]: ...

    @property
    def tolerations(self) -> tuple[Toleration, ...]: ...


class Occupants(NamedTuple):
    """Pods on one node that are alike."""

    requests: Amounts  # of each
    pod_count: int = 1
    scheduler: str | None = None  # whose workloads they belong to, if any
    by_topology: bool = False  # Their place is part of a topology assignment.
    is_leaving: bool = False
    is_daemon: bool = False  # They are on the node for as long as it exists, as the pods of a DaemonSet are.


def requests_of(occupants: Iterable[Occupants]) -> Counter[str]:
    total: Amounts = {}  # A Counter takes twice as long to fill.
    for pods in occupants:
        for resource, amount in (pods.requests | {PODS: 1}).items():
            total[resource] = total.get(resource, 0) + amount * pods.pod_count
    return Counter(total)


class Node(NamedTuple):
    name: str
    allocatable: Amounts
    labels: Mapping[str, str] | None = None  # None if they were not recorded
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    is_ready: bool = True
    occupants: tuple[Occupants, ...] = ()

    def used(self, counts: Callable[[Occupants], bool] | None = None) -> Counter[str]:
        """By all of its pods, or by those that count. A pod that is terminating still holds its room."""
        return requests_of(filter(counts, self.occupants))

    def free(self, counts: Callable[[Occupants], bool] | None = None) -> Amounts:
        """This is below zero where a node has shrunk under its pods."""
        used = self.used(counts)
        return {resource: amount - used[resource] for resource, amount in self.allocatable.items()}


class Exclusion(NamedTuple):
    """Why a pod cannot use a node, however empty it is."""

    obstacle: Literal["selector", "cordoned", "taint"]
    detail: str = ""  # what the pod demands of a label, or the taint


def exclusion(pod: Constraints, node: Node) -> Exclusion | None:
    """The pod's own demand comes first, since the taints of a node that it does not want are beside the point.

    Mirrors `Filter` of kube-scheduler's plugins nodeaffinity, nodeunschedulable and tainttoleration.
    """
    if node.labels is not None and (demand := _unmet_demand(pod, node.labels)):
        return Exclusion("selector", demand)
    if node.cordoned and not _is_tolerated(pod, _CORDON):
        return Exclusion("cordoned")
    for taint in node.taints:
        if taint.effect != "PreferNoSchedule" and not _is_tolerated(pod, taint):
            return Exclusion("taint", f"{taint.key}={taint.value}".removesuffix("="))
    return None


def lacking(requests: Mapping[str, int], free: Mapping[str, int]) -> list[str]:
    """The resources of which there is too little for a pod. Mirrors `Fits` of kube-scheduler's plugin noderesources."""
    needed = {**requests, PODS: 1}
    return [resource for resource, amount in needed.items() if amount and amount > free.get(resource, 0)]


def _is_tolerated(pod: Constraints, taint: Taint) -> bool:
    return any(tolerates(toleration, taint) for toleration in pod.tolerations)


def _unmet_demand(pod: Constraints, labels: Mapping[str, str]) -> str | None:
    for key, value in pod.node_selector.items():
        if labels.get(key) != value:
            return f"{key}={value}"
    unmet_by_term = [[part for part in term if not matches(part, labels)] for term in pod.affinity]
    if not unmet_by_term or not all(unmet_by_term):  # One term that holds is enough.
        return None
    return " or ".join(_as_text(unmet[0]) for unmet in unmet_by_term)


def _as_text(requirement: Requirement) -> str:
    values = f" ({', '.join(requirement.values)})" if requirement.values else ""
    return f"{requirement.key} {requirement.operator}{values}"
