"""Finds configuration that Kueue refuses, or accepts with a result that nobody meant."""

from collections.abc import Collection, Iterator

from ..terms import Flaw
from .quota.tree import ResourceNode
from .setup import Setup

# For each field of a ClusterQueue, the attribute of `Policy` that holds it, and then the values that it may have.
POLICY_VALUES = {
    "withinClusterQueue": ("within_queue", "Never", "LowerPriority", "LowerOrNewerEqualPriority"),
    "reclaimWithinCohort": ("reclaim", "Never", "LowerPriority", "Any"),
    "borrowWithinCohort.policy": ("borrow", "Never", "LowerPriority"),
    "queueingStrategy": ("queueing", "BestEffortFIFO", "StrictFIFO"),
}


def flaws(setup: Setup, priorities: Collection[int], hint: str | None = None) -> Iterator[Flaw]:
    """`priorities` are all that are known to be in use. `hint` narrows down the version, as in `Setup.behaviours`."""
    likeliest_behaviour = setup.behaviours(hint)[0]
    forest = setup.forest(likeliest_behaviour)
    for root in forest.roots:
        if root.cyclic:
            yield Flaw("cohort-cycle", "error", root.name, _cycle(forest.cohorts, root))
    for node in (*forest.cohorts.values(), *forest.queues.values()):
        listed_flavors = {flavor for flavor, _ in node.quotas}
        if missing_flavors := sorted(listed_flavors - setup.flavors.keys()):
            if setup.flavors:
                yield Flaw("missing-flavor", "error", node.name, tuple(missing_flavors))
            else:  # Flavors are often kept in a file of their own.
                yield Flaw("flavors-not-given", "info", node.name, tuple(missing_flavors))
        yield from _refused_by_kueue(node)
    for queue in forest.queues.values():
        yield from _borrow_policy_under_fair_sharing(setup, queue, hint)
        yield from _pointless_threshold(queue, priorities)
        lent = _lent_resources(setup, queue)
        if setup.queues[queue.name].namespaces is None:
            yield Flaw("selects-no-namespace", "info" if lent else "warning", queue.name, lent)
        # Such a queue has to wait for its own quota until the borrowers finish.
        if lent and queue.policy.reclaim == "Never" and _admits_workloads(setup, queue):
            yield Flaw("lent-quota-never-reclaimed", "warning", queue.name, lent)
    for local_queue in setup.local_queues.values():
        if local_queue.queue not in setup.queues:
            subject = f"{local_queue.namespace}/{local_queue.name}"
            yield Flaw("missing-cluster-queue", "warning", subject, (local_queue.queue,))


def _cycle(cohorts: dict[str, ResourceNode], start: ResourceNode) -> tuple[str, ...]:
    """The names along a cycle of parents, from `start` back to it."""
    names = [start.name]
    parent = start.spec.parent
    while parent and parent not in names:
        names.append(parent)
        parent = cohorts[parent].spec.parent
    return (*names, start.name)


def _refused_by_kueue(node: ResourceNode) -> Iterator[Flaw]:
    """What the API server would not accept, so it turns up only in manifests.

    Mirrors `validateLimit`, `validateLendingLimit` and `validatePreemption` in pkg/webhooks/clusterqueue_webhook.go.
    """
    quotas = node.quotas.values()
    has_limit = any(quota.borrowing_limit is not None or quota.lending_limit is not None for quota in quotas)
    if has_limit and node.spec.parent is None:
        yield Flaw("limit-without-cohort", "error", node.name)
    # A cohort may lend more than its own nominal quota, since it also has its children's.
    if node.is_queue and any((quota.lending_limit or 0) > quota.nominal for quota in quotas):
        yield Flaw("lending-limit-above-nominal", "error", node.name)
    for field, (attribute, *allowed_values) in POLICY_VALUES.items():
        value = getattr(node.policy, attribute)
        if value not in allowed_values:
            yield Flaw("unknown-value", "error", node.name, (field, value, *allowed_values))
    if node.policy.borrow != "Never" and node.policy.reclaim == "Never":
        yield Flaw("borrow-policy-without-reclaim", "error", node.name)


def _borrow_policy_under_fair_sharing(setup: Setup, queue: ResourceNode, hint: str | None) -> Iterator[Flaw]:
    """Kueue accepts the two together. Some versions then ignore `borrowWithinCohort`, and others the shares."""
    if queue.policy.borrow == "Never" or not setup.options.fair_sharing:
        return
    overrides = [behaviour.threshold_overrides_shares for behaviour in setup.behaviours(hint) if behaviour.fair_sharing]
    if not any(overrides):
        yield Flaw("borrow-policy-ignored", "warning", queue.name)
    elif all(overrides):
        yield Flaw("borrow-policy-overrides-shares", "error", queue.name)
    else:
        yield Flaw("borrow-policy-under-fair-sharing", "warning", queue.name)


def _pointless_threshold(queue: ResourceNode, priorities: Collection[int]) -> Iterator[Flaw]:
    """A `maxPriorityThreshold` only does something if the priorities in use lie on both sides of it."""
    threshold = queue.policy.threshold
    if threshold is None:
        return
    if queue.policy.borrow == "Never":
        yield Flaw("threshold-unused", "warning", queue.name, threshold=threshold)
    elif priorities and min(priorities) > threshold:
        yield Flaw("threshold-protects-everything", "warning", queue.name, threshold=threshold)
    elif priorities and max(priorities) <= threshold:
        yield Flaw("threshold-protects-nothing", "warning", queue.name, threshold=threshold)


def _admits_workloads(setup: Setup, queue: ResourceNode) -> bool:
    """A queue that is only there to lend its quota selects no namespace, or is stopped."""
    spec = setup.queues[queue.name]
    return spec.namespaces is not None and spec.stop_policy == "None"


def _lent_resources(setup: Setup, queue: ResourceNode) -> tuple[str, ...]:
    """Those of which some other queue can borrow from this one."""
    others = [node for node in queue.root.walk() if node.is_queue and node is not queue]
    borrowers = [other for other in others if _admits_workloads(setup, other)]
    resources: set[str] = set()
    for key, quota in queue.quotas.items():
        is_lent = quota.nominal > queue.guaranteed.get(key, 0)
        if is_lent and any(other.potential.get(key, 0) > other.quota(key).nominal for other in borrowers):
            _, resource = key
            resources.add(resource)
    return tuple(sorted(resources))
