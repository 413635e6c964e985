"""What was recorded around a preemption, and what can stand in the way of a verdict. The projector provides it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from ....events.cached import cached_property
from ....events.facts.kueue.state import WorkloadState
from ..recent_usage import Readings
from ..setup import Setup
from ..topology.domains import Nodes
from ..waiting.messages import Statement
from ..workloads import RecordedHolding, RunningSlice
from .snapshots import Snapshots

# Why a preemption is unverifiable.
Obstacle = Literal[
    "seen-afterwards",
    "pruned",
    "namespace-erased",
    "preemptor-unknown",
    "queues-not-recorded",
    "admission-not-recorded",
    "unknown-reason",
    "topology",
    "elastic",
    "resource-claims",
    "admission-fair-sharing",
    "version",
    "fair-sharing-unknown",
    "requests-unconfirmed",
    "recording-gap",
    "queues-not-watched",
    "cohorts-not-recorded",
    "gates-unknown",
    "usage-differs",
    "unmodelled-gate",
]


class Preemptor(NamedTuple):
    """A waiting workload that made, or may have made, the preemption."""

    uid: str
    state: WorkloadState
    queue: str
    running_slice: RunningSlice | None = None


class OtherHolders(NamedTuple):
    """What Kueue may have seen in place of the recorded holders."""

    distance: int  # how many releases and admissions differ
    holders: list[RecordedHolding]


class Evidence(Protocol):
    """What was recorded around one decision. Its victims and their reasons are left out, lest they sway a rerun."""

    wording: str | None  # the form of Kueue's message, which narrows down its version
    is_observed: bool  # It was seen when it happened, and not worked out from a later state.
    setup: Setup
    readings: Readings
    nodes: Nodes
    snapshots: Snapshots

    @cached_property
    def holders(self) -> list[RecordedHolding]:
        """The workloads that held quota just before the decision's first victim was written."""
        ...

    @cached_property
    def preemptor(self) -> Preemptor | None:
        """None if Kueue did not name it, or it was not recorded."""
        ...

    @cached_property
    def told_preemptor(self) -> Statement:
        """What Kueue wrote on the preemptor just after the decision, if anything."""
        ...

    @cached_property
    def suspects(self) -> list[Preemptor]:
        """The preemptor, or where Kueue named none, the workloads that were waiting."""
        ...

    @cached_property
    def other_heads(self) -> list[Preemptor]:
        """The workloads that may have been the heads of other queues in the same cycle, the likeliest first."""
        ...

    def other_holders(self) -> Iterator[OtherHolders]:
        """What Kueue may have seen in place of `holders`, the nearest first."""
        ...

    def queues_held_in(self, uid: str) -> set[str]:
        """Those in which a workload may be among the other holders."""
        ...

    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]:
        """The queues and the preemptor as they were before an edit that Kueue may not have seen yet."""
        ...

    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None:
        """Why the recording of these queues is not good enough to raise an alarm on."""
        ...
