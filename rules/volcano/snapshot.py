"""The accounts of all queues, as the capacity or the proportion plugin builds them at the start of a cycle."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from math import inf
from typing import NamedTuple

from ...events.cached import cached_property
from ...events.facts.volcano import QueueSpecified
from ..nodes import Occupants, requests_of
from .accounts import Account, Limits
from .groups import PodGroup
from .limits import set_flat_limits, set_tree_limits
from .setup import ROOT, Setup
from .suitability import is_unmanaged


class Unqueued(NamedTuple):
    """What is used on the nodes, and allocated to no queue."""

    unmanaged: Counter[str]  # by pods outside any PodGroup
    leaving: Counter[str]  # by the terminating pods of PodGroups


class Snapshot:
    """Mirrors the first part of `OnSessionOpen` in pkg/scheduler/plugins/capacity/capacity.go."""

    def __init__(
        self,
        setup: Setup,
        groups: Mapping[str, PodGroup],
        occupants: Callable[[], Mapping[str, Iterable[Occupants]]] = dict,
    ) -> None:
        """`groups` has the PodGroups by UID. It is quicker if those that are just alike are one object.

        `occupants` gives the pods on each node. Only the overcommit plugin asks for them.
        """
        self.setup = setup
        self.groups = dict(groups)
        self.occupants = occupants
        # Volcano creates the root itself, so a tree has one even if it was not recorded.
        specs = {ROOT: QueueSpecified(ROOT)} | setup.queues if setup.is_tree else setup.queues
        self.accounts = {name: Account(spec, guarantee=Counter(spec.guarantee)) for name, spec in sorted(specs.items())}
        self.strays: list[str] = []  # the queues whose parent is missing, or whose parents form a cycle
        if setup.is_tree:
            for account in self.accounts.values():
                self._attach(account)
        self.roots = [account for account in self.accounts.values() if account.parent is None]

        uids_by_object: dict[int, list[str]] = {}
        for uid, group in groups.items():
            uids_by_object.setdefault(id(group), []).append(uid)
        distinct_groups = [(groups[uids[0]], uids) for uids in uids_by_object.values()]
        for group, uids in distinct_groups:
            self._charge(group, uids)
        self.resources = _resource_names(setup, (group for group, _ in distinct_groups))
        self._set_limits()

    def update(self, changed: Mapping[str, PodGroup | None]) -> None:
        """Books only what differs. None stands for a PodGroup that has gone. `resources` stay as they are."""
        for uid, group in changed.items():
            if before := self.groups.pop(uid, None):
                self._charge(before, [uid], sign=-1)
            if group:
                self.groups[uid] = group
                self._charge(group, [uid])
        if changed and self.setup.quota_plugin == "proportion":  # No other plugin's limits move with demand.
            for account in self.accounts.values():
                account.deserved = Counter()
            self._set_limits()

    @property
    def spoilers(self) -> list[str]:
        """The queues for whose sake the plugin refuses everything: out of the tree, or with both jobs and children."""
        parents_with_jobs = [account.name for account in self.accounts.values() if account.children and account.groups]
        return self.strays + parents_with_jobs

    @cached_property
    def unqueued(self) -> Unqueued:
        on_nodes = [
            pods for node, occupants in self.occupants().items() if node in self.setup.nodes for pods in occupants
        ]
        leaving = (pods for pods in on_nodes if pods.is_leaving and not is_unmanaged(pods))
        return Unqueued(requests_of(filter(is_unmanaged, on_nodes)), requests_of(leaving))

    def _attach(self, account: Account) -> None:
        """Mirrors `updateAncestors`."""
        if account.spec.parent is None:
            return
        parent = self.accounts.get(account.spec.parent)
        if parent is None or account in parent.lineage:
            self.strays.append(account.name)
        else:
            account.parent = parent
            parent.children.append(account)

    def _charge(self, group: PodGroup, uids: list[str], sign: int = 1) -> None:
        """Adds a PodGroup to its queue and that queue's ancestors, once for each of these UIDs."""
        leaf = self.accounts.get(group.queue)
        if leaf is None:
            return
        if sign > 0:
            leaf.groups += uids
        else:
            for uid in uids:
                leaf.groups.remove(uid)
        inqueue, elastic, times = group.inqueue, group.elastic, sign * len(uids)
        for account in leaf.lineage:
            _add(account.allocated, group.allocated, times)
            _add(account.request, group.allocated, times)
            _add(account.request, group.unbound, times)
            _add(account.inqueue, inqueue, times)
            _add(account.elastic, elastic, times)

    def _set_limits(self) -> None:
        setup = self.setup
        # With no node recorded the cluster's size is unknown, and then it limits nothing.
        cluster: Limits = {resource: setup.total[resource] if setup.nodes else inf for resource in self.resources}
        if setup.is_tree:
            for root in self.roots:
                set_tree_limits(setup, root, cluster)
        else:
            set_flat_limits(setup, list(self.accounts.values()), cluster)


def _add(total: Counter[str], amounts: Mapping[str, int], times: int) -> None:
    for resource, amount in amounts.items():
        total[resource] += amount * times


def _resource_names(setup: Setup, groups: Iterable[PodGroup]) -> list[str]:
    """Every resource that a node offers, a queue limits or a PodGroup asks for."""
    names = set(setup.total)
    for queue in setup.queues.values():
        names.update(queue.guarantee, queue.deserved, queue.capability)
    for group in groups:
        names.update(group.min_resources or {}, group.allocated, group.unbound)
    return sorted(names)
