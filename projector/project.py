"""Brings the read models up to the end of the log.

Late events are no special case. Every object with an event at or after the earliest new one is folded again
from its own events, so a rebuild is the same work from position zero.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from sqlite_utils import Database

from ..events.event import Event, read_fact
from ..events.fact import RecordingGap
from ..events.log import EventLog
from ..events.queue_facts import QueueReported
from ..events.workload_facts import PreemptionAnnounced, Submitted
from ..rules.kueue.verdicts import judge
from .evictions import with_announcements
from .evidence import LAG_SECONDS, Evidence
from .history import History
from .rows import EvictionRow, GapRow, VerdictRow, WorkloadRow, level
from .schema import create_afresh, projected_position
from .settings import setting_rows
from .story import Story, tell


def catch_up(db: Database) -> None:
    """This joins the caller's transaction, so rows and position are committed together."""
    log, position = EventLog(db), projected_position(db)
    if position is None:
        create_afresh(db)
    for cluster in log.clusters(after=position or 0):
        _Projection(db, cluster).run(position or 0)
    db.conn.execute("UPDATE model_progress SET position = ?", [log.position()])


def rebuild(db: Database) -> None:
    create_afresh(db)
    catch_up(db)


class _Projection:
    def __init__(self, db: Database, cluster: str) -> None:
        self._db, self._cluster, self._log = db, cluster, EventLog(db)
        self._clock = lru_cache(maxsize=64)(partial(self._log.clock, cluster))

    def run(self, position: int) -> None:
        cluster, log = self._cluster, self._log
        start = log.earliest_after(cluster, position)
        self._extend(*log.extent(cluster, position))
        self._db.conn.execute("CREATE TEMP TABLE touched (uid TEXT PRIMARY KEY) WITHOUT ROWID")
        for uid, first_type in log.objects_since(cluster, start):
            if first_type == Submitted.type:
                self._touch(uid)
            elif first_type in (PreemptionAnnounced.type, RecordingGap.type):
                self._note(log.of_object(cluster, uid)[0])
            else:
                self._setting(uid, start)
        for (uid,) in self._db.conn.execute("SELECT uid FROM touched"):
            self._workload(uid)
        self._judge(since=self._clock(start - 1) - 2 * LAG_SECONDS)
        self._db.conn.execute("DROP TABLE touched")

    def _touch(self, uid: str) -> None:
        self._db.conn.execute("INSERT OR IGNORE INTO touched VALUES (?)", [uid])

    def _extend(self, first: int | None, last: int | None) -> None:
        if first is not None:
            update = "first_time = min(first_time, ?2), last_time = max(last_time, ?3)"
            self._execute(
                f"INSERT INTO model_clusters VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET {update}", first, last
            )

    def _note(self, event: Event) -> None:
        fact = event.fact
        if isinstance(fact, PreemptionAnnounced):
            self._insert("announcements", [(fact.victim_uid, event.uid)])
            self._touch(fact.victim_uid)
        elif isinstance(fact, RecordingGap) and fact.uids:
            self._insert("unlisted", [(uid, event.resource_version) for uid in fact.uids])
        elif isinstance(fact, RecordingGap):
            extent = event.resource_version, fact.last_version, event.time, fact.until
            self._insert("gaps", [GapRow(event.uid, fact.kind, *extent)])

    def _setting(self, uid: str, start: int) -> None:
        self._execute("DELETE FROM model_settings WHERE cluster = ? AND uid = ? AND version >= ?", uid, start)
        query = """
            SELECT type, type_version, data FROM model_settings WHERE cluster = ? AND uid = ? AND type = ?
            ORDER BY version DESC LIMIT 1"""
        report = next((read_fact(*row) for row in self._execute(query, uid, QueueReported.type)), None)
        events = self._log.of_object(self._cluster, uid, start)
        self._insert("settings", list(setting_rows(events, report, self._clock)))

    def _workload(self, uid: str) -> None:
        cluster, log = self._cluster, self._log
        found = self._execute("SELECT uid FROM model_announcements WHERE cluster = ? AND victim_uid = ?", uid)
        announced = [log.of_object(cluster, each)[0] for (each,) in found]
        announced.sort(key=lambda event: event.resource_version)
        events = log.of_object(cluster, uid)
        is_known = bool(events) and isinstance(events[0].fact, Submitted)
        workload, spans, seen = tell(events, self._clock) if is_known else _hearsay(announced[0])
        evictions = with_announcements(uid, seen, announced)
        if len(evictions) > len(seen):
            unseen = max(0, workload.unseen_evictions - len(evictions) + len(seen))
            workload = workload._replace(unseen_evictions=unseen)
        own = "WHERE cluster = ?1 AND uid = ?2"
        if self._execute(f"SELECT 1 FROM model_workloads {own}", uid):
            self._execute(
                f"DELETE FROM model_verdicts WHERE cluster = ?1 AND id IN (SELECT id FROM model_evictions {own})", uid
            )
            self._execute(f"DELETE FROM model_evictions {own}", uid)
            self._execute(f"DELETE FROM model_spans {own}", uid)
        self._insert("workloads", [workload])
        self._insert("evictions", evictions)
        self._insert(
            "spans", [(*s, level(s.to_version - s.from_version), level(s.to_time - s.from_time)) for s in spans]
        )

    def _judge(self, since: int) -> None:
        """A verdict rests on its two workloads, on the moments around it, and on any later report of a queue."""
        history = History(self._db, self._cluster)
        query = """
            SELECT uid FROM model_evictions WHERE cluster = ?1 AND uid IN touched
            UNION SELECT uid FROM model_evictions WHERE cluster = ?1 AND preemptor_uid IN touched
            UNION SELECT uid FROM model_evictions WHERE cluster = ?1 AND time >= ?2
            UNION SELECT uid FROM model_verdicts CROSS JOIN model_evictions USING (cluster, id)
                WHERE cluster = ?1 AND obstacle IN ('queues-not-watched', 'usage-differs')"""
        for (uid,) in self._execute(query, since):
            self._insert("verdicts", [_verdict(history, each) for each in history.evictions("uid = ?", uid)])

    def _execute(self, query: str, *values: object) -> list[Any]:
        return self._db.conn.execute(query, [self._cluster, *values]).fetchall()

    def _insert(self, table: str, rows: Sequence[Iterable[object]]) -> None:
        if rows:
            values = [(self._cluster, *row) for row in rows]
            marks = ", ".join("?" * len(values[0]))
            self._db.conn.executemany(f"INSERT OR REPLACE INTO model_{table} VALUES ({marks})", values)


def _hearsay(announcement: Event) -> Story:
    """A workload that is known only from an Event about it."""
    said = announcement.fact
    assert isinstance(said, PreemptionAnnounced)
    return Story(WorkloadRow(said.victim_uid, said.victim_namespace, said.victim_name, reconstructed=True), [], [])


def _verdict(history: History, eviction: EvictionRow) -> VerdictRow:
    queue = history.settings.at(eviction.version, eviction.time).queues.get(eviction.queue or "")
    cohort = queue.parent if queue else None
    if eviction.reason != "Preempted":
        return VerdictRow(eviction.id, cohort)
    evidence = Evidence(history, eviction)
    preemptor, priority = evidence.preemptor, eviction.said_priority
    preempting = preemptor.queue if preemptor else eviction.said_queue
    if preempting is None and eviction.preemption_reason == "InClusterQueue":
        preempting = eviction.queue
    if preemptor and not eviction.reconstructed:  # A list shows today's priority, which may have been changed.
        priority = preemptor.state.priority.priority
    return VerdictRow(eviction.id, cohort, preempting, priority, *judge(evidence, eviction.preemption_reason))
