"""What would have saved a victim. Each piece is offered only if the decision, run again, spares it."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from ...terms import Use
from ..scheduling.flavors import group_requests
from ..workloads import HIGHEST_PRIORITY, Demand, Holding
from .reruns import PlausibleState, Rerun

AdviceKind = Literal["above-threshold", "raise-priority", "no-priority", "fit-nominal", "other-flavor"]
_MOST_PRIORITIES = 40


class Advice(NamedTuple):
    kind: AdviceKind
    priority: int | None = None
    size: Use | None = None
    flavor: str | None = None
    displaces: bool = False  # Another workload would have been taken instead.


def advise(rerun: Rerun, asked: Demand) -> list[Advice]:
    """`asked` is what the victim had asked for."""
    return [*_priority(rerun), *_size(rerun), *_flavor(rerun, asked)]


def _if_it_spares(rerun: Rerun, changed: Holding, advice: Advice) -> list[Advice]:
    snapshot, demand, _ = rerun.plausible
    decision = PlausibleState(snapshot.having(changed), demand, changed).run()
    if decision.reason_for(changed.uid):
        return []
    instead = (target.holding for target in decision.search.targets)
    return [advice._replace(displaces=any(not rerun.decision.reason_for(each.uid) for each in instead))]


def _priority(rerun: Rerun) -> list[Advice]:
    """The lowest priority from which on every priority saves it. Only a few values can make a difference."""
    _, demand, victim = rerun.plausible
    rivals = {each.priority for each in rerun.decision.search.candidates if each.uid != victim.uid}
    threshold = None if demand.policy.threshold is None else demand.policy.threshold + 1
    steps = {demand.priority, demand.priority + 1, threshold or 0, HIGHEST_PRIORITY}
    steps |= {priority + 1 for priority in sorted(rivals)[-_MOST_PRIORITIES:]}
    falling = sorted((step for step in steps if victim.priority < step <= HIGHEST_PRIORITY), reverse=True)
    tried = (_if_it_spares(rerun, victim._replace(priority=step), Advice("raise-priority", step)) for step in falling)
    saving = [advice for (advice,) in takewhile(bool, tried)]
    if not saving:
        return [Advice("no-priority")]
    if rerun.reason == "InCohortReclaimWhileBorrowing":
        above = [advice._replace(kind="above-threshold") for advice in saving if advice.priority == threshold]
        return above or saving[-1:]
    return saving[-1:]


def _size(rerun: Rerun) -> list[Advice]:
    snapshot, demand, victim = rerun.plausible
    queue = victim.queue
    excess = {
        key: snapshot.ledger.borrowed(queue, key) for key in rerun.decision.assignment.contested if key in victim.use
    }
    size = {key: victim.use[key] - over for key, over in excess.items() if over}
    if queue is demand.queue or not size or min(size.values()) <= 0:
        return []
    return _if_it_spares(rerun, victim._replace(use=victim.use | size), Advice("fit-nominal", size=size))


def _flavor(rerun: Rerun, asked: Demand) -> Iterator[Advice]:
    snapshot, _, victim = rerun.plausible
    contested = [key for key in rerun.decision.assignment.contested if key in victim.use]
    rest = snapshot.without([victim]).ledger
    for group in victim.queue.spec.groups:
        lost = {flavor for flavor, resource in contested if resource in group.resources}
        pod_sets = [
            ask for ask in group_requests(snapshot, asked) if not ask.amounts.keys().isdisjoint(group.resources)
        ]
        suitable = (each.name for each in group.flavors if all(each.name in ask.flavors for ask in pod_sets))
        for flavor in (name for name in suitable if lost and name not in lost):
            moved: Use = {}
            for (old, resource), amount in victim.use.items():
                key = flavor if resource in group.resources else old, resource
                moved[key] = moved.get(key, 0) + amount
            if rest.fits(victim.queue, moved):
                yield from _if_it_spares(rerun, victim._replace(use=moved), Advice("other-flavor", flavor=flavor))
