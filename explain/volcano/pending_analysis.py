"""Works out why a PodGroup waits, from the recorded state and from Volcano's own word."""

from ...events.facts.values import Amounts
from ...events.facts.volcano import GroupLeftPending, GroupSpecified, LeftUnplaced, NodeObstacle, RefusalAnnounced
from ...projector.cluster.history import PodOnNode
from ...projector.moment import Moment
from ...projector.volcano.history import VolcanoHistory
from ...rules.terms import Outlook
from ...rules.volcano.accounts import Account
from ...rules.volcano.enqueue import unmodelled_voters
from ...rules.volcano.groups import PodGroup
from ...rules.volcano.snapshot import Snapshot
from ...rules.volcano.suitability import CONDITION_TAINTS, Gang, as_checked
from ...rules.volcano.waiting import Barrier, Diagnosis, barriers, diagnose
from ...rules.volcano.witnesses import Checked, check_placement, check_refusal
from ..amounts import importance
from ..answers.queues import QueueAccount
from .queues import accounts

_WAITS_FOR_ROOM = ("insufficient-quota", "stopped-at-allocate", "no-room-on-nodes")
_KNOWN_WITHOUT_PODS = ("missing-queue", "queue-closed", "not-a-leaf", "broken-tree", "too-large")
_FROM_OUR_NUMBERS = ("above-deserved", "above-capability")
_CYCLE_LAG_SECONDS = 3  # Volcano may not have acted yet on a change that is this recent.


