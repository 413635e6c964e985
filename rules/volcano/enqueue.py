"""Whether a Pending PodGroup is admitted: by the rule that is shipped, and by the two that were proposed.

The shipped rule ignores what a queue deserves. If others have filled its parent, its job stays Pending, and a Pending
job may not reclaim. The proposed rules admit such a job if it stays within its queue's own quota: in any one of its
resources, or in all of them.
"""

from collections import Counter
from typing import Literal, NamedTuple, get_args

from ...events.facts.values import Amounts
from .accounts import Account
from .groups import PodGroup, comparable, summed
from .setup import Setup
from .snapshot import Snapshot

Rule = Literal["shipped", "any-resource", "all-resources"]
RULES: tuple[Rule, ...] = get_args(Rule)
Entitlement = Literal["guarantee", "deserved"]
_DEFAULT_OVERCOMMIT_FACTOR = 1.2
_MODELLED_VOTERS = {"capacity", "proportion", "overcommit"}
# These plugins never call `AddJobEnqueueableFn`. Of Volcano's own, that leaves extender, resourcequota and sla.
_NO_VOTE = {
    "binpack",
    "cdp",
    "conformance",
    "deviceshare",
    "drf",
    "gang",
    "network-topology-aware",
    "nodegroup",
    "nodeorder",
    "numa-aware",
    "pdb",
    "predicates",
    "priority",
    "rescheduling",
    "resource-strategy-fit",
    "task-topology",
    "tdm",
    "usage",
}


class Refusal(NamedTuple):
    """Why a PodGroup is not admitted."""

    cause: Literal["missing-queue", "broken-tree", "queue-closed", "not-a-leaf", "insufficient-quota", "overcommitted"]
    level: str | None = None  # the queue that refuses it: its own, or an ancestor
    short: Amounts = {}


def refusal(snapshot: Snapshot, group: PodGroup, rule: Rule = "shipped") -> Refusal | None:
    """None admits it."""
    return next(iter(refusals(snapshot, group, rule)), None)


def refusals(snapshot: Snapshot, group: PodGroup, rule: Rule = "shipped") -> list[Refusal]:
    """The first tier in which a plugin votes decides, and there one refusal is enough.

    Mirrors `JobEnqueueable` in pkg/scheduler/framework/session_plugins.go.
    """
    setup = snapshot.setup
    if group.queue not in snapshot.accounts:
        return [Refusal("missing-queue", group.queue)]
    # Nothing is tested then, not even whether the queue is open.
    if group.min_resources is None or "enqueue" not in setup.options.actions:
        return []
    for tier in setup.tiers("enableJobEnqueued"):
        votes: list[Refusal | None] = []
        if "capacity" in tier or "proportion" in tier:
            votes.append(_by_quota(snapshot, group, rule))
        if "overcommit" in tier:
            votes.append(_by_overcommit(snapshot, group))
        if votes:
            return [vote for vote in votes if vote is not None]
        if "resourcequota" in tier:  # It never abstains, so no later tier is asked.
            break
    return []


def unmodelled_voters(setup: Setup) -> dict[str, bool]:
    """The plugins that vote on enqueueing by rules that we lack. True if one can admit what ours refuse.

    That takes an earlier tier, since within a tier any refusal wins. A plugin that we do not know may vote too.
    """
    if "enqueue" not in setup.options.actions:
        return {}
    voters: dict[str, bool] = {}
    for tier in setup.tiers("enableJobEnqueued"):
        is_modelled = not _MODELLED_VOTERS.isdisjoint(tier)
        voters |= {name: not is_modelled for name in tier if name not in _MODELLED_VOTERS | _NO_VOTE}
        if is_modelled or "resourcequota" in tier:
            break
    return voters


def barred(snapshot: Snapshot, leaf: Account) -> Refusal | None:
    """What stops a queue's jobs whatever they ask for, at enqueue and at allocate."""
    if leaf.children:
        return Refusal("not-a-leaf", leaf.name)
    if snapshot.spoilers:
        return Refusal("broken-tree")
    if snapshot.setup.states.get(leaf.name):
        return Refusal("queue-closed", leaf.name)
    return None


