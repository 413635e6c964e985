"""Keeps each cohort tree's ledger up to date from one snapshot to the next, since few holders differ between them."""

from collections.abc import Iterable

from ..quota.tree import ResourceNode
from ..recent_usage import Readings
from ..setup import Setup
from ..snapshot import Snapshot, as_holdings, snapshot_of
from ..topology.domains import Nodes
from ..versions import Behaviour
from ..workloads import RecordedHolding


class Snapshots:
    def __init__(self) -> None:
        self._setup: Setup | None = None
        self._last: dict[tuple[Behaviour, ResourceNode | None], tuple[dict[str, RecordedHolding], Snapshot]] = {}

    def of(
        self,
        setup: Setup,
        behaviour: Behaviour,
        holders: Iterable[RecordedHolding],
        readings: Readings,
        nodes: Nodes,
        around: str,
    ) -> Snapshot:
        """It is like that of `snapshot_of`. `around` is a queue of the tree that the holders are in."""
        if setup is not self._setup:
            self._setup, self._last = setup, {}
        queue = setup.forest(behaviour).queues.get(around)
        key, now = (behaviour, queue and queue.root), {holder.uid: holder for holder in holders}
        if key in self._last:
            before, last = self._last[key]
            changed = {uid: holder for uid, holder in now.items() if before.get(uid) != holder}
            new = as_holdings(setup, behaviour, changed.values())
            snapshot = last.following([*before.keys() - now.keys(), *changed], new, readings, nodes)
        else:
            snapshot = snapshot_of(setup, behaviour, now.values(), readings, nodes)
        self._last[key] = now, snapshot
        return snapshot
