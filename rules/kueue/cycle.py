"""One scheduling cycle: every head is decided on the same snapshot, and then they take their turns."""

from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from .decision import Decision, decide
from .flavors import Mode
from .heads import held_back, in_order
from .lines import Line
from .scene import Scene
from .tree import Node
from .workloads import Demand, Holding

# A head that is `skipped` lost to an earlier one, and is tried again at once.
Turn = Literal["admitted", "preempts", "skipped", "fails"]


class Arena:
    """One tree of queues in a replay. No decision reaches from one tree into another."""

    def __init__(self, scene: Scene, root: Node) -> None:
        self.scene = scene
        self.lines = {node: Line() for node in root.walk() if node.is_queue and scene.setup.is_active(node.name)}
        self.is_waking = False
        self._looping: set[str] = set()
        self._decided: dict[str, Decision] = {}  # until the scene changes

    def cycle(self) -> list[tuple[Decision, Turn]]:
        demands = filter(None, (line.head() for line in self.lines.values()))
        return list(_turns(self.scene, [self._decided.get(each.uid) or self._decide(each) for each in demands]))

    def join(self, demand: Demand) -> Line:
        self._decided.pop(demand.uid, None)
        self.lines[demand.queue].join(demand)
        return self.lines[demand.queue]

    def put(self, holding: Holding) -> None:
        self._decided.clear()
        self.scene.put(holding)

    def drop(self, uid: str) -> Holding | None:
        self._decided.clear()
        return self.scene.drop(uid)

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
        decision = self._decided[demand.uid] = decide(self.scene, demand)
        return decision


def _turns(scene: Scene, heads: Sequence[Decision]) -> Iterator[tuple[Decision, Turn]]:
    is_contested = len(heads) > 1 and any(head.succeeds for head in heads)
    ordered, ledger = (in_order(scene, heads), scene.ledger.copy()) if is_contested else (heads, None)
    taken: dict[str, Holding] = {}
    for head in ordered:
        queue, targets = head.claim.demand.queue, {t.holding.uid: t.holding for t in head.search.targets}
        if ledger and head.succeeds:
            leaving = (taken | targets).values()
            for each in leaving:
                ledger.remove(each.queue, each.use)
            has_room = taken.keys().isdisjoint(targets) and ledger.fits(queue, head.claim.request)
            for each in leaving:
                ledger.add(each.queue, each.use)
            if not has_room:
                yield head, "skipped"
                continue
        taken |= targets
        if ledger:
            ledger.add(queue, held_back(scene, head))
        yield head, "admitted" if head.mode == Mode.FIT else "preempts" if targets else "fails"
