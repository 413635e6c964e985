"""Writes the rows of each Workload, and the verdict on each of its evictions."""

from ...events.event import Event
from ...events.facts.kueue.workloads import PreemptionAnnounced, Submitted
from ...rules.kueue.verification.verdicts import judge
from ..projection import Projection
from ..rows import EvictionRow, VerdictRow, WorkloadRow, WorkloadRows
from .evictions import with_announcements
from .evidence import LAG_SECONDS, Evidence
from .fold import tell
from .history import KueueHistory
from .holders import Holders


class KueueProjection(Projection):
    def key_of(self, uid: str) -> str:
        return uid

    def fold(self, key: str) -> None:
        events, announced = self.events_of(key), self.announced(key)
        is_known = bool(events) and isinstance(events[0].fact, Submitted)
        workload, spans, seen = tell(events, self.clock) if is_known else _hearsay(announced[0])
        evictions = with_announcements(key, seen, announced)
        if len(evictions) > len(seen):
            unseen = max(0, workload.unseen_evictions - len(evictions) + len(seen))
            workload = workload._replace(unseen_evictions=unseen)
        self.write(WorkloadRows(workload, spans, evictions))

    def judge(self, since: int, version: int) -> None:
        """A verdict rests on the moments around it, on its preemptor until that got quota, and on queues' reports."""
        history = KueueHistory(self.db, self.stream)
        query = """
            SELECT e.rowid, version FROM model_evictions e WHERE stream = ?1 AND uid IN touched
                AND NOT EXISTS (SELECT 1 FROM model_verdicts WHERE stream = ?1 AND id = e.id)
            UNION SELECT e.rowid, version FROM model_evictions e WHERE stream = ?1 AND preemptor_uid IN touched
                AND NOT EXISTS (SELECT 1 FROM model_spans WHERE stream = ?1 AND uid = preemptor_uid
                    AND phase IN ('reserved', 'running') AND from_version BETWEEN e.version AND ?3 - 1)
            UNION SELECT rowid, version FROM model_evictions WHERE stream = ?1 AND time >= ?2
            UNION SELECT e.rowid, version FROM model_verdicts CROSS JOIN model_evictions e USING (stream, id)
                WHERE ?4 AND stream = ?1 AND obstacle IN ('queues-not-watched', 'usage-differs')
            ORDER BY version"""
        holders = Holders(history)
        for rowid, _ in self.execute(query, since - 2 * LAG_SECONDS, version, self.has_new_settings):
            self.insert(
                "verdicts", [_verdict(history, each, holders) for each in history.evictions("e.rowid = ?", rowid)]
            )


def _hearsay(announcement: Event) -> WorkloadRows:
    """A workload that is known only from an Event about it."""
    said = announcement.fact
    assert isinstance(said, PreemptionAnnounced)
    return WorkloadRows(
        WorkloadRow(said.victim_uid, said.victim_namespace, said.victim_name, reconstructed=True), [], []
    )


def _verdict(history: KueueHistory, eviction: EvictionRow, holders: Holders) -> VerdictRow:
    queue = history.settings.at(eviction.version, eviction.time).queues.get(eviction.queue or "")
    cohort = queue.parent if queue else None
    if eviction.reason != "Preempted":
        return VerdictRow(eviction.id, cohort)
    evidence = Evidence(history, eviction, holders)
    preemptor, priority = evidence.preemptor, eviction.said_priority
    preempting = preemptor.queue if preemptor else eviction.said_queue
    if preempting is None and eviction.preemption_reason == "InClusterQueue":
        preempting = eviction.queue
    if preemptor and not eviction.reconstructed:  # A list shows today's priority, which may have been changed.
        priority = preemptor.state.priority.priority
    if eviction.time < history.pruned_before:
        return VerdictRow(eviction.id, cohort, preempting, priority, "unverifiable", None, "pruned")
    return VerdictRow(eviction.id, cohort, preempting, priority, *judge(evidence, eviction.preemption_reason))


PROJECTION = KueueProjection
