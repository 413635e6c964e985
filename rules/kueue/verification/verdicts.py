"""Judges a preemption. The reason is derived from the state alone, and only then held against Kueue's."""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, tee
from typing import Literal, NamedTuple, Protocol

from ....events.facts.kueue.state import WorkloadState
from ...terms import Verdict
from ..preemption.candidates import IN_COHORT, IN_QUEUE, REASONS
from ..scheduling.decision import Decision, retries
from ..scheduling.flavors import asks, uses_topology
from ..setup import Setup
from ..snapshot import Snapshot, snapshot_of
from ..versions import with_other_gates
from ..waiting.messages import read_pending
from ..workloads import Demand, Held, Holding, demand_of
from .allowed import agrees, allowed_by_policy, allowed_by_state

Obstacle = Literal[
    "seen-afterwards",
    "pruned",
    "preemptor-unknown",
    "queues-not-recorded",
    "admission-not-recorded",
    "unknown-reason",
    "topology",
    "elastic",
    "resource-claims",
    "admission-fair-sharing",
    "version",
    "fair-sharing-unknown",
    "requests-unconfirmed",
    "recording-gap",
    "queues-not-watched",
    "cohorts-not-recorded",
    "gates-unknown",
    "usage-differs",
]

_MOST_HOLDERS = 10_000  # over all the states in which a run that cannot be exact any more is looked for


class Preemptor(NamedTuple):
    uid: str
    state: WorkloadState
    queue: str


class Case(Protocol):
    """What was recorded around a preemption. It does not include the reported reason."""

    victim_uid: str
    wording: str | None
    is_observed: bool
    setup: Setup

    @cached_property
    def holders(self) -> list[Held]: ...
    @cached_property
    def preemptor(self) -> Preemptor | None: ...
    @cached_property
    def preemptor_message(self) -> str: ...
    @cached_property
    def suspects(self) -> list[Preemptor]: ...
    def other_holders(self) -> Iterator[list[Held]]: ...
    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]: ...
    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None: ...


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


class Judgement(NamedTuple):
    verdict: Verdict
    derived_reason: str | None = None
    obstacle: Obstacle | None = None


def judge(case: Case, reported: str | None) -> Judgement:
    if not case.is_observed:
        return Judgement("unverifiable", obstacle="seen-afterwards")
    derived, is_exact = derive(case)
    if reported not in (None, IN_COHORT, *REASONS):
        return Judgement("unverifiable", derived, "unknown-reason")
    if case.preemptor is None:
        return Judgement("unverifiable", derived, "preemptor-unknown")
    if derived and is_exact and agrees(reported, derived):
        return Judgement("reproduced", derived)
    recorded = list(recorded_trials(case))
    if not recorded:
        is_held = any(held.uid == case.victim_uid for held in case.holders)
        return Judgement("unverifiable", None, "queues-not-recorded" if is_held else "admission-not-recorded")
    for_policy, for_state = tee(chain(recorded, _other_trials(case)))
    by_policy = any(agrees(reported, reason) for each in for_policy for reason in allowed_by_policy(*each))
    if by_policy and (obstacle := _beyond_quota(recorded[0], case.preemptor.state)):
        return Judgement("unverifiable", derived, obstacle)
    if by_policy and any(agrees(reported, reason) for each in for_state for reason in _allowed(each)):
        return Judgement("consistent", derived)
    # The message's own paths show whether there was one queue or two, whatever else we may have missed.
    is_plain = case.wording == "paths" and (reported == IN_QUEUE) != (
        recorded[0].victim.queue is recorded[0].demand.queue
    )
    if not is_plain and (obstacle := _doubt(case, case.preemptor, reported, recorded, use_matters=by_policy)):
        return Judgement("unverifiable", derived, obstacle)
    return Judgement("contradicted", None if derived and agrees(reported, derived) else derived)


def derive(case: Case) -> tuple[str | None, bool]:
    """The reason, and whether a run on exactly the recorded state gave it."""
    if case.preemptor is None:  # Any of the waiting workloads may have done it, so they have to agree.
        reasons = {reason for each in recorded_trials(case) if (reason := each.reason())}
        return reasons.pop() if len(reasons) == 1 else None, False
    if found := rerun(case):
        return found.reason, found.is_exact
    for allowed in (allowed_by_state, allowed_by_policy):
        if len(reasons := {reason for each in recorded_trials(case) for reason in allowed(*each)}) == 1:
            return reasons.pop(), False
    return None, False


