"""Keeps each cohort tree's ledger up to date from one snapshot to the next, since few holders differ between them."""

from collections.abc import Iterable, Iterator

from ..quota.tree import Forest, ResourceNode
from ..recent_usage import Readings
from ..setup import Setup
from ..snapshot import Snapshot, as_holdings, snapshot_of
from ..topology.domains import Nodes
from ..versions import Behaviour
from ..workloads import RecordedHolding

# Behaviours that have the same forest, and count boosts alike, have the same holdings and ledger.
_Books = tuple[Forest, bool, ResourceNode | None]  # with the root of the tree


class Snapshots:
    def __init__(self) -> None:
        self._setup: Setup | None = None
        self._last: dict[_Books, tuple[dict[str, RecordedHolding], Snapshot]] = {}

    def of(
        self,
        setup: Setup,
        behaviours: Iterable[Behaviour],
        holders: Iterable[RecordedHolding],
        readings: Readings,
        nodes: Nodes,
        around: str,
    ) -> Iterator[Snapshot]:
        """What `snapshot_of` gives for each behaviour. `around` is a queue of the tree that the holders are in."""
        now = {holder.uid: holder for holder in holders}
        made: dict[_Books, Snapshot] = {}
        for behaviour in behaviours:
            if setup is not self._setup:
                self._setup, self._last = setup, {}
            forest = setup.forest(behaviour)
            books = forest, behaviour.priority_boost, forest.queues[around].root if around in forest.queues else None
            if books not in made:
                if books in self._last:
                    made[books] = _brought_up_to_date(*self._last[books], now, readings, nodes)
                else:
                    made[books] = snapshot_of(setup, behaviour, now.values(), readings, nodes)
                self._last[books] = now, made[books]
            yield made[books].under(behaviour)


def _brought_up_to_date(
    before: dict[str, RecordedHolding],
    last: Snapshot,
    now: dict[str, RecordedHolding],
    readings: Readings,
    nodes: Nodes,
) -> Snapshot:
    changed = {uid: holder for uid, holder in now.items() if before.get(uid) != holder}
    new = as_holdings(last.setup, last.behaviour, changed.values())
    return last.following([*before.keys() - now.keys(), *changed], new, readings, nodes)
