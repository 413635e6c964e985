"""What a replay is given, and what it gives back. Times are seconds, with a fraction that keeps the source order."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from ....events.facts.kueue.workloads import PriorityChanged
from ...terms import Use
from ..setup import Setup
from ..workloads import PodSetRequest

# What happens this close to its recorded time is followed by what followed it in the recording.
_SAME_MOMENT = 2


class JobSpec(NamedTuple):
    local_queue: str
    priority: PriorityChanged
    pod_sets: tuple[PodSetRequest, ...]
    allowed_flavors: tuple[str, ...]
    namespace_labels: Mapping[str, str] | None = None  # None if they were not recorded


@dataclass(slots=True)
class QueuedRun:
    """A wait, and the run that ended it, if any."""

    uid: str
    queue: str
    queued: float
    started: float | None = None
    stopped: float | None = None  # It was evicted then, and drained until it ended.
    ended: float | None = None
    uses: list[tuple[float, Use]] = field(default_factory=list[tuple[float, Use]])  # each from its time on

    def worked(self, now: float) -> float:
        return 0 if self.started is None else max(0, min(now, self.stopped or self.ended or now) - self.started)


class ReplayJob(NamedTuple):
    uid: str
    namespace: str
    created: int
    # What its owner did, in order. With None it leaves: it was deleted, held, or evicted for another cause.
    changes: list[tuple[float, JobSpec | None]]
    recorded: list[QueuedRun]
    is_complete: bool  # Its last recorded run finished it.
    stages: tuple[tuple[float, dict[str, int]], ...] = ()  # after how much work, how many pods of each set are done

    @property
    def runs(self) -> list[float]:
        return [each.worked(each.ended) for each in self.recorded if each.started and each.ended]

    @property
    def has_resumed(self) -> bool | None:
        """A job that starts over cannot finish in less time than a run that did not finish it."""
        *earlier, last = self.runs if self.is_complete else [0]
        return max(earlier) > last + _SAME_MOMENT if earlier else None

    def finish(self, start: float, worked: float, resumes: bool) -> float | None:
        if not self.is_complete:
            return None
        *earlier, last = self.runs
        if resumes:
            return start + max(0, sum(earlier) + last - worked)
        final = self.recorded[-1]
        if final.started and final.ended and abs(start - final.started) <= _SAME_MOMENT:
            return max(start, final.ended)
        return start + max(last, *(each + _SAME_MOMENT for each in earlier), 0)

    @property
    def drains(self) -> list[tuple[float, float]]:
        return [(each.stopped, each.ended) for each in self.recorded if each.stopped and each.ended]

    def release(self, preempted: float, usual_drain: float) -> float:
        drains = self.drains
        near = [(abs(at - preempted), end) for at, end in drains if end > preempted]
        if near and min(near)[0] <= _SAME_MOMENT:
            return min(near)[1]
        return preempted + (fmean(end - at for at, end in drains) if drains else usual_drain)


class PreemptedRun(NamedTuple):
    time: float
    victim: QueuedRun
    preemptor_uid: str | None
    reason: str


class ReplayResult(NamedTuple):
    """The admissions and preemptions are in order."""

    queued_runs: list[QueuedRun]
    admissions: list[QueuedRun]
    preemptions: list[PreemptedRun]


class Script(NamedTuple):
    start: float
    end: float
    setups: list[tuple[float, Setup]]  # The first holds from the start.
    jobs: list[ReplayJob]
    usual_drain: float
    resumes: bool  # A preempted job goes on where it stopped.
    hint: str | None = None
    sees_through: bool = False  # A preemption that is under way at the end is carried out.
    reaction: float = 0.2  # from a change to the cycles that follow it
    priorities: dict[str, int] = {}  # of the classes that were changed
