"""Finds Volcano's preemption loops. It starts and stops single pods, and its preemptors are inferred."""

from bisect import bisect_right
from collections.abc import Hashable
from functools import cache
from itertools import pairwise

from ...rules.volcano.groups import PODS
from ..loops import LoopFinder
from ..moment import FOREVER
from ..rows import EvictionRow, WorkloadRow
from ..tenancy import Tenancy
from .history import VolcanoHistory, group_in


class VolcanoLoopFinder(LoopFinder[VolcanoHistory]):
    def __init__(self, history: VolcanoHistory) -> None:
        super().__init__(history)
        self._bindings_of = cache(self._read_bindings)

    def victim_started(self, row: EvictionRow) -> int | None:
        return self.history.bound_at_version(row.pod_uid or "")

    def preemptor_started(self, row: EvictionRow) -> int | None:
        """The resourceVersion at which another of its pods was bound."""
        bindings = self._bindings_of(row.preemptor_uid)
        if bindings is None:
            return None
        following = bisect_right(bindings, row.version)
        return bindings[following] if following < len(bindings) else FOREVER

    def _read_bindings(self, uid: str | None) -> list[int] | None:
        """The resourceVersions at which pods of the job were bound, in order. None if nothing is known of it."""
        spans = [span for group in self._workloads_of_job(uid) for span in self.history.spans.of(group.uid)]
        placed = [0, *(group_in(span).allocated.get(PODS, 0) for span in spans)]
        rises = (span for span, (before, after) in zip(spans, pairwise(placed), strict=True) if after > before)
        return sorted(span.from_version for span in rises) if spans else None

    def _job_of(self, uid: str) -> Hashable:
        group = self.history.workloads.get(uid)
        return (group.namespace, group.name, group.job_uid) if group and group.job_uid else uid

    def _workloads_of_job(self, uid: str | None) -> list[WorkloadRow]:
        """A job that restarts gets a new PodGroup of the same name."""
        group = self.history.workloads.get(uid)
        namesakes = self.history.workloads.named(Tenancy(group.namespace), "name", group.name) if group else []
        return [namesake for namesake in namesakes if self.job_of(namesake.uid) == self.job_of(uid or "")]
