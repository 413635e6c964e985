"""Runs the rules again on the recorded state."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from ..scheduling.decision import Decision, retries
from ..setup import Setup
from ..snapshot import Snapshot, snapshot_of
from ..versions import with_other_gates
from ..waiting.messages import read_pending
from ..workloads import Demand, Holding, RecordedHolding, demand_of
from .evidence import Evidence, Preemptor

_MOST_HOLDERS = 10_000  # over all the states in which a run that cannot be exact any more is looked for


class PlausibleState(NamedTuple):
    """One reading of the case: a version of Kueue, a state and a preemptor."""

    snapshot: Snapshot
    demand: Demand
    victim: Holding

    def run(self) -> Decision:
        """The first attempt, unless only a retry on later flavors chooses this victim."""
        first = next(attempts := retries(self.snapshot, self.demand))
        return next((each for each in chain([first], attempts) if each.reason_for(self.victim.uid)), first)

    def reason(self) -> str | None:
        return self.run().reason_for(self.victim.uid)


class Rerun(NamedTuple):
    """A run of our rules that chooses the victim."""

    plausible: PlausibleState
    decision: Decision
    reason: str
    is_exact: bool  # The state was picked without regard to who the victim was.


def rerun(case: Evidence) -> Rerun | None:
    """Kueue decides a moment before it writes, so the state just before the write may not be the one it saw.

    A state is ruled out if Kueue would have evicted nobody in it, or told the preemptor another shortfall.
    Only a run on the nearest state that is left counts as exact.
    """
    if case.preemptor is None or not case.is_observed:
        return None
    nearest: Rerun | None = None
    is_open = True
    for index, holders in enumerate(_views(case)):
        runs: list[tuple[PlausibleState, Decision]] = []
        for plausible in plausible_states(case, case.setup, holders, case.preemptor):
            runs.append((plausible, decision := plausible.run()))
            if reason := decision.reason_for(case.victim_uid):
                if is_open and (index == 0 or _may_have_seen(case, plausible, decision)):
                    return Rerun(plausible, decision, reason, is_exact=True)
                nearest = nearest or Rerun(plausible, decision, reason, is_exact=False)
        is_open = is_open and not any(_may_have_seen(case, *run) for run in runs)
        if not is_open and (nearest or index * len(holders) > _MOST_HOLDERS):
            break
    return nearest


def _may_have_seen(case: Evidence, plausible: PlausibleState, decision: Decision) -> bool:
    if all(target.holding.evicted for target in decision.search.targets):
        return False
    said = read_pending(case.preemptor_message)
    if not said.victims or len(plausible.demand.pod_sets) > 1:
        return True
    amounts = {name: amount for ask in decision.asked for name, amount in ask.amounts.items()}
    free = plausible.snapshot.ledger.available
    return all(
        amounts.get(key[1], 0) - free(plausible.demand.queue, key) == short for key, short in said.shortfalls.items()
    )


def _views(case: Evidence) -> Iterator[list[RecordedHolding]]:
    yield case.holders
    yield from case.other_holders()


def recorded_states(case: Evidence) -> Iterator[PlausibleState]:
    for suspect in case.suspects:
        yield from plausible_states(case, case.setup, case.holders, suspect)


def other_states(case: Evidence) -> Iterator[PlausibleState]:
    if case.preemptor:
        for holders in case.other_holders():
            yield from plausible_states(case, case.setup, holders, case.preemptor)
        for setup, preemptor in case.other_settings():
            yield from plausible_states(case, setup, case.holders, preemptor)


def plausible_states(
    case: Evidence, setup: Setup, holders: list[RecordedHolding], preemptor: Preemptor, other_gates: bool = False
) -> Iterator[PlausibleState]:
    known = setup.behaviours(case.wording)
    for behaviour in (other for each in known for other in with_other_gates(each)) if other_gates else known:
        snapshot = snapshot_of(setup, behaviour, (held for held in holders if held.uid != preemptor.uid))
        queue, victim = snapshot.forest.queues.get(preemptor.queue), snapshot.holdings.get(case.victim_uid)
        if queue and victim:
            yield PlausibleState(
                snapshot, demand_of(preemptor.uid, preemptor.state, queue, behaviour, setup.options), victim
            )
