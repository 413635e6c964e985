"""Where the pods of a failed node can go, while the workload's other pods run on. Kueue preempts nothing for that."""

from typing import NamedTuple

from .domains import Path
from .pods import Place, PodsToPlace
from .room import Room


class Vacancy(NamedTuple):
    """The pods that a failed node has left without a place, and the room that there is for them."""

    pods: int
    fitting: int
    level: str | None  # of the domain that they have to stay in, if there is one
    domain: Path


def vacancy(room: Room, pods: PodsToPlace, place: Place, failed_node: str) -> Vacancy | None:
    """None if the pod set had nothing on that node, or our rules cannot tell. Mirrors `findReplacementAssignment`."""
    tree = pods.tree
    lost = sum(count for leaf, count in place.leaves if leaf == (failed_node,))
    paths = [tree.path_of(leaf) for leaf, _ in place.leaves if leaf != (failed_node,)]
    breaks_a_slice = any(lost % layer.size for layer in pods.request.slices)
    if not lost or None in paths or breaks_a_slice:
        return None
    counts = room.counts(pods).levels
    size = pods.slice_sizes[0]
    if not pods.request.required:
        return Vacancy(lost, size * sum(count.slices for count in counts[0]), None, ())
    if not paths:  # It was the only node, so any one domain will do.
        return Vacancy(lost, size * max(count.slices for count in counts[pods.level]), None, ())
    # Mirrors `requiredReplacementDomain`.
    domain = (paths[0] or ())[: pods.level + 1]
    fitting = size * counts[pods.level][tree.paths[pods.level].index(domain)].slices
    return Vacancy(lost, fitting, pods.request.required, domain)
