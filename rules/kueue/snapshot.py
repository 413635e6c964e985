"""What Kueue has before it when it decides: its snapshot."""

from collections.abc import Iterable

from ..terms import Use
from .quota.ledger import Ledger
from .quota.shares import Share, share
from .quota.tree import ResourceNode
from .setup import Setup
from .versions import Behaviour
from .workloads import Holding, RecordedHolding


class Snapshot:
    def __init__(self, setup: Setup, behaviour: Behaviour, holdings: Iterable[Holding]) -> None:
        self.setup, self.behaviour = setup, behaviour
        self.forest = setup.forest(behaviour)
        self.holdings = {holding.uid: holding for holding in holdings}
        self.by_queue: dict[ResourceNode, list[Holding]] = {}
        self.ledger = Ledger()
        for holding in self.holdings.values():
            self.by_queue.setdefault(holding.queue, []).append(holding)
        for queue, held in self.by_queue.items():
            total: Use = {}
            for holding in held:
                for key, amount in holding.use.items():
                    total[key] = total.get(key, 0) + amount
            self.ledger.add(queue, total)

    def put(self, holding: Holding) -> None:
        """Only a replay changes a scene."""
        self.drop(holding.uid)
        self.holdings[holding.uid] = holding
        self.by_queue.setdefault(holding.queue, []).append(holding)
        self.ledger.add(holding.queue, holding.use)

    def drop(self, uid: str) -> Holding | None:
        if holding := self.holdings.pop(uid, None):
            self.by_queue[holding.queue].remove(holding)
            self.ledger.remove(holding.queue, holding.use)
        return holding

    def having(self, changed: Holding) -> "Snapshot":
        return Snapshot(self.setup, self.behaviour, (self.holdings | {changed.uid: changed}).values())

    def without(self, gone: Iterable[Holding]) -> "Snapshot":
        uids = {holding.uid for holding in gone}
        return Snapshot(self.setup, self.behaviour, (h for h in self.holdings.values() if h.uid not in uids))

    def share(self, node: ResourceNode, queue: ResourceNode | None = None, extra: Use | None = None) -> Share:
        """The node's share, with `extra` added to a queue at or below it."""
        ledger = self.ledger
        if queue and extra:
            (ledger := ledger.copy()).add(queue, extra)
        return share(ledger, node, self.behaviour)


def snapshot_of(setup: Setup, behaviour: Behaviour, holders: Iterable[RecordedHolding]) -> Snapshot:
    """Whatever is held in a queue that is not recorded is left out."""
    queues, boosted = setup.forest(behaviour).queues, behaviour.priority_boost
    holdings = (
        Holding(uid, queues[queue], priority + boost if boosted else priority, use, reserved_at, created, evicted)
        for uid, queue, priority, boost, use, reserved_at, created, evicted in holders
        if queue in queues
    )
    return Snapshot(setup, behaviour, holdings)
