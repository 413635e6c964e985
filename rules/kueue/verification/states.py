"""The states that Kueue may have seen when it decided.

Kueue decides a moment before it writes. It learns of releases late, and counts its own admissions before they are
written. So the state just before the victim was written is the likeliest, but not the only one.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ..chance import Chance
from ..scheduling.decision import Decision, decide, retries
from ..scheduling.requests import uses_topology
from ..setup import Setup
from ..snapshot import Snapshot
from ..workloads import Demand, Holding, RecordedHolding, as_growth, demand_of
from .evidence import Evidence, Preemptor
from .overlaps import second_tries

FEW_THROWS = 6  # how often a decision that is left to chance is tried


class State(NamedTuple):
    """One reading of the evidence: a version of Kueue, what was held, and a preemptor."""

    snapshot: Snapshot
    demand: Demand

    @property
    def may_be_decided_again(self) -> bool:
        """Whether this Kueue does so when an earlier head of the cycle gets in the way."""
        behaviour = self.snapshot.behaviour
        return behaviour.recomputes_overlaps or (behaviour.recomputes_places and uses_topology(*self))

    def possible_decisions(self, throws: int) -> Iterator[Decision]:
        for seed in (None, *range(throws)):
            snapshot = self.snapshot.left_to(Chance(seed))
            first = decide(snapshot, self.demand)
            yield first
            yield from retries(snapshot, first)
            if not snapshot.chance.has_mattered:
                return


class PlausibleState(NamedTuple):
    """A state in which the victim holds quota."""

    snapshot: Snapshot
    demand: Demand
    victim: Holding

    def run(self) -> Decision:
        """Kueue's first decision, unless only a retry on later flavors, or other luck, chooses this victim."""
        decisions = State(self.snapshot, self.demand).possible_decisions(FEW_THROWS)
        first = next(decisions)
        return next((decision for decision in chain([first], decisions) if decision.reason_for(self.victim.uid)), first)

    def reason(self) -> str | None:
        """Why the rules preempt the victim in this state, or None if they do not."""
        return self.run().reason_for(self.victim.uid)


def with_victim(states: Iterable[State], uid: str) -> Iterator[PlausibleState]:
    for snapshot, demand in states:
        if victim := snapshot.holdings.get(uid):
            yield PlausibleState(snapshot, demand, victim)


def recorded_states(evidence: Evidence) -> Iterator[State]:
    """The state as it was recorded, for each workload that may be the preemptor."""
    for suspect in evidence.suspects:
        yield from states_of(evidence, evidence.setup, evidence.holders, suspect)


def states_with_other_holders(evidence: Evidence, preemptor: Preemptor) -> Iterator[State]:
    for _, holders in evidence.other_holders():
        yield from states_of(evidence, evidence.setup, holders, preemptor)


def states_before_an_edit(evidence: Evidence) -> Iterator[State]:
    for setup, as_it_was in evidence.other_settings():
        yield from states_of(evidence, setup, evidence.holders, as_it_was)


def states_under_other_gates(evidence: Evidence, preemptor: Preemptor) -> Iterator[State]:
    """The recorded state, with each feature gate switched in turn."""
    return states_of(evidence, evidence.setup, evidence.holders, preemptor, other_gates=True)


def states_of(
    evidence: Evidence, setup: Setup, holders: list[RecordedHolding], preemptor: Preemptor, other_gates: bool = False
) -> Iterator[State]:
    """One state for each way in which this Kueue may behave, if the preemptor's queue is known."""
    behaviours = (setup.behaviours_under_any_gates if other_gates else setup.behaviours)(evidence.wording)
    if not other_gates and (preemptor.state.priority.boost or any(holder.boost for holder in holders)):
        behaviours += setup.behaviours_with("PriorityBoost", evidence.wording)  # Nobody sets a boost for nothing.
    others = [holder for holder in holders if holder.uid != preemptor.uid]
    for snapshot in evidence.snapshots.of(
        setup, behaviours, others, evidence.readings, evidence.nodes, preemptor.queue
    ):
        if demand := _demand(snapshot, preemptor):
            yield State(snapshot, demand)


def within_the_cycle(evidence: Evidence, state: State) -> Iterator[State]:
    """What earlier heads may have made of this state, in a Kueue that then decides again."""
    if state.may_be_decided_again:
        snapshot, demand = state
        waiting = (head for head in evidence.other_heads if head.uid not in snapshot.holdings)
        others = [other for head in waiting if (other := _demand(snapshot, head))]
        yield from map(State._make, second_tries(snapshot, demand, others))


def _demand(snapshot: Snapshot, waiting: Preemptor) -> Demand | None:
    queue = snapshot.forest.queues.get(waiting.queue)
    if queue is None:
        return None
    demand = demand_of(waiting.uid, waiting.state, queue, snapshot.behaviour, snapshot.setup.options)
    return as_growth(demand, waiting.running_slice)
