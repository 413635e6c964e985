"""Works out each queue's capability, realCapability and deserved. No object shows the values that Volcano uses.

The capacity plugin has this in pkg/scheduler/plugins/capacity/capacity.go.
"""

from collections import Counter
from math import inf

from .accounts import Account, Limits
from .groups import PODS, summed
from .setup import ROOT, Setup

_MOST_ROUNDS = 100


def set_flat_limits(setup: Setup, accounts: list[Account], cluster: Limits) -> None:
    """All queues are peers that share the cluster. Mirrors `buildQueueAttrs`."""
    _set_capabilities(accounts, shared=cluster, inherited=dict.fromkeys(cluster, inf))
    if setup.quota_plugin == "proportion":
        _set_deserved_by_weight([account for account in accounts if account.groups], setup.total)
        return
    for account in accounts:
        ceiling = account.real_capability
        capped = {resource: int(min(amount, ceiling[resource])) for resource, amount in account.spec.deserved.items()}
        account.deserved = Counter(capped) | account.guarantee  # `|` takes the larger of each.


def set_tree_limits(setup: Setup, root: Account, cluster: Limits) -> None:
    """Children share what their parent can have. Mirrors `checkHierarchicalQueue`."""
    if setup.root_is_unlimited:  # That is, in CPU, in memory and in whatever some node offers.
        cluster = {
            resource: inf if amount or resource in ("cpu", "memory") else 0 for resource, amount in cluster.items()
        }
    root.capability = root.real_capability = cluster | root.own_capability
    for account in root.walk():
        account.deserved = Counter(account.spec.deserved) | account.guarantee  # `|` takes the larger of each.
        _set_capabilities(account.children, shared=account.real_capability, inherited=account.capability)
    if root.name == ROOT:
        root.deserved |= summed(child.deserved for child in root.children)
        root.guarantee |= summed(child.guarantee for child in root.children)


def _set_capabilities(peers: list[Account], shared: Limits, inherited: Limits) -> None:
    """A queue can have its own guarantee and whatever is guaranteed to nobody, up to its capability."""
    guaranteed = summed(peer.guarantee for peer in peers)
    unguaranteed = {resource: max(0, amount - guaranteed[resource]) for resource, amount in shared.items()}
    for peer in peers:
        peer.capability = inherited | peer.own_capability
        peer.real_capability = {
            resource: min(peer.capability[resource], amount + peer.guarantee[resource])
            for resource, amount in unguaranteed.items()
        }


def _set_deserved_by_weight(accounts: list[Account], total: Counter[str]) -> None:
    """Deals the cluster out by weight. What a queue cannot use in one round is dealt out again in the next.

    So deserved moves with demand, and `spec.deserved` plays no part.
    Mirrors the loop in `OnSessionOpen` in pkg/scheduler/plugins/proportion/proportion.go.
    """
    resources = [resource for resource in total if resource != PODS]
    deserved: dict[Account, Limits] = {account: dict.fromkeys(resources, 0) for account in accounts}
    unsatisfied = accounts
    for _ in range(_MOST_ROUNDS):
        total_weight = sum(account.spec.weight for account in unsatisfied)
        if not total_weight:
            break
        remaining: Limits = {}
        for resource in resources:
            dealt = sum(amounts[resource] for amounts in deserved.values())
            remaining[resource] = max(0, total[resource] - dealt)
        still_unsatisfied: list[Account] = []
        for account in unsatisfied:
            before = deserved[account]
            after = deserved[account] = _with_its_part(account, before, remaining, total_weight)
            wants_more = any(account.request[resource] > after[resource] for resource in resources)
            if wants_more and after != before:
                still_unsatisfied.append(account)
        unsatisfied = still_unsatisfied
    for account, amounts in deserved.items():
        rounded = Counter({resource: round(amount) for resource, amount in amounts.items()})
        account.deserved = +rounded  # `+` drops the zeros.


def _with_its_part(account: Account, deserved: Limits, remaining: Limits, total_weight: float) -> Limits:
    """What a queue deserves after one more round: no more than it can have or asks for, and at least its guarantee."""
    raised: Limits = {}
    for resource, amount in deserved.items():
        offered = amount + remaining[resource] * account.spec.weight / total_weight
        usable = min(offered, account.real_capability[resource], account.request[resource])
        raised[resource] = max(usable, account.guarantee[resource])
    return raised
