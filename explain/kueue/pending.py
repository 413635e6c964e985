"""Explains why a workload waits."""

from collections import Counter
from typing import Any

from ...events.facts.kueue.state import WorkloadState
from ...events.quantity import to_quantity
from ...projector.kueue.contests import Overtaking, sequel
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.lines import RecordedLines
from ...projector.rows import NOW
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.decision import Decision, decide
from ...rules.kueue.scheduling.flavors import Mode
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.waiting.diagnosis import Diagnosis
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.in_line import diagnose, would_start
from ...rules.kueue.waiting.messages import from_message
from ...rules.kueue.waiting.remedies import remedies
from ...rules.kueue.workloads import Demand, demand_of
from ..amounts import amounts, in_order, maybe_time, totals
from ..answers.base import Workload
from ..viewer import Viewer
from .answers import AdminPending, Barrier, Remedy, Rival, Shortfall, TenantPending
from .queues import compared_shares, involved, quota_use

_MOST_NAMED = 20
_REMEDIABLE = ("insufficient-quota", "borrowing-limit", "another-went-first")


class Wait:
    """`queue` is None if it was not recorded, or is not the viewer's own. Then only Kueue's word is used."""

    def __init__(
        self,
        viewer: Viewer[KueueHistory],
        uid: str,
        state: WorkloadState,
        snapshot: Snapshot,
        queue: ResourceNode | None,
        passed: Overtaking | None,
    ) -> None:
        self._viewer, self._snapshot, self._state = viewer, snapshot, state
        self._fields: dict[str, Any] = {}
        self._admin: dict[str, Any] = {}
        found = why_not_in_line(snapshot.setup if queue else Setup(snapshot.setup.local_queues.values()), state)
        if found is None and queue:
            found = self._in_line(demand_of(uid, state, queue, snapshot.behaviour, snapshot.setup.options), passed)
        self.diagnosis = found = found or from_message(state)
        short = {each.key: each for each in found.shortfalls}
        self._fields |= {
            "cause": found.cause,
            "outlook": found.outlook,
            "source": "reported" if found.is_reported else "derived",
            "assumes": found.assumes,
            "names": list(found.names),
            "not_before": maybe_time(state.requeue.not_before),
            "shortfalls": [
                Shortfall(
                    flavor=key[0],
                    resource=key[1],
                    amount=to_quantity(key[1], short[key].amount),
                    requested=None if (asked := short[key].requested) is None else to_quantity(key[1], asked),
                    beyond_capacity=short[key].capacity is not None,
                )
                for key in in_order(short)
            ],
        }

    def for_tenant(self) -> TenantPending:
        return TenantPending(**self._fields)

    def for_admin(self) -> AdminPending:
        return AdminPending(**self._fields, **self._admin, message=self._state.pending.message)

    def _in_line(self, demand: Demand, passed: Overtaking | None) -> Diagnosis:
        viewer, snapshot = self._viewer, self._snapshot
        lines = RecordedLines(viewer.history, snapshot, NOW)
        made_for_it = viewer.history.evictions("preemptor_uid = ?", demand.uid)
        found = diagnose(
            snapshot, self._state, demand, lines, [row.uid for row in made_for_it if row.outcome == "draining"]
        )
        sequels = (sequel(viewer.history, row) for row in made_for_it if row.outcome == "released")
        may_yet_pay = found.cause == "fits" or any(row.outcome == "draining" for row in made_for_it)
        winner = snapshot.holdings.get(passed.winner.uid) if passed and not passed.had_preempted else None
        is_short = found.cause == "insufficient-quota"
        if is_short and winner and decide(snapshot.without([winner]), demand).mode == Mode.FIT:
            found = found._replace(cause="another-went-first")
        keys = [each.key for each in found.shortfalls if each.key in demand.queue.quotas]
        blockers = viewer.workloads(found.blockers, _MOST_NAMED)
        self._fields |= {
            "position": 1 + sum(1 for _ in lines.ahead_of(demand)),
            "quota": quota_use(snapshot, demand.queue, keys),
            "wasted_evictions": sum(
                after.preemptor_started is None and (after.victim_came_first or not may_yet_pay)
                for after in filter(None, sequels)
            ),
            "blockers": [self._rival(each, lines) for each in blockers],
        }
        named = (snapshot.forest.queues.get(each.queue or "") for each in blockers)
        self._admin |= {
            "capacity": amounts({each.key: each.capacity for each in found.shortfalls if each.capacity is not None}),
            "queues": involved(snapshot, [demand.queue, *filter(None, named)], keys) if keys else [],
        }
        if found.decision:
            self._preemption(found, found.decision, lines)
        return found

    def _preemption(self, found: Diagnosis, decision: Decision, lines: RecordedLines) -> None:
        viewer, snapshot = self._viewer, self._snapshot
        threshold = decision.assignment.demand.policy.threshold
        self._fields["victims"] = viewer.workloads((t.holding.uid for t in decision.search.targets), _MOST_NAMED)
        self._fields["cannot_preempt"] = [
            Barrier(
                kind=each.kind,
                flavor=each.flavor,
                threshold=threshold if each.kind == "threshold" else None,
                protects=viewer.workloads((holding.uid for holding in each.about), _MOST_NAMED),
            )
            for each in found.barriers
        ]
        if outranked := next((each.about for each in found.barriers if each.kind == "shares"), None):
            richest = max(outranked, key=lambda holding: (snapshot.share(holding.queue), -holding.priority))
            self._admin["shares"] = compared_shares(snapshot, decision.assignment, richest)
        if found.cause in _REMEDIABLE:
            self._fields["remedies"] = [
                Remedy(kind=each.kind, size=totals(each.size or {}), setting=each.setting, preempts=each.preempts)
                for each in remedies(
                    snapshot, decision, lambda demand: would_start(snapshot, self._state, demand, lines)
                )
            ]

    def _rival(self, workload: Workload, lines: RecordedLines) -> Rival:
        snapshot = self._snapshot
        if holding := snapshot.holdings.get(workload.uid):
            state = self._viewer.history.state_of(workload.uid) if holding.evicted else None
            eviction = state.eviction if state else None
            return Rival(
                workload=workload,
                amounts=amounts(holding.use),
                evicted_at=maybe_time(eviction.at if eviction else None),
                eviction_reason=eviction.reason if eviction else None,
                reclaimed_pods=sum(state.reclaimed.counts.values()) if state else 0,
            )
        queue = snapshot.forest.queues.get(workload.queue or "")
        demand = lines.demand(workload.uid, queue) if queue else None
        asked = sum((Counter(part.totals) for part in (demand.pod_sets if demand else ())), Counter[str]())
        return Rival(workload=workload, amounts=totals(asked))
