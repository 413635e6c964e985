"""Runs the rules again, on each state that Kueue may have seen when it decided.

Kueue decides a moment before it writes. It learns of releases late, and counts its own admissions before they are
written. So the state just before the victim was written is the likeliest, but not the only one.
"""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from ..chance import Chance
from ..scheduling.decision import Decision, decide, retries
from ..scheduling.requests import group_requests, uses_topology
from ..setup import Setup
from ..snapshot import Snapshot, snapshot_of
from ..waiting.messages import Statement, read_pending
from ..workloads import Demand, Holding, RecordedHolding, as_growth, demand_of
from .evidence import Evidence, OtherHolders, Preemptor
from .overlaps import second_tries

_MOST_DECISIONS = 400  # that one rerun tries
_FARTHEST_CYCLE = 2  # Within a cycle there are many states, so only those of the nearest holders are tried.
_THROWS = 48  # how often a decision that is left to chance is tried in the recorded state
_FEW_THROWS = 6  # and in each of the many others


class PlausibleState(NamedTuple):
    """One reading of the evidence: a version of Kueue, what was held, and a preemptor."""

    snapshot: Snapshot
    demand: Demand
    victim: Holding

    def run(self) -> Decision:
        """Kueue's first decision, unless only a retry on later flavors, or other luck, chooses this victim."""
        decisions = self.possible_decisions(_FEW_THROWS)
        first = next(decisions)
        return next((decision for decision in chain([first], decisions) if decision.reason_for(self.victim.uid)), first)

    def possible_decisions(self, throws: int) -> Iterator[Decision]:
        for seed in (None, *range(throws)):
            snapshot = self.snapshot.left_to(Chance(seed))
            first = decide(snapshot, self.demand)
            yield first
            yield from retries(snapshot, first)
            if not snapshot.chance.has_mattered:
                return

    def reason(self) -> str | None:
        """Why the rules preempt the victim in this state, or None if they do not."""
        return self.run().reason_for(self.victim.uid)


class Rerun(NamedTuple):
    """A run of our rules that chooses the victim."""

    plausible: PlausibleState
    decision: Decision
    reason: str
    is_exact: bool  # The state was picked without regard to who the victim was.


def rerun(evidence: Evidence) -> Rerun | None:
    """Looks for a state in which the rules choose the victim, from the recorded one outwards.

    Trying states until one gives the right answer would prove little. So a rerun is exact only if every nearer state
    is ruled out on other grounds. See `_may_have_seen`. States that are equally near count alike.
    """
    if evidence.preemptor is None or not evidence.is_observed:
        return None
    told = read_pending(evidence.preemptor_message)
    fallback: Rerun | None = None
    nearest_possible = math.inf  # the distance of the first state that was not ruled out
    trials = islice(_trials(evidence, evidence.preemptor, told), _MOST_DECISIONS)
    for distance, is_recorded, state, decision in trials:
        can_be_exact = distance <= nearest_possible
        if fallback and not can_be_exact:
            break
        is_possible = _may_have_seen(told, state, decision)
        if is_possible:
            nearest_possible = min(nearest_possible, distance)
        if reason := decision.reason_for(evidence.victim_uid):
            if can_be_exact and is_possible:
                return Rerun(state, decision, reason, is_exact=True)
            # The recorded state needs no witness. But one that Kueue's message bears out says more.
            fallback = fallback or Rerun(state, decision, reason, is_exact=is_recorded)
    return fallback


class _Trial(NamedTuple):
    distance: int  # of its state from the recorded one
    is_recorded: bool
    state: PlausibleState
    decision: Decision


def _trials(evidence: Evidence, preemptor: Preemptor, told: Statement) -> Iterator[_Trial]:
    """Each decision that Kueue may have made, in the recorded state and in those that its message bears out."""
    for distance, holders in _nearest_first(evidence):
        states = list(_states(evidence, evidence.setup, holders, preemptor))
        later = (later for state in states for later in within_the_cycle(evidence, state))
        for state in chain(states, later if distance <= _FARTHEST_CYCLE else ()):
            is_recorded = holders is evidence.holders and state in states
            may_shrink = any(pod_set.spare_pods for pod_set in state.demand.pod_sets)
            if is_recorded or may_shrink or _lacks_as_told(told, state):
                decisions = state.possible_decisions(_THROWS if is_recorded else _FEW_THROWS)
                yield from (_Trial(distance, is_recorded, state, decision) for decision in decisions)


