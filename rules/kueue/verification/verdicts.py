"""Judges a preemption. The reason is derived from the state alone, and only then held against Kueue's."""

from collections.abc import Iterable
from itertools import chain, islice, tee
from typing import NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ...terms import Verdict
from ..preemption.reasons import IN_COHORT, IN_QUEUE, REASONS
from ..scheduling.places import is_placement_unknown
from ..scheduling.requests import group_requests, uses_topology
from .allowed import agrees, allowed_by_policy
from .evidence import Obstacle, Preemptor
from .reruns import Reruns
from .states import (
    PlausibleState,
    State,
    states_before_an_edit,
    states_under_other_gates,
    states_with_other_holders,
    with_victim,
    within_the_cycle,
)


class Judgement(NamedTuple):
    verdict: Verdict
    derived_reason: str | None = None
    obstacle: Obstacle | None = None  # It is set if the verdict is "unverifiable".


def judge(reruns: Reruns, victim_uid: str, reported: str | None) -> Judgement:
    """The verdict on the `reported` reason, which is None for a version of Kueue that gives no reason."""
    evidence = reruns.evidence
    if not evidence.is_observed:
        return Judgement("unverifiable", obstacle="seen-afterwards")
    derived, is_exact = _derive(reruns, victim_uid)
    if reported not in (None, IN_COHORT, *REASONS):
        return Judgement("unverifiable", derived, "unknown-reason")
    if evidence.preemptor is None:
        return Judgement("unverifiable", derived, "preemptor-unknown")
    if derived and is_exact and agrees(reported, derived) and not _lacks_nodes(reruns, victim_uid):
        return Judgement("reproduced", derived)
    return _judge_unreproduced(reruns, victim_uid, evidence.preemptor, reported, derived)


def _lacks_nodes(reruns: Reruns, victim_uid: str) -> bool:
    """Quota alone may choose the victim by coincidence, where Kueue chose it for its place."""
    states = reruns.recorded(victim_uid) if reruns.evidence.setup.topology_flavors else ()
    return any(is_placement_unknown(snapshot, demand) for snapshot, demand, _ in islice(states, 1))


def _derive(reruns: Reruns, victim_uid: str) -> tuple[str | None, bool]:
    """The reason that our rules give, if they give just one, and whether an exact rerun gave it."""
    if reruns.evidence.preemptor is None:  # Any of the waiting workloads may have done it, so they have to agree.
        reasons = {reason for state in reruns.recorded(victim_uid) if (reason := state.reason())}
        return (reasons.pop() if len(reasons) == 1 else None), False
    if chosen_again := reruns.choosing(victim_uid):
        return chosen_again.reason, chosen_again.is_exact
    for allowed in (reruns.allowed_by_state, allowed_by_policy):
        reasons = {reason for state in reruns.recorded(victim_uid) for reason in allowed(*state)}
        if len(reasons) == 1:
            return reasons.pop(), False
    return None, False


