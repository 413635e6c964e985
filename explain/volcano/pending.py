"""Explains why a PodGroup is not enqueued, or its pods are not placed."""

from typing import Any

from ...events.quantity import to_quantity
from ...projector.volcano.history import VolcanoHistory
from ...rules.volcano import enqueue
from ...rules.volcano.groups import PODS, PodGroup
from ...rules.volcano.snapshot import Account
from ...rules.volcano.waiting import Diagnosis, barriers, diagnose
from ..amounts import importance, totals
from ..viewer import Viewer
from .answers import AdminGroupPending, AdminRuleVerdict, GroupShortfall, TenantGroupPending
from .queues import accounts, tree

_MOST_NAMED = 20
_FOR_ROOM = ("insufficient-quota", "stopped-at-allocate", "no-room-on-nodes")
_REGARDLESS = ("missing-queue", "queue-closed", "not-a-leaf", "broken-tree", "too-large")  # of any pod


class Wait:
    def __init__(self, viewer: Viewer[VolcanoHistory], uid: str, group: PodGroup) -> None:
        history = viewer.history
        snapshot, pods = history.present, history.unbound(uid)
        self._snapshot, self._group = snapshot, group
        found = diagnose(snapshot, group, pods, history.rooms if pods else [])
        self._found = found = Diagnosis("unknown") if history.lacks_pods and found.cause not in _REGARDLESS else found
        self._leaf, level = snapshot.accounts.get(group.queue), snapshot.accounts.get(found.level or "")
        is_refused = found.cause == "insufficient-quota"
        self._overusers = self._above_deserved(level) if level and is_refused else []
        below = (uid for each in level.walk() for uid in each.groups) if level and found.cause in _FOR_ROOM else ()
        holders = (other for other in below if other != uid and self._holds(snapshot.groups[other]))
        self._fields: dict[str, Any] = {
            "cause": found.cause,
            "outlook": found.outlook,
            "source": "reported" if found.is_reported else "derived",
            "phase": group.phase,
            "min_member": group.min_member,
            "ready_pods": group.ready,
            "unbound_pods": group.unbound.get(PODS, 0),
            "blocked_at": found.level,
            "shortfalls": [
                GroupShortfall(
                    resource=name,
                    amount=to_quantity(name, found.short[name]),
                    requested=to_quantity(name, found.requested[name]),
                )
                for name in sorted(found.short, key=importance)
            ],
            "requested": totals(found.requested),
            "lacking": sorted(found.resources, key=importance),
            "entitled_by": enqueue.entitlement(self._leaf, group) if self._leaf and is_refused else None,
            "others_overuse": bool(self._overusers),
            "quota": accounts(self._leaf, found.short) if self._leaf else [],
            "blockers": viewer.workloads(holders, _MOST_NAMED),
            "cannot_preempt": list(barriers(snapshot, group, pods)) if found.cause in _FOR_ROOM else [],
        }

    def for_tenant(self) -> TenantGroupPending:
        return TenantGroupPending(**self._fields)

    def for_admin(self) -> AdminGroupPending:
        leaf, short = self._leaf, self._found.short
        is_refused = self._group.phase == "Pending" and self._found.cause in ("insufficient-quota", "too-large")
        return AdminGroupPending(
            **self._fields,
            rules=[self._verdict(leaf, rule) for rule in enqueue.RULES] if leaf and is_refused else [],
            overusers=[each.name for each in self._overusers],
            queues=tree(self._snapshot, [leaf, *self._overusers], short) if leaf and short else [],
        )

    def _above_deserved(self, level: Account) -> list[Account]:
        leaves = (each for each in level.walk() if not each.children and each is not self._leaf)
        return [each for each in leaves if each.above_deserved(self._found.short)]

    def _holds(self, other: PodGroup) -> bool:
        return any(other.allocated.get(name) or other.inqueue[name] for name in self._found.short)

    def _verdict(self, leaf: Account, rule: enqueue.Rule) -> AdminRuleVerdict:
        """A resource is exhausted if it is short, and the job is not entitled to it either."""
        admits = enqueue.refusal(self._snapshot, self._group, rule) is None
        short = {name for level in leaf.lineage for name in enqueue.short(level, self._group)}
        wanted = enqueue.wanted(leaf, self._group)
        beyond = (name for name in short if wanted[name] > max(leaf.guarantee[name], leaf.deserved[name]))
        return AdminRuleVerdict(rule=rule, admits=admits, exhausted=sorted(beyond, key=importance) if admits else [])
