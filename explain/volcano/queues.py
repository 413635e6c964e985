"""Describes Volcano's queues as they stand in a snapshot."""

from collections.abc import Iterable
from math import inf

from ...events.quantity import to_quantity
from ...rules.volcano.accounts import Account
from ...rules.volcano.groups import PODS
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Snapshot
from ..amounts import importance, quota_left
from ..answers.base import Quantity
from ..answers.queues import OwnQueue, QueueAccount, QueueCondition, QueueState, Scheduler
from ..wording import say

_CONDITIONS: dict[str | None, QueueCondition] = {None: "active", "Closed": "closed", "Closing": "closed"}


def scheduler(setup: Setup) -> Scheduler:
    inferred = not setup.options_given
    summary = say("volcano/words.scheduler", setup.version, setup.quota_plugin, setup.is_tree, inferred)
    return Scheduler(name="volcano", version=setup.version, fair_sharing=False, inferred=inferred, summary=summary)


def tree(
    snapshot: Snapshot, queues: Iterable[Account] | None = None, resources: Iterable[str] | None = None
) -> list[QueueState]:
    """Describes these queues and those above them, or else all queues."""
    depth_first = [account for root in snapshot.roots for account in root.walk()]
    if queues is not None:
        wanted = {above for account in queues for above in account.lineage}
        depth_first = [account for account in depth_first if account in wanted]
    shown = snapshot.resources if resources is None else list(resources)
    return [_queue_state(snapshot, account, shown) for account in depth_first]


def accounts(account: Account, resources: Iterable[str]) -> list[QueueAccount]:
    """Gives a queue's numbers for each resource, with the count of pods last."""
    in_order = sorted(resources, key=lambda resource: (resource == PODS, importance(resource)))
    return [_queue_account(account, resource) for resource in in_order]


def own_queue(account: Account) -> OwnQueue:
    """Has the resources that the queue deserves or holds any of."""
    resources = {name for amounts in (account.deserved, account.allocated) for name in amounts if amounts[name]}
    left = [
        quota_left(("", name), int(account.deserved[name]), int(account.allocated[name]))
        for name in sorted(resources - {PODS}, key=importance)
    ]
    return OwnQueue(queue=account.name, resources=left)


def _queue_account(account: Account, resource: str) -> QueueAccount:
    def quantity(amount: float) -> Quantity:
        return to_quantity(resource, int(amount))

    def limit(amount: float) -> Quantity | None:
        return None if amount == inf else quantity(amount)

    deserved, allocated = account.deserved[resource], account.allocated[resource]
    return QueueAccount(
        resource=resource,
        guarantee=quantity(account.guarantee[resource]),
        deserved=quantity(deserved),
        capability=limit(account.capability.get(resource, inf)),
        real_capability=limit(account.real_capability.get(resource, inf)),
        used=quantity(allocated),
        request=quantity(account.request[resource]),
        inqueue=quantity(account.inqueue[resource]),
        elastic=quantity(account.elastic[resource]),
        nominal=quantity(deserved),
        borrowed=quantity(max(0, allocated - deserved)),
    )


def _queue_state(snapshot: Snapshot, account: Account, resources: list[str]) -> QueueState:
    groups = [snapshot.groups[uid] for below in account.walk() for uid in below.groups]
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
