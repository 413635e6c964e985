"""Judges a preemption. The reason is derived from the state alone, and only then held against Kueue's."""

from collections.abc import Iterator
from itertools import chain, tee
from typing import NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ...terms import Verdict
from ..preemption.reasons import IN_COHORT, IN_QUEUE, REASONS
from ..scheduling.flavors import group_requests, uses_topology
from .allowed import agrees, allowed_by_policy, allowed_by_state
from .evidence import Evidence, Obstacle, Preemptor
from .reruns import (
    PlausibleState,
    other_states,
    plausible_states,
    recorded_states,
    rerun,
)


class Judgement(NamedTuple):
    verdict: Verdict
    derived_reason: str | None = None
    obstacle: Obstacle | None = None


def judge(case: Evidence, reported: str | None) -> Judgement:
    if not case.is_observed:
        return Judgement("unverifiable", obstacle="seen-afterwards")
    derived, is_exact = derive(case)
    if reported not in (None, IN_COHORT, *REASONS):
        return Judgement("unverifiable", derived, "unknown-reason")
    if case.preemptor is None:
        return Judgement("unverifiable", derived, "preemptor-unknown")
    if derived and is_exact and agrees(reported, derived):
        return Judgement("reproduced", derived)
    recorded = list(recorded_states(case))
    if not recorded:
        is_held = any(held.uid == case.victim_uid for held in case.holders)
        return Judgement("unverifiable", None, "queues-not-recorded" if is_held else "admission-not-recorded")
    for_policy, for_state = tee(chain(recorded, other_states(case)))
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


def derive(case: Evidence) -> tuple[str | None, bool]:
    """The reason, and whether a run on exactly the recorded state gave it."""
    if case.preemptor is None:  # Any of the waiting workloads may have done it, so they have to agree.
        reasons = {reason for each in recorded_states(case) if (reason := each.reason())}
        return reasons.pop() if len(reasons) == 1 else None, False
    if found := rerun(case):
        return found.reason, found.is_exact
    for allowed in (allowed_by_state, allowed_by_policy):
        if len(reasons := {reason for each in recorded_states(case) for reason in allowed(*each)}) == 1:
            return reasons.pop(), False
    return None, False


def _allowed(plausible: PlausibleState) -> Iterator[str]:
    yield from allowed_by_state(*plausible)
    if reason := plausible.reason():
        yield reason


def _beyond_quota(plausible: PlausibleState, preemptor: WorkloadState) -> Obstacle | None:
    snapshot, demand, _ = plausible
    has_choice = any(len(ask.flavors) > 1 for ask in group_requests(snapshot, demand))
    found: dict[Obstacle, object] = {
        "topology": uses_topology(snapshot, demand),
        "elastic": preemptor.terms.replaces,
        "resource-claims": any(each.has_claims for each in preemptor.size.pod_sets) and not preemptor.computed.totals,
        "admission-fair-sharing": demand.policy.admission_mode == "UsageBasedAdmissionFairSharing",
        "version": has_choice and not snapshot.behaviour.known_flavor_ranking,
    }
    return next((obstacle for obstacle, applies in found.items() if applies), None)


def _doubt(
    case: Evidence, preemptor: Preemptor, reported: str | None, recorded: list[PlausibleState], use_matters: bool
) -> Obstacle | None:
    """An alarm must never be false."""
    if not all(plausible.snapshot.behaviour.well_known for plausible in recorded):
        return "version"
    if not case.setup.fair_sharing_known:
        return "fair-sharing-unknown"
    roots = {recorded[0].demand.queue.root, recorded[0].victim.queue.root}
    if len(roots) > 1 and not any(root.is_queue for root in roots) and any(root.implicit for root in roots):
        return "cohorts-not-recorded"
    gated = (
        ()
        if case.setup.options_given
        else plausible_states(case, case.setup, case.holders, preemptor, other_gates=True)
    )
    if any(agrees(reported, reason) for each in gated for reason in _allowed(each)):
        return "gates-unknown"
    if use_matters and not preemptor.state.computed.totals:
        return "requests-unconfirmed"
    tree = [node.name for node in recorded[0].demand.queue.root.walk() if node.is_queue]
    return case.doubt([*tree, recorded[0].victim.queue.name], use_matters)
