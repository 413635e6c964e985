"""Reads the rows of one scheduler in one cluster. No question about one workload or moment replays the whole log."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from sqlite_utils import Database

from ..events.event import Event, Stream, writes
from ..events.log import EventLog
from .layout import Layout
from .rows import FOREVER, EvictionRow, GapRow, SettingRow, SpanRow, VerdictRow, WorkloadRow, level

BEHIND = 0
Axis = Literal["version", "time"]
_REACHES = json.dumps([8**each for each in range(level(FOREVER) - 1)] + [FOREVER, FOREVER])


class Judged(NamedTuple):
    stream: Stream
    eviction: EvictionRow
    verdict: VerdictRow
    victim: WorkloadRow


def _columns(alias: str, fields: Iterable[str]) -> str:
    return ", ".join(f"{alias}.{field}" for field in fields)


_SPAN, _EVICTION = _columns("s", SpanRow._fields), _columns("e", EvictionRow._fields)
_VERDICT, _WORKLOAD = _columns("v", VerdictRow._fields), _columns("w", WorkloadRow._fields)


def streams(db: Database) -> list[Stream]:
    """Those with a workload or a queue. The one that was recorded last comes last."""
    query = """
        SELECT cluster, scheduler FROM model_streams s
        WHERE EXISTS (SELECT 1 FROM model_workloads WHERE stream = s.stream)
            OR EXISTS (SELECT 1 FROM model_settings WHERE stream = s.stream AND
                type NOT IN ('node.configured', 'pod-priority-class.configured', 'scheduler.configured',
                    'object.deleted'))
            OR pruned_before
        ORDER BY last_time, cluster, scheduler"""
    return list(map(Stream._make, db.conn.execute(query)))


class History(ABC):
    """Each `where` is SQL of our own, with its values passed apart."""

    workload_kind: ClassVar[str]
    workload_facts: ClassVar[str]  # how the types of the events about workloads begin

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None:
        """A service says until when it has watched, or that it is `BEHIND`."""
        self.is_behind = watched_until == BEHIND
        self.stream, self.cluster, self.log = stream, stream.cluster, EventLog(db)
        self._connection, self._watched_until = db.conn, watched_until
        query = "SELECT stream, pruned_before FROM model_streams WHERE cluster = ? AND scheduler = ?"
        row: tuple[int, int] = db.conn.execute(query, stream).fetchone() or (0, 0)
        self._id, self.pruned_before = row

    @abstractmethod
    def layout(self, time: int = FOREVER) -> Layout: ...

    @abstractmethod
    def edits(self) -> list[tuple[int, str]]:
        """When the configuration changed, each time with the name of the queue that it was of, if any."""

    @abstractmethod
    def queue_of(self, row: WorkloadRow) -> str | None: ...

    def blind_spots(self) -> list[str]:
        """The codes of the notes on what its own rules lack."""
        return []

    def select(self, query: str, *values: object) -> sqlite3.Cursor:
        """The first parameter is the stream."""
        return self._connection.execute(query, [self._id, *values])

    @cached_property
    def extent(self) -> tuple[int, int] | None:
        """The first and the last recorded time, less what was pruned."""
        query = "SELECT first_time, last_time FROM model_streams WHERE stream = ? AND last_time IS NOT NULL"
        row = self.select(query).fetchone()
        return (min(max(row[0], self.pruned_before), row[1]), max(row[1], self._watched_until or 0)) if row else None

    @property
    def now(self) -> int:
        return self.extent[1] if self.extent else 0

    @property
    def setting_rows(self) -> list[SettingRow]:
        columns = _columns("s", SettingRow._fields)
        query = f"SELECT {columns} FROM model_settings s WHERE stream = ? ORDER BY version, uid, ordinal"
        return list(map(SettingRow._make, self.select(query)))

    @cached_property
    def gaps(self) -> list[GapRow]:
        query = f"SELECT {_columns('g', GapRow._fields)} FROM model_gaps g WHERE stream = ? ORDER BY from_version, uid"
        return list(map(GapRow._make, self.select(query)))

    @cached_property
    def unlisted(self) -> set[str]:
        """The workloads that a list left out, and that have not been heard of since."""
        query = """
            SELECT uid FROM model_unlisted u CROSS JOIN model_workloads USING (stream, uid)
            WHERE stream = ?1 AND phase NOT IN ('finished', 'deleted') AND NOT EXISTS (
                SELECT 1 FROM events WHERE cluster = ?2 AND uid = u.uid AND resource_version > u.version)"""
        return {uid for (uid,) in self.select(query, self.cluster)}

    def workloads(self, where: str, *values: object) -> list[WorkloadRow]:
        query = f"SELECT {_WORKLOAD} FROM model_workloads w WHERE stream = ? AND ({where})"
        rows = map(WorkloadRow._make, self.select(query, *values))
        return sorted(rows, key=lambda row: (row.created or 0, row.phase != "deleted", row.name, row.uid))

    def workload(self, uid: str | None) -> WorkloadRow | None:
        return next(iter(self.workloads("uid = ?", uid)), None)

    def search(self, namespace: str | None, words: str, limit: int) -> tuple[list[WorkloadRow], int]:
        """The newest that have these words in a name, and how many do."""
        where = f"stream = ?1 AND {'?2 ISNULL' if namespace is None else 'namespace = ?2'}"
        where += " AND (instr(coalesce(job, name), ?3) OR ?3 IN (name, uid))"
        query = f"SELECT {_WORKLOAD} FROM model_workloads w WHERE {where} ORDER BY created DESC, name, uid LIMIT ?4"
        values = namespace, words
        (total,) = self.select(f"SELECT count(*) FROM model_workloads WHERE {where}", *values).fetchone()
        return list(map(WorkloadRow._make, self.select(query, *values, limit))), total

    def job_names(self, namespace: str | None) -> list[str]:
        """The latest few thousand."""
        query = """
            SELECT coalesce(job, name) FROM model_workloads
            WHERE stream = ? AND coalesce(?, namespace) = namespace ORDER BY created DESC, name LIMIT 5000"""
        return [name for (name,) in self.select(query, namespace)]

    def incompleteness(self, start: int, end: int) -> tuple[int, int]:
        """Among the workloads that lived then: the evictions that nobody saw, and those seen only afterwards."""
        query = """
            SELECT coalesce(sum(unseen_evictions), 0), coalesce(sum(reconstructed), 0) FROM model_workloads
            WHERE stream = ? AND (unseen_evictions OR reconstructed) AND coalesce(created, 0) < ?
                AND (phase NOT IN ('finished', 'deleted') OR since >= ?)"""
        return self.select(query, end, start).fetchone()

    def evictions(self, where: str, *values: object) -> list[EvictionRow]:
        query = f"SELECT {_EVICTION} FROM model_evictions e WHERE stream = ? AND ({where})"
        return sorted(map(EvictionRow._make, self.select(query, *values)), key=_source_order)

    def judged(self, where: str, *values: object) -> list[Judged]:
        query = f"""
            SELECT {_EVICTION}, {_VERDICT}, {_WORKLOAD} FROM model_evictions e
            CROSS JOIN model_verdicts v USING (stream, id) CROSS JOIN model_workloads w USING (stream, uid)
            WHERE e.stream = ? AND ({where})"""
        first, second = len(EvictionRow._fields), -len(WorkloadRow._fields)
        found = (
            Judged(
                self.stream,
                EvictionRow._make(row[:first]),
                VerdictRow._make(row[first:second]),
                WorkloadRow._make(row[second:]),
            )
            for row in self.select(query, *values)
        )
        return sorted(found, key=lambda each: _source_order(each.eviction))

    def spans_of(self, uid: str) -> list[SpanRow]:
        query = f"SELECT {_SPAN} FROM model_spans s WHERE stream = ? AND uid = ? ORDER BY number"
        return list(map(SpanRow._make, self.select(query, uid)))

    def spans(self, axis: Axis, start: int, end: int, where: str = "1", *values: object) -> Iterator[SpanRow]:
        """Those in force at any point from `start` to `end`, both included, in no order. Values begin at `?6`."""
        return map(SpanRow._make, self.in_force(_SPAN, axis, start, end, where, *values))

    def in_force(
        self, columns: str, axis: Axis, start: int, end: int, where: str, *values: object, after: int | None = None
    ) -> Iterator[Any]:
        query = f"""
            SELECT {columns} FROM json_each(?2) reach CROSS JOIN model_spans s INDEXED BY model_spans_by_{axis}
            WHERE stream = ?1 AND {axis}_level = reach.key
                AND from_{axis} BETWEEN max(?3 - reach.value, ?5) AND ?4 AND to_{axis} > ?3 AND {where}"""
        return self.select(query, _REACHES, start, end, 0 if after is None else after + 1, *values)

    def events_of(self, uid: str) -> list[Event]:
        return [event for write in writes(self.log.of_object(self.cluster, uid)) for event in write]


def _source_order(row: EvictionRow) -> tuple[int, int, str]:
    return row.version, row.time, row.id
