"""Finds the preemption loops among recorded evictions."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Iterable
from functools import cache
from operator import attrgetter
from typing import Generic, NamedTuple, TypeVar

from ..rules.loops import LOOP_LENGTH, Round, loops_among, repeats
from .history import History
from .moment import FOREVER
from .queries.evictions import source_order
from .rows import EvictionRow, Phase, WorkloadRow

SomeHistory = TypeVar("SomeHistory", bound=History)


class _Starts(NamedTuple):
    """Of one workload, as resourceVersions in order."""

    reserved: list[int]  # once for each run
    running: list[int]


class LoopFinder(Generic[SomeHistory]):
    """As it stands, it suits a scheduler that starts and stops a workload whole."""

    def __init__(self, history: SomeHistory) -> None:
        self.history = history
        self.job_of = cache(self._job_of)
        # Each round asks about the same few workloads, which in a long loop have thousands of rows.
        self._starts_of, self._evictions_of = cache(self._read_starts), cache(history.evictions.of)

    def among(self, evictions: Iterable[EvictionRow]) -> list[list[EvictionRow]]:
        preemptions = sorted((row for row in evictions if row.preemptor_uid), key=source_order)
        if len(preemptions) < LOOP_LENGTH:
            return []
        streaks = repeats((self._pair(row), row.time, row) for row in preemptions)
        repeated = {row.id: row for streak in streaks for row in streak}
        rounds = [self._round(row) for row in self._with_those_of_preemptors(repeated)]
        loops = (loop for loop in loops_among(rounds) if loop[0].id in repeated)
        return [[repeated[step.id] for step in loop if step.id in repeated] for loop in loops]

    def of_job(self, uid: str) -> list[list[EvictionRow]]:
        """The loops whose victim is the job of this workload."""
        return self.among(row for of_job in self._workloads_of_job(uid) for row in self._evictions_of(of_job.uid))

    def circle_of(self, loop: list[EvictionRow]) -> list[str]:
        """The UIDs of its preemptor, of the one that preempted that again and again meanwhile, and so on."""
        rows = self._with_those_of_preemptors({row.id: row for row in loop})
        rounds = Counter(map(self._pair, rows))
        return [row.preemptor_uid for row in rows if row.preemptor_uid and rounds[self._pair(row)] > 1]

    def has_ended(self, uid: str | None) -> bool:
        """Whether the job has, with any workloads that took this one's place."""
        workloads = self._workloads_of_job(uid)
        return bool(workloads) and all(row.phase in ("finished", "deleted") for row in workloads)

    def is_deactivated(self, uid: str | None) -> bool:
        """Whether each of the job's workloads that has not ended is out of line until someone puts it back."""
        left = [row for row in self._workloads_of_job(uid) if not row.has_ended]
        return bool(left) and not any(map(self.is_active, left))

    def is_active(self, workload: WorkloadRow) -> bool:
        return True

    def phase_of(self, uid: str | None) -> Phase:
        """That of the job's latest workload."""
        workloads = self._workloads_of_job(uid)
        return workloads[-1].phase if workloads else "unknown"

    def victim_started(self, row: EvictionRow) -> int | None:
        """The resourceVersion at which the evicted run began."""
        starts = self._starts_of(row.uid)
        earlier = bisect_right(starts.reserved, row.version) if starts else 0
        return starts.reserved[earlier - 1] if starts and earlier else None

    def preemptor_started(self, row: EvictionRow) -> int | None:
        """The resourceVersion at which the preemptor next began to run."""
        if (starts := self._starts_of(row.preemptor_uid or "")) is None:
            return None
        following = bisect_right(starts.running, row.version)
        return starts.running[following] if following < len(starts.running) else FOREVER

    def next_eviction(self, uid: str, after: int) -> EvictionRow | None:
        """The workload's first after a resourceVersion."""
        evictions = self._evictions_of(uid)
        following = bisect_right(evictions, after, key=attrgetter("version"))
        return evictions[following] if following < len(evictions) else None

    def _read_starts(self, uid: str) -> _Starts | None:
        spans = self.history.spans.of(uid)
        by_run = {span.run: span.from_version for span in reversed(spans) if span.queue}
        running = [span.from_version for span in spans if span.phase == "running"]
        return _Starts(sorted(by_run.values()), running) if spans else None

    def _job_of(self, uid: str) -> Hashable:
        workload = self.history.workloads.get(uid)
        return self.history.story_of(workload) if workload else uid

    def _workloads_of_job(self, uid: str | None) -> list[WorkloadRow]:
        workload = self.history.workloads.get(uid)
        return self.history.workloads_in(self.history.story_of(workload), None) or [workload] if workload else []

    def _pair(self, row: EvictionRow) -> tuple[Hashable, Hashable]:
        """A tenant can make an Event up, so nothing is looked up about the preemptor that one names."""
        preemptor_uid = row.preemptor_uid or ""
        return self.job_of(row.uid), preemptor_uid if row.is_only_announced else self.job_of(preemptor_uid)

    def _round(self, row: EvictionRow) -> Round:
        started = (None, None) if row.reconstructed else (self.victim_started(row), self.preemptor_started(row))
        return Round(row.id, *self._pair(row), row.time, row.version, *started)

    def _with_those_of_preemptors(self, preemptions: dict[str, EvictionRow]) -> list[EvictionRow]:
        """Adds the preemptions that their preemptors suffered meanwhile, and so on, which may close a circle."""
        rows = preemptions.copy()
        first = min((row.time for row in rows.values()), default=0)
        last = max((row.time for row in rows.values()), default=0)
        unvisited, visited = list(rows.values()), set[str]()
        while unvisited:
            row = unvisited.pop()
            if row.preemptor_uid and row.preemptor_uid not in visited and not row.is_only_announced:
                visited.add(row.preemptor_uid)
                suffered = self._evictions_of(row.preemptor_uid)
                meanwhile = [other for other in suffered if other.preemptor_uid and first <= other.time <= last]
                rows |= {other.id: other for other in meanwhile}
                unvisited += meanwhile
        return sorted(rows.values(), key=source_order)
