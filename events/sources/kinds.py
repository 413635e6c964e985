"""A kind of Kubernetes object that is recorded."""

from typing import NamedTuple

from ..facts.base import Fact
from .objects import Object


class Kind(NamedTuple):
    kind: str
    plural: str
    group: str
    versions: tuple[str, ...]  # the one to prefer first
    facts: tuple[type[Fact], ...]  # The history of each such object begins with the first.
    is_tenants: bool = False  # `kubectl why` makes its shorter answer from these.

    @property
    def name(self) -> str:
        """As kubectl and RBAC write it."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def first_fact(self) -> type[Fact]:
        return self.facts[0]

    def matches(self, obj: Object) -> bool:
        return obj.kind == self.kind and obj.api_version.rpartition("/")[0] == self.group
