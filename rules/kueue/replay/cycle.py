"""One scheduling cycle: every head is decided on the same snapshot, and then they take their turns.

Mirrors `schedule` in pkg/scheduler/scheduler.go.
"""

from collections.abc import Collection, Iterator
from typing import Literal

from msgspec.structs import replace

from ..quota.ledger import Ledger
from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision, decide
from ..scheduling.flavors import Mode
from ..scheduling.heads import held_back, in_order
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .lines import Line

# A head that is `skipped` lost to an earlier one, and is tried again at once.
Turn = Literal["admitted", "preempts", "skipped", "fails"]


class TreeScheduler:
    """Schedules one tree of queues. No decision reaches from one tree into another, so each has its own cycles."""

    def __init__(self, snapshot: Snapshot, root: ResourceNode) -> None:
        self.snapshot = snapshot
        self.lines = {node: Line() for node in root.walk() if node.is_queue and snapshot.setup.is_active(node.name)}
        self.is_wake_planned = False
        self._barred_from_preempting: set[str] = set()
        self._decisions: dict[str, Decision] = {}  # They stay right until the snapshot changes.

    def cycle(self) -> list[tuple[Decision, Turn]]:
        """What becomes of each head. It is for the caller to carry that out."""
        heads = [head for line in self.lines.values() if (head := line.head())]
        decisions = [self._decisions.get(head.uid) or self._decide(head) for head in heads]
        if len(decisions) > 1 and any(decision.succeeds for decision in decisions):
            return list(_take_turns(self.snapshot, decisions))
        return [(decision, _turn(decision)) for decision in decisions]

    def join(self, demand: Demand) -> Line:
        self._decisions.pop(demand.uid, None)
        line = self.lines[demand.queue]
        line.join(demand)
        return line

    def put(self, holding: Holding) -> None:
        self._decisions.clear()
        self.snapshot.put(holding)

    def drop(self, uid: str) -> Holding | None:
        self._decisions.clear()
        return self.snapshot.drop(uid)

    def bar_from_preempting(self, uid: str) -> None:
        """Cuts a preemption loop. Kueue has nothing like this, and would go round until something else changed."""
        self._barred_from_preempting.add(uid)

    def lift_bars(self) -> None:
        if self._barred_from_preempting:
            self._barred_from_preempting.clear()
            self._decisions.clear()

    def _decide(self, demand: Demand) -> Decision:
        if demand.uid in self._barred_from_preempting:
            policy = replace(demand.policy, within_queue="Never", reclaim="Never", borrow="Never")
            demand = demand._replace(policy=policy)
        decision = self._decisions[demand.uid] = decide(self.snapshot, demand)
        return decision


def _take_turns(snapshot: Snapshot, heads: list[Decision]) -> Iterator[tuple[Decision, Turn]]:
    """Each head was decided as if it were alone, so an earlier one may have taken its quota or its victims.

    Mirrors `processEntry`.
    """
    ledger = snapshot.ledger.copy()
    earlier_victims: dict[str, Holding] = {}
    for head in in_order(snapshot, heads):
        victims = {target.holding.uid: target.holding for target in head.search.targets}
        if head.succeeds:
            overlaps = not earlier_victims.keys().isdisjoint(victims)
            if overlaps or not _fits_without(ledger, head, (earlier_victims | victims).values()):
                yield head, "skipped"
                continue
        earlier_victims |= victims
        ledger.add(head.assignment.demand.queue, held_back(snapshot, head))
        yield head, _turn(head)


def _fits_without(ledger: Ledger, head: Decision, victims: Collection[Holding]) -> bool:
    """Mirrors `fits`."""
    for victim in victims:
        ledger.remove(victim.queue, victim.use)
    fits = ledger.fits(head.assignment.demand.queue, head.assignment.request)
    for victim in victims:
        ledger.add(victim.queue, victim.use)
    return fits


def _turn(head: Decision) -> Turn:
    if head.mode == Mode.FIT:
        return "admitted"
    return "preempts" if head.search.targets else "fails"
