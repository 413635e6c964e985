"""Reads one cluster's read models. No question about one workload or one moment replays the whole log."""

import json
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace
from sqlite_utils import Database

from ..events import workload_facts as facts
from ..events.event import Event, writes
from ..events.log import EventLog
from ..events.queue_facts import QueueReported
from ..events.states import WorkloadState
from ..rules.kueue.scene import Scene, scene_of
from ..rules.kueue.workloads import Held
from .rows import FOREVER, EvictionRow, GapRow, SettingRow, SpanRow, VerdictRow, WorkloadRow, level, unpack
from .settings import Settings

NOW = FOREVER - 1
Axis = Literal["version", "time"]
_REACHES = json.dumps([8**each for each in range(level(FOREVER) - 1)] + [FOREVER, FOREVER])


class Judged(NamedTuple):
    cluster: str
    eviction: EvictionRow
    verdict: VerdictRow
    victim: WorkloadRow


def _columns(alias: str, fields: Iterable[str]) -> str:
    return ", ".join(f"{alias}.{field}" for field in fields)


_SPAN, _EVICTION = _columns("s", SpanRow._fields), _columns("e", EvictionRow._fields)
_VERDICT, _WORKLOAD = _columns("v", VerdictRow._fields), _columns("w", WorkloadRow._fields)


def clusters(db: Database) -> list[str]:
    """The one that was recorded last comes last."""
    return [name for (name,) in db.conn.execute("SELECT cluster FROM model_clusters ORDER BY last_time, cluster")]


