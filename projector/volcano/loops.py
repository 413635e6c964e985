"""Finds Volcano's preemption loops. It starts and stops single pods, and its preemptors are inferred."""

from collections.abc import Hashable

from ...rules.volcano.groups import PODS
from ..loops import LoopFinder
from ..moment import FOREVER
from ..rows import EvictionRow, WorkloadRow
from ..tenancy import Tenancy
from .history import VolcanoHistory, group_in


class VolcanoLoopFinder(LoopFinder[VolcanoHistory]):
    def victim_started(self, row: EvictionRow) -> int | None:
        return self.history.bound_at_version(row.pod_uid or "")

    def preemptor_started(self, row: EvictionRow) -> int | None:
        """The resourceVersion at which another of its pods was bound."""
        spans = [
            span for group in self._workloads_of_job(row.preemptor_uid) for span in self.history.spans.of(group.uid)
        ]
        placed = 0
        for span in spans:
            before, placed = placed, group_in(span).allocated.get(PODS, 0)
            if span.from_version > row.version and placed > before:
                return span.from_version
        return FOREVER if spans else None

    def _job_of(self, uid: str) -> Hashable:
        group = self.history.workloads.get(uid)
        return (group.namespace, group.name, group.job_uid) if group and group.job_uid else uid

    def _workloads_of_job(self, uid: str | None) -> list[WorkloadRow]:
        """A job that restarts gets a new PodGroup of the same name."""
        group = self.history.workloads.get(uid)
        namesakes = self.history.workloads.named(Tenancy(group.namespace), "name", group.name) if group else []
        return [namesake for namesake in namesakes if self.job_of(namesake.uid) == self.job_of(uid or "")]
