"""A kind of Kubernetes object that is recorded."""

from typing import NamedTuple

from ..facts.base import Fact
from ..facts.configuration import Configured
from .objects import Object


class Kind(NamedTuple):
    kind: str
    plural: str
    group: str
    versions: tuple[str, ...]  # the one to prefer first
    facts: tuple[type[Fact], ...]  # The history of each such object begins with the first.
    is_tenants: bool = False  # `kubectl why` makes its shorter answer from these.
    selector: str = ""  # a field selector, if only some of its objects are wanted

    @property
    def name(self) -> str:
        """As kubectl and RBAC write it."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def key(self) -> str:
        """It tells the watches of one kind apart."""
        return f"{self.name}?{self.selector}" if self.selector else self.name

    @property
    def first_fact(self) -> type[Fact]:
        return self.facts[0]

    @property
    def is_short_lived(self) -> bool:
        """Its objects come and go, as workloads and pods do and queues do not."""
        return not issubclass(self.first_fact, Configured)

    def matches(self, obj: Object) -> bool:
        return obj.kind == self.kind and obj.api_version.rpartition("/")[0] == self.group


def events_matching(selector: str) -> Kind:
    """Events have no history of their own. A cluster has so many that they are never read whole."""
    return Kind("Event", "events", "", ("v1",), (), selector=selector)