def recorded_states(evidence: Evidence) -> Iterator[PlausibleState]:
    """The state as it was recorded, for each workload that may be the preemptor."""
    for suspect in evidence.suspects:
        yield from _states(evidence, evidence.setup, evidence.holders, suspect)


def nearby_states(evidence: Evidence) -> Iterator[PlausibleState]:
    """The other states that Kueue may have seen: with other holders, or from before an edit."""
    if evidence.preemptor is None:
        return
    for _, holders in evidence.other_holders():
        yield from _states(evidence, evidence.setup, holders, evidence.preemptor)
    for setup, preemptor in evidence.other_settings():
        yield from _states(evidence, setup, evidence.holders, preemptor)


def states_under_other_gates(evidence: Evidence, preemptor: Preemptor) -> Iterator[PlausibleState]:
    """The recorded state, with each feature gate switched in turn."""
    return _states(evidence, evidence.setup, evidence.holders, preemptor, other_gates=True)


def _nearest_first(evidence: Evidence) -> Iterator[OtherHolders]:
    """The other holders are costly to work out, and seldom needed."""
    yield OtherHolders(0, evidence.holders)
    yield from evidence.other_holders()


def _states(
    evidence: Evidence, setup: Setup, holders: list[RecordedHolding], preemptor: Preemptor, other_gates: bool = False
) -> Iterator[PlausibleState]:
    """One state for each way in which this Kueue may behave, if both the victim and the preemptor's queue are known."""
    behaviours = (setup.behaviours_under_any_gates if other_gates else setup.behaviours)(evidence.wording)
    if not other_gates and (preemptor.state.priority.boost or any(holder.boost for holder in holders)):
        behaviours += setup.behaviours_with("PriorityBoost", evidence.wording)  # Nobody sets a boost for nothing.
    for behaviour in behaviours:
        others = (holder for holder in holders if holder.uid != preemptor.uid)
        snapshot = snapshot_of(setup, behaviour, others, evidence.readings, evidence.nodes)
        demand = _demand(snapshot, preemptor)
        victim = snapshot.holdings.get(evidence.victim_uid)
        if demand and victim:
            yield PlausibleState(snapshot, demand, victim)


def within_the_cycle(evidence: Evidence, state: PlausibleState) -> Iterator[PlausibleState]:
    """What earlier heads may have made of this state, in a Kueue that then decides again."""
    snapshot, demand, victim = state
    behaviour = snapshot.behaviour
    if not (behaviour.recomputes_overlaps or (behaviour.recomputes_places and uses_topology(snapshot, demand))):
        return
    waiting = (head for head in evidence.other_heads if head.uid not in snapshot.holdings)
    others = [other for head in waiting if (other := _demand(snapshot, head))]
    for afterwards, again in second_tries(snapshot, demand, others):
        if victim.uid in afterwards.holdings:
            yield PlausibleState(afterwards, again, victim)


def _demand(snapshot: Snapshot, waiting: Preemptor) -> Demand | None:
    queue = snapshot.forest.queues.get(waiting.queue)
    if queue is None:
        return None
    demand = demand_of(waiting.uid, waiting.state, queue, snapshot.behaviour, snapshot.setup.options)
    return as_growth(demand, waiting.running_slice)


def _may_have_seen(told: Statement, state: PlausibleState, decision: Decision) -> bool:
    """A decision is ruled out if it would have evicted nobody, or if the preemptor was `told` something else."""
    if all(target.holding.evicted for target in decision.search.targets):
        return False
    if not told.victims:
        return True  # The message is not about this decision.
    if told.victims != len(decision.search.targets):
        return False
    if told.topology and decision.assignment.to_place:
        return decision.misfit is not None and told.topology.describes(decision.misfit)
    if len(state.demand.pod_sets) > 1 or not told.shortfalls:
        return True  # Its amounts are not those of the whole request.
    as_decided = state._replace(demand=decision.assignment.demand)
    return told.shortfalls.keys() >= set(decision.short) and _lacks_as_told(told, as_decided)


def _lacks_as_told(told: Statement, state: PlausibleState) -> bool:
    """Whether the state has the shortfalls of Kueue's message. With several pod sets, those are of no one request."""
    snapshot, demand, _ = state
    if not told.victims or len(demand.pod_sets) > 1:
        return True
    requested = {
        (flavor, resource): amount
        for request in group_requests(snapshot, demand)
        for flavor in request.flavors
        for resource, amount in request.amounts.items()
    }
    return all(
        requested.get(key, 0) - snapshot.ledger.available(demand.queue, key) == shortfall
        for key, shortfall in told.shortfalls.items()
    )
