"""Finds configuration that Volcano refuses, or accepts and cannot keep to.

Volcano's webhook has its own checks in pkg/webhooks/admission/queues/validate/validate_queue.go.
"""

from collections.abc import Iterator

from ..terms import Flaw
from .accounts import Account
from .groups import comparable, summed
from .setup import ROOT, Setup
from .snapshot import Snapshot


def flaws(setup: Setup) -> Iterator[Flaw]:
    snapshot = Snapshot(setup, {})
    for name in snapshot.strays:
        yield Flaw("broken-queue-tree", "error", name)
    for account in snapshot.accounts.values():
        yield from _quota_out_of_order(setup, account)
        yield from _children_exceed_parent(account)
        spec = account.spec
        if setup.options_given and not setup.is_tree and spec.parent not in (None, ROOT):
            yield Flaw("hierarchy-ignored", "warning", spec.name)
        if setup.may("reclaim") is False and (spec.guarantee or spec.deserved):
            yield Flaw("never-reclaimed", "warning", spec.name)
    if setup.nodes:
        yield from _guarantees_beyond_cluster(snapshot)


def _quota_out_of_order(setup: Setup, account: Account) -> Iterator[Flaw]:
    """Guarantee may not exceed deserved, nor either of them capability. Mirrors `validateResourceQuantityOfQueue`."""
    spec = account.spec
    deserved = spec.deserved if setup.quota_plugin == "capacity" else {}  # No other plugin reads it.
    out_of_order: set[str] = set()
    for resource, guarantee in spec.guarantee.items():
        if resource in deserved and guarantee > deserved[resource]:
            out_of_order.add(resource)
    for resource, capability in spec.capability.items():
        if max(deserved.get(resource, 0), account.guarantee[resource]) > capability:
            out_of_order.add(resource)
    if out_of_order:
        yield Flaw("quota-out-of-order", "error", spec.name, tuple(sorted(out_of_order)))


def _children_exceed_parent(account: Account) -> Iterator[Flaw]:
    """A root is exempt, since its quota follows from its children's. Mirrors `validateChildrenConstraints`."""
    if account.parent is None:
        return
    children = [child.spec for child in account.children]
    guarantee_excess = summed(child.guarantee for child in children) - account.guarantee
    deserved_excess = summed(child.deserved for child in children) - account.deserved
    above_capability = {
        resource
        for child in children
        for resource, amount in child.capability.items()
        if amount > account.capability[resource]
    }
    fields = (
        *(f"guarantee of {resource}" for resource in sorted(guarantee_excess)),
        *(f"deserved of {resource}" for resource in sorted(deserved_excess)),
        *(f"capability of {resource}" for resource in sorted(above_capability)),
    )
    if fields:
        yield Flaw("children-exceed-parent", "error", account.name, fields)


def _guarantees_beyond_cluster(snapshot: Snapshot) -> Iterator[Flaw]:
    """Volcano accepts guarantees that add up to more than the nodes have. Each topmost queue with one is named."""
    guaranteed = comparable(summed(root.guarantee for root in snapshot.roots))
    overbooked = tuple(resource for resource, amount in guaranteed.items() if amount > snapshot.setup.total[resource])
    for root in snapshot.roots:
        for account in root.children or [root]:
            if any(account.guarantee[resource] for resource in overbooked):
                yield Flaw("guarantee-beyond-cluster", "error", account.name, overbooked)
