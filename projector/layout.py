"""A scheduler's queues at one moment, in the terms that usage and reports need of any scheduler."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..events.facts.values import Amounts, Quota
from ..rules.terms import FlavorResource, Use

# What a workload requests, in parts. Each part is some amounts, and the flavors of which any one would do for them.
Asks = Sequence[tuple[Amounts, tuple[str, ...]]]


class Allotment(NamedTuple):
    """One queue's place in the tree, and its quota."""

    parent: str | None
    pool: str | None  # Queues of one pool lend to each other. In Kueue it is the root cohort.
    quotas: Mapping[FlavorResource, Quota]
    kept: Use  # what it never lends


class Layout(NamedTuple):
    # The queues that take workloads, by name.
    queues: Mapping[str, Allotment]
    # The parent of each cohort, or parent queue, above them.
    parents: Mapping[str, str | None]
    # Quota that belongs to none of those queues: the pool that has it, the resource and the amount.
    unowned: Sequence[tuple[str, FlavorResource, int]]
    # Given a namespace and the queue that a workload names, this gives the queue that it waits in.
    route: Callable[[str, str], str | None]
    # Given a queue and a span's `asked`, this gives the requests. None if that queue cannot admit them.
    asks: Callable[[str, str], Asks | None]

    def under(self, name: str) -> set[str]:
        """A cohort, or parent queue, and all those below it."""
        subtree = {name}
        while children := {child for child, parent in self.parents.items() if parent in subtree} - subtree:
            subtree |= children
        return subtree
