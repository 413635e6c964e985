"""Whether a pod set can use a flavor's nodes."""

from collections.abc import Collection, Iterator

from ...events.facts.kueue.queues import FlavorConfigured
from ...events.facts.kueue.workloads import PodSet
from ...events.facts.values import Toleration
from ..selectors import matches, tolerates


def untolerated_taints(pod_set: PodSet, flavor: FlavorConfigured) -> Iterator[Toleration]:
    """Those of the flavor's taints that keep the pods off its nodes."""
    tolerations = (*pod_set.tolerations, *flavor.tolerations)
    for taint in flavor.taints:
        if taint.effect != "PreferNoSchedule" and not any(tolerates(toleration, taint) for toleration in tolerations):
            yield taint


def unmatched_keys(pod_set: PodSet, flavor: FlavorConfigured, keys: Collection[str]) -> Iterator[str]:
    """The labels by which the pods' node selector or affinity rules the flavor out.

    Kueue knows a flavor's nodes only by the label `keys` that flavors set, and leaves any other to kube-scheduler.
    Mirrors `flavorSelector` in pkg/scheduler/flavorassigner/flavorassigner.go.
    """
    for key, value in pod_set.node_selector.items():
        if key in keys and flavor.labels.get(key) != value:
            yield key
    unmatched_by_term = [
        [requirement.key for requirement in term if requirement.key in keys and not matches(requirement, flavor.labels)]
        for term in pod_set.affinity
    ]
    # One term that holds is enough, so the one that is nearest to holding is told.
    yield from min(unmatched_by_term, key=len, default=())