def _judge_unreproduced(
    reruns: Reruns, victim_uid: str, preemptor: Preemptor, reported: str | None, derived: str | None
) -> Judgement:
    """A reason is contradicted only if no plausible state allows it, and nothing that we lack could explain it."""
    evidence, recorded = reruns.evidence, list(reruns.recorded(victim_uid))
    if not recorded:
        victim_is_known = any(holder.uid == victim_uid for holder in evidence.holders)
        return Judgement("unverifiable", None, "queues-not-recorded" if victim_is_known else "admission-not-recorded")
    likeliest = recorded[0]

    with_other_holders = () if reruns.is_out_of_reach(victim_uid) else states_with_other_holders(evidence, preemptor)
    nearby = with_victim(chain(with_other_holders, states_before_an_edit(evidence)), victim_uid)
    # The states are costly to build. `tee` builds only those that are looked at, and each only once.
    states, states_again = tee(chain(recorded, nearby))
    policy_allows_it = any(agrees(reported, reason) for state in states for reason in allowed_by_policy(*state))
    if policy_allows_it:
        if obstacle := _beyond_quota(likeliest, preemptor.state):
            return Judgement("unverifiable", derived, obstacle)
        in_the_cycle = (
            later for snapshot, demand, _ in recorded for later in within_the_cycle(evidence, State(snapshot, demand))
        )
        if _some_state_allows(reruns, chain(states_again, with_victim(in_the_cycle, victim_uid)), reported):
            return Judgement("consistent", derived)

    # The message's own paths show whether there was one queue or two, whatever else we may have missed.
    is_one_queue = likeliest.victim.queue is likeliest.demand.queue
    contradicts_itself = evidence.wording == "paths" and (reported == IN_QUEUE) != is_one_queue
    if not contradicts_itself and (obstacle := _doubt(reruns, preemptor, reported, recorded, policy_allows_it)):
        return Judgement("unverifiable", derived, obstacle)
    if derived and agrees(reported, derived):
        derived = None  # It would read as support for the reason that we contradict.
    return Judgement("contradicted", derived)


def _some_state_allows(reruns: Reruns, states: Iterable[PlausibleState], reported: str | None) -> bool:
    for state in states:
        if any(agrees(reported, reason) for reason in reruns.allowed_by_state(*state)):
            return True
        if (reason := state.reason()) and agrees(reported, reason):
            return True
    return False


def _beyond_quota(state: PlausibleState, preemptor: WorkloadState) -> Obstacle | None:
    """A feature in play that lets Kueue choose victims by more than the quota arithmetic that we mirror."""
    snapshot, demand, victim = state
    if is_placement_unknown(snapshot, demand):
        return "topology"
    if preemptor.terms.replaces and not demand.replaces:
        return "elastic"
    if any(pod_set.has_claims for pod_set in preemptor.size.pod_sets) and not preemptor.computed.totals:
        return "resource-claims"
    if snapshot.line_rule(victim.queue) in ("usage-unknown", "usage-by-default-weights"):
        return "admission-fair-sharing"
    has_choice_of_flavors = any(len(request.flavors) > 1 for request in group_requests(snapshot, demand))
    if has_choice_of_flavors and not snapshot.behaviour.known_flavor_ranking:
        return "version"
    return None


def _doubt(
    reruns: Reruns, preemptor: Preemptor, reported: str | None, recorded: list[PlausibleState], use_matters: bool
) -> Obstacle | None:
    """Anything unknown that could make the reported reason right after all. An alarm must never be false.

    If the policy alone rules the reason out, then it does not matter who used what.
    """
    evidence, setup = reruns.evidence, reruns.evidence.setup
    if not all(state.snapshot.behaviour.well_known for state in recorded):
        return "version"
    if setup.unmodelled_gates:
        return "unmodelled-gate"
    if not setup.fair_sharing_known:
        return "fair-sharing-unknown"
    preemptor_queue, victim_queue = recorded[0].demand.queue, recorded[0].victim.queue
    roots = preemptor_queue.root, victim_queue.root
    are_separate_cohorts = preemptor_queue.root is not victim_queue.root and not any(root.is_queue for root in roots)
    if are_separate_cohorts and any(root.implicit for root in roots):
        return "cohorts-not-recorded"  # A Cohort object that we lack could join the two trees.
    if _some_state_allows(
        reruns, with_victim(states_under_other_gates(evidence, preemptor), recorded[0].victim.uid), reported
    ):
        return "gates-unknown"
    if use_matters and uses_topology(recorded[0].snapshot, recorded[0].demand):
        return "topology"  # Nothing shows whether every node and pod was recorded.
    if use_matters and not preemptor.state.computed.totals:
        return "requests-unconfirmed"
    tree_queues = [node.name for node in preemptor_queue.root.walk() if node.is_queue]
    return evidence.doubt([*tree_queues, victim_queue.name], use_matters)