class History:
    """Each `where` is SQL of our own, with its values passed apart."""

    def __init__(self, db: Database, cluster: str, watched_until: int | None = None) -> None:
        self._watched_until = watched_until
        self.cluster, self.log = cluster, EventLog(db)
        self._execute = db.conn.execute

    @cached_property
    def extent(self) -> tuple[int, int] | None:
        """The first and the last recorded time."""
        query = "SELECT first_time, last_time FROM model_clusters WHERE cluster = ? AND last_time IS NOT NULL"
        row = self._execute(query, [self.cluster]).fetchone()
        return (row[0], max(row[1], self._watched_until or 0)) if row else None

    @property
    def now(self) -> int:
        return self.extent[1] if self.extent else 0

    @cached_property
    def settings(self) -> Settings:
        columns = _columns("s", SettingRow._fields)
        query = f"SELECT {columns} FROM model_settings s WHERE cluster = ? ORDER BY version, uid, ordinal"
        return Settings(list(map(SettingRow._make, self._execute(query, [self.cluster]))))

    @cached_property
    def hint(self) -> str | None:
        """What the objects tell of Kueue's version, if nobody else did: its latest wording, or its API."""
        if self.settings.at().version:
            return None
        query = "SELECT wording FROM model_evictions WHERE cluster = ? AND wording NOT NULL ORDER BY time DESC LIMIT 1"
        if row := self._execute(query, [self.cluster]).fetchone():
            return row[0]
        row = self._execute("SELECT max(uid) FROM model_spans WHERE cluster = ?", [self.cluster]).fetchone()
        state = self.state_of(row[0] or "")
        return state.identity.api_version if state else None

    @cached_property
    def gaps(self) -> list[GapRow]:
        query = f"SELECT {_columns('g', GapRow._fields)} FROM model_gaps g WHERE cluster = ? ORDER BY from_version, uid"
        return list(map(GapRow._make, self._execute(query, [self.cluster])))

    @cached_property
    def unlisted(self) -> set[str]:
        """The workloads that a list left out, and that have not been heard of since."""
        query = """
            SELECT uid FROM model_unlisted u CROSS JOIN model_workloads USING (cluster, uid)
            WHERE cluster = ? AND phase NOT IN ('finished', 'deleted') AND NOT EXISTS (
                SELECT 1 FROM events WHERE cluster = u.cluster AND uid = u.uid AND resource_version > u.version)"""
        return {uid for (uid,) in self._execute(query, [self.cluster])}

    def workloads(self, where: str, *values: object) -> list[WorkloadRow]:
        query = f"SELECT {_WORKLOAD} FROM model_workloads w WHERE cluster = ? AND ({where})"
        rows = map(WorkloadRow._make, self._execute(query, [self.cluster, *values]))
        return sorted(rows, key=lambda row: (row.created or 0, row.phase != "deleted", row.name, row.uid))

    def workload(self, uid: str | None) -> WorkloadRow | None:
        return next(iter(self.workloads("uid = ?", uid)), None)

    def search(self, namespace: str | None, words: str, limit: int) -> tuple[list[WorkloadRow], int]:
        """The newest that have these words in a name, and how many do."""
        where = f"cluster = ?1 AND {'?2 ISNULL' if namespace is None else 'namespace = ?2'}"
        where += " AND (instr(coalesce(job, name), ?3) OR ?3 IN (name, uid))"
        query = f"SELECT {_WORKLOAD} FROM model_workloads w WHERE {where} ORDER BY created DESC, name, uid LIMIT ?4"
        values = self.cluster, namespace, words
        (total,) = self._execute(f"SELECT count(*) FROM model_workloads WHERE {where}", values).fetchone()
        return list(map(WorkloadRow._make, self._execute(query, [*values, limit]))), total

    def job_names(self, namespace: str | None) -> list[str]:
        """The latest few thousand."""
        query = """
            SELECT coalesce(job, name) FROM model_workloads
            WHERE cluster = ? AND coalesce(?, namespace) = namespace ORDER BY created DESC, name LIMIT 5000"""
        return [name for (name,) in self._execute(query, [self.cluster, namespace])]

    def priorities(self) -> set[int]:
        query = "SELECT DISTINCT priority FROM model_workloads WHERE cluster = ? AND priority NOT NULL"
        return {priority for (priority,) in self._execute(query, [self.cluster])}

    def has_reserved(self, namespace: str, queue: str) -> bool:
        query = "SELECT 1 FROM model_workloads WHERE cluster = ? AND namespace = ? AND queue = ? LIMIT 1"
        return self._execute(query, [self.cluster, namespace, queue]).fetchone() is not None

    def incompleteness(self, start: int, end: int) -> tuple[int, int]:
        """Among the workloads that lived then: the evictions that nobody saw, and those seen only afterwards."""
        query = """
            SELECT coalesce(sum(unseen_evictions), 0), coalesce(sum(reconstructed), 0) FROM model_workloads
            WHERE cluster = ? AND (unseen_evictions OR reconstructed) AND coalesce(created, 0) < ?
                AND (phase NOT IN ('finished', 'deleted') OR since >= ?)"""
        return self._execute(query, [self.cluster, end, start]).fetchone()

    def evictions(self, where: str, *values: object) -> list[EvictionRow]:
        query = f"SELECT {_EVICTION} FROM model_evictions e WHERE cluster = ? AND ({where})"
        return sorted(map(EvictionRow._make, self._execute(query, [self.cluster, *values])), key=_source_order)

    def judged(self, where: str, *values: object) -> list[Judged]:
        query = f"""
            SELECT {_EVICTION}, {_VERDICT}, {_WORKLOAD} FROM model_evictions e
            CROSS JOIN model_verdicts v USING (cluster, id) CROSS JOIN model_workloads w USING (cluster, uid)
            WHERE e.cluster = ? AND ({where})"""
        first, second = len(EvictionRow._fields), -len(WorkloadRow._fields)
        found = (
            Judged(
                self.cluster,
                EvictionRow._make(row[:first]),
                VerdictRow._make(row[first:second]),
                WorkloadRow._make(row[second:]),
            )
            for row in self._execute(query, [self.cluster, *values])
        )
        return sorted(found, key=lambda each: _source_order(each.eviction))

    def spans_of(self, uid: str) -> list[SpanRow]:
        query = f"SELECT {_SPAN} FROM model_spans s WHERE cluster = ? AND uid = ? ORDER BY number"
        return list(map(SpanRow._make, self._execute(query, [self.cluster, uid])))

    def spans(self, axis: Axis, start: int, end: int, where: str = "1") -> Iterator[SpanRow]:
        """Those in force at any point from `start` to `end`, both included, in no order."""
        return map(SpanRow._make, self._in_force(_SPAN, axis, start, end, where))

    def holders(self, axis: Axis = "version", point: int = NOW) -> list[Held]:
        columns = "uid, queue, priority, boost, held, reserved_at, created, phase = 'draining'"
        rows = self._in_force(columns, axis, point, point, "held IS NOT NULL")
        return [
            Held(uid, queue, priority, boost, unpack(held), reserved_at, created, bool(evicted))
            for uid, queue, priority, boost, held, reserved_at, created, evicted in rows
        ]

    def _in_force(self, columns: str, axis: Axis, start: int, end: int, where: str) -> Iterator[Any]:
        query = f"""
            SELECT {columns} FROM json_each(?1) reach CROSS JOIN model_spans s INDEXED BY model_spans_by_{axis}
            WHERE cluster = ?2 AND {axis}_level = reach.key AND from_{axis} BETWEEN ?3 - reach.value AND ?4
                AND to_{axis} > ?3 AND {where}"""
        return self._execute(query, [_REACHES, self.cluster, start, end])

    def scene(self, version: int = NOW, time: int = 0) -> Scene:
        setup = self.settings.at(version, time)
        return scene_of(setup, setup.behaviours(self.hint)[0], self.holders("version", version))

    def scene_at(self, time: int) -> Scene:
        setup = self.settings.at_time(time)
        return scene_of(setup, setup.behaviours(self.hint)[0], self.holders("time", time))

    def reports(self, queue: str, version: int, count: int) -> list[Event]:
        """A queue's status, as written just before and just after `version`."""
        return self.log.around(
            self.cluster, self.settings.uid_of(queue, version) or "", QueueReported.type, version, count
        )

    def events_of(self, uid: str) -> list[Event]:
        return [event for write in writes(self.log.of_object(self.cluster, uid)) for event in write]

    def state_of(self, uid: str, version: int = FOREVER) -> WorkloadState | None:
        return state_at(self.events_of(uid), version)


