"""What a replay is given, and what it gives back. Times are seconds, with a fraction that keeps the source order."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from ....events.facts.kueue.workloads import PriorityChanged
from ...terms import Use
from ..recent_usage import Consumed, LocalQueueKey
from ..setup import Setup
from ..topology.domains import Nodes
from ..topology.pods import Places
from ..workloads import PodSetRequest

TICK = 1  # The resolution of Kubernetes' times, in seconds.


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
    ready: float | None = None  # when all its pods were, if that was recorded
    was_refused: bool = False  # Kueue said that it had to wait.
    repeats: int = 1  # how many rounds of a loop it stands for

    def worked(self, now: float) -> float:
        """For how long it had run by then. Draining is not work."""
        if self.started is None:
            return 0
        until = min(now, self.stopped or self.ended or now)
        return max(0, until - self.started)

    def postpone(self, seconds: float) -> None:
        self.queued += seconds
        self.started = self.started and self.started + seconds
        self.stopped = self.stopped and self.stopped + seconds
        self.uses = [(time + seconds, use) for time, use in self.uses]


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
    family: Hashable = None  # Jobs of one family run and drain for about as long.

    @property
    def has_resumed(self) -> bool | None:
        """Whether it went on where it had stopped. None if it did not both run twice and finish.

        A job that starts over cannot finish in less time than a run that did not finish it.
        """
        if not self.is_complete:
            return None
        *interrupted, last = [run.worked(run.ended) for run in self.recorded if run.started and run.ended]
        return max(interrupted) > last + 2 * TICK if interrupted else None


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

    def next_starts(self) -> Callable[[str | None, float], float]:
        """Looks up when a job, by its UID, is next admitted after some time. That is infinite if it never is."""
        starts = defaultdict[str | None, list[float]](list)
        for run in self.admissions:
            starts[run.uid].append(run.started or 0)

        def next_start(uid: str | None, time: float) -> float:
            index = bisect_right(starts[uid], time)
            return starts[uid][index] if index < len(starts[uid]) else inf

        return next_start


class Delay(NamedTuple):
    """One thing that took time in the recording."""

    time: float
    seconds: int
    uid: str = ""


class Delays(NamedTuple):
    """How long things took in the recording, each list in order of time. See `delays.py`."""

    reactions: Sequence[Delay] = ()  # from a change to the decision that followed from it
    start_up: float = TICK  # from a reservation until the pods run
    early_drains: Sequence[Delay] = ()  # from a preemption to the release of the quota, for jobs that were starting up
    drains: Sequence[Delay] = ()  # likewise for those that ran


class Script(NamedTuple):
    """A period to replay: the configuration over time, the jobs, and how they behave when preempted."""

    start: float
    end: float
    setups: list[tuple[float, Setup]]  # The first holds from the start.
    jobs: list[ReplayJob]
    delays: Delays
    resumes: bool  # A preempted job goes on where it stopped.
    hint: str | None = None  # See `Setup.behaviours`.
    sees_through: bool = False  # A preemption that is under way at the end is carried out.
    seed: int = 0  # for all that the recording leaves open
    priorities: dict[str, int] = {}  # of the classes that were changed
    consumed: Mapping[LocalQueueKey, Consumed] = {}  # by each LocalQueue at the start, if Kueue kept track of that
    nodes: Sequence[tuple[float, Nodes]] = ()  # each from its time on, if they were recorded and a flavor needs them
