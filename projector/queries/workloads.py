"""Finds workloads. With a tenancy a query stays within it, and with None it covers every namespace."""

import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from ..rows import WorkloadRow
from ..schema import END_OF_WORKLOAD, WORKLOADS
from ..tables import StreamTables
from ..tenancy import HELD_BY_TENANCY, Tenancy
from ..views import labels_of

NameColumn = Literal["uid", "name", "job", "job_uid"]
_COLUMNS = WORKLOADS.columns("w")
# With a tenancy, SQLite would rather go through all that the namespace ever had.
_BY_UID = "INDEXED BY sqlite_autoindex_model_workloads_1"
_MOST_JOB_NAMES = 5000
_LONGEST_GENERATED_PREFIX = 58  # Kubernetes cuts a name here before it adds five characters.
_IS_ALIVE = f"coalesce(created, 0) < :end AND {END_OF_WORKLOAD} >= :start"
_HAS_NOT_ENDED = "phase NOT IN ('finished', 'deleted')"


class Incompleteness(NamedTuple):
    unseen_evictions: int
    seen_afterwards: int  # workloads


class JobActivity(NamedTuple):
    """Of all the workloads of the jobs that have one name."""

    namespace: str
    name: str
    has_ended: bool
    was_stopped: bool
    changed: int


