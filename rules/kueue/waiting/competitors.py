"""Who goes first, when a workload could start if it were the only one waiting."""

from collections.abc import Iterator
from typing import Protocol

from ..quota.tree import ResourceNode
from ..replay.cycle import TreeScheduler
from ..scheduling.decision import Decision, decide, places_for
from ..scheduling.flavors import Mode
from ..scheduling.heads import Rule, held_back, in_order, precedence
from ..scheduling.turns import Turns
from ..snapshot import Snapshot
from ..topology.pods import leaves_of
from ..workloads import Demand, Holding
from .diagnosis import Diagnosis
from .shortfalls import shortfalls

_MOST_IN_A_LINE = 100
_MOST_CYCLES = 300


class Lines(Protocol):
    """The workloads that wait in each queue, in Kueue's order."""

    def head(self, queue: ResourceNode) -> Demand | None: ...
    def first(self, queue: ResourceNode, count: int) -> list[Demand]: ...
    def ahead_of(self, demand: Demand) -> Iterator[Demand]: ...


def kept_for_others(snapshot: Snapshot, decision: Decision, lines: Lines) -> Diagnosis | None:
    """The quota is free, but the head of another queue may keep it back in every cycle."""
    demand, request = decision.assignment.demand, decision.assignment.request
    ledger = snapshot.ledger.copy()
    blockers: list[str] = []
    for head in in_order(snapshot, [*_lasting_heads(snapshot, demand.queue, lines), decision]):
        if head is decision:
            break
        reserved = held_back(snapshot, head)
        ledger.add(head.assignment.demand.queue, reserved)
        if head.assignment.demand.queue.root is demand.queue.root and any(reserved.get(key) for key in request):
            blockers.append(head.assignment.demand.uid)
    return None if ledger.fits(demand.queue, request) else Diagnosis("held-back", blockers=tuple(blockers))


def place_kept_for_others(snapshot: Snapshot, decision: Decision, lines: Lines) -> Diagnosis | None:
    """Such a head keeps its places too: those that its victims are leaving, or those that it would get if alone."""
    demand = decision.assignment.demand
    if not decision.assignment.to_place:
        return None
    turns = Turns(snapshot)
    for head in in_order(snapshot, [*_lasting_heads(snapshot, demand.queue, lines), decision]):
        if head is decision:
            break
        turns.take(head)
    wanted = leaves_of(places_for(snapshot, decision))
    keepers = tuple(uid for uid, places in turns.places.items() if not wanted.isdisjoint(leaves_of(places)))
    if keepers and turns.take(decision)[1] in ("skipped", "fails"):
        return Diagnosis("held-back", blockers=keepers, is_place_kept=True)
    return None


def beaten(snapshot: Snapshot, decision: Decision, lines: Lines) -> Diagnosis | None:
    """Runs the next cycles until it is the workload's turn. None if it still gets its quota then."""
    demand = decision.assignment.demand
    scheduler = _scheduler_with_lines(snapshot, demand, lines)
    winners: list[Holding] = []
    for _ in range(_MOST_CYCLES):
        for head, turn in scheduler.cycle():
            rival = head.assignment.demand
            if rival.uid == demand.uid and turn != "skipped":
                return _lost_to(winners, scheduler.snapshot, decision, head)
            if turn in ("admitted", "preempts"):
                winners.append(_start(scheduler, head))
            elif turn == "fails" and rival.policy.queueing != "StrictFIFO":
                scheduler.lines[rival.queue].park(rival)
    return _lost_to(winners, scheduler.snapshot, decision, decide(scheduler.snapshot, demand))


def overtook(snapshot: Snapshot, winner: Demand, loser: Demand) -> Rule | None:
    """If there was room for either of two heads but not for both, the rule that put the winner first."""
    winner_decision, loser_decision = decide(snapshot, winner), decide(snapshot, loser)
    if winner_decision.mode != Mode.FIT or loser_decision.mode != Mode.FIT:
        return None
    ledger = snapshot.ledger.copy()
    ledger.add(winner.queue, winner_decision.assignment.request)
    if ledger.fits(loser.queue, loser_decision.assignment.request):
        return None
    return precedence(snapshot, winner_decision, loser_decision)


def _lasting_heads(snapshot: Snapshot, own_queue: ResourceNode, lines: Lines) -> Iterator[Decision]:
    """The heads of the other queues that come back cycle after cycle. Any other head that fails is parked."""
    roots = snapshot.setup.competing_roots(snapshot.behaviour, own_queue)
    for node in (node for root in roots for node in root.walk()):
        if not node.is_queue or node is own_queue or not snapshot.setup.is_active(node.name):
            continue
        if head := lines.head(node):
            decision = decide(snapshot, head)
            is_stuck = decision.mode != Mode.FIT and head.policy.queueing == "StrictFIFO"
            if decision.search.targets or is_stuck:
                yield decision


def _scheduler_with_lines(snapshot: Snapshot, demand: Demand, lines: Lines) -> TreeScheduler:
    roots = snapshot.setup.competing_roots(snapshot.behaviour, demand.queue)
    scheduler = TreeScheduler(snapshot.without(()), roots)  # It changes its snapshot, so it gets a copy.
    for queue in scheduler.lines:
        for waiting in lines.first(queue, _MOST_IN_A_LINE):
            if waiting.uid != demand.uid:
                scheduler.join(waiting)
    scheduler.join(demand)
    return scheduler


def _start(scheduler: TreeScheduler, head: Decision) -> Holding:
    """A preemptor keeps its place until its victims have left, so it is taken to start at once."""
    demand = head.assignment.demand
    for target in head.search.targets:
        scheduler.drop(target.holding.uid)
    del scheduler.lines[demand.queue].members[demand.uid]
    places = scheduler.places.get(demand.uid, ())
    holding = Holding(demand.uid, demand.queue, demand.priority, head.assignment.request, places=places)
    scheduler.put(holding)
    return holding


def _lost_to(winners: list[Holding], afterwards: Snapshot, now: Decision, then: Decision) -> Diagnosis | None:
    demand, request, *_ = now.assignment
    rivals = [winner for winner in winners if not winner.use.keys().isdisjoint(request)] or winners
    # One that has to preempt for the room that was free has lost it too.
    if not rivals or (then.succeeds and (then.mode == Mode.FIT or now.mode != Mode.FIT)):
        return None
    are_in_its_line = all(rival.queue is demand.queue for rival in rivals)
    return Diagnosis(
        "others-ahead" if are_in_its_line else "another-goes-first",
        shortfalls=shortfalls(afterwards, then) if now.mode == Mode.FIT else (),
        blockers=tuple(rival.uid for rival in rivals),
    )
