"""The heads of one cycle take their turns. Mirrors `processEntry` in pkg/scheduler/scheduler.go.

Each was decided as if it were alone, so an earlier one may have taken its quota or its victims.
"""

from typing import Literal

from ...terms import Use
from ..quota.tree import ResourceNode
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .decision import Decision, decide
from .flavors import Mode
from .heads import held_back

# A head that is `skipped` lost to an earlier one, and is tried again at once.
# One that is `deferred` fits once the victims of an earlier one have left.
Turn = Literal["admitted", "preempts", "deferred", "skipped", "fails"]


class Turns:
    """What the heads so far have taken."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._ledger = snapshot.ledger.copy()
        self._victims: dict[str, Holding] = {}
        self._kept: list[tuple[ResourceNode, Use]] = []

    def take(self, head: Decision, is_preemptor: bool = False) -> tuple[Decision, Turn]:
        """What becomes of the next head. `is_preemptor` says that it waits for the victims of an earlier cycle."""
        if second_try := self.second_try(head):
            head = decide(*second_try)
            if head.mode == Mode.FIT:
                self._keep(head, head.assignment.request)
                return head, "deferred"
        if head.succeeds and (self._overlaps(head) or not self._fits(head)):
            return head, "skipped"
        self._victims |= {target.holding.uid: target.holding for target in head.search.targets}
        self._keep(head, held_back(self._snapshot, head, is_preemptor))
        return head, turn_of(head)

    def second_try(self, head: Decision) -> tuple[Snapshot, Demand] | None:
        """What the head is decided on again, if it wants a victim that is taken. It has to stay on its flavors.

        Mirrors `updateAssignmentIfNeeded`.
        """
        if not (self._snapshot.behaviour.recomputes_overlaps and self._overlaps(head)):
            return None
        afterwards = self._snapshot.without(self._victims.values()).keeping(self._kept)
        flavors = tuple(sorted({flavor for flavor, _ in head.assignment.request}))
        return afterwards, head.whole._replace(allowed_flavors=flavors)

    def _overlaps(self, head: Decision) -> bool:
        return any(target.holding.uid in self._victims for target in head.search.targets)

    def _fits(self, head: Decision) -> bool:
        """Mirrors `fits`."""
        victims = [*self._victims.values(), *(target.holding for target in head.search.targets)]
        for victim in victims:
            self._ledger.remove(victim.queue, victim.use)
        fits = self._ledger.fits(head.assignment.demand.queue, head.assignment.request)
        for victim in victims:
            self._ledger.add(victim.queue, victim.use)
        return fits

    def _keep(self, head: Decision, use: Use) -> None:
        self._ledger.add(head.assignment.demand.queue, use)
        self._kept.append((head.assignment.demand.queue, use))


def turn_of(head: Decision) -> Turn:
    """What becomes of a head that no other gets in the way of."""
    if head.mode == Mode.FIT:
        return "admitted"
    return "preempts" if head.search.targets else "fails"
