"""What a search for victims returns, and the last step of every search."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..quota.ledger import Ledger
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


def fill_back(ledger: Ledger, assignment: FlavorAssignment, targets: list[Target], borrowing: bool) -> SearchResult:
    """Puts back each target that the preemptor can do without. The ledger must have all the targets removed.

    Candidates are taken without regard to size, so a large one can make earlier ones needless. The last is always
    needed, since nothing fitted before it. The others get their chance in reverse, the most deserving first.
    The result is greedy, and not always the smallest set.
    Mirrors `fillBackWorkloads` in pkg/scheduler/preemption/preemption.go.
    """
    put_back: list[Holding] = []
    for index in reversed(range(len(targets) - 1)):
        holding = targets[index].holding
        ledger.add(holding.queue, holding.use)
        if ledger.fits(assignment.demand.queue, assignment.request, borrowing):
            del targets[index]
            put_back.append(holding)
        else:
            ledger.remove(holding.queue, holding.use)
    return SearchResult(tuple(targets), put_back=tuple(put_back))
