"""What a replay is given, and what it gives back. Times are seconds, with a fraction that keeps the source order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from ....events.facts.kueue.workloads import PriorityChanged
from ...terms import Use
from ..recent_usage import Consumed, LocalQueueKey
from ..setup import Setup
from ..topology.domains import Nodes
from ..topology.pods import Places
from ..workloads import PodSetRequest

# What happens this close to its recorded time is followed by what followed it in the recording.
_SAME_MOMENT = 2


class JobSpec(NamedTuple):
    """What a job asks for, from the time that its owner set it."""

    local_queue: str
    priority: PriorityChanged
    pod_sets: tuple[PodSetRequest, ...]
    allowed_flavors: tuple[str, ...]
    namespace_labels: Mapping[str, str] | None = None  # None if they were not recorded
    replaces: str | None = None  # the UID of the slice that an elastic job grows from
    variant_of: str | None = None  # the UID of its parent, under concurrent admission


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
    places: Places = ()  # on the nodes, as it started

    def worked(self, now: float) -> float:
        """For how long it had run by then. Draining is not work."""
        if self.started is None:
            return 0
        until = min(now, self.stopped or self.ended or now)
        return max(0, until - self.started)


class ReplayJob(NamedTuple):
    """A recorded job. What its owner did is replayed as it was, and its recorded runs say how long it needs."""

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
        """How long each recorded run worked."""
        return [run.worked(run.ended) for run in self.recorded if run.started and run.ended]

    @property
    def has_resumed(self) -> bool | None:
        """Whether it went on where it had stopped. None if it did not both run twice and finish.

        A job that starts over cannot finish in less time than a run that did not finish it.
        """
        if not self.is_complete:
            return None
        *interrupted, last = self.runs
        return max(interrupted) > last + _SAME_MOMENT if interrupted else None

    def finish(self, start: float, worked: float, resumes: bool) -> float | None:
        """When it finishes, if it starts then and has `worked` before. None if the recording does not show its end."""
        if not self.is_complete:
            return None
        *interrupted, last = self.runs
        if resumes:
            return start + max(0, sum(interrupted) + last - worked)
        final_run = self.recorded[-1]
        if final_run.started and final_run.ended and abs(start - final_run.started) <= _SAME_MOMENT:
            return max(start, final_run.ended)
        # It needs longer than any run that did not finish it.
        return start + max(last, *(seconds + _SAME_MOMENT for seconds in interrupted), 0)

    @property
    def drains(self) -> list[tuple[float, float]]:
        """For each recorded eviction, its time and that of the release of the quota."""
        return [(run.stopped, run.ended) for run in self.recorded if run.stopped and run.ended]

    def release(self, preempted: float, usual_drain: float) -> float:
        """When it releases its quota, if it is preempted then."""
        drains = self.drains
        if not drains:
            return preempted + usual_drain
        by_distance = [(abs(stopped - preempted), released) for stopped, released in drains if released > preempted]
        if by_distance:
            distance, released = min(by_distance)
            if distance <= _SAME_MOMENT:
                return released
        return preempted + fmean(released - stopped for stopped, released in drains)


class PreemptedRun(NamedTuple):
    time: float
    victim: QueuedRun
    preemptor_uid: str | None
    reason: str


class ReplayResult(NamedTuple):
    """What happened in a period. The admissions and preemptions are in order."""

    queued_runs: list[QueuedRun]
    admissions: list[QueuedRun]
    preemptions: list[PreemptedRun]


class Script(NamedTuple):
    """A period to replay: the configuration over time, the jobs, and how they behave when preempted."""

    start: float
    end: float
    setups: list[tuple[float, Setup]]  # The first holds from the start.
    jobs: list[ReplayJob]
    usual_drain: float  # from eviction to release, for a job that was never seen to drain
    resumes: bool  # A preempted job goes on where it stopped.
    hint: str | None = None  # See `Setup.behaviours`.
    sees_through: bool = False  # A preemption that is under way at the end is carried out.
    reaction: float = 0.2  # from a change to the cycles that follow it
    priorities: dict[str, int] = {}  # of the classes that were changed
    consumed: Mapping[LocalQueueKey, Consumed] = {}  # by each LocalQueue at the start, if Kueue kept track of that
    nodes: Sequence[tuple[float, Nodes]] = ()  # each from its time on, if they were recorded and a flavor needs them
