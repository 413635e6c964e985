"""Finds configuration that Kueue refuses, or accepts with a result that nobody meant."""

from collections.abc import Collection, Iterator

from ..terms import Flaw
from .quota.tree import ResourceNode
from .setup import Setup

POLICY_VALUES = {
    "withinClusterQueue": ("within_queue", "Never", "LowerPriority", "LowerOrNewerEqualPriority"),
    "reclaimWithinCohort": ("reclaim", "Never", "LowerPriority", "Any"),
    "borrowWithinCohort.policy": ("borrow", "Never", "LowerPriority"),
    "queueingStrategy": ("queueing", "BestEffortFIFO", "StrictFIFO"),
}


def flaws(setup: Setup, priorities: Collection[int], hint: str | None = None) -> Iterator[Flaw]:
    """`priorities` are all that are known to be in use."""
    forest = setup.forest(setup.behaviours(hint)[0])
    for root in forest.roots:
        if root.cyclic:
            yield Flaw("cohort-cycle", "error", root.name, _cycle(forest.cohorts, root))
    for node in (*forest.cohorts.values(), *forest.queues.values()):
        if missing := sorted({flavor for flavor, _ in node.quotas} - setup.flavors.keys()):
            yield Flaw("missing-flavor", "error", node.name, tuple(missing))
        yield from _refused(node)
    for queue in forest.queues.values():
        yield from _borrow_policy(setup, queue, hint)
        yield from _threshold(queue, priorities)
        yield from _lent_for_good(queue)
        if setup.queues[queue.name].namespaces is None:
            yield Flaw("selects-no-namespace", "warning", queue.name)
    for local in setup.local_queues.values():
        if local.queue not in setup.queues:
            yield Flaw("missing-cluster-queue", "warning", f"{local.namespace}/{local.name}", (local.queue,))


def _cycle(cohorts: dict[str, ResourceNode], start: ResourceNode) -> tuple[str, ...]:
    names = [start.name]
    while (parent := cohorts[names[-1]].spec.parent) and parent not in names:
        names.append(parent)
    return (*names, start.name)


def _refused(node: ResourceNode) -> Iterator[Flaw]:
    quotas = node.quotas.values()
    if node.spec.parent is None and any(q.borrowing_limit is not None or q.lending_limit is not None for q in quotas):
        yield Flaw("limit-without-cohort", "error", node.name)
    if node.is_queue and any((quota.lending_limit or 0) > quota.nominal for quota in quotas):
        yield Flaw("lending-limit-above-nominal", "error", node.name)
    for field, (attribute, *allowed) in POLICY_VALUES.items():
        if (value := getattr(node.policy, attribute)) not in allowed:
            yield Flaw("unknown-value", "error", node.name, (field, value, *allowed))
    if node.policy.borrow != "Never" and node.policy.reclaim == "Never":
        yield Flaw("borrow-policy-without-reclaim", "error", node.name)


def _borrow_policy(setup: Setup, queue: ResourceNode, hint: str | None) -> Iterator[Flaw]:
    if queue.policy.borrow == "Never" or not setup.options.fair_sharing:
        return
    effects = {each.threshold_overrides_shares for each in setup.behaviours(hint) if each.fair_sharing}
    if effects == {True}:
        yield Flaw("borrow-policy-overrides-shares", "error", queue.name)
    else:
        yield Flaw(
            "borrow-policy-under-fair-sharing" if True in effects else "borrow-policy-ignored", "warning", queue.name
        )


def _threshold(queue: ResourceNode, priorities: Collection[int]) -> Iterator[Flaw]:
    threshold = queue.policy.threshold
    if threshold is None:
        return
    if queue.policy.borrow == "Never":
        yield Flaw("threshold-unused", "warning", queue.name, threshold=threshold)
    elif priorities and min(priorities) > threshold:
        yield Flaw("threshold-protects-everything", "warning", queue.name, threshold=threshold)
    elif priorities and max(priorities) <= threshold:
        yield Flaw("threshold-protects-nothing", "warning", queue.name, threshold=threshold)


def _lent_for_good(queue: ResourceNode) -> Iterator[Flaw]:
    if queue.policy.reclaim != "Never":
        return
    lent = [key for key, quota in queue.quotas.items() if quota.nominal > queue.guaranteed.get(key, 0)]
    others = [node for node in queue.root.walk() if node.is_queue and node is not queue]
    taken = (key for key in lent if any(node.potential.get(key, 0) > node.quota(key).nominal for node in others))
    if resources := sorted({resource for _, resource in taken}):
        yield Flaw("lent-quota-never-reclaimed", "warning", queue.name, tuple(resources))
