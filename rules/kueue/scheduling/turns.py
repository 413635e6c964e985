"""The heads of one cycle take their turns. Mirrors `processEntry` in pkg/scheduler/scheduler.go.

Each was decided as if it were alone, so an earlier one may have taken its quota, its place or its victims.
"""

from typing import Literal

from ..snapshot import Kept, Snapshot
from ..topology.pods import Places
from ..workloads import Demand, Holding
from .decision import Decision, decide, places_for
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
        self._kept: list[Kept] = []
        self.places: dict[str, Places] = {}  # those that the heads so far keep, by UID

    def take(self, head: Decision, is_preemptor: bool = False) -> tuple[Decision, Turn]:
        """What becomes of the next head. `is_preemptor` says that it waits for the victims of an earlier cycle."""
        seen, counts_on_victims = self._snapshot, False
        if second_try := self.second_try(head):
            counts_on_victims = self._looks_for_other_victims(head)
            seen, head = second_try[0], decide(*second_try)
        demand, places = head.assignment.demand, places_for(seen, head)
        is_deferred = counts_on_victims and head.mode == Mode.FIT
        fits = not head.succeeds or (not self._overlaps(head) and self._has_quota(head) and self._has(head, places))
        if not (fits or is_deferred):
            return head, "skipped"
        self._victims |= {target.holding.uid: target.holding for target in head.search.targets}
        if use := held_back(self._snapshot, head, is_preemptor):
            self._ledger.add(demand.queue, use)
            self.places[demand.uid] = places
            self._kept.append(Kept(demand.queue, use, places))
        return head, "deferred" if is_deferred else turn_of(head)

    def second_try(self, head: Decision) -> tuple[Snapshot, Demand] | None:
        """What the head is decided on again, if a victim or a place that it wants is taken. It stays on its flavors.

        Mirrors `updateAssignmentIfNeeded`.
        """
        if self._looks_for_other_victims(head):
            afterwards = self._snapshot.without(self._victims.values()).keeping(self._kept)
        elif self._looks_for_another_place(head):
            afterwards = self._snapshot.keeping(self._kept)
        else:
            return None
        flavors = tuple(sorted({flavor for flavor, _ in head.assignment.request}))
        return afterwards, head.whole._replace(allowed_flavors=flavors)

    def _looks_for_other_victims(self, head: Decision) -> bool:
        return self._snapshot.behaviour.recomputes_overlaps and self._overlaps(head)

    def _looks_for_another_place(self, head: Decision) -> bool:
        if not (self._snapshot.behaviour.recomputes_places and head.assignment.to_place and self._kept):
            return False
        return self._has_quota(head) and not self._has(head, places_for(self._snapshot, head))

    def _overlaps(self, head: Decision) -> bool:
        return any(target.holding.uid in self._victims for target in head.search.targets)

    def _all_victims(self, head: Decision) -> list[Holding]:
        return list((self._victims | {target.holding.uid: target.holding for target in head.search.targets}).values())

    def _has_quota(self, head: Decision) -> bool:
        """This and `_has` mirror `fits`, which counts all the victims of the cycle as gone."""
        victims = self._all_victims(head)
        for victim in victims:
            self._ledger.remove(victim.queue, victim.use)
        fits = self._ledger.fits(head.assignment.demand.queue, head.assignment.request)
        for victim in victims:
            self._ledger.add(victim.queue, victim.use)
        return fits

    def _has(self, head: Decision, places: Places) -> bool:
        if not places:
            return True
        room = self._snapshot.room.copy()
        for kept in self._kept:
            room.add(kept.places)
        for victim in self._all_victims(head):
            room.remove(victim.places)
        return room.has_free(places, head.assignment.to_place)


def turn_of(head: Decision) -> Turn:
    """What becomes of a head that no other gets in the way of."""
    if head.mode == Mode.FIT:
        return "admitted"
    return "preempts" if head.search.targets else "fails"
