"""Proves, where it can, that a gang's pods cannot be placed on the nodes.

Volcano finds out by trying, pod by pod, in an order that we cannot know. So this mirrors none of its functions.
It only applies bounds that hold for every order.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from ...events.facts.values import Amounts
from .groups import PODS, comparable

_Nodes = Collection[Mapping[str, int]]  # what is free on each


def least_needed(requests: list[Amounts], count: int) -> Amounts:
    """What any `count` of these pods need together, at the least."""
    least: Amounts = {}
    for resource in sorted({resource for request in requests for resource in request}):
        amounts = sorted(request.get(resource, 0) for request in requests)
        least[resource] = sum(amounts[:count])
    return comparable(least)


def lacking_resources(requests: list[Amounts], count: int, nodes: _Nodes) -> tuple[str, ...]:
    """The resources for want of which `count` of these pods cannot be placed. An empty result proves nothing."""
    smallest_pod = least_needed(requests, 1) | {PODS: 1}
    # For each node, how many of the smallest pod each resource has room for.
    slots_by_node = [
        {resource: max(0, node.get(resource, 0)) // amount for resource, amount in smallest_pod.items()}
        for node in nodes
    ]
    short_in_total = {
        resource
        for resource, amount in least_needed(requests, count).items()
        if amount > sum(max(0, node.get(resource, 0)) for node in nodes)
    }
    too_scattered = {resource for resource in smallest_pod if sum(slots[resource] for slots in slots_by_node) < count}
    if short_in_total or too_scattered:
        return tuple(sorted(short_in_total | too_scattered))
    if resources := _too_large_for_any_node(requests, count, nodes):
        return resources
    # There is enough of each resource, but perhaps not on the same nodes.
    if sum(min(slots.values()) for slots in slots_by_node) < count:
        return tuple(resource for resource in smallest_pod if resource != PODS)
    return ()


def _too_large_for_any_node(requests: list[Amounts], count: int, nodes: _Nodes) -> tuple[str, ...]:
    """If fewer than `count` pods would fit on some node even alone, the resources that keep the others off."""
    pods_by_size = Counter(frozenset(request.items()) for request in requests)
    oversized = [size for size in pods_by_size if not any(_has_room(node, size) for node in nodes)]
    placeable_pods = len(requests) - sum(pods_by_size[size] for size in oversized)
    if placeable_pods >= count:
        return ()
    amounts = [(resource, amount) for size in oversized for resource, amount in size]
    on_no_node = {resource for resource, amount in amounts if all(amount > node.get(resource, 0) for node in nodes)}
    return tuple(sorted(on_no_node or {resource for resource, _ in amounts}))


def _has_room(node: Mapping[str, int], size: frozenset[tuple[str, int]]) -> bool:
    return all(amount <= node.get(resource, 0) for resource, amount in size)