class WorkloadQueries:
    """Unless said otherwise, the oldest comes first."""

    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables

    def get(self, uid: str | None) -> WorkloadRow | None:
        return next(iter(self._tables.select(WORKLOADS, "w", "AND uid = :uid", uid=uid)), None)

    def all(self, tenancy: Tenancy | None) -> list[WorkloadRow]:
        return self._where(tenancy, "1")

    def named(self, tenancy: Tenancy | None, column: NameColumn, name: str) -> list[WorkloadRow]:
        return self._where(tenancy, f"{column} = :name", name=name)

    def named_after(self, tenancy: Tenancy | None, name: str) -> list[WorkloadRow]:
        """Those that have this name, or whose job has it or may have been named after it."""
        prefix = f"{name}-"[:_LONGEST_GENERATED_PREFIX]
        rows = {
            *self.named(tenancy, "name", name),
            *self.named(tenancy, "job", name),
            *self._where(tenancy, "job >= :prefix AND job < :prefix || '~'", prefix=prefix),
        }
        return sorted(rows, key=_oldest_first)

    def with_pod(self, tenancy: Tenancy | None, pod: str) -> list[WorkloadRow]:
        return self._where(tenancy, "pods NOT NULL AND :pod IN (SELECT value FROM json_each(pods))", pod=pod)

    def among(self, tenancy: Tenancy | None, uids: list[str]) -> list[WorkloadRow]:
        return self._where(tenancy, "uid IN (SELECT value FROM json_each(:uids))", _BY_UID, uids=json.dumps(uids))

    def lowest_among(self, tenancy: Tenancy | None, uids: list[str], most: int) -> list[WorkloadRow]:
        """In order of priority, and then of name."""
        within, values = _within(tenancy)
        query = f"""
            SELECT {_COLUMNS} FROM model_workloads w {_BY_UID}
            WHERE stream = :stream {within} AND uid IN (SELECT value FROM json_each(:uids))
            ORDER BY coalesce(priority, 0), name, uid LIMIT :most"""
        return list(map(WorkloadRow._make, self._tables.query(query, uids=json.dumps(uids), most=most, **values)))

    def evicted_as(self, tenancy: Tenancy | None, eviction_id: str) -> list[WorkloadRow]:
        victims = "SELECT uid FROM model_evictions WHERE stream = :stream AND id = :id"
        return self._where(tenancy, f"uid IN ({victims})", _BY_UID, id=eviction_id)

    def without_job(self, tenancy: Tenancy | None) -> list[WorkloadRow]:
        return self._where(tenancy, "job IS NULL")

    def alive(self, tenancy: Tenancy | None, start: int, end: int) -> list[WorkloadRow]:
        """At any time from `start` until before `end`."""
        return self._where(tenancy, _IS_ALIVE, "INDEXED BY model_workloads_by_end", start=start, end=end)

    def disrupted_as(self, tenancy: Tenancy | None, incident_id: str) -> list[WorkloadRow]:
        disrupted = "SELECT uid FROM model_disruptions WHERE stream = :stream AND incident = :id"
        return self._where(tenancy, f"uid IN ({disrupted})", _BY_UID, id=incident_id)

    def search(self, tenancy: Tenancy | None, words: str, uids: list[str], limit: int) -> tuple[list[WorkloadRow], int]:
        """The newest that have these words in a name or are among `uids`, and how many there are."""
        within, values = _within(tenancy)
        values["uids"] = json.dumps(uids)
        condition = f"{within} AND (instr(coalesce(job, name), :words) OR uid IN (SELECT value FROM json_each(:uids)))"
        count = f"SELECT count(*) FROM model_workloads w WHERE stream = :stream {condition}"
        (total,) = self._tables.column(count, words=words, **values)
        newest = f"{condition} ORDER BY created DESC, name, uid LIMIT :limit"
        return self._tables.select(WORKLOADS, "w", newest, words=words, limit=limit, **values), total

    def has_any(self, tenancy: Tenancy) -> bool:
        query = f"SELECT 1 FROM model_workloads w WHERE stream = :stream AND {HELD_BY_TENANCY} LIMIT 1"
        return bool(self._tables.query(query, **tenancy.parameters))

    def job_names(self, tenancy: Tenancy | None) -> list[str]:
        """The latest few thousand."""
        within, values = _within(tenancy)
        query = f"""
            SELECT coalesce(job, name) FROM model_workloads w WHERE stream = :stream {within}
            ORDER BY created DESC, name LIMIT {_MOST_JOB_NAMES}"""
        return self._tables.column(query, **values)

    def latest_jobs(
        self, tenancy: Tenancy | None, since: int, name: str | None, limit: int
    ) -> tuple[list[JobActivity], int]:
        """Those that had not ended by then, and how many they are.

        First come those that go on, and then the rest. Among each, those that were stopped lead, the latest first.
        """
        within, values = _within(tenancy)
        stops = "SELECT 1 FROM {} s WHERE s.stream = :stream AND s.uid = w.uid"
        was_stopped = f"EXISTS ({stops.format('model_evictions')}) OR EXISTS ({stops.format('model_disruptions')})"
        query = f"""
            SELECT namespace, coalesce(job, name) AS title, NOT max({_HAS_NOT_ENDED}) AS has_ended,
                max({was_stopped}) AS was_stopped, max(coalesce(since, known_since)) AS changed, count(*) OVER ()
            FROM model_workloads w
            WHERE stream = :stream {within} AND (:name IS NULL OR coalesce(job, name) = :name)
                AND ({_HAS_NOT_ENDED} OR coalesce(since, known_since) >= :since)
            GROUP BY namespace, title
            ORDER BY has_ended, was_stopped DESC, changed DESC, namespace, title LIMIT :limit"""
        rows = self._tables.query(query, since=since, name=name, limit=limit, **values)
        return [JobActivity(*job) for *job, _ in rows], rows[0][-1] if rows else 0

    def distinct(self, column: Literal["namespace", "queue"]) -> list[str]:
        return list(filter(None, self._distinct(column)))

    def last_held_quota_in(self, tenancy: Tenancy, queue: str) -> bool:
        """Whether the latest reservation of any of the tenant's workloads was in this queue."""
        query = f"SELECT 1 FROM model_workloads w WHERE stream = :stream AND {HELD_BY_TENANCY} AND queue = :queue"
        return bool(self._tables.query(f"{query} LIMIT 1", queue=queue, **tenancy.parameters))

    def ever_held_quota_in(self, tenancy: Tenancy, queue: str) -> bool:
        query = f"""
            SELECT 1 FROM model_workloads w CROSS JOIN model_spans s USING (stream, uid)
            WHERE w.stream = :stream AND {HELD_BY_TENANCY} AND s.queue = :queue AND s.held NOT NULL LIMIT 1"""
        return bool(self._tables.query(query, queue=queue, **tenancy.parameters))

    def latest_by_priority(self, tenancy: Tenancy, lowest: int) -> list[WorkloadRow]:
        """The newest at each priority from the `lowest` up, in that order."""
        query = f"""
            SELECT (
                SELECT uid FROM model_workloads w INDEXED BY model_workloads_by_priority
                WHERE stream = :stream AND {HELD_BY_TENANCY} AND priority = value
                ORDER BY created DESC, name, uid LIMIT 1)
            FROM json_each(:priorities) WHERE value >= :lowest"""
        priorities = json.dumps(list(self.priorities()))
        uids = self._tables.column(query, priorities=priorities, lowest=lowest, **tenancy.parameters)
        return sorted(self.among(tenancy, uids), key=lambda row: row.priority or 0)

    def priorities(self) -> set[int]:
        return set(self._distinct("priority"))

    def labels(self, uids: Iterable[str]) -> dict[str, dict[str, str]]:
        """Those that were recorded, by the workload's UID."""
        labels: dict[str, dict[str, str]] = {}
        query = labels_of("stream = :stream AND uid IN (SELECT value FROM json_each(:uids))")
        for _, uid, key, value, _ in self._tables.query(query, uids=json.dumps(list(uids))):
            labels.setdefault(uid, {})[key] = value
        return labels

    def label_keys(self, start: int, end: int) -> list[str]:
        """Those that were recorded of any workload that was alive in a period."""
        query = labels_of(f"stream = :stream AND {_IS_ALIVE}")
        return sorted({key for _, _, key, _, _ in self._tables.cursor(query, start=start, end=end)})

    def unlisted(self) -> set[str]:
        """The UIDs of those that a list left out, and that have not been heard of since."""
        query = f"""
            SELECT uid FROM model_unlisted u CROSS JOIN model_workloads USING (stream, uid)
            WHERE stream = :stream AND {_HAS_NOT_ENDED} AND NOT EXISTS (
                SELECT 1 FROM events WHERE cluster = :cluster AND uid = u.uid AND resource_version > u.version)"""
        return set(self._tables.column(query, cluster=self._tables.stream.cluster))

    def any_listed_later(self, version: int, time: int) -> bool:
        """Whether one existed by a time, and was first seen only after the resourceVersion of that time."""
        query = """
            SELECT 1 FROM model_workloads w WHERE stream = :stream AND (unseen_evictions OR reconstructed)
                AND created <= :time
                AND (SELECT min(resource_version) FROM events WHERE cluster = :cluster AND uid = w.uid) > :version
            LIMIT 1"""
        return bool(self._tables.query(query, cluster=self._tables.stream.cluster, version=version, time=time))

    def incompleteness(self, start: int, end: int) -> Incompleteness:
        """Among the workloads that were alive then."""
        query = f"""
            SELECT coalesce(sum(unseen_evictions), 0), coalesce(sum(reconstructed), 0) FROM model_workloads
            WHERE stream = :stream AND (unseen_evictions OR reconstructed) AND coalesce(created, 0) < :end
                AND ({_HAS_NOT_ENDED} OR since >= :start)"""
        (sums,) = self._tables.query(query, start=start, end=end)
        return Incompleteness._make(sums)

    def _distinct(self, column: str) -> list[Any]:
        """It leaps from each value to the next in an index, which SQLite would read whole."""
        least = f"SELECT min({column}) FROM model_workloads WHERE stream = :stream"
        query = f"""
            WITH RECURSIVE seen (value) AS (
                {least} UNION ALL SELECT ({least} AND {column} > value) FROM seen WHERE value NOT NULL)
            SELECT value FROM seen WHERE value NOT NULL"""
        return self._tables.column(query)

    def _where(self, tenancy: Tenancy | None, condition: str, hint: str = "", **values: object) -> list[WorkloadRow]:
        within, of_tenancy = _within(tenancy)
        query = f"""
            SELECT {_COLUMNS} FROM model_workloads w {hint} WHERE stream = :stream {within} AND ({condition})"""
        return sorted(map(WorkloadRow._make, self._tables.query(query, **values, **of_tenancy)), key=_oldest_first)


def _oldest_first(row: WorkloadRow) -> tuple[int, bool, str, str]:
    """Of two from one second, the one that is gone came first."""
    return row.created or 0, row.phase != "deleted", row.name, row.uid


def _within(tenancy: Tenancy | None) -> tuple[str, dict[str, object]]:
    return ("", {}) if tenancy is None else (f"AND {HELD_BY_TENANCY}", tenancy.parameters)
