"""What is known of one object: the sum of its facts. Sources compare these, and projectors follow them."""

from typing import Self

from msgspec.structs import replace

from .facts.base import Deleted, Facet, Fact, Value
from .facts.configuration import Configured, QueueReported
from .facts.kueue import workloads as facts
from .facts.kueue.state import WorkloadState


class SettingState(Value, frozen=True):
    """A queue, cohort, flavor or priority class."""

    spec: Configured
    report: QueueReported | None = None
    deleted: bool = False

    def apply(self, fact: Fact) -> Self:
        if isinstance(fact, Deleted):
            return replace(self, deleted=True)
        return replace(self, report=fact) if isinstance(fact, QueueReported) else replace(self, spec=fact)


class FacetState(Value, frozen=True):
    """An object that is the latest of each of its facets, by their type."""

    facets: dict[str, Fact]
    deleted: bool = False

    def apply(self, fact: Fact) -> Self:
        if isinstance(fact, Deleted):
            return replace(self, deleted=True)
        return replace(self, facets=self.facets | {fact.type: fact})


State = WorkloadState | SettingState | FacetState


def advance(state: State | None, fact: Fact) -> State | None:
    if state is not None:
        return state.apply(fact)
    if isinstance(fact, facts.Submitted):
        return WorkloadState.start(fact)
    if isinstance(fact, Facet) and fact.begins:
        return FacetState({fact.type: fact})
    return SettingState(spec=fact) if isinstance(fact, Configured) else None
