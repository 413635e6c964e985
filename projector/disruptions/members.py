"""Finds the pods of a job's workloads, and the workloads that a pod or a Job belongs to."""

from collections.abc import Iterable

from ...events.facts.cluster import JobJoined, PodJoined
from ..cluster.rows import MENTIONS, OBJECTS, MentionRow, ObjectRow
from ..moment import FOREVER, Moment
from ..rows import WorkloadRow
from ..schema import WORKLOADS
from ..stories import names_its_pods, prefixes_of
from ..tables import StreamTables


class Members:
    """A pod can claim any owner and any workload, so each search stays within one namespace."""

    def __init__(self, of_scheduler: StreamTables, of_cluster: StreamTables) -> None:
        self._of_scheduler, self.of_cluster = of_scheduler, of_cluster

    def object(self, uid: str | None) -> ObjectRow | None:
        return next(iter(self.of_cluster.select(OBJECTS, "o", "AND uid = :uid", uid=uid)), None)

    def whole_job(self, workload: WorkloadRow) -> list[WorkloadRow]:
        """With the job's other workloads, the oldest first."""
        column, value = ("job_uid", workload.job_uid) if workload.job_uid else ("name", workload.name)
        rows = (row for row in self._workloads(workload.namespace, column, value) if row.job_uid == workload.job_uid)
        return sorted(rows, key=lambda row: (row.known_since, row.deleted_version, row.uid))

    def workloads_of(self, member: ObjectRow) -> list[WorkloadRow]:
        """Those that it is marked with, or else its own, its owner's, or those of its owner's owner."""
        mark = member.workload if member.scheduler == self._of_scheduler.stream.scheduler else None
        if mark and (marked := self._workloads(member.namespace, "name", mark)):
            return marked
        owner = self.object(member.owner_uid)
        uids = filter(None, (member.uid, member.owner_uid, owner and owner.owner_uid))
        return [row for uid in uids for row in self._workloads(member.namespace, "job_uid", uid)]

    def workloads_named_in(self, mention: MentionRow) -> list[WorkloadRow]:
        """A pod that was not recorded is known by another of its name, or else by the name of its job."""
        if namesakes := self.pods_named(mention.namespace, mention.name):
            return [row for pod in namesakes for row in self.workloads_of(pod)]
        for job, ending in prefixes_of(mention.name):
            if rows := [row for row in self._workloads(mention.namespace, "job", job) if names_its_pods(row, ending)]:
                return rows
        return []

    def pods_of(self, workloads: Iterable[WorkloadRow]) -> list[ObjectRow]:
        """The oldest first. Those of another workload of the same name or job are among them."""
        pods: dict[str, ObjectRow] = {}
        for namespace, name, job_uid in {(row.namespace, row.name, row.job_uid) for row in workloads}:
            members = [*self._objects(namespace, "workload", name), *self._objects(namespace, "uid", job_uid)]
            members += (owned := self._objects(namespace, "owner_uid", job_uid))
            for job in (member for member in owned if member.kind == JobJoined.kind):
                members += self._objects(namespace, "owner_uid", job.uid)
            pods |= {member.uid: member for member in members if member.kind == PodJoined.kind}
        return sorted(pods.values(), key=lambda pod: (pod.from_time, pod.name, pod.from_version))

    def pods_named(self, namespace: str, name: str) -> list[ObjectRow]:
        clauses = "AND kind = :kind AND namespace = :namespace AND name = :name ORDER BY from_time, from_version"
        return self.of_cluster.select(OBJECTS, "o", clauses, kind=PodJoined.kind, namespace=namespace, name=name)

    def pods_on(self, node: str, since: Moment) -> list[ObjectRow]:
        clauses = "AND node = :node AND (to_time >= :time OR to_version >= :version)"
        return self.of_cluster.select(OBJECTS, "o", clauses, node=node, time=since.time, version=since.version)

    def mentions_of(self, workload: WorkloadRow, pods: Iterable[ObjectRow]) -> list[MentionRow]:
        """The Events about these pods, and about any whose name begins with that of the job."""
        clauses = "AND resource = 'events' AND namespace = :namespace AND name BETWEEN :first AND :last"
        prefix = f"{workload.job or workload.name}-"
        names = {(prefix, f"{prefix}~"), *((pod.name, pod.name) for pod in pods if not pod.name.startswith(prefix))}
        mentions = (
            mention
            for first, last in names
            for mention in self.of_cluster.select(
                MENTIONS, "m", clauses, namespace=workload.namespace, first=first, last=last
            )
        )
        return sorted(mentions, key=lambda mention: (mention.time, mention.uid))

    def _workloads(self, namespace: str, column: str, value: str) -> list[WorkloadRow]:
        clauses = f"AND namespace = :namespace AND {column} = :value"
        return self._of_scheduler.select(WORKLOADS, "w", clauses, namespace=namespace, value=value)

    def _objects(self, namespace: str, column: str, value: str | None) -> list[ObjectRow]:
        clauses = f"AND {column} = :value AND +namespace = :namespace"
        return self.of_cluster.select(OBJECTS, "o", clauses, namespace=namespace, value=value) if value else []


def workload_for(
    workloads: Iterable[WorkloadRow], created: int, gone: int = FOREVER, marked: str | None = None
) -> WorkloadRow | None:
    """Of a job's workloads, oldest first, the one that a pod with this lifetime ran for.

    One that was deleted before the pod was made, or made after the pod was gone, only has the same name.
    """
    overlapping = [
        row
        for row in workloads
        if row.role != "variant" and row.known_since <= gone and (row.phase != "deleted" or created <= (row.since or 0))
    ]
    candidates = [row for row in overlapping if row.name == marked] or overlapping
    older = [row for row in candidates if row.known_since <= created]
    return older[-1] if older else next(iter(candidates), None)
