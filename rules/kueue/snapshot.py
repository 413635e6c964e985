"""What Kueue has before it when it decides: the queues, and the workloads that hold their quota."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from copy import copy
from typing import NamedTuple

from ..terms import Use
from .chance import Chance
from .quota.ledger import Ledger
from .quota.shares import Share, share
from .quota.tree import ResourceNode
from .recent_usage import Consumed, LineRule, LocalQueueKey, Readings, line_rule, no_readings, usage
from .setup import Setup
from .topology.domains import NO_NODES, Nodes
from .topology.pods import Places
from .topology.room import Room
from .versions import Behaviour
from .workloads import Holding, RecordedHolding


class Kept(NamedTuple):
    """What a head keeps from the later heads of its cycle."""

    queue: ResourceNode
    use: Use
    places: Places


class Snapshot:
    """Mirrors `Snapshot` in pkg/cache/scheduler/snapshot.go.

    Only a replay changes one, with `put` and `drop`. Everything else makes a new one from it.
    """

    def __init__(
        self,
        setup: Setup,
        behaviour: Behaviour,
        holdings: Iterable[Holding],
        readings: Readings = no_readings,
        nodes: Nodes = NO_NODES,
    ) -> None:
        self.nodes = nodes
        self.setup = setup
        self.behaviour = behaviour
        self.readings = readings
        self.chance = Chance()
        self._picked_readings: dict[LocalQueueKey, Consumed] = {}
        self.forest = setup.forest(behaviour)
        self.holdings = {holding.uid: holding for holding in holdings}
        self.by_queue: dict[ResourceNode, dict[str, Holding]] = {}
        for holding in self.holdings.values():
            self.by_queue.setdefault(holding.queue, {})[holding.uid] = holding
        self._kept: list[Kept] = []
        self._room, self._is_room_current = Room(behaviour), not setup.topology_flavors
        self.ledger = Ledger()
        for queue, queue_holdings in self.by_queue.items():
            self.ledger.add(queue, _total_use(queue_holdings.values()))

    @property
    def room(self) -> Room:
        """What is held on the nodes. It is worked out from the room of the snapshot that this one was made from."""
        if not self._is_room_current:
            held: dict[Hashable, Places] = {uid: holding.places for uid, holding in self.holdings.items()}
            held |= {index: kept.places for index, kept in enumerate(self._kept)}
            self._room, self._is_room_current = self._room.with_only(held), True
        return self._room

    def held_in(self, queue: ResourceNode) -> Collection[Holding]:
        return self.by_queue[queue].values() if queue in self.by_queue else ()

    def put(self, holding: Holding) -> None:
        """Adds a workload, or replaces the one with the same UID."""
        self.drop(holding.uid)
        self.holdings[holding.uid] = holding
        self.by_queue.setdefault(holding.queue, {})[holding.uid] = holding
        self.ledger.add(holding.queue, holding.use)
        self._is_room_current &= not holding.places

    def drop(self, uid: str) -> Holding | None:
        """Removes a workload and returns it, if it held quota."""
        if holding := self.holdings.pop(uid, None):
            del self.by_queue[holding.queue][uid]
            self.ledger.remove(holding.queue, holding.use)
            self._is_room_current &= not holding.places
        return holding

    def having(self, changed: Holding) -> "Snapshot":
        """A copy with this workload added, or in place of the one with the same UID."""
        return self.following((), [changed], self.readings, self.nodes)

    def without(self, gone: Iterable[Holding]) -> "Snapshot":
        gone_uids = {holding.uid for holding in gone}
        remaining = (holding for holding in self.holdings.values() if holding.uid not in gone_uids)
        return self._of(remaining, self._kept)

    def keeping(self, kept: Iterable[Kept]) -> "Snapshot":
        """A copy in which these queues keep quota for heads. It counts as used, and nobody can be preempted for it."""
        return self._of(self.holdings.values(), [*self._kept, *kept])

    def following(self, gone: Iterable[str], new: Iterable[Holding], readings: Readings, nodes: Nodes) -> "Snapshot":
        """That of another moment with the same setup. Only the workloads that differ are booked."""
        other = Snapshot(self.setup, self.behaviour, (), readings, nodes)
        other.holdings, other.ledger, other._kept = self.holdings.copy(), self.ledger.copy(), self._kept
        other.by_queue = {queue: holdings.copy() for queue, holdings in self.by_queue.items()}
        if nodes is self.nodes and self.setup.topology_flavors:
            other._room = self.room
        for uid in gone:
            other.drop(uid)
        for holding in new:
            other.put(holding)
        return other

    def ledger_of(self, holders: Iterable[RecordedHolding]) -> Ledger:
        """What the ledger would be with these holders in place of its own. Only those that differ are booked."""
        ledger, gone, queues = self.ledger.copy(), self.holdings.copy(), self.forest.queues
        for holder in holders:
            own = gone.get(holder.uid)
            if own and own.use == holder.use and own.queue is queues.get(holder.queue):
                del gone[holder.uid]
            elif holder.queue in queues:
                ledger.add(queues[holder.queue], holder.use)
        for holding in gone.values():
            ledger.remove(holding.queue, holding.use)
        return ledger

    def under(self, behaviour: Behaviour) -> "Snapshot":
        """The same for another Kueue, which has to have the same forest, and to count boosts alike."""
        if behaviour == self.behaviour:
            return self
        other = Snapshot(self.setup, behaviour, (), self.readings, self.nodes)
        other.holdings, other.by_queue, other.ledger = self.holdings, self.by_queue, self.ledger
        return other

    def by_quota_alone(self) -> "Snapshot":
        """The same snapshot, in which any pods are taken to have a place."""
        other = copy(self)
        other.nodes = self.nodes.unknown()
        return other

    def left_to(self, chance: Chance) -> "Snapshot":
        """The same snapshot, with another outcome for all that is left to chance."""
        other = copy(self)
        other._room, other._is_room_current = self.room, True  # All such copies then share what has been counted.
        other.chance, other._picked_readings = chance, {}
        return other

    def line_rule(self, queue: ResourceNode) -> LineRule:
        return line_rule(self.setup, self.behaviour, queue.name, self.readings)

    def recent_usage(self, queue: ResourceNode, local_queue: LocalQueueKey) -> float:
        """It is 0 for every LocalQueue of a queue without admission fair sharing."""
        if queue.name not in self.setup.queues_by_usage:
            return 0
        readings = self.readings(local_queue)
        if len(readings) > 1:
            if local_queue not in self._picked_readings:
                self._picked_readings[local_queue] = self.chance.pick(readings)
            return usage(self.setup, local_queue, self._picked_readings[local_queue])
        return usage(self.setup, local_queue, readings[0]) if readings else 0

    def recent_usage_of(self, holding: Holding) -> float:
        return self.recent_usage(holding.queue, holding.local_queue)

    def share(self, node: ResourceNode, queue: ResourceNode | None = None, extra: Use | None = None) -> Share:
        """The node's share, with `extra` added to a `queue` at or below it."""
        ledger = self.ledger
        if queue and extra:
            ledger = ledger.copy()
            ledger.add(queue, extra)
        return share(ledger, node, self.behaviour)

    def _of(self, holdings: Iterable[Holding], kept: list[Kept]) -> "Snapshot":
        other = Snapshot(self.setup, self.behaviour, holdings, self.readings, self.nodes)
        other._kept, other._room = kept, self.room
        for queue, use, _ in kept:
            other.ledger.add(queue, use)
        return other


def snapshot_of(
    setup: Setup,
    behaviour: Behaviour,
    holders: Iterable[RecordedHolding],
    readings: Readings = no_readings,
    nodes: Nodes = NO_NODES,
) -> Snapshot:
    return Snapshot(setup, behaviour, as_holdings(setup, behaviour, holders), readings, nodes)


def as_holdings(setup: Setup, behaviour: Behaviour, holders: Iterable[RecordedHolding]) -> Iterator[Holding]:
    """Those of a queue that was not recorded are left out."""
    queues = setup.forest(behaviour).queues
    counts_boost = behaviour.priority_boost
    return (
        Holding(uid, queues[queue], priority + boost * counts_boost, use, since, created, evicted, via, places)
        for uid, queue, priority, boost, use, since, created, evicted, via, places in holders
        if queue in queues
    )


def _total_use(holdings: Iterable[Holding]) -> Use:
    total: Use = {}
    for holding in holdings:
        for key, amount in holding.use.items():
            total[key] = total.get(key, 0) + amount
    return total
