"""Writes the disruptions of each job that new events bear on. It runs after the projections whose rows it reads."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256

from msgspec import json
from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.cluster import CLUSTER_STREAM, JobJoined, NodeConfigured, PodJoined
from ...events.log import EventLog
from ...rules.disruptions.causes import Evidence
from ...rules.disruptions.incidents import Disruption, disruptions_of, explains
from ...rules.disruptions.records import Ending, Instant, JobRecord, PodRecord
from ..cluster.rows import MENTIONS, MentionRow, ObjectRow
from ..moment import FOREVER, Moment
from ..queries.evictions import EvictionQueries
from ..queries.workloads import WorkloadQueries
from ..rows import WorkloadRow
from ..tables import StreamTables
from .members import Members, workload_for
from .records import Records
from .rows import DISRUPTIONS, Details, DisruptionRow


class DisruptionProjection:
    def __init__(self, db: Database, stream: Stream) -> None:
        self._tables = StreamTables(db, stream)
        self._of_cluster = StreamTables(db, Stream(stream.cluster, CLUSTER_STREAM))
        self._members = Members(self._tables, self._of_cluster)
        self._records = Records(EventLog(db), self._of_cluster)

    def run(self, workload_uids: Iterable[str], cluster_objects: Mapping[str, Moment]) -> None:
        """Takes the workloads that have changed, and the cluster's objects and Events with since when they have."""
        if not self._has_input():
            return
        changed = set(filter(None, map(WorkloadQueries(self._tables).get, workload_uids)))
        changed.update(row for uid, since in cluster_objects.items() for row in self._borne_on(uid, since))
        while changed:
            workloads = self._members.whole_job(changed.pop())
            changed.difference_update(workloads)
            for row in workloads:
                self._tables.query("DELETE FROM model_disruptions WHERE stream = :stream AND uid = :uid", uid=row.uid)
            self._tables.insert(DISRUPTIONS, self._rows_of(workloads))

    def _has_input(self) -> bool:
        query = """
            SELECT 1 FROM model_cluster_objects WHERE stream = :stream AND kind IN (:pod, :job)
            UNION ALL SELECT 1 FROM model_cluster_mentions WHERE stream = :stream LIMIT 1"""
        has_workloads = self._tables.query("SELECT 1 FROM model_workloads WHERE stream = :stream LIMIT 1")
        return bool(has_workloads and self._of_cluster.query(query, pod=PodJoined.kind, job=JobJoined.kind))

    def _borne_on(self, uid: str, since: Moment) -> list[WorkloadRow]:
        members = self._members
        if (changed := members.object(uid)) is None:
            mentions = self._of_cluster.select(MENTIONS, "m", "AND uid = :uid AND resource = 'events'", uid=uid)
            return [row for mention in mentions for row in members.workloads_named_in(mention)]
        if changed.kind == NodeConfigured.kind:
            return [row for pod in members.pods_on(changed.name, since) for row in members.workloads_of(pod)]
        return members.workloads_of(changed) if changed.namespace else []

    def _rows_of(self, workloads: list[WorkloadRow]) -> Iterator[DisruptionRow]:
        latest = workloads[-1]
        pod_rows = [pod for pod in self._members.pods_of(workloads) if self._is_of(pod, workloads)]
        mentions = self._members.mentions_of(latest, pod_rows)
        disruptions = self._find(workloads, pod_rows, mentions) if mentions or any(map(self._is_hit, pod_rows)) else []
        by_uid = {row.uid: row for row in workloads}
        for number, disruption in enumerate(disruptions):
            yield _row(number, disruption, by_uid[disruption.pod.workload_uid], workloads[0].uid)
        job = self._records.job(latest.job_uid, latest.namespace)
        if job and job.ending and not any(explains(disruption, job.ending) for disruption in disruptions):
            yield from _unexplained_failure(len(disruptions), job, workload_for(workloads, 0) or latest)

    def _is_of(self, pod: ObjectRow, workloads: list[WorkloadRow]) -> bool:
        """Its mark counts for more than its owner, which may own the pods of other workloads too."""
        is_marked = pod.workload and pod.scheduler == self._tables.stream.scheduler
        if not is_marked or any(row.name == pod.workload for row in workloads):
            return True
        return not set(workloads).isdisjoint(self._members.workloads_of(pod))

    def _is_hit(self, pod: ObjectRow) -> bool:
        """Whether it may have been. This spares reading the events of the many jobs to which nothing happened."""
        node = self._records.node_of(pod)
        return pod.is_troubled or (node is not None and node.to_version != FOREVER)

    def _find(
        self, workloads: list[WorkloadRow], rows: list[ObjectRow], mentions: list[MentionRow]
    ) -> list[Disruption]:
        pods = [
            self._records.pod(row, workload.uid, _ending(workloads))
            for row in rows
            if (workload := workload_for(workloads, row.from_time, row.to_time, row.workload))
        ]
        for mention in mentions:
            self._attach(mention, pods, workloads)
        evictions: defaultdict[str | None, list[Instant]] = defaultdict(list)  # by pod, or under None for the whole job
        for row in (row for workload in workloads for row in EvictionQueries(self._tables).of(workload.uid)):
            if row.outcome != "erased":
                evictions[row.pod_uid].append(Instant(row.time, None if row.reconstructed else row.version))
        for pod in pods:
            pod.evicted = next(iter(evictions[pod.uid]), None)
        return disruptions_of(pods, evictions[None])

    def _attach(self, mention: MentionRow, pods: list[PodRecord], workloads: list[WorkloadRow]) -> None:
        """Gives an Event to its pod. One that was gone before anybody looked is known from its Events alone."""
        event = self._records.announcement(mention.uid)
        for pod in reversed(pods):
            is_by_name = not (event.victim_uid and pod.uid) and pod.name == event.name and pod.created.time <= event.at
            if is_by_name or (event.victim_uid and event.victim_uid == pod.uid):
                return pod.announced.append(event)
        named = self._members.workloads_named_in(mention)
        workload = workload_for((row for row in workloads if row in named), event.at, event.at)
        if workload and not self._members.object(event.victim_uid):
            pod = PodRecord(event.name, event.victim_uid, Instant(event.at), workload.uid, _ending(workloads))
            pod.job = self._records.job(workload.job_uid, workload.namespace)
            pod.node_name, pod.announced = event.node or None, [event]
            pods.append(pod)


