"""Puts together the answer about one workload."""

from functools import cached_property
from typing import Any

from ...events.facts.kueue.state import WorkloadState
from ...events.times import to_datetime
from ...projector.kueue.contests import Overtaking, last_overtaking, loops
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.mismatches import mismatches
from ...projector.rows import NOW, WorkloadRow
from ...rules.kueue.preemption.exposure import risks
from ...rules.kueue.quota.tree import ResourceNode
from ..amounts import in_order
from ..answers.base import Note
from ..lives import life_fields
from ..notes import note, workload_notes
from ..periods import Period
from ..viewer import Viewer
from ..wording import say
from . import answers
from .answers import Overtaken
from .pending import Wait
from .preemptions import Incident
from .queues import quota_use

_EXPLAINED_IN_DEPTH = 25


class Inquiry:
    def __init__(self, viewer: Viewer[KueueHistory], row: WorkloadRow, checkpoint: int | None, period: Period) -> None:
        self._judged = viewer.history.judged("e.uid = ?", row.uid)
        start, end = period.bounds
        self._in_period = [each for each in self._judged if start <= each.eviction.time < end]
        self._viewer, self._history, self._row, self._checkpoint = viewer, viewer.history, row, checkpoint
        self._state: WorkloadState | None = self._history.state_of(row.uid, NOW)
        self._snapshot = self._history.present
        name = self._history.queue_of(row)
        is_own = name is not None and (viewer.is_admin or self._history.is_open_to(name, row.namespace))
        self._queue = self._snapshot.forest.queues.get(name or "") if is_own else None

    def for_tenant(self) -> answers.TenantExplanation:
        wait = self.wait
        made = answers.TenantExplanation(
            **self._common_fields(),
            namespace=self._row.namespace,
            evictions=[incident.for_tenant() for incident in self._incidents()],
            pending=wait.for_tenant() if wait else None,
        )
        return made.model_copy(update={"summary": say("kueue/workloads.summary", made)})

    def for_admin(self) -> answers.AdminExplanation:
        wait = self.wait
        made = answers.AdminExplanation(
            **self._common_fields(),
            evictions=[incident.for_admin() for incident in self._incidents()],
            pending=wait.for_admin() if wait else None,
        )
        return made.model_copy(update={"summary": say("kueue/workloads.summary", made)})

    @cached_property
    def wait(self) -> Wait | None:
        if self._state is None or self._row.phase not in ("waiting", "held", "reserved"):
            return None
        return Wait(self._viewer, self._row.uid, self._state, self._snapshot, self._queue, self._overtaking)

    def _common_fields(self) -> dict[str, Any]:
        row, state = self._row, self._state
        return life_fields(self._history, row) | {
            "finished_as": state.finished.reason if state and state.finished else None,
            "reclaimed_pods": sum(state.reclaimed.counts.values()) if state else 0,
            "unseen_evictions": row.unseen_evictions,
            "evictions_outside_period": len(self._judged) - len(self._in_period),
            "exposure": self._exposure(),
            "overtaken": self._overtaken(),
            "pods_lost": self._pods_lost(),
            "notes": self._notes(),
        }

    def _notes(self) -> list[Note]:
        row, queue, wait = self._row, self._queue, self.wait
        # Whether a stranger's queue was recorded is not the tenant's business, and a missing one is no gap.
        is_misrouted = wait is not None and wait.diagnosis.cause.startswith(("missing-", "namespace-"))
        notes = workload_notes(self._history, row)
        if row.created and not (is_misrouted or queue or self._was_recorded()):
            notes.append(note("queue-not-recorded"))
        if queue is None or row.phase in ("finished", "deleted") or row.uid in self._history.unlisted:
            return notes
        bearing = [node for node in queue.root.walk() if node.is_queue] if wait else [queue]
        return [*notes, note("usage-differs")] if self._is_in_doubt(bearing) else notes

    def _is_in_doubt(self, queues: list[ResourceNode]) -> bool:
        history, snapshot = self._history, self._snapshot
        holders = (each.uid for queue in queues for each in snapshot.by_queue.get(queue, ()))
        return not history.unlisted.isdisjoint(holders) or any(mismatches(history, snapshot, queues))

    def _was_recorded(self) -> bool:
        """Whether a queue in which it ran, and which is gone now, is known."""
        return self._row.queue is not None and self._history.settings.uid_of(self._row.queue, NOW) is not None

    def _incidents(self) -> list[Incident]:
        judged = self._in_period
        loop_of = {row.id: len(run) for run in loops([each.eviction for each in self._judged]) for row in run}
        return [
            Incident(
                self._viewer, each, self._checkpoint, loop_of.get(each.eviction.id, 0), left <= _EXPLAINED_IN_DEPTH
            )
            for left, each in zip(range(len(judged), 0, -1), judged, strict=True)
        ]

    def _exposure(self) -> answers.Exposure | None:
        holding = self._snapshot.holdings.get(self._row.uid)
        if holding is None or holding.evicted:
            return None
        found = [answers.Risk(**risk._asdict()) for risk in risks(self._snapshot, holding)]
        keys = in_order(holding.use)
        borrowed = [key for key in keys if self._snapshot.ledger.borrowed(holding.queue, key)]
        quota = quota_use(self._snapshot, holding.queue, (borrowed or keys)[:1])
        return answers.Exposure(exposed=any(risk.now for risk in found), risks=found, quota=quota)

    @cached_property
    def _overtaking(self) -> Overtaking | None:
        waits = [span for span in self._history.spans_of(self._row.uid) if span.phase == "waiting"]
        if not waits or self._queue is None or self._queue.parent is None:
            return None
        cohort = {node.name for node in self._queue.root.walk() if node.is_queue}
        return last_overtaking(self._history, waits[-1], self._queue.name, cohort)

    def _overtaken(self) -> Overtaken | None:
        # That a preemptor goes before its victim is no news, unless it did so as the older one.
        if (found := self._overtaking) is None or (found.had_preempted and found.rule != "age"):
            return None
        winner = found.winner
        return Overtaken(
            time=to_datetime(winner.from_time),
            rule=found.rule,
            by=self._viewer.workload(winner.uid, winner.queue, winner.priority),
            priority_counts=self._snapshot.behaviour.priority_across_queues,
        )

    def _pods_lost(self) -> answers.PodsLost | None:
        state = self._state
        if not state or not state.readiness or self._row.phase != "running":
            return None
        if state.readiness.ready or state.readiness.reason != "WaitForRecovery":
            return None
        if state.admitted and state.readiness.at < state.admitted.at:  # It is left from an earlier run.
            return None
        return answers.PodsLost(time=to_datetime(state.readiness.at), has_pod_priority=state.priority.from_pod_class)
