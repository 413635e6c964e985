"""What is known of one object: the sum of its facts. Sources compare these, and projectors follow them."""

from typing import Protocol, Self, TypeVar, cast

from msgspec.structs import replace

from .facts.base import Deleted, Facet, Fact, Value
from .facts.configuration import Configured, QueueReported

SomeFacet = TypeVar("SomeFacet", bound=Facet)


class State(Protocol):
    @property
    def deleted(self) -> bool: ...

    def apply(self, fact: Fact) -> Self: ...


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
    """An object that is the latest of each of its facets. The one that it began with comes first."""

    facets: dict[type[Fact], Fact]
    deleted: bool = False

    @classmethod
    def of(cls, *facets: Facet, deleted: bool = False) -> Self:
        return cls({type(facet): facet for facet in facets}, deleted)

    @property
    def first(self) -> Fact:
        return next(iter(self.facets.values()))

    def get(self, facet_type: type[SomeFacet]) -> SomeFacet | None:
        """None if it was never recorded, which also goes for one that was always blank."""
        return cast(SomeFacet | None, self.facets.get(facet_type))

    def apply(self, fact: Fact) -> Self:
        if isinstance(fact, Deleted):
            return replace(self, deleted=True)
        return replace(self, facets=self.facets | {type(fact): fact})
