"""The dominant resource share, by which fair sharing compares queues and cohorts."""

import math
from functools import lru_cache
from typing import NamedTuple

from ..versions import Behaviour
from .ledger import Ledger
from .tree import ResourceNode

LARGEST = 2**63 - 1


class Share(NamedTuple):
    """A borrower of weight zero is above all others. Two of them compare by their unweighted value."""

    infinite: bool
    value: float

    @property
    def displayed(self) -> int:
        """As in Kueue's `status.fairSharing.weightedShare`."""
        return LARGEST if self.infinite else math.ceil(self.value)


NO_SHARE = Share(False, 0)


def share(ledger: Ledger, node: ResourceNode, behaviour: Behaviour) -> Share:
    if node.parent is None:
        return NO_SHARE
    weight = node.spec.weight
    if weight == 0 and behaviour.zero_weight_always_highest:
        return Share(True, 0)
    borrowed: dict[str, int] = {}
    for key, used in ledger.use(node).items():
        if (excess := used - node.subtree.get(key, 0)) > 0:
            borrowed[key[1]] = borrowed.get(key[1], 0) + excess
    if not borrowed:
        return NO_SHARE
    lendable = _lendable(node.parent, behaviour.tree_shares)
    pod_sets = [(amount, lendable[resource]) for resource, amount in borrowed.items() if lendable.get(resource)]
    if behaviour.integer_shares:
        whole = max((amount * 1000 // total for amount, total in pod_sets), default=0)
        if weight == 0:
            return Share(True, 0)
        return Share(False, max(whole * 1000 // math.ceil(round(weight * 1000, 6)), behaviour.small_borrowers_count))
    # Kueue compares unrounded floats, so the order of operations matters.
    ratio = max((amount * 1000.0 / total for amount, total in pod_sets), default=0.0)
    return Share(False, ratio / weight) if weight else Share(ratio > 0, ratio)


@lru_cache(maxsize=4096)
def _lendable(cohort: ResourceNode, from_whole_tree: bool) -> dict[str, int]:
    totals: dict[str, int] = {}
    for (_, resource), amount in (cohort.potential if from_whole_tree else cohort.subtree).items():
        totals[resource] = totals.get(resource, 0) + amount
    return totals
