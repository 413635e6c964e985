"""What a forecast starts from. Times are seconds from now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...forecast.arrivals import Arrival
from ...forecast.durations import Durations, Likeness
from ..quota.tree import ResourceNode
from ..recent_usage import Consumed, LocalQueueKey
from ..setup import Setup
from ..topology.domains import Nodes
from ..versions import Behaviour
from ..workloads import Demand, Holding


@dataclass(eq=False, frozen=True, slots=True)
class JobKind:
    """Workloads that ask one queue for the same at one priority. They start in the order in which they came."""

    demand: Demand  # of any one of them
    likeness: Likeness
    time_limit: int | None


class Job(NamedTuple):
    uid: str
    kind: JobKind
    queued_at: float  # as in its `Demand`
    worked: float = 0  # in earlier runs, which count against its time limit
    joins_in: float = 0  # It is backing off until then.


class Holder(NamedTuple):
    job: Job
    holding: Holding
    age: float  # for how long it has run, or drained if it is evicted
    returns: bool  # If it is evicted, it lines up again.


class Outset(NamedTuple):
    now: int  # the time itself
    setup: Setup
    behaviour: Behaviour
    roots: Sequence[ResourceNode]
    nodes: Nodes
    consumed: Mapping[LocalQueueKey, Consumed]  # under admission fair sharing
    holders: Sequence[Holder]
    waiting: Sequence[Job]  # in the order of their lines
    runs: Durations
    arrivals: Sequence[Arrival[JobKind]]  # in order
    looked_back: int  # the seconds that the runs and arrivals are from
    usual_drain: float  # from an eviction to the release of the quota
    usual_checks: Mapping[str, float]  # for each queue, from reserving quota to passing the admission checks
    horizon: int
    last_turnover: int  # the time at which quota was last taken or released
