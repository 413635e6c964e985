"""What a search for victims returns, and the last step of every search."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..snapshot import Snapshot
from ..workloads import FlavorAssignment, Holding


class Target(NamedTuple):
    """A workload that a search has chosen to preempt."""

    holding: Holding
    reason: str


class SearchResult(NamedTuple):
    """A search that cannot make room for the whole request has no targets: Kueue then evicts nobody."""

    targets: tuple[Target, ...] = ()
    list_candidates: Callable[[], Iterable[Holding]] = (
        tuple  # Only an explanation calls it, so a replay saves the work.
    )
    put_back: tuple[Holding, ...] = ()  # These were taken, and then turned out not to be needed.

    @property
    def candidates(self) -> tuple[Holding, ...]:
        """All the workloads that the policies allowed the search to take."""
        return tuple(self.list_candidates())


class Clearing:
    """The quota and the nodes, as a search takes workloads off them."""

    def __init__(self, snapshot: Snapshot, assignment: FlavorAssignment) -> None:
        self._assignment = assignment
        self.ledger = snapshot.ledger.copy()
        self.room = snapshot.room.copy(assignment.to_place) if assignment.to_place else None

    def remove(self, holding: Holding, sign: int = 1) -> None:
        self.ledger.add(holding.queue, holding.use, -sign)
        if self.room:
            self.room.add(holding.places, -sign)

    def put_back(self, holding: Holding) -> None:
        self.remove(holding, -1)

    def fits(self, borrowing: bool = True) -> bool:
        """This is the only step of a search that knows of places. Candidates are ordered without regard to them.

        Mirrors `workloadFits` in pkg/scheduler/preemption/preemption.go.
        """
        assignment = self._assignment
        if not self.ledger.fits(assignment.demand.queue, assignment.request, borrowing):
            return False
        return self.room is None or self.room.misfit(assignment.to_place) is None


def fill_back(clearing: Clearing, targets: list[Target], borrowing: bool) -> SearchResult:
    """Puts back each target that the preemptor can do without. The clearing must have all the targets removed.

    Candidates are taken without regard to size, so a large one can make earlier ones needless. The last is always
    needed, since nothing fitted before it. The others get their chance in reverse, the most deserving first.
    The result is greedy, and not always the smallest set.
    Mirrors `fillBackWorkloads` in pkg/scheduler/preemption/preemption.go.
    """
    put_back: list[Holding] = []
    for index in reversed(range(len(targets) - 1)):
        holding = targets[index].holding
        clearing.put_back(holding)
        if clearing.fits(borrowing):
            del targets[index]
            put_back.append(holding)
        else:
            clearing.remove(holding)
    return SearchResult(tuple(targets), put_back=tuple(put_back))
