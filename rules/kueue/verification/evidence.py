"""What was recorded around a preemption."""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple, Protocol

from ....events.facts.kueue.state import WorkloadState
from ..setup import Setup
from ..workloads import RecordedHolding

Obstacle = Literal[
    "seen-afterwards",
    "pruned",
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
]


class Preemptor(NamedTuple):
    uid: str
    state: WorkloadState
    queue: str


class Evidence(Protocol):
    """What was recorded around a preemption. It does not include the reported reason."""

    victim_uid: str
    wording: str | None
    is_observed: bool
    setup: Setup

    @cached_property
    def holders(self) -> list[RecordedHolding]: ...
    @cached_property
    def preemptor(self) -> Preemptor | None: ...
    @cached_property
    def preemptor_message(self) -> str: ...
    @cached_property
    def suspects(self) -> list[Preemptor]: ...
    def other_holders(self) -> Iterator[list[RecordedHolding]]: ...
    def other_settings(self) -> Iterator[tuple[Setup, Preemptor]]: ...
    def doubt(self, queues: list[str], use_matters: bool) -> Obstacle | None: ...
