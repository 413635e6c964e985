"""The states on which Kueue decides a preemptor again, when an earlier head of the same cycle took its victim or place.

Such a state exists only within that cycle. Nothing says who the earlier heads were, so each few of them are tried.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from ..scheduling.decision import Decision, decide, retries
from ..scheduling.heads import held_back, in_order
from ..scheduling.turns import Turns
from ..snapshot import Snapshot
from ..workloads import Demand

_MOST_EARLIER_HEADS = 4
_MOST_COMBINATIONS = 400


def second_tries(snapshot: Snapshot, demand: Demand, others: Sequence[Demand]) -> Iterator[tuple[Snapshot, Demand]]:
    """`others` are the workloads that may have been the heads of the other queues, the likeliest first."""
    first = decide(snapshot, demand)
    own_decisions = [decision for decision in (first, *retries(snapshot, first)) if decision.search.targets]
    if not own_decisions:
        return
    decisions = (decide(snapshot, other) for other in others if other.queue is not demand.queue)
    heads = [head for head in decisions if any(held_back(snapshot, head).values())]
    takes_victims = not first.assignment.to_place  # A place can be taken without any.
    for earlier in islice(_possible_earlier_heads(heads, takes_victims), _MOST_COMBINATIONS):
        turns = Turns(snapshot)
        if any(turns.take(head)[1] == "skipped" for head in in_order(snapshot, earlier)):
            continue  # It comes to the same as a smaller combination.
        tries = filter(None, map(turns.second_try, own_decisions))
        yield from {again.allowed_flavors: (afterwards, again) for afterwards, again in tries}.values()


def _possible_earlier_heads(heads: list[Decision], takes_victims: bool) -> Iterator[tuple[Decision, ...]]:
    """At most one for each queue, and with `takes_victims` at least one that has some. The fewest come first."""
    for count in range(1, _MOST_EARLIER_HEADS + 1):
        for some in combinations(heads, count):
            has_victims = any(head.search.targets for head in some)
            if (has_victims or not takes_victims) and len({head.assignment.demand.queue for head in some}) == count:
                yield some
