"""One scheduling cycle: every head is decided on the same snapshot, and then they take their turns."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode
from ..scheduling.heads import held_back, in_order
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .lines import Line

# A head that is `skipped` lost to an earlier one, and is tried again at once.
Turn = Literal["admitted", "preempts", "skipped", "fails"]


class Arena:
    """One tree of queues in a replay. No decision reaches from one tree into another."""

    def __init__(self, snapshot: Snapshot, root: ResourceNode) -> None:
        self.snapshot = snapshot
        self.lines = {node: Line() for node in root.walk() if node.is_queue and snapshot.setup.is_active(node.name)}
        self.is_waking = False
        self._looping: set[str] = set()
        self._decided: dict[str, Decision] = {}  # until the scene changes

    def cycle(self) -> list[tuple[Decision, Turn]]:
        demands = filter(None, (line.head() for line in self.lines.values()))
        return list(_turns(self.snapshot, [self._decided.get(each.uid) or self._decide(each) for each in demands]))

    def join(self, demand: Demand) -> Line:
        self._decided.pop(demand.uid, None)
        self.lines[demand.queue].join(demand)
        return self.lines[demand.queue]

    def put(self, holding: Holding) -> None:
        self._decided.clear()
        self.snapshot.put(holding)

    def drop(self, uid: str) -> Holding | None:
        self._decided.clear()
        return self.snapshot.drop(uid)

    def disarm(self, uid: str) -> None:
        """Cuts a loop: this workload may not preempt until `rearm`."""
        self._looping.add(uid)

    def rearm(self) -> None:
        if self._looping:
            self._looping.clear()
            self._decided.clear()

    def _decide(self, demand: Demand) -> Decision:
        if demand.uid in self._looping:
            policy = replace(demand.policy, within_queue="Never", reclaim="Never", borrow="Never")
            demand = demand._replace(policy=policy)
        decision = self._decided[demand.uid] = decide(self.snapshot, demand)
        return decision


def _turns(snapshot: Snapshot, heads: Sequence[Decision]) -> Iterator[tuple[Decision, Turn]]:
    is_contested = len(heads) > 1 and any(head.succeeds for head in heads)
    ordered, ledger = (in_order(snapshot, heads), snapshot.ledger.copy()) if is_contested else (heads, None)
    taken: dict[str, Holding] = {}
    for head in ordered:
        queue, targets = head.assignment.demand.queue, {t.holding.uid: t.holding for t in head.search.targets}
        if ledger and head.succeeds:
            leaving = (taken | targets).values()
            for each in leaving:
                ledger.remove(each.queue, each.use)
            has_room = taken.keys().isdisjoint(targets) and ledger.fits(queue, head.assignment.request)
            for each in leaving:
                ledger.add(each.queue, each.use)
            if not has_room:
                yield head, "skipped"
                continue
        taken |= targets
        if ledger:
            ledger.add(queue, held_back(snapshot, head))
        yield head, "admitted" if head.mode == Mode.FIT else "preempts" if targets else "fails"
