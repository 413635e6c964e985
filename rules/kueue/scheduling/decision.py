"""Kueue's decision about one head of a queue: its flavors, and its victims if it needs any."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import NamedTuple

from ..preemption.candidates import Search
from ..preemption.search import search
from ..snapshot import Snapshot
from ..workloads import Demand, FlavorAssignment, PodSetRequest
from .flavors import GroupRequest, Mode, group_requests, place

MOST_CHOICES = 64


class Decision(NamedTuple):
    asked: tuple[GroupRequest, ...]
    assignment: FlavorAssignment
    mode: Mode
    height: int
    search: Search

    @property
    def succeeds(self) -> bool:
        return self.mode == Mode.FIT or bool(self.search.targets)

    def reason_for(self, uid: str) -> str | None:
        return next((target.reason for target in self.search.targets if target.holding.uid == uid), None)


def decide(snapshot: Snapshot, demand: Demand) -> Decision:
    """Only if the whole workload can neither fit nor preempt is a smaller count tried."""
    whole = decide_among(snapshot, demand, group_requests(snapshot, demand))
    spare = sum(map(_spare_pods, demand.pod_sets))
    if whole.succeeds or not spare or not snapshot.behaviour.partial_admission:
        return whole

    def reduced(by: int) -> Decision:
        pod_sets = tuple(shrunk(part, part.pods - _spare_pods(part) * by // spare) for part in demand.pod_sets)
        smaller = demand._replace(pod_sets=pod_sets)
        return decide_among(snapshot, smaller, group_requests(snapshot, smaller))

    least = bisect_left(range(spare + 1), True, key=lambda by: reduced(by).succeeds)
    return reduced(least) if least <= spare else whole


def decide_among(snapshot: Snapshot, demand: Demand, asked: tuple[GroupRequest, ...]) -> Decision:
    assignment, mode, height = place(snapshot, demand, asked)
    return Decision(
        asked, assignment, mode, height, search(snapshot, assignment) if Mode.NO_FIT < mode < Mode.FIT else Search()
    )


def retries(snapshot: Snapshot, demand: Demand) -> Iterator[Decision]:
    """The first decision, then those of a retry. A retry resumes at a later flavor, which no object shows."""
    yield (first := decide(snapshot, demand))
    for asked in islice(_narrowed(first.asked, lambda flavors, index: flavors[index:]), 1, None):
        yield decide_among(snapshot, first.assignment.demand, asked)


def each_flavor(asked: tuple[GroupRequest, ...]) -> Iterator[tuple[GroupRequest, ...]]:
    """Every way to pin one flavor for each ask."""
    return _narrowed(asked, lambda flavors, index: flavors[index : index + 1])


def _narrowed(
    asked: tuple[GroupRequest, ...], cut: Callable[[tuple[str, ...], int], tuple[str, ...]]
) -> Iterator[tuple[GroupRequest, ...]]:
    options = ([GroupRequest(ask.amounts, cut(ask.flavors, i)) for i in range(len(ask.flavors) or 1)] for ask in asked)
    return islice(product(*options), MOST_CHOICES)


def _spare_pods(part: PodSetRequest) -> int:
    return 0 if part.pod_set.min_count is None else max(0, part.pods - part.pod_set.min_count)


def shrunk(part: PodSetRequest, count: int) -> PodSetRequest:
    return PodSetRequest(
        part.pod_set, count, {name: total // (part.pods or 1) * count for name, total in part.totals.items()}
    )
