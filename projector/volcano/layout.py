"""Volcano's queues in the terms that all schedulers share. A queue's own quota is what it deserves."""

from math import inf

from msgspec import json

from ...events.facts.values import Quota
from ...rules.volcano.accounts import Account
from ...rules.volcano.groups import PodGroup, comparable, summed
from ...rules.volcano.setup import ROOT, Setup
from ...rules.volcano.snapshot import Snapshot
from ..layout import Allotment, Asks, Layout


def layout_of(setup: Setup) -> Layout:
    # Under proportion, deserved moves with demand. This is what it comes to when every queue wants all there is.
    greedy = {name: PodGroup(name, unbound=setup.total) for name in setup.queues if name != ROOT}
    accounts = Snapshot(setup, greedy if setup.quota_plugin == "proportion" else {}).accounts.values()
    leaves = [account for account in accounts if not account.children and account.name != ROOT]

    def asks(name: str, asked: str) -> Asks | None:
        group = json.decode(asked, type=PodGroup)
        wanted = comparable(group.min_resources or group.unbound)
        return [(wanted, ("",))] if wanted and not setup.states.get(name) else None

    return Layout(
        queues={leaf.name: _allotment(leaf) for leaf in leaves},
        parents={account.name: account.spec.parent for account in accounts if account.children},
        unowned=[
            (ROOT, ("", name), n) for name, n in comparable(setup.total - summed(a.deserved for a in leaves)).items()
        ],
        route=_as_named,
        asks=asks,
    )


def _as_named(namespace: str, queue: str) -> str:
    return queue


def _allotment(leaf: Account) -> Allotment:
    quotas: dict[tuple[str, str], Quota] = {}
    for name in comparable(leaf.deserved) | comparable(leaf.spec.capability):
        deserved, most, kept = leaf.deserved[name], leaf.real_capability[name], leaf.guarantee[name]
        quotas["", name] = Quota(
            deserved, None if most == inf else int(most) - deserved, deserved - kept if kept else None
        )
    kept = {("", name): amount for name, amount in leaf.guarantee.items()}
    return Allotment(leaf.parent and leaf.parent.name, ROOT, quotas, kept)