def rerun(case: Case) -> Rerun | None:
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
        for plausible in _trials(case, case.setup, holders, case.preemptor):
            runs.append((plausible, decision := plausible.run()))
            if reason := decision.reason_for(case.victim_uid):
                if is_open and (index == 0 or _may_have_seen(case, plausible, decision)):
                    return Rerun(plausible, decision, reason, is_exact=True)
                nearest = nearest or Rerun(plausible, decision, reason, is_exact=False)
        is_open = is_open and not any(_may_have_seen(case, *run) for run in runs)
        if not is_open and (nearest or index * len(holders) > _MOST_HOLDERS):
            break
    return nearest


def _may_have_seen(case: Case, plausible: PlausibleState, decision: Decision) -> bool:
    if all(target.holding.evicted for target in decision.search.targets):
        return False
    said = read_pending(case.preemptor_message)
    if not said.victims or len(plausible.demand.parts) > 1:
        return True
    amounts = {name: amount for ask in decision.asked for name, amount in ask.amounts.items()}
    free = plausible.snapshot.ledger.available
    return all(
        amounts.get(key[1], 0) - free(plausible.demand.queue, key) == short for key, short in said.shortfalls.items()
    )


def _views(case: Case) -> Iterator[list[Held]]:
    yield case.holders
    yield from case.other_holders()


def recorded_trials(case: Case) -> Iterator[PlausibleState]:
    for suspect in case.suspects:
        yield from _trials(case, case.setup, case.holders, suspect)


def _other_trials(case: Case) -> Iterator[PlausibleState]:
    if case.preemptor:
        for holders in case.other_holders():
            yield from _trials(case, case.setup, holders, case.preemptor)
        for setup, preemptor in case.other_settings():
            yield from _trials(case, setup, case.holders, preemptor)


def _trials(
    case: Case, setup: Setup, holders: list[Held], preemptor: Preemptor, other_gates: bool = False
) -> Iterator[PlausibleState]:
    known = setup.behaviours(case.wording)
    for behaviour in (other for each in known for other in with_other_gates(each)) if other_gates else known:
        snapshot = snapshot_of(setup, behaviour, (held for held in holders if held.uid != preemptor.uid))
        queue, victim = snapshot.forest.queues.get(preemptor.queue), snapshot.holdings.get(case.victim_uid)
        if queue and victim:
            yield PlausibleState(
                snapshot, demand_of(preemptor.uid, preemptor.state, queue, behaviour, setup.options), victim
            )


def _allowed(plausible: PlausibleState) -> Iterator[str]:
    yield from allowed_by_state(*plausible)
    if reason := plausible.reason():
        yield reason


def _beyond_quota(plausible: PlausibleState, preemptor: WorkloadState) -> Obstacle | None:
    snapshot, demand, _ = plausible
    has_choice = any(len(ask.flavors) > 1 for ask in asks(snapshot, demand))
    found: dict[Obstacle, object] = {
        "topology": uses_topology(snapshot, demand),
        "elastic": preemptor.terms.replaces,
        "resource-claims": any(each.has_claims for each in preemptor.size.pod_sets) and not preemptor.computed.totals,
        "admission-fair-sharing": demand.policy.admission_mode == "UsageBasedAdmissionFairSharing",
        "version": has_choice and not snapshot.behaviour.known_flavor_ranking,
    }
    return next((obstacle for obstacle, applies in found.items() if applies), None)


def _doubt(
    case: Case, preemptor: Preemptor, reported: str | None, recorded: list[PlausibleState], use_matters: bool
) -> Obstacle | None:
    """An alarm must never be false."""
    if not all(plausible.snapshot.behaviour.well_known for plausible in recorded):
        return "version"
    if not case.setup.fair_sharing_known:
        return "fair-sharing-unknown"
    roots = {recorded[0].demand.queue.root, recorded[0].victim.queue.root}
    if len(roots) > 1 and not any(root.is_queue for root in roots) and any(root.implicit for root in roots):
        return "cohorts-not-recorded"
    gated = () if case.setup.options_given else _trials(case, case.setup, case.holders, preemptor, other_gates=True)
    if any(agrees(reported, reason) for each in gated for reason in _allowed(each)):
        return "gates-unknown"
    if use_matters and not preemptor.state.computed.totals:
        return "requests-unconfirmed"
    tree = [node.name for node in recorded[0].demand.queue.root.walk() if node.is_queue]
    return case.doubt([*tree, recorded[0].victim.queue.name], use_matters)