def _ending(workloads: list[WorkloadRow]) -> Ending | None:
    """A job ends with its last workload. One that merely finishes may be about to be replaced."""
    last = ([row for row in workloads if row.role != "variant"] or workloads)[-1]
    if last.ending:
        return Ending(last.ending, Instant(last.ended_at or 0))
    return Ending("ended", Instant(last.since or 0)) if last.phase == "deleted" else None


def _row(number: int, disruption: Disruption, workload: WorkloadRow, first_uid: str) -> DisruptionRow:
    pod, hit, replacement, lost = disruption.pod, disruption.hit, disruption.replacement, disruption.lost
    is_replaced = replacement is not None and disruption.aftermath == "replaced"
    details = Details(
        evidence=hit.evidence,
        pod_priority=pod.spec.priority if pod.spec else None,
        pod_priority_class=pod.spec.priority_class if pod.spec else "",
        placed_by=pod.spec.scheduler_name if pod.spec else "",
        backoff_limit=pod.job.spec.backoff_limit if pod.job else None,
        deadline_seconds=pod.job.spec.deadline_seconds if pod.job else None,
        ignores_disruptions=pod.job.spec.ignores_disruptions if pod.job else None,
        taken_along=len(disruption.taken_along),
        replaced_at=replacement.started if replacement and is_replaced else None,
        replaced_on=replacement.node_name if replacement and is_replaced else None,
        was_watched=hit.when.version is not None,
    )
    work = [(resource, amount, seconds) for requests, seconds in lost or () for resource, amount in requests.items()]
    return DisruptionRow(
        uid=workload.uid,
        number=number,
        incident=_incident_id(first_uid, disruption.incident),
        time=hit.when.time,
        cause=hit.cause,
        aftermath=disruption.aftermath,
        queue=workload.queue,
        pod_uid=pod.uid,
        pod_name=pod.name,
        node=pod.node_name,
        ran_seconds=disruption.ran_seconds,
        lost=None if lost is None else json.encode(work).decode(),
        details=json.encode(details).decode(),
    )


def _unexplained_failure(number: int, job: JobRecord, workload: WorkloadRow) -> Iterator[DisruptionRow]:
    """A Job's condition outlasts its pods, which take the rest of the evidence along."""
    if job.ending is None or job.ending.kind != "failed":
        return
    is_deadline = job.ending.reason == "DeadlineExceeded"
    evidence = Evidence(job.ending.reason, is_job_wide=is_deadline)
    details = Details(evidence, backoff_limit=job.spec.backoff_limit, deadline_seconds=job.spec.deadline_seconds)
    yield DisruptionRow(
        uid=workload.uid,
        number=number,
        incident=_incident_id(workload.uid, 0),
        time=job.ending.when.time,
        cause="deadline" if is_deadline else "unknown",
        aftermath="job-failed",
        queue=workload.queue,
        details=json.encode(details).decode(),
    )


def _incident_id(uid: str, number: int) -> str:
    """It depends on the job's history alone, so that it tells a tenant nothing of others."""
    return sha256(f"{uid}/disruption/{number}".encode()).hexdigest()[:12]
