"""Reads the labels and annotations by which a pod or a Job belongs to one of Kueue's queues."""

from ...facts.cluster import Membership
from ..objects import Object

_PREFIX = "kueue.x-k8s.io/"
# Kueue leaves a pod with any of these out of a node's other load (`IsTAS` in pkg/util/tas).
_TOPOLOGY_ANNOTATIONS = tuple(
    f"{_PREFIX}podset-{name}"
    for name in (
        "required-topology",
        "preferred-topology",
        "unconstrained-topology",
        "slice-required-topology",
        "slice-required-topology-constraints",
    )
)
_UNMARKED = Membership("kueue")


def read_membership(obj: Object) -> Membership | None:
    metadata = obj.metadata
    # The Workload of a pod group has the group's name.
    workload_keys = f"{_PREFIX}workload", f"{_PREFIX}prebuilt-workload-name", f"{_PREFIX}pod-group-name"
    membership = Membership(
        "kueue",
        workload=metadata.annotation(*workload_keys) or metadata.label(*workload_keys),
        queue=metadata.label(f"{_PREFIX}queue-name", f"{_PREFIX}local-queue-name"),
        pod_set=metadata.label(f"{_PREFIX}podset"),
        priority_class=metadata.label(f"{_PREFIX}priority-class"),
        by_topology=bool(metadata.annotation(*_TOPOLOGY_ANNOTATIONS)),
    )
    return membership if membership != _UNMARKED or metadata.label(f"{_PREFIX}managed") == "true" else None
