"""Runs the rules again on each state that Kueue may have seen, once for all the victims of a decision."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice, tee
from typing import Generic, NamedTuple, TypeVar

from ...terms import Use
from ..quota.ledger import Ledger
from ..scheduling.decision import Decision
from ..scheduling.requests import group_requests
from ..snapshot import Snapshot
from ..waiting.messages import Statement
from ..workloads import Demand, Holding, RecordedHolding
from .allowed import AllowedByState
from .evidence import Evidence
from .states import FEW_THROWS, PlausibleState, State, recorded_states, states_of, with_victim, within_the_cycle

_MOST_DECISIONS = 400  # that are tried for one victim
_FARTHEST_CYCLE = 2  # Within a cycle there are many states, so only those of the nearest holders are tried.
_THROWS = 48  # how often a decision that is left to chance is tried in the recorded state
Item = TypeVar("Item")


class Rerun(NamedTuple):
    """A run of our rules that chooses the victim."""

    plausible: PlausibleState
    decision: Decision
    reason: str
    is_exact: bool  # The state was picked without regard to who the victim was.


class _OnDemand(Generic[Item]):
    """Can be gone through again and again. Each item is worked out once, when it is first reached."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._items = iter(items)

    def __iter__(self) -> Iterator[Item]:
        self._items, from_the_start = tee(self._items)
        return from_the_start


class _Outcome(NamedTuple):
    decision: Decision
    reasons: dict[str, str]  # by the victim's UID
    is_possible: bool  # See `_may_have_seen`.


class _Trial(NamedTuple):
    """A state, with each decision that Kueue may have made in it. There are none if its message rules the state out."""

    state: State
    distance: int  # from the recorded one
    is_recorded: bool
    outcomes: Iterable[_Outcome]
    later: Iterable["_Trial"] = ()  # what earlier heads of the cycle may have made of it


