"""What would have saved a victim. Each piece is offered only if the decision, run again, spares it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ....events.facts.kueue.queues import ResourceGroup
from ...terms import Use
from ..preemption.reasons import WHILE_BORROWING
from ..scheduling.decision import decide, places_for
from ..scheduling.flavors import Mode
from ..scheduling.requests import group_requests
from ..snapshot import Snapshot
from ..topology.pods import Places
from ..workloads import HIGHEST_PRIORITY, Demand, Holding
from .reruns import Rerun
from .states import PlausibleState

AdviceKind = Literal["above-threshold", "raise-priority", "no-priority", "fit-nominal", "other-flavor"]
_MOST_PRIORITIES = 40


class Advice(NamedTuple):
    """One change to the victim. The kind "no-priority" says instead that no priority would have helped."""

    kind: AdviceKind
    priority: int | None = None
    size: Use | None = None
    flavor: str | None = None
    displaces: bool = False  # Another workload would have been taken instead.


def advise(rerun: Rerun, asked: Demand) -> list[Advice]:
    """`asked` is what the victim had asked for."""
    offers = _higher_priority(rerun), _smaller_size(rerun), *_other_flavors(rerun, asked)
    return [advice for advice in offers if advice]


def at_priority(rerun: Rerun, priority: int) -> Advice | None:
    """None unless that priority spares the victim."""
    return _if_it_spares(rerun, rerun.plausible.victim._replace(priority=priority), Advice("raise-priority", priority))


def _if_it_spares(rerun: Rerun, changed_victim: Holding, advice: Advice) -> Advice | None:
    """Returns the advice if the victim, changed as it says, is no longer chosen."""
    snapshot, demand, _ = rerun.plausible
    decision = PlausibleState(snapshot.having(changed_victim), demand, changed_victim).run()
    if decision.reason_for(changed_victim.uid):
        return None
    has_other_victim = not decision.reasons().keys() <= rerun.decision.reasons().keys()
    return advice._replace(displaces=has_other_victim)


def _higher_priority(rerun: Rerun) -> Advice:
    """The lowest priority such that it, and every higher one, saves the victim."""
    demand = rerun.plausible.demand
    saving: list[Advice] = []
    for priority in _priorities_to_try(rerun):
        advice = at_priority(rerun, priority)
        if advice is None:
            break
        saving.append(advice)
    if not saving:
        return Advice("no-priority")
    # The threshold is a rule that the tenant may be told, and it holds against any preemptor of that queue.
    if rerun.reason == WHILE_BORROWING and demand.policy.threshold is not None:
        for advice in saving:
            if advice.priority == demand.policy.threshold + 1:
                return advice._replace(kind="above-threshold")
    return saving[-1]


def _priorities_to_try(rerun: Rerun) -> list[int]:
    """Those at which the victim passes the preemptor, the threshold or a candidate, the highest first."""
    _, demand, victim = rerun.plausible
    threshold = demand.policy.threshold
    of_candidates = {holding.priority for holding in rerun.decision.search.candidates if holding.uid != victim.uid}
    priorities = {demand.priority, demand.priority + 1, 0 if threshold is None else threshold + 1, HIGHEST_PRIORITY}
    priorities |= {priority + 1 for priority in sorted(of_candidates)[-_MOST_PRIORITIES:]}
    higher = [priority for priority in priorities if victim.priority < priority <= HIGHEST_PRIORITY]
    return sorted(higher, reverse=True)


def _smaller_size(rerun: Rerun) -> Advice | None:
    """The size at which the victim's queue would not have borrowed. That is no protection within one queue."""
    snapshot, demand, victim = rerun.plausible
    size: Use = {}
    for key in rerun.decision.assignment.contested:
        if key in victim.use and (borrowed := snapshot.ledger.borrowed(victim.queue, key)):
            size[key] = victim.use[key] - borrowed
    if victim.queue is demand.queue or not size or min(size.values()) <= 0:
        return None
    return _if_it_spares(rerun, victim._replace(use=victim.use | size), Advice("fit-nominal", size=size))


def _other_flavors(rerun: Rerun, asked: Demand) -> Iterator[Advice | None]:
    """Tries the victim on each flavor that suits it, was not contested, and had room for it."""
    snapshot, _, victim = rerun.plausible
    contested = [key for key in rerun.decision.assignment.contested if key in victim.use]
    without_victim = snapshot.without([victim])
    requests = group_requests(snapshot, asked)
    for group in victim.queue.spec.groups:
        contested_flavors = {flavor for flavor, resource in contested if resource in group.resources}
        if not contested_flavors:
            continue
        of_this_group = [request for request in requests if not request.amounts.keys().isdisjoint(group.resources)]
        for flavor in group.flavors:
            suits_all_pod_sets = all(flavor.name in request.flavors for request in of_this_group)
            if flavor.name in contested_flavors or not suits_all_pod_sets:
                continue
            use = _moved_to(flavor.name, group, victim.use)
            places = _places_on(without_victim, asked, {flavor for flavor, _ in use})
            if places is not None and without_victim.ledger.fits(victim.queue, use):
                moved = victim._replace(use=use, places=places)
                yield _if_it_spares(rerun, moved, Advice("other-flavor", flavor=flavor.name))


def _places_on(snapshot: Snapshot, asked: Demand, flavors: set[str]) -> Places | None:
    """None if its pods need a place on these flavors, and are not known to have one."""
    if snapshot.setup.topology_flavors.isdisjoint(flavors):
        return ()
    decision = decide(snapshot, asked._replace(allowed_flavors=tuple(flavors)))
    return (places_for(snapshot, decision) or None) if decision.mode == Mode.FIT else None


def _moved_to(flavor: str, group: ResourceGroup, use: Use) -> Use:
    """The same use, with all of the group's resources taken from this flavor."""
    moved: Use = {}
    for (present_flavor, resource), amount in use.items():
        key = (flavor if resource in group.resources else present_flavor), resource
        moved[key] = moved.get(key, 0) + amount
    return moved
