"""Writes the rows of each Workload, and the verdict on each of its evictions."""

from ...events.event import Event, Stream
from ...events.facts.cluster import CLUSTER_STREAM
from ...events.facts.kueue.workloads import PreemptionAnnounced, Submitted, WaitAnnounced
from ...events.facts.values import Owner
from ...rules.kueue.verification.verdicts import judge
from ..erased import ErasedHistory, unverifiable
from ..moment import FOREVER, Moment
from ..projection import Projection
from ..rows import EvictionRow, VerdictRow, WorkloadRow, WorkloadRows
from ..schema import EVICTIONS, VERDICTS, WORKLOADS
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
_AFTER_A_CHANGE_OF_NODES = """
    AND e.rowid IN (SELECT rowid FROM model_evictions WHERE stream = :stream AND version >= :version
        UNION SELECT rowid FROM model_evictions WHERE stream = :stream AND time >= :since) ORDER BY version"""


class KueueProjection(Projection):
    def fold(self, key: str) -> None:
        events, announcements = self.events_of(key), self.announced(key)
        if events and isinstance(events[0].fact, Submitted):
            rows = fold_workload(events, self.clock)
            if rows.workload.role == "variant":
                rows = rows._replace(workload=rows.workload.owned_by(self._job_of_parent(rows.workload)))
        elif workload := _known_from_events(announcements):
            rows = WorkloadRows(workload, spans=[], evictions=[])
        else:
            return
        evictions = with_announcements(rows.workload, rows.evictions, announcements)
        only_announced = len(evictions) - len(rows.evictions)
        workload = rows.workload._replace(unseen_evictions=max(0, rows.workload.unseen_evictions - only_announced))
        self.write(WorkloadRows(workload, rows.spans, evictions))
        if workload.role == "parent":
            self._tell_variants(workload)

    def _job_of_parent(self, variant: WorkloadRow) -> Owner | None:
        events = self.events_of(variant.job_uid or "")
        parent = events[0].fact if events else None
        if not isinstance(parent, Submitted) or parent.identity.namespace != variant.namespace:
            return None
        return parent.identity.owner

    def _tell_variants(self, parent: WorkloadRow) -> None:
        """Those that were recorded before their parent did not know their job."""
        of_parent = "AND namespace = :namespace AND job = :name AND job_uid = :uid AND role = 'variant'"
        identity = {"namespace": parent.namespace, "name": parent.name, "uid": parent.uid}
        for variant in self.tables.select(WORKLOADS, "w", of_parent, **identity):
            self.tables.insert(WORKLOADS, [variant.owned_by(self._job_of_parent(variant))])

    def judge(self, since: int, version: int) -> None:
        history = KueueHistory(self.db, self.stream)
        sweep, erased = HoldingsSweep(history), ErasedHistory(self.log, self.stream)
        due = self.tables.query(
            _DUE_FOR_A_VERDICT, since=since - 2 * LAG_SECONDS, version=version, has_new_settings=self.has_new_settings
        )
        for rowid, _ in due:
            (eviction,) = self.tables.select(EVICTIONS, "e", "AND e.rowid = :rowid", rowid=rowid)
            self.tables.insert(VERDICTS, [_verdict(history, eviction, sweep, erased)])

    def review(self, position: int) -> None:
        """Under a topology, a verdict also rests on nodes and pods, and those may be recorded later than it."""
        history = KueueHistory(self.db, self.stream)
        reach = self.log.reach(Stream(self.stream.cluster, CLUSTER_STREAM), position)
        if reach is None:
            return
        since = FOREVER if reach.backdated_to is None else reach.backdated_to
        due = self.tables.select(EVICTIONS, "e", _AFTER_A_CHANGE_OF_NODES, version=reach.version, since=since)
        sweep, erased = HoldingsSweep(history), ErasedHistory(self.log, self.stream)
        for eviction in due:
            if history.settings.at(Moment.after(eviction.version, eviction.time)).topology_flavors:
                self.tables.insert(VERDICTS, [_verdict(history, eviction, sweep, erased)])


def _known_from_events(announcements: list[Event]) -> WorkloadRow | None:
    """The row of a workload that was never seen itself. Only an Event in its own namespace shows that it existed."""
    for event in announcements:
        match event.fact:
            case WaitAnnounced() as fact:
                namespace, name = fact.namespace, fact.name
            case PreemptionAnnounced() as fact if fact.posted_in == fact.victim_namespace:
                namespace, name = fact.victim_namespace, fact.victim_name
            case _:
                continue
        return WorkloadRow(fact.victim_uid, namespace, name, reconstructed=True, known_since=fact.at)
    return None


def _verdict(history: KueueHistory, eviction: EvictionRow, sweep: HoldingsSweep, erased: ErasedHistory) -> VerdictRow:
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
    # Under a topology, queues also compete for nodes.
    competing = None if evidence.setup.topology_flavors else lambda: evidence._queues  # pyright: ignore[reportPrivateUsage]
    if erased.bears_on(eviction, competing):
        return unverifiable(VerdictRow(eviction.id, cohort, preempting_queue, priority))
    verdict = VerdictRow(eviction.id, cohort, preempting_queue, priority, *judge(evidence, eviction.preemption_reason))
    return erased.without_false_alarm(verdict, eviction.time)
