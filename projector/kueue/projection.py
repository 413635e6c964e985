"""Writes the rows of each Workload, and the verdict on each of its evictions."""

from functools import cache

from ...events.event import Event, Stream
from ...events.facts.cluster import CLUSTER_STREAM
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue.workloads import PreemptionAnnounced, Submitted, WaitAnnounced
from ...events.facts.values import Owner
from ..moment import FOREVER, Moment
from ..projection import Projection
from ..rows import WorkloadRow, WorkloadRows
from ..schema import EVICTIONS, VERDICTS, WORKLOADS
from .announcements import with_announcements
from .evidence import REPORTS_EACH_WAY
from .fold import WorkloadFold
from .history import KueueHistory
from .verdicts import Judge
from .views import LAG_SECONDS

_IN_DOUBT = "obstacle IN ('queues-not-watched', 'usage-differs')"
_DUE_FOR_A_VERDICT = f"""
    -- Those that are new.
    SELECT id FROM model_evictions e WHERE stream = :stream AND uid IN touched
        AND NOT EXISTS (SELECT 1 FROM model_verdicts WHERE stream = :stream AND id = e.id)
    -- Those that are so recent that the new events may be part of the state around them.
    UNION SELECT id FROM model_evictions WHERE stream = :stream AND time >= :since
    -- Those that could not be verified for want of what the queues may now have reported.
    UNION SELECT id FROM model_verdicts CROSS JOIN model_evictions USING (stream, id)
        WHERE :doubted_from < {FOREVER} AND stream = :stream AND {_IN_DOUBT} AND version >= :doubted_from"""
# Those whose preemptor has new events and had not got quota yet: they may show what it asked for.
_OF_WAITING_PREEMPTORS = """
    SELECT id, version, preemptor_uid FROM model_evictions e WHERE stream = :stream AND preemptor_uid IN touched
        AND NOT EXISTS (SELECT 1 FROM model_spans WHERE stream = :stream AND uid = preemptor_uid
            AND phase IN ('reserved', 'running') AND from_version BETWEEN e.version AND :version - 1)"""
_AFTER_A_CHANGE_OF_NODES = """
    AND e.rowid IN (SELECT rowid FROM model_evictions WHERE stream = :stream AND version >= :version
        UNION SELECT rowid FROM model_evictions WHERE stream = :stream AND time >= :since) ORDER BY version"""


class KueueProjection(Projection):
    def fold(self, key: str) -> None:
        announcements, (fold, written) = self.announced(key), self._up_to_date(key)
        if fold:
            rows = fold.rows()
            if rows.workload.role == "variant":
                rows = rows._replace(workload=rows.workload.owned_by(self._job_of_parent(rows.workload)))
        elif workload := _known_from_events(announcements):
            rows = WorkloadRows(workload, spans=[], evictions=[])
        else:
            return
        evictions = with_announcements(rows.workload, rows.evictions, announcements)
        only_announced = len(evictions) - len(rows.evictions)
        workload = rows.workload._replace(unseen_evictions=max(0, rows.workload.unseen_evictions - only_announced))
        rows = WorkloadRows(workload, rows.spans, evictions)
        self.write(rows, in_place_of=written)
        if workload.role == "parent":
            self._tell_variants(workload)
        if fold and self.open_folds is not None and workload.deleted_version == FOREVER:
            self.open_folds[key] = fold, rows

    def _up_to_date(self, uid: str) -> tuple[WorkloadFold | None, WorkloadRows | None]:
        """A workload's fold, and the rows that were last written if those were kept."""
        fold, written = (self.open_folds or {}).pop(uid, (None, None))
        if fold and fold.version < self.from_version:
            events = self.log.of_object(self.stream.cluster, uid, fold.version + 1)
        elif (events := self.events_of(uid)) and isinstance(events[0].fact, Submitted):
            fold = WorkloadFold(events[0])
        else:
            return None, None
        fold.follow(events, self.clock)
        return fold, written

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
        history, unsettled = KueueHistory(self.db, self.stream), 2 * LAG_SECONDS
        due = self.tables.column(_DUE_FOR_A_VERDICT, since=since - unsettled, doubted_from=self._doubted_from(version))

        @cache
        def settled_before(uid: str) -> int:
            return history.of_workload(uid).settled_before(version)

        for id, evicted, preemptor_uid in self.tables.query(_OF_WAITING_PREEMPTORS, version=version):
            if evicted >= version or evicted >= settled_before(preemptor_uid):
                due.append(id)
        judge = Judge(history)
        for eviction in self.to_judge_now(due, unsettled):
            self.tables.insert(VERDICTS, [judge.verdict_on(eviction)])

    def review(self, position: int) -> None:
        """Under a topology, a verdict also rests on nodes and pods, and those may be recorded later than it."""
        history = KueueHistory(self.db, self.stream)
        reach = self.log.reach(Stream(self.stream.cluster, CLUSTER_STREAM), position)
        if reach is None:
            return
        since = FOREVER if reach.backdated_to is None else reach.backdated_to
        judge = Judge(history)
        for eviction in self.tables.select(
            EVICTIONS, "e", _AFTER_A_CHANGE_OF_NODES, version=reach.version, since=since
        ):
            if history.settings.at(Moment.after(eviction.version, eviction.time)).topology_flavors:
                self.tables.insert(VERDICTS, [judge.verdict_on(eviction)])

    def _doubted_from(self, version: int) -> int:
        """The first resourceVersion whose verdict may be helped by what the queues have said from `version` on."""
        if self.has_new_settings:
            return 0
        if not self.tables.query(f"SELECT 1 FROM model_verdicts WHERE stream = :stream AND {_IN_DOUBT} LIMIT 1"):
            return FOREVER
        # A verdict looks at the next few reports of each queue, and at no later one.
        earliest = FOREVER
        for uid in self.reporting:
            reports = self.log.around(self.stream.cluster, uid, QueueReported.type, version - 1, REPORTS_EACH_WAY)
            earlier = [report.resource_version for report in reports if report.resource_version < version]
            earliest = min(earliest, earlier[0] if len(earlier) == REPORTS_EACH_WAY else 0)
        return earliest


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
