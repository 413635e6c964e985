"""What the projections of all schedulers do alike.

Late events are no special case. Every object with an event at or after the earliest new one is folded again
from its own events, so a rebuild is the same work from position zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

from sqlite_utils import Database

from ..events.entry_store import checkpoint_types
from ..events.event import Event, Stream, read_fact
from ..events.facts.base import Announcement, Deleted
from ..events.facts.configuration import QueueReported
from ..events.facts.recording import RecordingGap
from ..events.log import EventLog
from .rows import EvictionRow, GapRow, WorkloadRows, level
from .settings import setting_rows

_LOOK_BACK_SECONDS = 7


class Projection(ABC):
    def __init__(self, db: Database, stream: Stream) -> None:
        self.db, self.stream, self.log = db, stream, EventLog(db)
        self.clock = lru_cache(maxsize=64)(partial(self.log.clock, stream))
        self.has_new_settings = False
        query = """
            INSERT INTO model_streams (cluster, scheduler) VALUES (?, ?)
            ON CONFLICT DO UPDATE SET cluster = cluster RETURNING stream"""
        ((self._id,),) = db.conn.execute(query, stream).fetchall()

    @abstractmethod
    def key_of(self, uid: str) -> str | None:
        """Of the story that this object is a part of."""

    @abstractmethod
    def fold(self, key: str) -> None:
        """Writes the rows of one story."""

    @abstractmethod
    def judge(self, since: int, version: int) -> None:
        """Writes the verdicts that the events from this time and resourceVersion on may bear on."""

    def run(self, position: int) -> None:
        reach, execute = self.log.reach(self.stream, position), self.db.conn.execute
        if reach.first_time is not None:
            update = "first_time = min(coalesce(first_time, ?2), ?2), last_time = max(coalesce(last_time, ?3), ?3)"
            self.execute(f"UPDATE model_streams SET {update} WHERE stream = ?1", reach.first_time, reach.last_time)
        execute("CREATE TEMP TABLE touched (key TEXT PRIMARY KEY) WITHOUT ROWID")
        for uid, first_type in self.log.objects_since(self.stream, reach.version):
            if first_type.endswith(".configured"):
                self._setting(uid, reach.version)
                self.has_new_settings = True
            elif first_type in checkpoint_types():
                self.execute(
                    "UPDATE model_streams SET pruned_before = ?2 WHERE stream = ?1", self.log.pruned_before(self.stream)
                )
            elif first_type == RecordingGap.type or first_type.endswith("-announced"):
                self._note(self.events_of(uid)[0])
            else:
                self._touch(uid)
        for (key,) in execute("SELECT key FROM touched"):
            self.fold(key)
        since = self.clock(reach.version - 1)
        self.judge(since if reach.backdated_to is None else min(since, reach.backdated_to), reach.version)
        execute("DROP TABLE touched")

    def needed_from(self, time: int) -> int:
        """The verdicts from a time on look a few seconds further back."""
        ((first,),) = self.execute("SELECT min(time) FROM model_evictions WHERE stream = ? AND time >= ?", time)
        return time if first is None else min(time, first - _LOOK_BACK_SECONDS)

    def spent(self, before: int) -> list[str]:
        """The objects that had ended by then. Whoever may have evicted a workload that had not is part of its story."""
        ended = "phase IN ('finished', 'deleted') AND since < ?2"
        hearsay = "since ISNULL AND (SELECT max(time) FROM model_evictions WHERE stream = ?1 AND uid = w.uid) < ?2"
        query = f"""
            WITH over AS MATERIALIZED (SELECT uid FROM model_workloads w WHERE stream = ?1 AND ({ended} OR {hearsay}))
            SELECT uid FROM over
            EXCEPT SELECT preemptor_uid FROM model_evictions WHERE stream = ?1 AND uid NOT IN over
            EXCEPT SELECT value FROM model_evictions CROSS JOIN model_verdicts USING (stream, id), json_each(candidates)
                WHERE stream = ?1 AND uid NOT IN over"""
        objects = self.objects_of({uid for (uid,) in self.execute(query, before)})
        said = self.execute("SELECT victim_uid, uid FROM model_announcements WHERE stream = ?")
        query = "SELECT uid FROM model_settings WHERE stream = ? AND type = ? AND time < ?"
        deleted = (uid for (uid,) in self.execute(query, Deleted.type, before))
        return [*objects, *(uid for victim, uid in said if victim in objects), *deleted]

    def objects_of(self, workloads: set[str]) -> set[str]:
        """All that the stories of these, and of no others, are folded from."""
        return workloads

    def events_of(self, uid: str) -> list[Event]:
        return self.log.of_object(self.stream.cluster, uid)

    def announced(self, victim_uid: str) -> list[Event]:
        found = self.execute("SELECT uid FROM model_announcements WHERE stream = ? AND victim_uid = ?", victim_uid)
        return sorted((self.events_of(uid)[0] for (uid,) in found), key=lambda event: event.resource_version)

    def forget(self, uid: str, standing: Iterable[EvictionRow] = ()) -> None:
        """The verdict on an eviction that stands is kept."""
        own = "WHERE stream = ?1 AND uid = ?2"
        if self.execute(f"DELETE FROM model_workloads {own} RETURNING 1", uid):
            gone = self.execute(f"DELETE FROM model_evictions {own} RETURNING {', '.join(EvictionRow._fields)}", uid)
            for row in {EvictionRow._make(row).as_decided for row in gone} - {row.as_decided for row in standing}:
                self.execute("DELETE FROM model_verdicts WHERE stream = ? AND id = ?", row.id)
            self.execute(f"DELETE FROM model_spans {own}", uid)

    def write(self, story: WorkloadRows) -> None:
        self.forget(story.workload.uid, story.evictions)
        self.insert("workloads", [story.workload])
        self.insert("evictions", story.evictions)
        sized = [(*s, level(s.to_version - s.from_version), level(s.to_time - s.from_time)) for s in story.spans]
        self.insert("spans", sized)

    def execute(self, query: str, *values: object) -> list[Any]:
        """The first parameter is the stream."""
        return self.db.conn.execute(query, [self._id, *values]).fetchall()

    def insert(self, table: str, rows: Sequence[Iterable[object]]) -> None:
        if rows:
            values = [(self._id, *row) for row in rows]
            marks = ", ".join("?" * len(values[0]))
            self.db.conn.executemany(f"INSERT OR REPLACE INTO model_{table} VALUES ({marks})", values)

    def _touch(self, uid: str) -> None:
        if key := self.key_of(uid):
            self.db.conn.execute("INSERT OR IGNORE INTO touched VALUES (?)", [key])

    def _note(self, event: Event) -> None:
        fact = event.fact
        if isinstance(fact, Announcement):
            self.insert("announcements", [(fact.victim_uid, event.uid)])
            self._touch(fact.victim_uid)
        elif isinstance(fact, RecordingGap) and fact.uids:
            self.insert("unlisted", [(uid, event.resource_version) for uid in fact.uids])
        elif isinstance(fact, RecordingGap):
            extent = event.resource_version, fact.last_version, event.time, fact.until
            self.insert("gaps", [GapRow(event.uid, fact.kind, *extent)])

    def _setting(self, uid: str, start: int) -> None:
        self.execute("DELETE FROM model_settings WHERE stream = ? AND uid = ? AND version >= ?", uid, start)
        query = """
            SELECT type, type_version, data FROM model_settings WHERE stream = ? AND uid = ? AND type = ?
            ORDER BY version DESC LIMIT 1"""
        report = next((read_fact(*row) for row in self.execute(query, uid, QueueReported.type)), None)
        events = self.log.of_object(self.stream.cluster, uid, start)
        self.insert("settings", list(setting_rows(events, report, self.clock)))