class Reruns:
    """Nothing that is worked out here depends on who the victim was, so each victim finds the last one's work done."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._recorded = _OnDemand(recorded_states(evidence))
        self._trials = _OnDemand(_nearest_first(evidence, self._recorded))
        self._allowed: dict[Snapshot, AllowedByState] = {}

    def recorded(self, victim_uid: str) -> Iterator[PlausibleState]:
        return with_victim(self._recorded, victim_uid)

    def allowed_by_state(self, snapshot: Snapshot, demand: Demand, victim: Holding) -> list[str]:
        """What a recorded state allows is kept. The others are many, and made afresh for each victim."""
        allowed = self._allowed.get(snapshot) or AllowedByState(snapshot, demand)
        if any(snapshot is state.snapshot for state in self._recorded):
            self._allowed[snapshot] = allowed
        return allowed.reasons_for(victim)

    def is_out_of_reach(self, victim_uid: str) -> bool:
        """Whether it is in another tree than the preemptor whoever held what, as where Cohorts were not recorded."""
        state = next(self.recorded(victim_uid), None)
        if state is None or state.victim.queue.root is state.demand.queue.root:
            return False
        queues = map(state.snapshot.forest.queues.get, self.evidence.queues_held_in(victim_uid))
        return all(queue.root is not state.demand.queue.root for queue in queues if queue)

    def choosing(self, victim_uid: str) -> Rerun | None:
        """Looks for a state in which the rules choose the victim, from the recorded one outwards.

        Trying states until one gives the right answer would prove little. So a rerun is exact only if every nearer
        state is ruled out on other grounds. See `_may_have_seen`. States that are equally near count alike.
        """
        if self.is_out_of_reach(victim_uid):
            return None
        fallback: Rerun | None = None
        nearest_possible = math.inf  # the distance of the first state that was not ruled out
        outcomes = ((trial, outcome) for trial in self._trials_with(victim_uid) for outcome in trial.outcomes)
        for trial, (decision, reasons, is_possible) in islice(outcomes, _MOST_DECISIONS):
            can_be_exact = trial.distance <= nearest_possible
            if fallback and not can_be_exact:
                break
            if is_possible:
                nearest_possible = min(nearest_possible, trial.distance)
            if reason := reasons.get(victim_uid):
                (plausible,) = with_victim([trial.state], victim_uid)
                if can_be_exact and is_possible:
                    return Rerun(plausible, decision, reason, is_exact=True)
                # The recorded state needs no witness. But one that Kueue's message bears out says more.
                fallback = fallback or Rerun(plausible, decision, reason, is_exact=trial.is_recorded)
        return fallback

    def _trials_with(self, victim_uid: str) -> Iterator[_Trial]:
        def has_victim(trial: _Trial) -> bool:
            return victim_uid in trial.state.snapshot.holdings

        for of_same_holders in self._trials:
            trials = list(filter(has_victim, of_same_holders))
            yield from trials
            yield from filter(has_victim, chain.from_iterable(trial.later for trial in trials))


def _nearest_first(evidence: Evidence, recorded: Iterable[State]) -> Iterator[list[_Trial]]:
    """The trials of each set of holders. The other holders are costly to work out, and seldom needed."""
    preemptor = evidence.preemptor
    if preemptor is None or not evidence.is_observed:
        return
    told = evidence.told_preemptor
    yield [_trial(evidence, state, 0, is_recorded=True) for state in recorded]

    # Most other holders are ruled out by their ledger alone, which spares making their snapshots.
    requested = [(state, _requested(state)) for state in recorded]
    may_shrink, has_cycle = any(map(_may_shrink, recorded)), any(state.may_be_decided_again for state in recorded)

    def is_borne_out(holders: list[RecordedHolding]) -> bool:
        others = [holder for holder in holders if holder.uid != preemptor.uid]
        return any(_lacks_as_told(told, state, asked, state.snapshot.ledger_of(others)) for state, asked in requested)

    for distance, holders in evidence.other_holders():
        if may_shrink or (has_cycle and distance <= _FARTHEST_CYCLE) or is_borne_out(holders):
            yield [
                _trial(evidence, state, distance) for state in states_of(evidence, evidence.setup, holders, preemptor)
            ]


def _trial(evidence: Evidence, state: State, distance: int, is_recorded: bool = False) -> _Trial:
    told = evidence.told_preemptor
    is_tried = is_recorded or _is_worth_trying(told, state)
    outcomes = _outcomes(told, state, _THROWS if is_recorded else FEW_THROWS) if is_tried else ()
    later = (
        _Trial(later, distance, False, _outcomes(told, later, FEW_THROWS))
        for later in (within_the_cycle(evidence, state) if distance <= _FARTHEST_CYCLE else ())
        if _is_worth_trying(told, later)
    )
    return _Trial(state, distance, is_recorded, outcomes, _OnDemand(later))


def _outcomes(told: Statement, state: State, throws: int) -> Iterable[_Outcome]:
    def outcome(decision: Decision) -> _Outcome:
        return _Outcome(decision, decision.reasons(), _may_have_seen(told, state, decision))

    return _OnDemand(map(outcome, state.possible_decisions(throws)))


def _is_worth_trying(told: Statement, state: State) -> bool:
    return _may_shrink(state) or _lacks_as_told(told, state, _requested(state), state.snapshot.ledger)


def _may_shrink(state: State) -> bool:
    """What it lacks then depends on the decision."""
    return any(pod_set.spare_pods for pod_set in state.demand.pod_sets)


def _may_have_seen(told: Statement, state: State, decision: Decision) -> bool:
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
    if not told.shortfalls.keys() >= set(decision.short):
        return False
    as_decided = state._replace(demand=decision.assignment.demand)
    return _lacks_as_told(told, as_decided, _requested(as_decided), state.snapshot.ledger)


def _requested(state: State) -> Use:
    """Of each flavor that suits the preemptor."""
    return {
        (flavor, resource): amount
        for request in group_requests(*state)
        for flavor in request.flavors
        for resource, amount in request.amounts.items()
    }


def _lacks_as_told(told: Statement, state: State, requested: Use, ledger: Ledger) -> bool:
    """Whether the ledger has the shortfalls of Kueue's message. With several pod sets, those are of no one request."""
    if not told.victims or len(state.demand.pod_sets) > 1:
        return True
    return all(
        requested.get(key, 0) - ledger.available(state.demand.queue, key) == shortfall
        for key, shortfall in told.shortfalls.items()
    )
