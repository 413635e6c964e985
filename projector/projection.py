"""What the projections of all schedulers do alike.

Late events are no special case. Every object with an event at or after the earliest new one is folded again
from its own events, so a rebuild is the same work from position zero.
"""

import json
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import zip_longest
from operator import attrgetter
from typing import Any

from sqlite_utils import Database

from ..events.event import Event, Stream, fact_type_named, read_fact
from ..events.facts.base import Announcement, Deleted, Fact
from ..events.facts.cluster import CLUSTER_STREAM, Member
from ..events.facts.configuration import Configured, QueueReported
from ..events.facts.recording import Checkpoint, RecordingGap
from ..events.facts.totals import UseTotalled
from ..events.log import EventLog, sharing_a_clock
from ..events.schedulers import descriptor_of
from .moment import FOREVER, Moment
from .queries.streams import coverage_of
from .rows import AnnouncementRow, EvictionRow, GapRow, UnlistedRow, VerdictRow, WorkloadRows, level
from .schema import ANNOUNCEMENTS, EVICTIONS, GAPS, SETTINGS, SPANS, UNLISTED, VERDICTS, WORKLOADS
from .settings import setting_rows
from .tables import StreamTables
from .totals import TOTALS, total_rows

OpenFolds = dict[str, Any]  # by key: whatever lets a projection go on with a workload in its next step
LOOK_BACK_SECONDS = 7  # how far before an eviction its verdict may look
_CREATE_TOUCHED = "CREATE TEMP TABLE touched (key TEXT PRIMARY KEY) WITHOUT ROWID"
_POSTPONED = "postponed"  # as an obstacle. No such verdict is ever committed.
# For pruning: whether the workload `w` is to go. With :keeps_existing, only once its deletion was recorded.
HAS_ENDED = f"""phase IN ('finished', 'deleted') AND since < :before AND (NOT :keeps_existing OR coalesce((
    SELECT max(type = '{Deleted.type}' AND time < :before) FROM events WHERE cluster = :cluster AND uid = w.uid), 1))"""


def streams_with_postponed_verdicts(db: Database) -> list[Stream]:
    query = """
        SELECT cluster, scheduler FROM model_streams s
        WHERE EXISTS (SELECT 1 FROM model_verdicts WHERE stream = s.stream AND obstacle = ?)"""
    return list(map(Stream._make, db.conn.execute(query, [_POSTPONED])))


