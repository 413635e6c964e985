"""Writes the rows of each Workload, and the verdict on each of its evictions."""

from ...events.event import Event
from ...events.facts.kueue.workloads import PreemptionAnnounced, Submitted
from ...rules.kueue.verification.verdicts import judge
from ..moment import Moment
from ..projection import Projection
from ..rows import EvictionRow, VerdictRow, WorkloadRow, WorkloadRows
from ..schema import EVICTIONS, VERDICTS
from .announcements import with_announcements
from .evidence import Evidence
from .fold import fold_workload
from .history import KueueHistory
from .holdings import HoldingsSweep
from .views import LAG_SECONDS

_DUE_FOR_A_VERDICT = """
    -- Those that are new.
    SELECT e.rowid, version FROM model_evictions e WHERE stream = :stream AND uid IN touched
        AND NOT EXISTS (SELECT 1 FROM model_verdicts WHERE stream = :stream AND id = e.id)
    -- Those whose preemptor has new events and had not got quota yet: they may show what it asked for.
    UNION SELECT e.rowid, version FROM model_evictions e WHERE stream = :stream AND preemptor_uid IN touched
        AND NOT EXISTS (SELECT 1 FROM model_spans WHERE stream = :stream AND uid = preemptor_uid
            AND phase IN ('reserved', 'running') AND from_version BETWEEN e.version AND :version - 1)
    -- Those that are so recent that the new events may be part of the state around them.
    UNION SELECT rowid, version FROM model_evictions WHERE stream = :stream AND time >= :since
    -- Those that could not be verified for want of what the queues may now have reported.
    UNION SELECT e.rowid, version FROM model_verdicts CROSS JOIN model_evictions e USING (stream, id)
        WHERE :has_new_settings AND stream = :stream AND obstacle IN ('queues-not-watched', 'usage-differs')
    ORDER BY version"""


class KueueProjection(Projection):
    def fold(self, key: str) -> None:
        events, announcements = self.events_of(key), self.announced(key)
        if events and isinstance(events[0].fact, Submitted):
            rows = fold_workload(events, self.clock)
        elif workload := _known_from_events(announcements):
            rows = WorkloadRows(workload, spans=[], evictions=[])
        else:
            return
        evictions = with_announcements(rows.workload, rows.evictions, announcements)
        only_announced = len(evictions) - len(rows.evictions)
        workload = rows.workload._replace(unseen_evictions=max(0, rows.workload.unseen_evictions - only_announced))
        self.write(WorkloadRows(workload, rows.spans, evictions))

    def judge(self, since: int, version: int) -> None:
        history = KueueHistory(self.db, self.stream)
        sweep = HoldingsSweep(history)
        due = self.tables.query(
            _DUE_FOR_A_VERDICT, since=since - 2 * LAG_SECONDS, version=version, has_new_settings=self.has_new_settings
        )
        for rowid, _ in due:
            (eviction,) = self.tables.select(EVICTIONS, "e", "AND e.rowid = :rowid", rowid=rowid)
            self.tables.insert(VERDICTS, [_verdict(history, eviction, sweep)])


def _known_from_events(announcements: list[Event]) -> WorkloadRow | None:
    """The row of a workload that was never seen itself. Only an Event in its own namespace shows that it existed."""
    facts = (event.fact for event in announcements if isinstance(event.fact, PreemptionAnnounced))
    first = next((fact for fact in facts if fact.posted_in == fact.victim_namespace), None)
    if first is None:
        return None
    return WorkloadRow(
        first.victim_uid, first.victim_namespace, first.victim_name, reconstructed=True, known_since=first.at
    )


def _verdict(history: KueueHistory, eviction: EvictionRow, sweep: HoldingsSweep) -> VerdictRow:
    queue = history.settings.at(Moment.after(eviction.version, eviction.time)).queues.get(eviction.queue or "")
    cohort = queue.parent if queue else None
    if eviction.reason != "Preempted":
        return VerdictRow(eviction.id, cohort)
    evidence = Evidence(history, eviction, sweep)
    preemptor, priority = evidence.preemptor, eviction.said_priority
    preempting_queue = preemptor.queue if preemptor else eviction.said_queue
    if preempting_queue is None and eviction.preemption_reason == "InClusterQueue":
        preempting_queue = eviction.queue
    if preemptor and not eviction.reconstructed:  # A list shows today's priority, which may have been changed.
        priority = preemptor.state.priority.priority
    if eviction.time < history.pruned_before:
        return VerdictRow(eviction.id, cohort, preempting_queue, priority, "unverifiable", obstacle="pruned")
    return VerdictRow(eviction.id, cohort, preempting_queue, priority, *judge(evidence, eviction.preemption_reason))
