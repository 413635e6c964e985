"""Volcano's answers, which extend the shared ones. Only those named `Admin...` can hold another tenant's affairs."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Literal

from ...events.facts.volcano import NodeObstacle
from ...events.quantity import to_amount
from ...rules.volcano.enqueue import Entitlement, Rule
from ...rules.volcano.evicting import Chooser, Standing
from ...rules.volcano.waiting import Barrier, Cap, Cause
from ..answers.base import Amount, Hours, Part, Workload
from ..answers.disruptions import AdminDisruption
from ..answers.evictions import AdminExplained, Explained, TenantExplained
from ..answers.explanations import AdminExplanation, Explanation, TenantExplanation
from ..answers.pending import AdminPending, Pending, Shortfall, TenantPending
from ..answers.queues import QueueAccount, QueueState
from ..answers.stops import PriorityClass
from ..wording import say


class PodIncident(Part):
    """The pods of one job that were evicted together. Its `id` is that of the first, and `pods` names up to 20."""

    id: str
    pod_count: int
    pods: list[str]
    lost: list[Hours]
    ran_seconds: int | None
    ready_before: int | None
    min_member: int | None


class PodExplained(Explained):
    """`quota` is the victim's queue just before, for the resources that the pod held."""

    incident: PodIncident
    quota: list[QueueAccount] = []
    standing: Standing | None = None
    below_guarantee: list[str] = []
    chosen_by: Chooser | None = None
    preemptor_was: Literal["higher", "equal", "lower"] | None = None
    loop_length: int = 0  # in pods
    saving_class: PriorityClass | None = None  # None of the jobs that it may have been for outranks that.

    @property
    def incident_id(self) -> str:
        return self.incident.id

    def summarise(self) -> str:
        return say("volcano/evictions.headline", self)


class TenantPodExplained(PodExplained, TenantExplained):
    pass


class AdminPodExplained(PodExplained, AdminExplained):
    queues: list[QueueState] = []


class GroupShortfall(Shortfall):
    flavor: None = None

    @property
    def exceeds_request(self) -> bool:
        """The queue holds more than its limit, even without this job."""
        return to_amount(self.resource, self.amount) > to_amount(self.resource, self.requested)


class GroupPending(Pending):
    """`blockedAt` is the queue that refuses: the job's own, or one above it.

    `derivedCause` is ours, where Volcano's word took its place. `unmodelled` names the plugins and fields that may keep
    a job waiting although it fits. `nodesHave` is the cluster's size, in what the job asks for more of.
    `selectors` are its pods' demands that ruled nodes out. `crowdedOut` says that pods outside any PodGroup take room
    that it needs. `otherVoters` vote on enqueueing by rules that we lack, and `mayAdmit` are those of them that can
    overrule a refusal.
    """

    cause: Cause
    phase: str
    min_member: int
    ready_pods: int
    unbound_pods: int
    blocked_at: str | None
    shortfalls: list[GroupShortfall]
    requested: list[Amount]
    lacking: list[str]
    entitled_by: Entitlement | None
    others_overuse: bool
    quota: list[QueueAccount]
    blockers: list[Workload]
    cannot_preempt: list[Barrier]
    derived_cause: Cause | None = None
    capped_by: list[Cap] = []
    nodes_have: list[Amount] = []
    node_obstacles: list[NodeObstacle] = []
    taints: list[str] = []
    scheduler_names: list[str] = []
    unmodelled: list[str] = []
    selectors: list[str] = []
    crowded_out: bool = False
    other_voters: list[str] = []
    may_admit: list[str] = []
    is_behind_stuck_job: bool = False  # What it lacks is kept for an enqueued job that cannot start.


class TenantGroupPending(GroupPending, TenantPending):
    pass


class AdminRuleVerdict(Part):
    """`exhausted` names the resources of which there is too little, although the rule admits."""

    rule: Rule
    admits: bool
    exhausted: list[str]


class AdminExcludedNodes(Part):
    """`detail` is the taint, or the pods' demand on a label."""

    obstacle: NodeObstacle
    detail: str
    nodes: int


class AdminUnmanagedPod(Part):
    """`holds` has only the resources that the waiting job lacks."""

    namespace: str
    name: str
    node: str
    holds: list[Amount]


class AdminGroupPending(GroupPending, AdminPending):
    rules: list[AdminRuleVerdict]
    overusers: list[str]
    queues: list[QueueState]
    excluded_nodes: list[AdminExcludedNodes] = []
    unmanaged_pods: list[AdminUnmanagedPod] = []


class GroupExplanation(Explanation):
    wording = "volcano/workloads"


class TenantGroupExplanation(GroupExplanation, TenantExplanation):
    evictions: list[TenantPodExplained]
    pending: TenantGroupPending | None


class AdminGroupExplanation(GroupExplanation, AdminExplanation):
    evictions: list[AdminPodExplained]
    disruptions: list[AdminDisruption] = []
    pending: AdminGroupPending | None
