"""Builds the answer about a PodGroup that is not enqueued, or whose pods are not placed."""

from typing import TypedDict

from ...events.quantity import to_quantity
from ...projector.volcano.history import VolcanoHistory
from ...rules.terms import Outlook
from ...rules.volcano import enqueue
from ...rules.volcano.accounts import Account
from ...rules.volcano.groups import PODS, PodGroup
from ...rules.volcano.waiting import Barrier, Cause, Diagnosis, barriers, diagnose
from ..amounts import importance, totals
from ..answers.base import Amount, Workload
from ..answers.pending import Source
from ..answers.queues import QueueAccount
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers import AdminGroupPending, AdminRuleVerdict, GroupShortfall, TenantGroupPending
from .queues import accounts, tree

_MOST_NAMED = 20
_WAITS_FOR_ROOM = ("insufficient-quota", "stopped-at-allocate", "no-room-on-nodes")
_KNOWN_WITHOUT_PODS = ("missing-queue", "queue-closed", "not-a-leaf", "broken-tree", "too-large")


class _PendingFields(TypedDict):
    cause: Cause
    outlook: Outlook
    source: Source
    phase: str
    min_member: int
    ready_pods: int
    unbound_pods: int
    blocked_at: str | None
    shortfalls: list[GroupShortfall]
    requested: list[Amount]
    lacking: list[str]
    entitled_by: enqueue.Entitlement | None
    others_overuse: bool
    blockers: list[Workload]
    cannot_preempt: list[Barrier]


def tenant_pending(viewer: TenantViewer[VolcanoHistory], uid: str, group: PodGroup) -> TenantGroupPending:
    analysis = _PendingAnalysis(viewer.history, uid, group)
    is_own_queue = viewer.history.is_open_to(group.queue, viewer.tenancy)
    return TenantGroupPending(**_pending_fields(viewer, analysis), quota=analysis.quota() if is_own_queue else [])


def admin_pending(viewer: AdminViewer[VolcanoHistory], uid: str, group: PodGroup) -> AdminGroupPending:
    analysis = _PendingAnalysis(viewer.history, uid, group)
    queue, diagnosis = analysis.queue, analysis.diagnosis
    overusers = analysis.overusers()
    is_refused = group.phase == "Pending" and diagnosis.cause in ("insufficient-quota", "too-large")
    return AdminGroupPending(
        **_pending_fields(viewer, analysis),
        quota=analysis.quota(),
        rules=[_rule_verdict(analysis, queue, rule) for rule in enqueue.RULES] if queue and is_refused else [],
        overusers=[account.name for account in overusers],
        queues=tree(analysis.snapshot, [queue, *overusers], diagnosis.short) if queue and diagnosis.short else [],
    )


class _PendingAnalysis:
    """The material from which either viewer's answer is built."""

    def __init__(self, history: VolcanoHistory, uid: str, group: PodGroup) -> None:
        self._uid = uid
        self.group = group
        self.snapshot = history.snapshot
        self.unbound_pods = history.unbound(uid)
        self.diagnosis = diagnose(self.snapshot, group, self.unbound_pods, history.rooms if self.unbound_pods else [])
        if history.lacks_pods and self.diagnosis.cause not in _KNOWN_WITHOUT_PODS:
            self.diagnosis = Diagnosis("unknown")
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
        if self._refusing_queue is None or self.diagnosis.cause not in _WAITS_FOR_ROOM:
            return []
        others = [uid for account in self._refusing_queue.walk() for uid in account.groups if uid != self._uid]
        return [uid for uid in others if self._holds_what_is_short(self.snapshot.groups[uid])]

    def _holds_what_is_short(self, other: PodGroup) -> bool:
        return any(other.allocated.get(resource) or other.inqueue[resource] for resource in self.diagnosis.short)


def _pending_fields(viewer: Viewer[VolcanoHistory], analysis: _PendingAnalysis) -> _PendingFields:
    group, queue, diagnosis = analysis.group, analysis.queue, analysis.diagnosis
    lacks_quota = diagnosis.cause == "insufficient-quota"
    waits_for_room = diagnosis.cause in _WAITS_FOR_ROOM
    return _PendingFields(
        cause=diagnosis.cause,
        outlook=diagnosis.outlook,
        source="reported" if diagnosis.is_reported else "derived",
        phase=group.phase,
        min_member=group.min_member,
        ready_pods=group.ready,
        unbound_pods=group.unbound.get(PODS, 0),
        blocked_at=diagnosis.level,
        shortfalls=[
            GroupShortfall(
                resource=resource,
                amount=to_quantity(resource, diagnosis.short[resource]),
                requested=to_quantity(resource, diagnosis.requested[resource]),
            )
            for resource in sorted(diagnosis.short, key=importance)
        ],
        requested=totals(diagnosis.requested),
        lacking=sorted(diagnosis.resources, key=importance),
        entitled_by=enqueue.entitlement(queue, group) if queue and lacks_quota else None,
        others_overuse=bool(analysis.overusers()),
        blockers=viewer.workloads(analysis.blockers(), _MOST_NAMED),
        cannot_preempt=list(barriers(analysis.snapshot, group, analysis.unbound_pods)) if waits_for_room else [],
    )


def _rule_verdict(analysis: _PendingAnalysis, queue: Account, rule: enqueue.Rule) -> AdminRuleVerdict:
    """A resource is exhausted if it is short, and the job is not entitled to it either."""
    group = analysis.group
    if enqueue.refusal(analysis.snapshot, group, rule) is not None:
        return AdminRuleVerdict(rule=rule, admits=False, exhausted=[])
    short = {resource for level in queue.lineage for resource in enqueue.short(level, group)}
    wanted = enqueue.wanted(queue, group)
    exhausted = [name for name in short if wanted[name] > max(queue.guarantee[name], queue.deserved[name])]
    return AdminRuleVerdict(rule=rule, admits=True, exhausted=sorted(exhausted, key=importance))
