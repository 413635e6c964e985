"""Finds configuration that Volcano refuses, or accepts and cannot keep to."""

from collections.abc import Iterator

from ..terms import Flaw
from .groups import comparable, summed
from .setup import ROOT, Setup
from .snapshot import Account, Snapshot


def flaws(setup: Setup) -> Iterator[Flaw]:
    snapshot = Snapshot(setup, {})
    yield from (Flaw("broken-queue-tree", "error", name) for name in snapshot.strays)
    for account in snapshot.accounts.values():
        yield from _in_order(setup, account)
        yield from _within_parent(account)
        spec = account.spec
        if setup.options_given and not setup.is_tree and spec.parent not in (None, ROOT):
            yield Flaw("hierarchy-ignored", "warning", spec.name)
        if setup.may("reclaim") is False and (spec.guarantee or spec.deserved):
            yield Flaw("never-reclaimed", "warning", spec.name)
    promised = summed(root.guarantee for root in snapshot.roots)
    if setup.nodes and (
        beyond := [name for name, amount in comparable(promised).items() if amount > setup.total[name]]
    ):
        tops = [top for root in snapshot.roots for top in root.children or [root]]
        for account in (top for top in tops if any(top.guarantee[name] for name in beyond)):
            yield Flaw("guarantee-beyond-cluster", "error", account.name, tuple(beyond))


def _in_order(setup: Setup, account: Account) -> Iterator[Flaw]:
    spec = account.spec
    floor = spec.deserved if spec.deserved and setup.quota_plugin == "capacity" else spec.guarantee
    wrong = {name for name, amount in spec.guarantee.items() if amount > floor.get(name, amount)}
    wrong |= {name for name, most in spec.capability.items() if max(floor.get(name, 0), account.guarantee[name]) > most}
    if wrong:
        yield Flaw("quota-out-of-order", "error", spec.name, tuple(sorted(wrong)))


def _within_parent(account: Account) -> Iterator[Flaw]:
    if account.parent is None:
        return
    children = [child.spec for child in account.children]
    wrong = {
        "guarantee": summed(child.guarantee for child in children) - account.guarantee,
        "deserved": summed(child.deserved for child in children) - account.deserved,
        "capability": [n for child in children for n, each in child.capability.items() if each > account.capability[n]],
    }
    if fields := [f"{field} of {name}" for field, names in wrong.items() for name in sorted(set(names))]:
        yield Flaw("children-exceed-parent", "error", account.name, tuple(fields))
