"""Each queue's account, as the capacity or the proportion plugin keeps it during a cycle."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import inf

from ...events.facts.volcano import QueueSpecified
from .groups import PODS, PodGroup, comparable, summed
from .setup import ROOT, Setup

Limits = dict[str, float]  # infinite where there is none
_MOST_ROUNDS = 100


@dataclass(eq=False, slots=True)
class Account:
    spec: QueueSpecified
    parent: "Account | None" = None
    children: list["Account"] = field(default_factory=list["Account"])
    guarantee: Counter[str] = field(default_factory=Counter[str])
    deserved: Counter[str] = field(default_factory=Counter[str])
    capability: Limits = field(default_factory=Limits)
    real_capability: Limits = field(default_factory=Limits)
    allocated: Counter[str] = field(default_factory=Counter[str])
    request: Counter[str] = field(default_factory=Counter[str])
    inqueue: Counter[str] = field(default_factory=Counter[str])
    elastic: Counter[str] = field(default_factory=Counter[str])
    groups: list[str] = field(default_factory=list[str])  # its own, by UID

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def lineage(self) -> list["Account"]:
        """Itself first."""
        found: list[Account] = [self]
        while parent := found[-1].parent:
            found.append(parent)
        return found

    @property
    def share(self) -> float:
        return max((self.allocated[name] / each for name, each in comparable(self.deserved).items()), default=1)

    def above_deserved(self, resources: Mapping[str, int]) -> list[str]:
        return [name for name in comparable(resources) if self.allocated[name] > self.deserved[name]]

    def walk(self) -> Iterator["Account"]:
        stack: list[Account] = [self]
        while stack:
            yield (account := stack.pop())
            stack += reversed(account.children)


class Snapshot:
    def __init__(self, setup: Setup, groups: Mapping[str, PodGroup]) -> None:
        self.setup, self.groups = setup, groups
        specs = ({ROOT: QueueSpecified(ROOT)} if setup.is_tree else {}) | setup.queues
        self.accounts = {name: Account(spec, guarantee=Counter(spec.guarantee)) for name, spec in sorted(specs.items())}
        self.strays = [
            account.name for account in self.accounts.values() if setup.is_tree and not self._attach(account)
        ]
        self.roots = [account for account in self.accounts.values() if account.parent is None]
        alike: dict[int, list[str]] = {}
        for uid, group in groups.items():
            alike.setdefault(id(group), []).append(uid)
        for uids in alike.values():
            self._enter(uids, groups[uids[0]])
        limits = (each for spec in specs.values() for each in (spec.guarantee, spec.deserved, spec.capability))
        distinct = (groups[uids[0]] for uids in alike.values())
        wanted = (each for group in distinct for each in (group.min_resources or {}, group.allocated, group.unbound))
        self.resources = sorted({name for each in (setup.total, *limits, *wanted) for name in each})
        # With no node recorded the cluster's size is unknown, and then it limits nothing.
        total: Limits = {name: setup.total[name] if setup.nodes else inf for name in self.resources}
        if setup.is_tree:
            self._deal_down_the_tree(total)
        else:
            self._deal_flat(total)

    @property
    def spoilers(self) -> list[str]:
        """The queues for whose sake the plugin refuses everything: out of the tree, or with both jobs and children."""
        return self.strays + [each.name for each in self.accounts.values() if each.children and each.groups]

    def _attach(self, account: Account) -> bool:
        if account.spec.parent is None:
            return True
        parent = self.accounts.get(account.spec.parent)
        if parent is None or account in parent.lineage:
            return False
        account.parent = parent
        parent.children.append(account)
        return True

    def _enter(self, uids: list[str], group: PodGroup) -> None:
        """Groups that are just alike are one object, and are entered together."""
        if own := self.accounts.get(group.queue):
            own.groups += uids
            parts = group.allocated, group.allocated, group.unbound, group.inqueue, group.elastic
            for account in own.lineage:
                totals = account.allocated, account.request, account.request, account.inqueue, account.elastic
                for total, part in zip(totals, parts, strict=True):
                    for name, amount in part.items():
                        total[name] += amount * len(uids)

    def _deal_flat(self, total: Limits) -> None:
        _share_out(list(self.accounts.values()), total, dict.fromkeys(total, inf))
        if self.setup.quota_plugin == "proportion":
            _deal_by_weight([account for account in self.accounts.values() if account.groups], self.setup.total)
            return
        for account in self.accounts.values():
            capped = {
                name: int(min(each, account.real_capability[name])) for name, each in account.spec.deserved.items()
            }
            account.deserved = Counter(capped) | account.guarantee

    def _deal_down_the_tree(self, total: Limits) -> None:
        if self.setup.root_is_unlimited:
            total = {name: inf if amount or name in ("cpu", "memory") else 0 for name, amount in total.items()}
        for root in self.roots:
            root.capability = root.real_capability = total | root.spec.capability
            for account in root.walk():
                account.deserved = Counter(account.spec.deserved) | account.guarantee
                _share_out(account.children, account.real_capability, account.capability)
            if root.name == ROOT:
                root.deserved |= summed(child.deserved for child in root.children)
                root.guarantee |= summed(child.guarantee for child in root.children)


def _share_out(peers: list[Account], whole: Limits, inherited: Limits) -> None:
    """A queue can have what is not guaranteed to its peers, up to its capability."""
    promised = summed(peer.guarantee for peer in peers)
    for peer in peers:
        peer.capability = inherited | {name: amount for name, amount in peer.spec.capability.items() if amount}
        peer.real_capability = {
            name: min(peer.capability[name], max(0, amount - promised[name]) + peer.guarantee[name])
            for name, amount in whole.items()
        }


def _deal_by_weight(accounts: list[Account], total: Counter[str]) -> None:
    """What a queue cannot use in one round is dealt out again in the next."""
    names = [name for name in total if name != PODS]
    dealt: dict[Account, Limits] = {account: dict.fromkeys(names, 0) for account in accounts}
    hungry = accounts
    for _ in range(_MOST_ROUNDS):
        if not (weights := sum(account.spec.weight for account in hungry)):
            break
        left = {name: max(0, total[name] - sum(each[name] for each in dealt.values())) for name in names}
        before = dealt.copy()
        for account in hungry:
            offered = {name: before[account][name] + left[name] * account.spec.weight / weights for name in names}
            dealt[account] = {
                name: max(min(each, account.real_capability[name], account.request[name]), account.guarantee[name])
                for name, each in offered.items()
            }
        hungry = [a for a in hungry if dealt[a] != before[a] and any(a.request[n] > dealt[a][n] for n in names)]
    for account, amounts in dealt.items():
        account.deserved = +Counter({name: round(amount) for name, amount in amounts.items()})