def wanted(account: Account, group: PodGroup) -> Amounts:
    """What the queue would be committed to with this job, in each resource that the job asks for.

    What other jobs hold beyond their minimum does not count, since it could be taken from them.
    Mirrors `jobEnqueueable` in pkg/scheduler/plugins/capacity/capacity.go.
    """
    return {
        resource: amount + account.allocated[resource] + account.inqueue[resource] - account.elastic[resource]
        for resource, amount in comparable(group.min_resources or {}).items()
    }


def short(account: Account, group: PodGroup) -> Amounts:
    """By how much this job would take the queue beyond its realCapability."""
    ceiling = account.real_capability
    return {
        resource: int(amount - ceiling[resource])
        for resource, amount in wanted(account, group).items()
        if amount > ceiling[resource]
    }


def entitlement(leaf: Account, group: PodGroup) -> Entitlement | None:
    """Which of its own quotas the queue would stay within, in every resource that the quota names or that is short."""
    commitment = wanted(leaf, group)
    short_resources = {resource for account in leaf.lineage for resource in short(account, group)}
    quotas: dict[Entitlement, Amounts] = {"guarantee": leaf.guarantee, "deserved": leaf.deserved}
    for kind, quota in quotas.items():
        named = {resource for resource in commitment if quota[resource]}
        if named and all(commitment[resource] <= quota[resource] for resource in named | short_resources):
            return kind
    return None


def _by_quota(snapshot: Snapshot, group: PodGroup, rule: Rule) -> Refusal | None:
    """Mirrors `checkJobEnqueueableHierarchically` in pkg/scheduler/plugins/capacity/capacity.go."""
    leaf = snapshot.accounts[group.queue]
    if refused := barred(snapshot, leaf):
        return refused
    if rule != "shipped" and _is_admitted_by_proposal(snapshot, leaf, group, rule):
        return None
    for account in leaf.lineage:
        if missing := short(account, group):
            return Refusal("insufficient-quota", account.name, missing)
    return None


def _is_admitted_by_proposal(snapshot: Snapshot, leaf: Account, group: PodGroup, rule: Rule) -> bool:
    """As proposed, deserved counts only in a cluster that has no guarantee at all."""
    has_guarantees = any(comparable(root.guarantee) for root in snapshot.roots)
    quota = leaf.guarantee if has_guarantees else leaf.deserved
    if not comparable(quota):
        return False
    is_within = [amount <= quota[resource] for resource, amount in wanted(leaf, group).items()]
    return any(is_within) if rule == "any-resource" else all(is_within)


def _by_overcommit(snapshot: Snapshot, group: PodGroup) -> Refusal | None:
    """All admitted jobs together may ask for only so much more than the cluster has, whatever their queues.

    Every pod on a node counts, of any scheduler, until it has gone.
    Mirrors `OnSessionOpen` in pkg/scheduler/plugins/overcommit/overcommit.go.
    """
    setup = snapshot.setup
    if not setup.nodes:
        return None
    plugin = setup.plugin("overcommit")
    factor = plugin.numbers.get("overcommit-factor", 0) if plugin else 0
    factor = factor if factor >= 1 else _DEFAULT_OVERCOMMIT_FACTOR
    of_groups = (amounts for other in snapshot.groups.values() for amounts in (other.allocated, _promised(other)))
    committed = summed((*of_groups, *snapshot.unqueued))
    missing: Amounts = {}
    for resource, amount in comparable(group.min_resources or {}).items():
        limit = int(round(setup.total[resource] * factor, 6))  # The product can fall just short of a whole number.
        if amount + committed[resource] > limit:
            missing[resource] = amount + committed[resource] - limit
    return Refusal("overcommitted", short=missing) if missing else None


def _promised(group: PodGroup) -> Amounts:
    """Unlike the quota plugins, overcommit counts an Inqueue group's whole minimum, even the part that is allocated."""
    return Counter(group.min_resources or {}) - Counter(group.gated) if group.phase == "Inqueue" else group.inqueue
