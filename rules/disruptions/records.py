"""What the recording shows of a job's pods, their nodes and their Job."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...events.facts.cluster import (
    ContainerExit,
    JobSpecified,
    NodeRestricted,
    PodEnded,
    PodSpecified,
    PodStopAnnounced,
)

EndingKind = Literal["succeeded", "failed", "deleted", "ended"]  # "ended" is any of the others.


class Instant(NamedTuple):
    time: int
    version: int | None = None  # None where it was not seen as it happened

    def is_before(self, other: "Instant") -> bool:
        """Times have whole seconds, so the order of the writes counts wherever both were seen."""
        if self.version is None or other.version is None or self.version == other.version:
            return self.time < other.time
        return self.version < other.version


class Ending(NamedTuple):
    kind: EndingKind
    when: Instant
    reason: str = ""  # that of a Job's condition


class NodeState(NamedTuple):
    since: Instant
    is_ready: bool
    restricted: NodeRestricted


class NodeRecord(NamedTuple):
    states: Sequence[NodeState]
    deleted: Instant | None = None
    is_deletion_dated: bool = True  # If not, its time is a lower bound.

    def states_until(self, when: Instant) -> list[NodeState]:
        return [state for state in self.states if not when.is_before(state.since)]


class JobRecord(NamedTuple):
    """A batch/v1 Job. Other kinds of job are not recorded."""

    spec: JobSpecified
    suspensions: Sequence[Instant] = ()
    ending: Ending | None = None
    is_part: bool = False  # of a larger job, such as a JobSet


class Exit(NamedTuple):
    when: Instant
    status: ContainerExit


class End(NamedTuple):
    when: Instant
    status: PodEnded


class Target(NamedTuple):
    """A DisruptionTarget condition."""

    when: Instant
    reason: str


@dataclass(eq=False)
class PodRecord:
    """One that only Events tell of has little but its name and `announced`."""

    name: str
    uid: str
    created: Instant
    workload_uid: str
    workload_ending: Ending | None = None
    owner_kind: str = ""
    spec: PodSpecified | None = None
    job: JobRecord | None = None
    node_name: str | None = None
    node: NodeRecord | None = None
    started: int | None = None
    target: Target | None = None  # unless it was withdrawn
    terminating: Instant | None = None
    exits: list[Exit] = field(default_factory=list[Exit])
    end: End | None = None
    deleted: Instant | None = None
    announced: list[PodStopAnnounced] = field(default_factory=list[PodStopAnnounced])
    evicted: Instant | None = None  # by a batch scheduler that evicts single pods

    @property
    def own_end(self) -> End | None:
        """Its end, unless it had been told to stop. One that then exits with 0 has not done its work."""
        return self.end if self.end and (not self.terminating or self.end.when.is_before(self.terminating)) else None

    @property
    def stopped(self) -> Instant | None:
        """The first sign that it is going."""
        return self.own_end.when if self.own_end else self.terminating or self.deleted

    @property
    def has_succeeded(self) -> bool:
        return self.own_end is not None and self.own_end.status.succeeded and not self.own_end.status.reason

    @property
    def ending(self) -> Ending | None:
        """That of its job. A Job says more than its workload does, and says it earlier."""
        return (self.job and self.job.ending) or self.workload_ending
