"""Whether a Pending PodGroup is admitted: by the rule that is shipped, and by the two that were proposed."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, get_args

from ...events.facts.values import Amounts
from .groups import PodGroup, comparable, summed
from .snapshot import Account, Snapshot

Rule = Literal["shipped", "any-resource", "all-resources"]
RULES: tuple[Rule, ...] = get_args(Rule)
Entitlement = Literal["guarantee", "deserved"]
_OVERCOMMIT_FACTOR = 1.2


class Refusal(NamedTuple):
    cause: Literal["missing-queue", "broken-tree", "queue-closed", "not-a-leaf", "insufficient-quota", "overcommitted"]
    level: str | None = None
    short: Amounts = {}


def refusal(snapshot: Snapshot, group: PodGroup, rule: Rule = "shipped") -> Refusal | None:
    """None admits it. The first tier with a plugin that has a say decides."""
    setup = snapshot.setup
    if group.queue not in snapshot.accounts:
        return Refusal("missing-queue", group.queue)
    if group.min_resources is None or "enqueue" not in setup.options.actions:
        return None
    for tier in setup.tiers("enableJobEnqueued"):
        votes = [_by_quota(snapshot, group, rule)] if {"capacity", "proportion"} & set(tier) else []
        votes += [_by_overcommit(snapshot, group)] if "overcommit" in tier else []
        if votes:
            return next(filter(None, votes), None)
    return None


def barred(snapshot: Snapshot, leaf: Account) -> Refusal | None:
    """What stops a queue's jobs whatever they ask for."""
    if leaf.children:
        return Refusal("not-a-leaf", leaf.name)
    if snapshot.spoilers:
        return Refusal("broken-tree")
    return Refusal("queue-closed", leaf.name) if snapshot.setup.states.get(leaf.name) else None


def wanted(account: Account, group: PodGroup) -> Amounts:
    """What the queue would have promised with this job, for each resource that the job asks for."""
    return {
        name: amount + account.allocated[name] + account.inqueue[name] - account.elastic[name]
        for name, amount in comparable(group.min_resources or {}).items()
    }


def short(account: Account, group: PodGroup) -> Amounts:
    excess = ((name, amount - account.real_capability[name]) for name, amount in wanted(account, group).items())
    return {name: int(amount) for name, amount in excess if amount > 0}


def entitlement(leaf: Account, group: PodGroup) -> Entitlement | None:
    """What of its own the queue would stay within, in every resource that the limit names or that is short."""
    asked, lacking = wanted(leaf, group), {name for level in leaf.lineage for name in short(level, group)}
    limits: dict[Entitlement, Amounts] = {"guarantee": leaf.guarantee, "deserved": leaf.deserved}
    for name, limit in limits.items():
        named = [resource for resource in asked if limit[resource]]
        if named and all(asked[each] <= limit[each] for each in {*named, *lacking}):
            return name
    return None


def _by_quota(snapshot: Snapshot, group: PodGroup, rule: Rule) -> Refusal | None:
    leaf = snapshot.accounts[group.queue]
    if found := barred(snapshot, leaf):
        return found
    if rule != "shipped" and _is_waved_through(snapshot, leaf, group, any if rule == "any-resource" else all):
        return None
    for account in leaf.lineage:
        if missing := short(account, group):
            return Refusal("insufficient-quota", account.name, missing)
    return None


def _is_waved_through(
    snapshot: Snapshot, leaf: Account, group: PodGroup, enough: Callable[[Iterable[bool]], bool]
) -> bool:
    """As proposed, deserved counts only in a cluster that has no guarantee at all."""
    limit = leaf.guarantee if any(comparable(root.guarantee) for root in snapshot.roots) else leaf.deserved
    return bool(comparable(limit)) and enough(amount <= limit[name] for name, amount in wanted(leaf, group).items())


def _by_overcommit(snapshot: Snapshot, group: PodGroup) -> Refusal | None:
    setup, plugin = snapshot.setup, snapshot.setup.plugin("overcommit")
    factor = plugin.numbers.get("overcommit-factor", 0) if plugin else 0
    factor = factor if factor >= 1 else _OVERCOMMIT_FACTOR
    taken = summed(part for each in snapshot.groups.values() for part in (each.allocated, each.inqueue))
    asked = comparable(group.min_resources or {})
    excess = {name: amount + taken[name] - int(round(setup.total[name] * factor, 6)) for name, amount in asked.items()}
    missing = {name: amount for name, amount in excess.items() if amount > 0}
    return Refusal("overcommitted", None, missing) if missing and setup.nodes else None
