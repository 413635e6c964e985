"""What every fact has in common, and the facts that are about the recording itself."""

from collections.abc import Callable
from typing import Any, ClassVar

from msgspec import Struct

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]

FACT_TYPES: dict[str, type["Fact"]] = {}


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """Defaults are left out when a value is stored, so changing one is a change of version."""


class Fact(Value, frozen=True):
    """Something that happened, in the domain's words."""

    type: ClassVar[str]
    # upgrades[n] lifts stored data from version n + 1 to the next.
    upgrades: ClassVar[tuple[Upgrade, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type" in vars(cls):
            FACT_TYPES[cls.type] = cls


class DatedFact(Fact, frozen=True):
    """A fact whose time the object itself states."""

    at: int


class Announcement(DatedFact, frozen=True):
    """A Kubernetes Event about an eviction. These get merged and dropped, so they only add to the rest."""

    victim_uid: str


class Facet(Fact, frozen=True):
    """One side of an object, which holds until the next fact of its type."""

    begins: ClassVar[bool] = False  # An object's history begins with it.
    once: ClassVar[bool] = False  # Whatever the object shows later, it stays as it was first seen.

    @property
    def is_blank(self) -> bool:
        """Whether it says no more than its absence would."""
        return len(self.__struct_defaults__) == len(self.__struct_fields__) and self == type(self)()


class Deleted(Fact, frozen=True):
    type = "object.deleted"