def as_held(span: SpanRow) -> Held:
    assert span.queue is not None and span.held is not None and span.reserved_at is not None
    use, evicted = unpack(span.held), span.phase == "draining"
    return Held(span.uid, span.queue, span.priority, span.boost, use, span.reserved_at, span.created, evicted)


def state_at(events: list[Event], version: int) -> WorkloadState | None:
    """A workload's state after `version`, or as first seen if that is later.

    Kueue writes its own totals only after an attempt, so they are taken from just afterwards if need be.
    """
    if not events or not isinstance(first := events[0].fact, facts.Submitted):
        return None
    state = WorkloadState.start(first)
    version = max(version, events[0].resource_version)
    for event in events[1:]:
        fact = event.fact
        if event.resource_version <= version:
            state = state.apply(fact)
            if isinstance(fact, facts.Resized | facts.PodsReclaimed):
                state = state.apply(facts.RequestsComputed())
        elif isinstance(fact, facts.Resized | facts.PodsReclaimed) or state.computed.totals:
            break
        elif isinstance(fact, facts.RequestsComputed):
            state = state.apply(fact)
        elif isinstance(fact, facts.QuotaReserved):
            return replace(state, computed=_as_reserved(state, fact))
    return state


def _as_reserved(state: WorkloadState, reservation: facts.QuotaReserved) -> facts.RequestsComputed:
    counts = {each.name: each.count - state.reclaimed.counts.get(each.name, 0) for each in state.size.pod_sets}
    whole = (each for each in reservation.assignments if each.count in (None, counts.get(each.name)))
    return facts.RequestsComputed(totals={each.name: each.usage for each in whole})


def _source_order(row: EvictionRow) -> tuple[int, int, str]:
    return row.version, row.time, row.id
