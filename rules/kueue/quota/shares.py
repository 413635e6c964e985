"""The dominant resource share, by which fair sharing compares queues and cohorts.

Kueue has this in pkg/cache/scheduler/fair_sharing.go.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from ...terms import Use
from ..versions import Behaviour
from .ledger import Ledger
from .tree import ResourceNode

LARGEST = 2**63 - 1


class Share(NamedTuple):
    """A share that sorts as `CompareDRS` does.

    A borrower of weight zero is `infinite`, and so above all others. Two of them compare by their unweighted value.
    """

    infinite: bool
    value: float

    @property
    def finite(self) -> float | None:
        return None if self.infinite else self.value

    @property
    def displayed(self) -> int:
        """The number in `status.fairSharing.weightedShare`. Mirrors `roundedWeightedShare`."""
        return LARGEST if self.infinite else math.ceil(self.value)


class Dominant(NamedTuple):
    """What a node borrows of one resource on each flavor, and how much of it there is to borrow."""

    resource: str
    borrowed: Use
    lendable: int


NO_SHARE = Share(infinite=False, value=0)
_INFINITE = Share(infinite=True, value=0)


def share(ledger: Ledger, node: ResourceNode, behaviour: Behaviour) -> Share:
    """The largest part, in thousandths, that the node borrows of any resource, divided by the node's weight.

    Only borrowing counts: a node within its quota has no share, however much it uses. Mirrors `dominantResourceShare`.
    """
    if node.parent is None:
        return NO_SHARE
    weight = node.spec.weight
    if weight == 0 and behaviour.zero_weight_always_highest:
        return _INFINITE
    # Flavors are added up, but spare quota in one does not make up for borrowing in another.
    borrowed: dict[str, int] = {}
    for (_, resource), excess in _excess(ledger, node).items():
        borrowed[resource] = borrowed.get(resource, 0) + excess
    if not borrowed:
        return NO_SHARE
    lendable = _lendable(node.parent, behaviour.tree_shares)
    fractions = [(amount, lendable[resource]) for resource, amount in borrowed.items() if lendable.get(resource)]
    if behaviour.integer_shares:
        return _integer_share(fractions, weight, behaviour)
    # Kueue compares unrounded floats, so the order of operations matters.
    ratio = max((amount * 1000.0 / total for amount, total in fractions), default=0.0)
    return Share(False, ratio / weight) if weight else Share(ratio > 0, ratio)


def dominant_resource(ledger: Ledger, node: ResourceNode, behaviour: Behaviour) -> Dominant | None:
    """The resource that gives the node its share. None if it borrows nothing."""
    if node.parent is None:
        return None
    excess, lendable = _excess(ledger, node), _lendable(node.parent, behaviour.tree_shares)
    candidates = [
        Dominant(resource, {key: amount for key, amount in excess.items() if key[1] == resource}, lendable[resource])
        for resource in sorted({resource for _, resource in excess if lendable.get(resource)})
    ]
    return max(candidates, key=lambda candidate: sum(candidate.borrowed.values()) / candidate.lendable, default=None)


def _excess(ledger: Ledger, node: ResourceNode) -> Use:
    quota = node.subtree
    return {key: excess for key, used in ledger.use(node).items() if (excess := used - quota.get(key, 0)) > 0}


def _integer_share(fractions: list[tuple[int, int]], weight: float, behaviour: Behaviour) -> Share:
    """Rounds down twice, as `dominantResourceShare` in pkg/cache/clusterqueue.go of v0.10.1 does."""
    if weight == 0:
        return _INFINITE
    ratio = max((amount * 1000 // total for amount, total in fractions), default=0)
    milli_weight = math.ceil(round(weight * 1000, 6))
    lowest_share = 1 if behaviour.small_borrowers_count else 0
    return Share(False, max(ratio * 1000 // milli_weight, lowest_share))


@lru_cache(maxsize=4096)
def _lendable(cohort: ResourceNode, from_whole_tree: bool) -> dict[str, int]:
    """What the cohort's children could borrow of each resource, over all flavors. Mirrors `calculateLendable`."""
    quota = cohort.potential if from_whole_tree else cohort.subtree
    lendable: dict[str, int] = {}
    for (_, resource), amount in quota.items():
        lendable[resource] = lendable.get(resource, 0) + amount
    return lendable
