"""Finds the workloads that a name stands for, within what one viewer may see."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from ..events.facts.cluster import JobJoined, Member, PodJoined
from ..projector.cluster.history import RecordedObject
from ..projector.history import History
from ..projector.rows import WorkloadRow
from ..projector.stories import names_its_pods, prefixes_of
from ..projector.tenancy import Tenancy
from .references import Reference, is_incident_id, singular

Result = TypeVar("Result")


class Names(NamedTuple):
    """Each way of searching gives the oldest first, and nothing if the name is not of its sort."""

    history: History
    tenancy: Tenancy | None
    reference: Reference

    def known(self) -> list[WorkloadRow]:
        ways: list[Callable[[], list[WorkloadRow]]] = [
            self._by_uid,
            self._of_job,
            self._by_own_name,
            self._by_other_id,
            self._of_pod,
            self._of_member,
            self._of_owner,
            self._known_by_name_alone,
        ]
        return _first_with_any(way() for way in ways)

    def guessed(self) -> list[WorkloadRow]:
        """Those of the job after which a pod that was not recorded seems to be named."""
        if not self.reference.is_to("Pod"):
            return []
        for job, ending in prefixes_of(self.reference.name):
            of_job = self.history.workloads.named(self.tenancy, "job", job)
            if rows := [row for row in of_job if names_its_pods(row, ending)]:
                return rows
        return []

    def members(self) -> list[RecordedObject]:
        """The recorded Jobs of that name, or else the pods."""
        objects, kinds = self.history.cluster_objects, filter(self.reference.is_to, (JobJoined.kind, PodJoined.kind))
        return _first_with_any(objects.members_named(kind, self.tenancy, self.reference.name) for kind in kinds)

    def workloads_of(self, member: RecordedObject) -> list[WorkloadRow]:
        """Those that a pod or a Job belongs to: its own, the one that it is marked with, or those of an owner."""
        workloads, tenancy = self.history.workloads, self.tenancy or Tenancy(member.row.namespace)
        joined = member.state.first
        assert isinstance(joined, Member)
        owner = self.history.cluster_objects.identity_of(member.row.owner_uid or "")
        uids = member.row.uid, member.row.owner_uid, owner and owner.owner and owner.owner.uid
        marks = joined.membership_of(self.history.stream.scheduler)
        marked = workloads.named(tenancy, "name", marks.workload) if marks and marks.workload else []
        return marked or _first_with_any(workloads.named(tenancy, "job_uid", uid) for uid in uids if uid)

    def _by_uid(self) -> list[WorkloadRow]:
        return [] if self.reference.kind else self.history.workloads.named(self.tenancy, "uid", self.reference.name)

    def _of_job(self) -> list[WorkloadRow]:
        kind = self.reference.kind
        reference = self.reference._replace(kind=self.history.job_aliases.get(kind, kind))
        if self._is_to_a_workload():
            return []
        of_jobs = self.history.workloads.named(self.tenancy, "job", reference.name)
        return [row for row in of_jobs if reference.is_to(row.job_kind)]

    def _by_own_name(self) -> list[WorkloadRow]:
        if self.reference.kind and not self._is_to_a_workload():
            return []
        return self.history.workloads.named(self.tenancy, "name", self.reference.name)

    def _by_other_id(self) -> list[WorkloadRow]:
        workloads, name = self.history.workloads, self.reference.name
        if self.reference.kind or not name:
            return []
        if is_incident_id(name):
            return workloads.evicted_as(self.tenancy, name) or workloads.disrupted_as(self.tenancy, name)
        return workloads.named(self.tenancy, "job_uid", name)

    def _of_pod(self) -> list[WorkloadRow]:
        return self.history.workloads_of_pod(self.tenancy, self.reference.name) if self.reference.is_to("Pod") else []

    def _of_member(self) -> list[WorkloadRow]:
        return [row for member in self.members() for row in self.workloads_of(member)]

    def _of_owner(self) -> list[WorkloadRow]:
        """Those of the pods of a Deployment or a ReplicaSet, or of the Jobs of a CronJob."""
        return list(filter(self._is_owned, self.history.workloads.named_after(self.tenancy, self.reference.name)))

    def _is_owned(self, row: WorkloadRow) -> bool:
        reference, story = self.reference, self.history.story_of(row)
        if story.name == reference.name and story.kind != "Workload":
            return reference.is_to(story.kind)
        ending = (row.job or "").removeprefix(f"{reference.name}-")
        if story.kind == "Deployment":
            return reference.is_to("ReplicaSet") and row.job_kind == "Pod" and len(ending) == 5
        # A CronJob adds the minute for which it made the Job, counted from 1970.
        return reference.is_to("CronJob") and row.job_kind == "Job" and re.fullmatch(r"\d{8}", ending) is not None

    def _known_by_name_alone(self) -> list[WorkloadRow]:
        """An Event names only the workload, and an orphan has lost its job. Such a name is usually KIND-JOB-HASH."""
        kind, job = re.escape(self.reference.kind) or "[a-z]+", re.escape(self.reference.name)
        of_a_group = rf"|leaderworkerset-{job}-\d+" if self.reference.is_to("LeaderWorkerSet") else ""
        pattern = re.compile(rf"({kind}-{job}{of_a_group})-[0-9a-f]{{5}}")
        return [row for row in self.history.workloads.without_job(self.tenancy) if pattern.fullmatch(row.name)]

    def _is_to_a_workload(self) -> bool:
        history = self.history
        return self.reference.kind in ("workload", singular(history.workload_kind), *history.workload_aliases)


def _first_with_any(searches: Iterable[list[Result]]) -> list[Result]:
    for results in searches:
        if results:
            return results
    return []