class PendingAnalysis:
    """The material from which either viewer's answer is built."""

    def __init__(self, history: VolcanoHistory, uid: str, group: PodGroup) -> None:
        self._history, self._uid = history, uid
        self.group = group
        self.snapshot = history.snapshot
        self.unbound_pods = history.unbound(uid)
        self.placement_words = [] if group.phase == "Pending" else self._placement_words()
        self.voters = unmodelled_voters(self.snapshot.setup) if group.phase == "Pending" else {}
        self.checked = self._checked(self._derived())
        self.diagnosis = self.checked.diagnosis
        self.queue = self.snapshot.accounts.get(group.queue)
        self._refusing_queue = self.snapshot.accounts.get(self.diagnosis.level or "")

    def quota(self) -> list[QueueAccount]:
        """The numbers of the PodGroup's queue, for what is short."""
        return accounts(self.queue, self.diagnosis.short) if self.queue else []

    def overusers(self) -> list[Account]:
        """The other leaves below the refusing queue that hold more than they deserve of what is short."""
        if self._refusing_queue is None or self.diagnosis.cause != "insufficient-quota":
            return []
        leaves = [account for account in self._refusing_queue.walk() if not account.children]
        return [leaf for leaf in leaves if leaf is not self.queue and leaf.above_deserved(self.diagnosis.short)]

    def blockers(self) -> list[str]:
        """The UIDs of the other PodGroups below the refusing queue that hold, or are promised, what is short."""
        return self.holders() if self.diagnosis.cause in _WAITS_FOR_ROOM else []

    def holders(self) -> list[str]:
        """The same, also for a job that would not start if they were gone."""
        if self._refusing_queue is None:
            return []
        others = [uid for account in self._refusing_queue.walk() for uid in account.groups if uid != self._uid]
        return [uid for uid in others if self._holds_what_is_short(self.snapshot.groups[uid])]

    def barriers(self) -> list[Barrier]:
        if self.diagnosis.cause not in _WAITS_FOR_ROOM:
            return []
        all_barriers = barriers(self.snapshot, self.group, self.unbound_pods)
        return [barrier for barrier in all_barriers if not (self.checked.overruled and barrier in _FROM_OUR_NUMBERS)]

    def cluster_size(self) -> Amounts:
        """In the resources of which a job that is too large asks for more than that."""
        total = self.snapshot.setup.total
        requested = self.diagnosis.requested if "nodes" in self.diagnosis.caps else {}
        return {resource: total[resource] for resource, amount in requested.items() if amount > total[resource]}

    def unmodelled(self) -> list[str]:
        """What may keep it waiting although it fits. Such things cast doubt on no other cause."""
        if self.diagnosis.cause != "fits":
            return []
        if self.group.phase == "Pending":
            return [name for name in self.voters if name != "sla"]  # That plugin refuses nobody.
        spec = self._history.latest_of(self._uid, GroupSpecified)
        return [*self.snapshot.setup.unmodelled_at_allocate, *(spec.unknown_fields if spec else ())]

    def outlook(self) -> Outlook:
        """A refusal need not be final if another plugin can admit the job before ours are asked."""
        may_be_overruled = any(self.voters.values()) and self.diagnosis.cause in ("too-large", "not-a-leaf")
        return "unknown" if may_be_overruled else self.diagnosis.outlook

    def obstacles(self) -> set[NodeObstacle]:
        """What Volcano ruled nodes out for, and what we did."""
        said: set[NodeObstacle] = {obstacle for word in self.placement_words for obstacle in word.obstacles}
        derived: set[NodeObstacle] = {excluded.obstacle for excluded in self.diagnosis.exclusions}
        return said | derived

    def excluded_for(self, obstacle: NodeObstacle) -> set[str]:
        """The demands on labels, or the taints, by which we ruled nodes out."""
        return {excluded.detail for excluded in self.diagnosis.exclusions if excluded.obstacle == obstacle}

    def taints_for_tenant(self) -> set[str]:
        """Those that Volcano told the job of. Any other may name the team that a node is kept for.

        So of those it gets only the keys that are nobody's choice: Kubernetes' own, and resources that it asks for.
        """
        told = {taint for word in self.placement_words for taint in word.taints}
        keys = {taint.partition("=")[0] for taint in self.excluded_for("taint") - told}
        return told | {key for key in keys if key.startswith(CONDITION_TAINTS) or key in self.diagnosis.requested}

    def unmanaged_pods(self) -> list[PodOnNode]:
        """Those that hold some of what it lacks, each with only those resources, the largest first."""
        history, diagnosis = self._history, self.diagnosis
        if not diagnosis.is_crowded_out:
            return []
        resources = sorted(diagnosis.resources or diagnosis.short, key=importance)
        nodes = as_checked(history.setup, history.nodes)
        if diagnosis.cause == "no-room-on-nodes":
            nodes = Gang((({}, pod.constraints) for pod in self.unbound_pods), needed=1).suitable(nodes)
        names = {node.name for node in nodes}
        holders = [
            PodOnNode(uid, node, held)
            for uid, node, requests in history.cluster_objects.pods_outside("volcano", history.moment)
            if node in names and (held := {name: requests[name] for name in resources if requests.get(name)})
        ]
        return sorted(holders, key=lambda pod: ([-pod.requests.get(name, 0) for name in resources], pod.node, pod.uid))

    def _derived(self) -> Diagnosis:
        history, pods = self._history, self.unbound_pods
        derived = diagnose(self.snapshot, self.group, pods, history.nodes if pods else [])
        return Diagnosis("unknown") if history.lacks_pods and derived.cause not in _KNOWN_WITHOUT_PODS else derived

    def _checked(self, derived: Diagnosis) -> Checked:
        if self.group.phase != "Pending":
            return check_placement(derived, self.snapshot, self.placement_words, self._a_cycle_ago)
        said = self._history.refusals_of(self._uid)
        return check_refusal(derived, self.snapshot, self.group, said, self._states_before)

    def _a_cycle_ago(self) -> Diagnosis:
        nodes = self._history.nodes_as_seen_at(self._history.now - _CYCLE_LAG_SECONDS)
        return (
            diagnose(self.snapshot, self.group, self.unbound_pods, nodes) if self.unbound_pods else Diagnosis("unknown")
        )

    def _states_before(self, said: RefusalAnnounced) -> list[Snapshot]:
        times = said.at - 1, said.at, max(said.at, self._history.now - _CYCLE_LAG_SECONDS)
        return [self._history.snapshot_at(Moment.at(time)) for time in times]

    def _placement_words(self) -> list[LeftUnplaced]:
        """The PodGroup's condition stands in for pods that were not recorded. It outlives those that were."""
        if self._history.has_pods(self._uid):
            has_few = self.group.ready + len(self.unbound_pods) < self.group.min_member
            return [pod.condition for pod in self.unbound_pods if has_few or not pod.condition.has_too_few_pods]
        word = self._history.latest_of(self._uid, GroupLeftPending)
        return [word] if word else []

    def _holds_what_is_short(self, other: PodGroup) -> bool:
        return any(other.allocated.get(resource) or other.inqueue[resource] for resource in self.diagnosis.short)
