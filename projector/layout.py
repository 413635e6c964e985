"""A scheduler's queues at one moment, in the terms that usage and reports need of any scheduler."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..events.facts.values import Amounts, Quota
from ..rules.terms import FlavorResource, Use

Asks = Sequence[tuple[Amounts, tuple[str, ...]]]  # each with the flavors that would do


class Allotment(NamedTuple):
    parent: str | None
    pool: str | None  # Queues of one pool lend to each other.
    quotas: Mapping[FlavorResource, Quota]
    kept: Use  # what it never lends


class Layout(NamedTuple):
    queues: Mapping[str, Allotment]  # those that take workloads
    parents: Mapping[str, str | None]  # of the nodes above them
    unowned: Sequence[tuple[str, FlavorResource, int]]  # what each pool has beyond its queues' own
    route: Callable[[str, str], str | None]  # from a namespace and the queue that a workload names
    asks: Callable[[str, str], Asks | None]  # of a queue, from a span's `asked`. None if it cannot be admitted.

    def under(self, name: str) -> set[str]:
        """A node above the queues, and those below it."""
        found = {name}
        while more := {child for child, parent in self.parents.items() if parent in found} - found:
            found |= more
        return found