class Projection(ABC):
    """Writes the rows of one scheduler in one cluster.

    The objects that are folded together share a key. While `run` lasts, the temporary table `touched` has the keys
    that new events bear on.
    """

    def __init__(self, db: Database, stream: Stream) -> None:
        self.db, self.stream, self.log = db, stream, EventLog(db)
        self.tables = StreamTables.for_writing(db, stream)
        self.clock = lru_cache(maxsize=64)(partial(self.log.clock, stream))
        self.has_new_settings = False
        self.reporting: set[str] = set()  # the UIDs of the queues with new reports
        self.written: set[str] = set()  # the UIDs of the workloads
        self.done_again = 0  # how many old events were read, and old spans gone through
        self.from_version = 0  # that of the earliest new event
        self.open_folds: OpenFolds | None = None  # only when projecting ahead
        self._last_read: tuple[str | None, list[Event]] = None, []
        self._needs = descriptor_of(stream.scheduler).needs

    @abstractmethod
    def fold(self, key: str) -> None:
        """Writes the rows of the objects with this key, through `write`."""

    def key_of(self, uid: str) -> str | None:
        """None for an object that no workload is folded from."""
        return uid

    def judge(self, since: int, version: int) -> None:
        """Writes the verdicts that the events from this time and resourceVersion on may bear on.

        Every eviction needs a row of verdict. This one checks nothing, so a preemption is `unverifiable`.
        """
        unjudged = "AND uid IN touched AND id NOT IN (SELECT id FROM model_verdicts WHERE stream = :stream)"
        for row in self.tables.select(EVICTIONS, "e", unjudged):
            verdict = "unverifiable" if row.reason == "Preempted" else None
            self.tables.insert(VERDICTS, [VerdictRow(row.id, verdict=verdict)])

    def to_judge_now(self, due: Iterable[str], unsettled_seconds: int) -> Iterator[EvictionRow]:
        """Takes the ids of the evictions that new events bear on, and adds the postponed ones. In source order.

        The evictions of the last seconds are judged again when more events come. So if more are sure to, they wait.
        """
        query = """
            SELECT rowid, id, time FROM model_evictions WHERE stream = :stream AND id IN (
                SELECT value FROM json_each(:ids)
                UNION SELECT id FROM model_verdicts WHERE stream = :stream AND obstacle = :postponed)
            ORDER BY +version, time, id"""
        settled_before = self.clock(FOREVER) - unsettled_seconds if self.open_folds is not None else FOREVER
        for rowid, id, time in self.tables.query(query, ids=json.dumps(list(due)), postponed=_POSTPONED):
            if time < settled_before:
                yield from self.tables.select(EVICTIONS, "e", "AND e.rowid = :rowid", rowid=rowid)
            else:
                self.tables.insert(VERDICTS, [VerdictRow(id, obstacle=_POSTPONED)])

    def judge_postponed(self) -> None:
        self.db.conn.execute(_CREATE_TOUCHED)
        self.judge(FOREVER, FOREVER)
        self.db.conn.execute("DROP TABLE touched")

    def review(self, position: int) -> None:  # noqa: B027
        """The cluster has new events after this position. For a scheduler that reads it without `needs`."""

    def objects_of(self, workload_uids: set[str]) -> set[str]:
        """The UIDs of all that these workloads, and no others, are folded from."""
        return workload_uids

    def run(self, position: int, ahead: OpenFolds | None = None) -> None:
        """Takes in the events after a position. With `ahead`, more follow before anything is committed."""
        reaches = {stream: self.log.reach(stream, position) for stream in sharing_a_clock(self.stream)}
        from_version = min(reach.version for reach in reaches.values() if reach)
        self.open_folds, self.from_version = ahead, from_version
        if own := reaches[self.stream]:
            self._cover([own.first_time or 0, own.last_time])
        self.db.conn.execute(_CREATE_TOUCHED)
        for uid, first_type in self.log.objects_since(self.stream, from_version):
            self._take(uid, fact_type_named(first_type), from_version)
        if self._needs:
            for uid, first_type in self.log.objects_since(Stream(self.stream.cluster, CLUSTER_STREAM), from_version):
                self._take_if_needed(uid, fact_type_named(first_type), from_version)
        for (key,) in self.db.conn.execute("SELECT key FROM touched"):
            self.fold(key)
        backdated = [reach.backdated_to for reach in reaches.values() if reach and reach.backdated_to is not None]
        self.judge(min([self.clock(from_version - 1), *backdated]), from_version)
        self.db.conn.execute("DROP TABLE touched")

    def rewind(self, workload_uids: list[str], cluster_uids: list[str], cut: Moment) -> None:
        """Folds these again, now that their events after a moment are hidden."""
        last_time = self.clock(cut.point)
        update = "UPDATE model_streams SET last_time = min(last_time, :last) WHERE stream = :stream"
        self.tables.query(update, last=last_time)
        self.db.conn.execute(_CREATE_TOUCHED)
        for uid in [*workload_uids, *(cluster_uids if self._needs else ())]:
            self._touch(uid)
        for (key,) in self.db.conn.execute("SELECT key FROM touched"):
            self.fold(key)
        for uid in set(workload_uids) - self.written:  # Only later events showed it.
            self.forget(uid)
        self.judge(last_time, cut.point + 1)
        self.db.conn.execute("DROP TABLE touched")

    def events_of(self, uid: str) -> list[Event]:
        """With those that were superseded."""
        if uid != self._last_read[0]:  # An object is read to learn what it is, and at once again to find its key.
            events = self.log.of_object(self.stream.cluster, uid)
            self.done_again += bisect_left(events, self.from_version, key=attrgetter("resource_version"))
            self._last_read = uid, events
        return self._last_read[1]

    def announced(self, victim_uid: str) -> list[Event]:
        """The Kubernetes Events that name an object as a victim, in source order."""
        rows = self.tables.select(ANNOUNCEMENTS, "a", "AND victim_uid = :uid", uid=victim_uid)
        return sorted((self.events_of(row.uid)[0] for row in rows), key=lambda event: event.resource_version)

    def write(self, rows: WorkloadRows, in_place_of: WorkloadRows | None = None) -> None:
        """If the rows that it had are known, those that stay as they are need not be written."""
        old = in_place_of
        if old and old.evictions == rows.evictions and len(old.spans) <= len(rows.spans):
            spans = [span for span, old_span in zip_longest(rows.spans, old.spans) if span != old_span]
            self.tables.insert(WORKLOADS, [rows.workload] if rows.workload != old.workload else [])
        else:
            spans = rows.spans
            self.forget(rows.workload.uid, rows.evictions)
            self.tables.insert(WORKLOADS, [rows.workload])
            self.tables.insert(EVICTIONS, rows.evictions)
        self.done_again += len(old.spans) if old else 0
        self.written.add(rows.workload.uid)
        levelled = (
            (*span, level(span.to_version - span.from_version), level(span.to_time - span.from_time)) for span in spans
        )
        self.tables.insert(SPANS, levelled)

    def forget(self, uid: str, kept: Iterable[EvictionRow] = ()) -> None:
        """Removes a workload's rows. The verdicts on the `kept` evictions stay, since they are costly."""
        of_workload = "WHERE stream = :stream AND uid = :uid"
        if not self.tables.query(f"DELETE FROM model_workloads {of_workload} RETURNING 1", uid=uid):
            return
        stored = self.tables.select(EVICTIONS, "e", "AND uid = :uid", uid=uid)
        for eviction in {row.as_decided for row in stored} - {row.as_decided for row in kept}:
            self.tables.query("DELETE FROM model_verdicts WHERE stream = :stream AND id = :id", id=eviction.id)
        self.tables.query(f"DELETE FROM model_evictions {of_workload}", uid=uid)
        self.tables.query(f"DELETE FROM model_spans {of_workload}", uid=uid)
        self.tables.query(f"DELETE FROM model_disruptions {of_workload}", uid=uid)

    def needed_from(self, time: int) -> int:
        """For pruning: the verdicts from a time on look a few seconds further back."""
        query = "SELECT min(time) FROM model_evictions WHERE stream = :stream AND time >= :time"
        (first,) = self.tables.column(query, time=time)
        return time if first is None else min(time, first - LOOK_BACK_SECONDS)

    def spent(self, before: int, keeps_existing: bool) -> list[str]:
        """For pruning: the objects that had ended by then, less whoever may have evicted a workload that had not."""
        last_eviction = "SELECT max(time) FROM model_evictions WHERE stream = :stream AND uid = w.uid"
        query = f"""
            WITH over AS MATERIALIZED (
                SELECT uid FROM model_workloads w WHERE stream = :stream AND (
                    {HAS_ENDED}
                    OR since ISNULL AND coalesce(({last_eviction}), known_since) < :before))
            SELECT uid FROM over
            EXCEPT SELECT preemptor_uid FROM model_evictions WHERE stream = :stream AND uid NOT IN over
            EXCEPT SELECT value FROM model_evictions CROSS JOIN model_verdicts USING (stream, id), json_each(candidates)
                WHERE stream = :stream AND uid NOT IN over"""
        ended = self.tables.column(query, cluster=self.stream.cluster, before=before, keeps_existing=keeps_existing)
        objects = self.objects_of(set(ended))
        announcements = [row.uid for row in self.tables.select(ANNOUNCEMENTS, "a") if row.victim_uid in objects]
        deleted = self.tables.select(SETTINGS, "s", "AND type = :type AND time < :time", type=Deleted.type, time=before)
        return [*objects, *announcements, *(setting.uid for setting in deleted)]

    def workloads_from(self, uids: list[str]) -> list[str]:
        """The UIDs of the workloads that are folded from these objects. Those of other objects may be among them."""
        return uids

    def forget_removed(self, uids: list[str]) -> list[str]:
        """After a pruning, removes the workloads of these objects. Returns the victims that their Events named."""
        among = "AND uid IN (SELECT value FROM json_each(:uids))"
        victims = [row.victim_uid for row in self.tables.select(ANNOUNCEMENTS, "a", among, uids=json.dumps(uids))]
        for uid in {*self.workloads_from(uids), *victims}:
            self.forget(uid)
        return victims

    def refold_pruned_time(self, victims: list[str], changed: set[str], to_version: int) -> None:
        """Folds again what lived on through the newly pruned time, and the older settings of `changed` objects."""
        _, _, pruned_earlier = coverage_of(self.tables)
        before = self._write_pruned_before()
        for uid in changed.intersection(self.tables.column("SELECT uid FROM model_settings WHERE stream = :stream")):
            older = "DELETE FROM model_settings WHERE stream = :stream AND uid = :uid AND version <= :version"
            self.tables.query(older, uid=uid, version=to_version)
            events = self.log.of_object(self.stream.cluster, uid, to_version=to_version)
            self.tables.insert(SETTINGS, setting_rows(events, None, self.clock))
        lived_on = """
            SELECT uid FROM model_workloads WHERE stream = :stream AND known_since < :before AND (
                phase NOT IN ('finished', 'deleted') OR since >= :earlier
                OR uid IN (SELECT value FROM json_each(:changed)))"""
        earlier = pruned_earlier - LOOK_BACK_SECONDS
        uids = self.tables.column(lived_on, before=before, earlier=earlier, changed=json.dumps(list(changed)))
        self.db.conn.execute(_CREATE_TOUCHED)
        for uid in [*uids, *victims]:
            self._touch(uid)
            for row in self.tables.select(EVICTIONS, "e", "AND uid = :uid AND time < :before", uid=uid, before=before):
                self.tables.query("DELETE FROM model_verdicts WHERE stream = :stream AND id = :id", id=row.id)
                self._touch(row.pod_uid or uid)
        for (key,) in self.db.conn.execute("SELECT key FROM touched"):
            self.fold(key)
        self.judge(FOREVER, FOREVER)
        self.db.conn.execute("DROP TABLE touched")

    def _write_pruned_before(self) -> int:
        before = self.log.pruned_before(self.stream)
        self.tables.query("UPDATE model_streams SET pruned_before = :time WHERE stream = :stream", time=before)
        return before

    def _take(self, uid: str, first_fact: type[Fact], from_version: int) -> None:
        """The fact that an object begins with tells what it is."""
        if issubclass(first_fact, Configured):
            self._write_settings(uid, from_version)
        elif issubclass(first_fact, Checkpoint):
            self._write_pruned_before()
        elif issubclass(first_fact, UseTotalled):
            self.tables.insert(TOTALS, total_rows(self.events_of(uid)[0]))
        elif issubclass(first_fact, RecordingGap | Announcement):
            self._write_note(self.events_of(uid)[0])
        else:
            self._touch(uid)

    def _take_if_needed(self, uid: str, first_fact: type[Fact], from_version: int) -> None:
        """For one of the cluster's objects, or a gap in their recording."""
        if issubclass(first_fact, (RecordingGap, *self._needs)):
            events = self.events_of(uid)
            if any(self._is_needed(event.fact) for event in events):
                self._cover(event.time for event in events)
                self._take(uid, first_fact, from_version)

    def _is_needed(self, fact: Fact) -> bool:
        if isinstance(fact, RecordingGap):
            return not fact.of_kind or any(needed.kind == fact.of_kind for needed in self._needs)
        if isinstance(fact, Member):
            return fact.membership_of(self.stream.scheduler) is not None
        return isinstance(fact, Configured)

    def _cover(self, times: Iterable[int]) -> None:
        """Widens the time that the stream covers. A time of zero is unknown."""
        if known := [time for time in times if time]:
            update = """
                UPDATE model_streams SET first_time = min(coalesce(first_time, :first), :first),
                    last_time = max(coalesce(last_time, :last), :last)
                WHERE stream = :stream"""
            self.tables.query(update, first=min(known), last=max(known))

    def _touch(self, uid: str) -> None:
        if key := self.key_of(uid):
            self.db.conn.execute("INSERT OR IGNORE INTO touched VALUES (?)", [key])

    def _write_note(self, event: Event) -> None:
        fact = event.fact
        if isinstance(fact, Announcement):
            self.tables.insert(ANNOUNCEMENTS, [AnnouncementRow(fact.victim_uid, event.uid)])
            self._touch(fact.victim_uid)
        elif isinstance(fact, RecordingGap) and fact.uids:
            self.tables.insert(UNLISTED, [UnlistedRow(uid, event.resource_version) for uid in fact.uids])
        elif isinstance(fact, RecordingGap):
            gap = GapRow(event.uid, fact.kind, event.resource_version, fact.last_version, event.time, fact.until)
            self.tables.insert(GAPS, [gap])

    def _write_settings(self, uid: str, from_version: int) -> None:
        outdated = "DELETE FROM model_settings WHERE stream = :stream AND uid = :uid AND version >= :version"
        old_rows = self.tables.query(f"{outdated} RETURNING 1", uid=uid, version=from_version)
        latest = "AND uid = :uid AND type = :type ORDER BY version DESC LIMIT 1"
        reports = self.tables.select(SETTINGS, "s", latest, uid=uid, type=QueueReported.type)
        last_report = next((read_fact(row.type, row.type_version, row.data) for row in reports), None)
        events = self.log.of_object(self.stream.cluster, uid, from_version)
        new_rows = list(setting_rows(events, last_report, self.clock))
        self.tables.insert(SETTINGS, new_rows)
        self.has_new_settings |= bool(old_rows or new_rows)
        if any(isinstance(event.fact, QueueReported) for event in events):
            self.reporting.add(uid)
