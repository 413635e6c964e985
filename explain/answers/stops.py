"""How often a job was stopped, why, and what that cost. The pods that one cause hit together count once."""

from typing import Literal

from ...projector.rows import RemoteStop
from ..formats import TimeUnit, time_unit
from .base import Hours, Part, Time

Caveat = Literal["erased", "contradicted"] | RemoteStop


class Totals(Part):
    """`evictedPods` is for a scheduler that evicts single pods. `unknownCost` counts the stops that `lost` lacks."""

    evictions: int = 0
    disruptions: int = 0
    evicted_pods: int = 0
    lost: list[Hours] = []
    unknown_cost: int = 0

    @property
    def unit(self) -> TimeUnit:
        """The one in which this loss, and every part of it, is written."""
        return time_unit(next((lost.hours for lost in self.lost if lost.hours), 1 / 3600))

    def weigh(self, part: list[Hours]) -> list[float]:
        """The key that orders the parts of this loss: by the scarcest resource, and then by the next."""
        by_resource = {lost.resource: lost.hours for lost in part}
        return [by_resource.get(lost.resource, 0) for lost in self.lost]


class Cause(Part):
    """The stops that had one reason. A disruption and the eviction that it led to are one stop, under its cause.

    With a `caveat`, the reason alone would mislead. `incidents` has the ids of its evictions and disruptions.
    """

    kind: Literal["preemption", "eviction", "disruption"]
    reason: str
    underlying_cause: str
    caveat: Caveat | None
    count: int
    first: Time
    last: Time
    lost: list[Hours]
    unknown_cost: int
    incidents: list[str]


class Loop(Part):
    """One job preempted this one again and again, and gained nothing. `id` is that of the latest of those evictions."""

    id: str
    count: int
    first: Time
    last: Time
    is_over: bool


class PriorityClass(Part):
    """One that the job's namespace has used. With `isForPods`, it is named in the pod's spec and not by a label."""

    name: str
    is_for_pods: bool
