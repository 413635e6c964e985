"""How much quota a waiting workload lacks, and whether a borrowing limit is to blame."""

from collections.abc import Iterable

from ...terms import FlavorResource, Use
from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision
from ..scheduling.flavors import Mode
from ..snapshot import Snapshot
from ..workloads import Demand
from .diagnosis import Shortfall


def shortfalls(snapshot: Snapshot, decision: Decision) -> tuple[Shortfall, ...]:
    """What is missing on each suitable flavor, for each request that has room on none.

    These are the amounts of "more needed" that `fitsResourceQuota` in pkg/scheduler/flavorassigner/flavorassigner.go
    writes into its message.
    """
    if decision.mode == Mode.FIT:
        return ()
    ledger, queue = snapshot.ledger, decision.assignment.demand.queue
    by_key: dict[FlavorResource, Shortfall] = {}
    assigned: Use = {}
    for request in decision.requests:
        options = [request.on_top_of(assigned, flavor) for flavor in request.flavors]
        fitting = [option for option in options if ledger.fits(queue, option)]
        if not fitting:
            for option in options:
                by_key |= _missing(snapshot, queue, option)
        # Later pod sets come on top of this one, on the flavor that the decision gave it if that is among the best.
        if best := fitting or options:
            as_decided = (option for option in best if option.keys() <= decision.assignment.request.keys())
            assigned |= next(as_decided, best[0])
    return tuple(by_key.values())


def holders_of(snapshot: Snapshot, demand: Demand, missing: Iterable[Shortfall]) -> tuple[str, ...]:
    """The UIDs of the other workloads of its tree that hold what it lacks."""
    keys, root = [shortfall.key for shortfall in missing], demand.queue.root
    return tuple(
        holding.uid
        for holding in snapshot.holdings.values()
        if holding.queue.root is root and holding.uid != demand.replaces and not holding.use.keys().isdisjoint(keys)
    )


def limiting_node(snapshot: Snapshot, queue: ResourceNode, shortfall: Shortfall) -> ResourceNode | None:
    """The queue or cohort whose borrowing limit stops the request, if any does."""
    ledger, key = snapshot.ledger, shortfall.key
    quota = queue.quota(key)
    wanted = ledger.used(queue, key) + (shortfall.requested or 0)
    if quota.borrowing_limit is not None and wanted > quota.nominal + quota.borrowing_limit:
        return queue
    if ledger.available(queue, key, limits=False) == ledger.available(queue, key):
        return None
    # Some limit leaves less than the tree has free. The tightest one is to blame.
    room_under_limit: dict[ResourceNode, int] = {}
    for node in queue.lineage:
        if (borrowing_limit := node.quota(key).borrowing_limit) is not None:
            room_under_limit[node] = node.subtree[key] + borrowing_limit - ledger.used(node, key)
    return min(room_under_limit, key=lambda node: room_under_limit[node])


def _missing(snapshot: Snapshot, queue: ResourceNode, wanted: Use) -> dict[FlavorResource, Shortfall]:
    missing: dict[FlavorResource, Shortfall] = {}
    for key, amount in wanted.items():
        available = snapshot.ledger.available(queue, key)
        if amount > available:
            capacity = queue.potential.get(key, 0)
            missing[key] = Shortfall(key, amount - available, amount, capacity if amount > capacity else None)
    return missing
