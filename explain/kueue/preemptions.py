"""Explains one eviction from the state around it."""

from typing import Any, Literal

from ...projector.history import Judged
from ...projector.kueue.contests import sequel
from ...projector.kueue.evidence import Evidence
from ...projector.kueue.history import KueueHistory
from ...projector.rows import unpack
from ...rules.kueue.preemption import fair
from ...rules.kueue.preemption.reasons import FAIR_SHARING, IN_QUEUE, REASONS, RECLAMATION, WHILE_BORROWING
from ...rules.kueue.snapshot import Snapshot, snapshot_of
from ...rules.kueue.verification.advice import advise
from ...rules.kueue.verification.choice import grounds, spared
from ...rules.kueue.verification.reruns import Rerun, rerun
from ...rules.kueue.workloads import Demand, demand_of
from ..amounts import amounts, in_order, maybe_time
from ..evictions import admin_fields, common_fields, preemptor_was
from ..viewer import Viewer
from ..wording import say
from .answers import AdminExplained, AdminVictim, Advice, PriorityPart, Rule, Spared, TenantExplained
from .queues import compared_shares, involved, quota_use

_MOST_SPARED = 10


class Incident:
    """With `in_depth` off, only what the eviction's own row says is used."""

    def __init__(
        self, viewer: Viewer[KueueHistory], judged: Judged, checkpoint: int | None, loop: int, in_depth: bool
    ) -> None:
        self._viewer, self._judged, self._row = viewer, judged, judged.eviction
        self._fields: dict[str, Any] = common_fields(viewer, judged, checkpoint) | {"loop_length": loop}
        self._admin: dict[str, Any] = {}
        if in_depth:
            self._look_closer()

    def for_tenant(self) -> TenantExplained:
        made = TenantExplained(**self._fields)
        return made.model_copy(update={"summary": say("kueue/evictions.headline", made)})

    def for_admin(self) -> AdminExplained:
        made = AdminExplained(**self._fields, **admin_fields(self._judged), **self._admin)
        return made.model_copy(update={"summary": say("kueue/evictions.headline", made)})

    def _look_closer(self) -> None:
        row, verdict, history = self._row, self._judged.verdict, self._viewer.history
        evidence = Evidence(history, row)
        reason = row.preemption_reason if row.preemption_reason in REASONS else verdict.derived_reason
        found = rerun(evidence) if verdict.verdict in ("reproduced", "consistent") else None
        found = found if found and found.reason == reason else None
        behaviour = evidence.setup.behaviours(row.wording or history.hint)[0]
        snapshot = found.plausible.snapshot if found else snapshot_of(evidence.setup, behaviour, evidence.holders)
        if row.time >= history.pruned_before:
            self._quota(snapshot, found, evidence)
        if row.reason == "Preempted":
            rule = None if verdict.verdict == "contradicted" else self._rule(snapshot, reason)
            self._fields |= {"rule": rule, "priority": self._priority(rule, reason)}
            self._aftermath(evidence)
        if found:
            self._decision(found)

    def _quota(self, snapshot: Snapshot, found: Rerun | None, evidence: Evidence) -> None:
        row, queues = self._row, snapshot.forest.queues
        queue = queues.get(row.queue or "")
        if queue is None or row.held is None or row.uid not in snapshot.holdings:
            return
        held = in_order(unpack(row.held))
        contested = (
            found.decision.assignment.contested if found else [k for k in held if snapshot.ledger.borrowed(queue, k)]
        )
        keys = [key for key in held if key in contested] or held[:1]
        error = 0 if row.reconstructed else evidence.error(queue.name)
        if error > 0:  # Some workload that we count was gone.
            return
        self._fields |= {"quota": quota_use(snapshot, queue, keys), "quota_is_partial": row.reconstructed or error < 0}
        preempting = queues.get(self._judged.verdict.preemptor_queue or "", queue)
        self._admin["queues"] = involved(snapshot, [queue, preempting], keys)

    def _rule(self, snapshot: Snapshot, reason: str | None) -> Rule | None:
        queue = snapshot.forest.queues.get(self._judged.verdict.preemptor_queue or "")
        if queue is None or reason is None:
            return None
        policy = queue.policy
        if reason == IN_QUEUE:
            rule = Rule(field="withinClusterQueue", value=policy.within_queue)
        elif reason == WHILE_BORROWING:
            overrode = snapshot.behaviour.fair_sharing
            rule = Rule(
                field="borrowWithinCohort", value=policy.borrow, threshold=policy.threshold, overrode_shares=overrode
            )
        else:
            rule = Rule(field="reclaimWithinCohort", value=policy.reclaim)
        return None if rule.value == "Never" else rule  # Then the policy that we know is not the one that applied.

    def _priority(self, rule: Rule | None, reason: str | None) -> PriorityPart:
        was = preemptor_was(self._judged.verdict.preemptor_priority, self._row.priority)
        role: Literal["required", "equal-but-older", "none", "unknown"] = "unknown"
        if self._judged.verdict.verdict == "contradicted":
            pass
        elif reason in (RECLAMATION, FAIR_SHARING) and (rule.value == "Any" if rule else was in ("equal", "lower")):
            role = "none"
        elif reason == IN_QUEUE and was == "equal":
            role = "equal-but-older"
        elif (was in ("higher", None) and (reason == WHILE_BORROWING or (rule and rule.value == "LowerPriority"))) or (
            reason == IN_QUEUE and was == "higher"
        ):
            role = "required"
        return PriorityPart(role=role, preemptor_was=was)

    def _aftermath(self, evidence: Evidence) -> None:
        viewer, row = self._viewer, self._row
        if after := sequel(viewer.history, row):
            self._fields["came_back_first"] = after.victim_came_first
            started = after.preemptor_started
            self._admin |= {"preemptor_ran": started is not None, "preemptor_started_at": maybe_time(started)}
        self._admin["other_victims"] = [
            AdminVictim(workload=workload, preemption_reason=each.preemption_reason)
            for each in evidence.fellows
            if each.id != row.id and (workload := viewer.workload(each.uid, each.queue, each.priority))
        ]

    def _as_demand(self, found: Rerun) -> Demand:
        snapshot, _, victim = found.plausible
        state = self._viewer.history.state_of(victim.uid, self._row.version)
        assert state is not None
        return demand_of(victim.uid, state, victim.queue, snapshot.behaviour, snapshot.setup.options)

    def _decision(self, found: Rerun) -> None:
        viewer, (snapshot, demand, victim), assignment = self._viewer, found.plausible, found.decision.assignment
        left = [
            Spared(workload=workload, shelter=shelter, flavor=next((key[0] for key in in_order(holding.use)), None))
            for holding, shelter in spared(found)
            if (workload := viewer.workload(holding.uid, holding.queue.name, holding.priority))
        ]
        left.sort(key=lambda each: (each.workload.priority, each.workload.name))
        self._fields |= {
            "preemptor_within_nominal": None
            if victim.queue is demand.queue
            else fair.within_nominal(snapshot, assignment),
            "chosen_because": grounds(found),
            "spared": left[:_MOST_SPARED],
            "advice": [
                Advice(
                    kind=each.kind,
                    # Any other value would be the priority of some workload, or one more than that.
                    priority=each.priority if viewer.is_admin or each.kind == "above-threshold" else None,
                    size=amounts(each.size or {}),
                    flavor=each.flavor,
                    displaces=each.displaces,
                )
                for each in advise(found, self._as_demand(found))
            ],
        }
        self._admin |= {"request": amounts(assignment.request), "shares": compared_shares(snapshot, assignment, victim)}
