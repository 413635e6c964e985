"""Describes Volcano's queues as they stand in its books."""

from collections.abc import Iterable
from math import inf
from typing import Any

from ...events.quantity import to_quantity
from ...rules.volcano.groups import PODS
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Account, Snapshot
from ..amounts import importance
from ..answers.queues import QueueAccount, QueueState, Scheduler
from ..wording import say

_CONDITIONS: dict[str | None, Any] = {None: "active", "Closed": "closed", "Closing": "closed"}


def scheduler(setup: Setup) -> Scheduler:
    inferred = not setup.options_given
    summary = say("volcano/words.scheduler", setup.version, setup.quota_plugin, setup.is_tree, inferred)
    return Scheduler(name="volcano", version=setup.version, fair_sharing=False, inferred=inferred, summary=summary)


def tree(
    snapshot: Snapshot, wanted: Iterable[Account] | None = None, resources: Iterable[str] | None = None
) -> list[QueueState]:
    """All queues, or some with those above them."""
    kept = None if wanted is None else {above for account in wanted for above in account.lineage}
    names = snapshot.resources if resources is None else list(resources)
    return [
        _state(snapshot, each, names) for root in snapshot.roots for each in root.walk() if kept is None or each in kept
    ]


def accounts(account: Account, resources: Iterable[str]) -> list[QueueAccount]:
    found: list[QueueAccount] = []
    for name in sorted(resources, key=lambda name: (name == PODS, importance(name))):
        deserved, used = account.deserved[name], account.allocated[name]
        numbers = {
            "guarantee": account.guarantee[name],
            "deserved": deserved,
            "capability": account.capability.get(name, inf),
            "real_capability": account.real_capability.get(name, inf),
            "used": used,
            "request": account.request[name],
            "inqueue": account.inqueue[name],
            "elastic": account.elastic[name],
            "nominal": deserved,
            "borrowed": max(0, used - deserved),
        }
        written: dict[str, Any] = {k: None if n == inf else to_quantity(name, int(n)) for k, n in numbers.items()}
        found.append(QueueAccount(resource=name, **written))
    return found


def _state(snapshot: Snapshot, account: Account, resources: list[str]) -> QueueState:
    groups = [snapshot.groups[uid] for each in account.walk() for uid in each.groups]
    running = sum(bool(group.allocated) for group in groups)
    return QueueState(
        name=account.name,
        scheduler="volcano",
        kind="Queue",
        parent=account.parent and account.parent.name,
        depth=len(account.lineage) - 1,
        condition=_CONDITIONS.get(snapshot.setup.states.get(account.name), "inactive"),
        weight=account.spec.weight,
        share=round(account.share, 4),
        exact_share=account.share,
        reserving=running,
        pending=len(groups) - running,
        resources=[*accounts(account, resources)],
    )
