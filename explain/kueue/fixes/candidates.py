"""The single changes that are worth trying against a trouble, the mildest first. Kueue offers each of them today."""

import json
import shlex
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ....events.facts.kueue.queues import Policy
from ....rules.kueue.preemption.reasons import FAIR_SHARING, IN_QUEUE, RECLAMATION, WHILE_BORROWING
from ....rules.kueue.setup import Setup
from ....rules.kueue.versions import FINAL_SHARE, Behaviour, has_gate


class Candidate(NamedTuple):
    setting: str  # as `--set` takes it
    patch: str  # a command, or for Kueue's own configuration a line of YAML
    queue: str | None = None


def against_preemptions(setup: Setup, behaviour: Behaviour, culprits: Iterable[tuple[str, str]]) -> list[Candidate]:
    """The `culprits` are the queues that preempt, each with the reason for which it does."""
    known = [(queue, reason, setup.queues[queue].policy) for queue, reason in culprits if queue in setup.queues]
    candidates = [candidate for queue, reason, policy in known for candidate in _narrower(queue, reason, policy)]
    if any(reason != IN_QUEUE for _, reason, _ in known):
        candidates += _another_order(setup, behaviour)
    candidates += (_other_strategy(queue, policy) for queue, _, policy in known)
    candidates += (candidate for queue, reason, policy in known for candidate in _forbidden(queue, reason, policy))
    return list(dict.fromkeys(candidates))


def against_a_wait(setup: Setup, queue: str) -> Iterator[Candidate]:
    """For a queue that is kept from its own quota."""
    if queue not in setup.queues:
        return
    policy = setup.queues[queue].policy
    if policy.queueing == "StrictFIFO":
        yield _other_strategy(queue, policy)
    if policy.reclaim == "Never":
        yield _preemption(queue, "reclaimWithinCohort", "LowerPriority")
    if policy.reclaim != "Any":
        yield _preemption(queue, "reclaimWithinCohort", "Any")


def _narrower(queue: str, reason: str, policy: Policy) -> Iterator[Candidate]:
    if reason == WHILE_BORROWING and policy.borrow != "Never":
        yield _preemption(queue, "borrowWithinCohort", "Never")
    if reason == IN_QUEUE and policy.within_queue == "LowerOrNewerEqualPriority":
        yield _preemption(queue, "withinClusterQueue", "LowerPriority")
    if reason in (RECLAMATION, FAIR_SHARING) and policy.reclaim == "Any":
        yield _preemption(queue, "reclaimWithinCohort", "LowerPriority")


def _another_order(setup: Setup, behaviour: Behaviour) -> Iterator[Candidate]:
    """Changes to Kueue's own configuration, which bear on who gets the quota that has come free."""
    if has_gate(setup.version, "PrioritizePreemptorWorkloads") and not behaviour.preemptors_first:
        yield _gate("PrioritizePreemptorWorkloads", "true")
    if behaviour.fair_sharing and behaviour.strategies != (FINAL_SHARE,):
        patch = f"fairSharing: {{preemptionStrategies: [{FINAL_SHARE}]}}"
        yield Candidate(f"fairSharing.preemptionStrategies={FINAL_SHARE}", patch)
    if has_gate(setup.version, "PrioritySortingWithinCohort") and behaviour.priority_across_queues:
        yield _gate("PrioritySortingWithinCohort", "false")


def _forbidden(queue: str, reason: str, policy: Policy) -> Iterator[Candidate]:
    if reason == IN_QUEUE and policy.within_queue != "Never":
        yield _preemption(queue, "withinClusterQueue", "Never")
    # Kueue refuses a queue that may preempt in order to borrow, and may not reclaim.
    if reason != IN_QUEUE and policy.reclaim != "Never" and policy.borrow == "Never":
        yield _preemption(queue, "reclaimWithinCohort", "Never")


def _other_strategy(queue: str, policy: Policy) -> Candidate:
    strategy = "BestEffortFIFO" if policy.queueing == "StrictFIFO" else "StrictFIFO"
    return _on_queue(queue, "queueingStrategy", strategy, {"queueingStrategy": strategy})


def _preemption(queue: str, field: str, value: str) -> Candidate:
    written = {"policy": value, "maxPriorityThreshold": None} if field == "borrowWithinCohort" else value
    return _on_queue(queue, field, value, {"preemption": {field: written}})


def _on_queue(queue: str, field: str, value: str, spec: object) -> Candidate:
    patch = json.dumps({"spec": spec}, separators=(",", ":"))
    command = ["kubectl", "patch", "clusterqueue", queue, "--type", "merge", "-p", patch]
    return Candidate(f"{queue}.{field}={value}", shlex.join(command), queue)


def _gate(name: str, value: str) -> Candidate:
    return Candidate(f"{name}={value}", f"featureGates: {{{name}: {value}}}")
