"""One scheduling cycle: every head is decided on the same snapshot, and then they take their turns.

Mirrors `schedule` in pkg/scheduler/scheduler.go.
"""

from collections.abc import Hashable, Sequence
from functools import partial

from ..quota.tree import ResourceNode
from ..scheduling.decision import Decision, decide_in_the_end, places_for
from ..scheduling.heads import in_order
from ..scheduling.requests import GroupRequests, group_requests
from ..scheduling.turns import Turn, Turns, turn_of
from ..snapshot import Snapshot
from ..topology.domains import Nodes
from ..topology.pods import Places
from ..workloads import Demand, Holding
from .lines import Line


class TreeScheduler:
    """Schedules one tree of queues, or all that share nodes. No decision reaches further than that."""

    def __init__(self, snapshot: Snapshot, roots: Sequence[ResourceNode]) -> None:
        self.snapshot = snapshot
        queues = (
            node for root in roots for node in root.walk() if node.is_queue and snapshot.setup.is_active(node.name)
        )
        self.lines = {queue: Line(partial(snapshot.recent_usage, queue)) for queue in queues}
        self.is_wake_planned = False
        self.busy_until = 0.0  # No cycle comes before this time.
        self.places: dict[str, Places] = {}  # for the heads of the last cycle, by UID
        self._resumed: dict[str, GroupRequests] = {}  # by UID, for one cycle
        self._requests: dict[Hashable, tuple[GroupRequests, object]] = {}
        self._decisions: dict[str, Decision] = {}  # They stay right until the snapshot changes.

    def cycle(self) -> list[tuple[Decision, Turn]]:
        """What becomes of each head. It is for the caller to carry that out."""
        heads = [head for line in self.lines.values() if (head := line.head())]
        decisions = [self._decide(head) for head in heads]
        self._resumed.clear()
        if len(decisions) < 2 or not any(decision.succeeds for decision in decisions):
            succeeding = (head for head in decisions if head.succeeds)
            self.places = {head.assignment.demand.uid: places_for(self.snapshot, head) for head in succeeding}
            return [(decision, turn_of(decision)) for decision in decisions]
        decisions = in_order(self.snapshot, decisions)
        if self.snapshot.behaviour.preemptors_first:
            decisions.sort(key=lambda decision: not self._is_preemptor(decision))
        turns = Turns(self.snapshot)
        self.places = turns.places
        return [turns.take(decision, self._is_preemptor(decision)) for decision in decisions]

    def join(self, demand: Demand) -> Line:
        self._decisions.pop(demand.uid, None)
        line = self.lines[demand.queue]
        line.join(demand, self.snapshot.behaviour.parks_by_shape)
        return line

    def put(self, holding: Holding) -> None:
        self._decisions.clear()
        self.snapshot.put(holding)

    def drop(self, uid: str) -> Holding | None:
        self._decisions.clear()
        return self.snapshot.drop(uid)

    def move_to(self, nodes: Nodes) -> None:
        self._decisions.clear()
        self._requests.clear()
        self.snapshot.nodes = nodes

    def resume_scan(self, skipped: Decision) -> None:
        """In the next cycle, this head tries only the flavors that it has not yet. See `markSkipped`."""
        if skipped.untried and self.snapshot.behaviour.keeps_flavor_scan:
            self._resumed[skipped.whole.uid] = skipped.untried

    def _is_preemptor(self, head: Decision) -> bool:
        demand = head.assignment.demand
        return self.lines[demand.queue].preemptor_uid == demand.uid

    def _decide(self, demand: Demand) -> Decision:
        if untried := self._resumed.get(demand.uid):
            return decide_in_the_end(self.snapshot, demand, untried)
        if demand.uid not in self._decisions:
            self._decisions[demand.uid] = decide_in_the_end(self.snapshot, demand, self._requests_of(demand))
        return self._decisions[demand.uid]

    def _requests_of(self, demand: Demand) -> GroupRequests:
        """Workloads of one size share one `pod_sets` object. It is kept here too, so that no other gets its id."""
        key = demand.queue, id(demand.pod_sets), demand.allowed_flavors
        if key not in self._requests:
            self._requests[key] = group_requests(self.snapshot, demand), demand.pod_sets
        return self._requests[key][0]
