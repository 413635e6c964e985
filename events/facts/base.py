"""What every fact has in common."""

from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, ClassVar, Protocol, Self

from msgspec import Struct

Upgrade = Callable[[dict[str, Any]], dict[str, Any]]

ERASED_NAME = "(erased)"  # No object can have it.
FACT_TYPES: dict[str, type["Fact"]] = {}  # by the name under which each is stored


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """A part of a fact. Defaults are left out when it is stored, so changing one takes an upgrade."""

    # Each lifts stored data to the version that is its key. See `upgrades.py`.
    upgrades: ClassVar[Mapping[int, Upgrade]] = {}


class Tenant(Protocol):
    """A namespace that is being erased, or was."""

    def has_name(self, namespace: str) -> bool: ...

    def has_uid(self, uid: str) -> bool: ...


class Fact(Value, frozen=True):
    """Something that happened, in the domain's words."""

    type: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "type" in vars(cls) and FACT_TYPES.setdefault(cls.type, cls) is not cls:
            raise TypeError(f"two facts are stored as {cls.type}")

    @property
    def stated_time(self) -> int | None:
        """When it happened, if the object itself says so."""
        return None

    @property
    def is_hindsight(self) -> bool:
        """Whether it is known only from a trace that it left on a later state."""
        return False

    @property
    def tenants(self) -> tuple[str, ...]:
        """The namespaces that its object goes with, when one of them is erased. One of an object's facts has to say."""
        namespace = getattr(getattr(self, "identity", None), "namespace", None) or getattr(self, "namespace", None)
        return (namespace,) if namespace else ()

    def uids_in(self, namespace: str) -> tuple[str, ...]:
        """The UIDs of the other objects that it says are in this namespace."""
        return ()

    def without(self, tenant: Tenant) -> Self:
        """As it is kept once another namespace is erased. A fact that can name a stranger has to override this."""
        return self


class DatedFact(Fact, frozen=True):
    """A fact whose time the object itself states."""

    at: int

    @property
    def stated_time(self) -> int:
        return self.at


class Announcement(DatedFact, frozen=True):
    """A Kubernetes Event about an eviction or a wait. These get merged and dropped, so they only add to the rest."""

    repeats_its_subject: ClassVar[bool] = False  # If so, it is recorded only while its subject is not.
    victim_uid: str  # of the object that was evicted, or left waiting

    def uids_in(self, namespace: str) -> tuple[str, ...]:
        return (self.victim_uid,) if self.tenants[:1] == (namespace,) else ()


class Facet(Fact, frozen=True):
    """One side of an object, which holds until the next fact of its type."""

    begins: ClassVar[bool] = False  # An object's history begins with it.
    once: ClassVar[bool] = False  # Whatever the object shows later, it stays as it was first seen.
    extends_spec: ClassVar[bool] = False  # An object may be born with it, beside its identity and its spec.

    @property
    def is_blank(self) -> bool:
        """Whether it says no more than its absence would."""
        return len(self.__struct_defaults__) == len(self.__struct_fields__) and self == type(self)()


class Deleted(Fact, frozen=True):
    type = "object.deleted"


def facts_in(*modules: ModuleType) -> tuple[type[Fact], ...]:
    """The fact types that these modules define."""
    names = {module.__name__ for module in modules}
    return tuple(fact_type for fact_type in FACT_TYPES.values() if fact_type.__module__ in names)


def type_names(*classes: type[Fact]) -> list[str]:
    """The stored names of these fact types, and of all that extend them."""
    return [name for name, fact_type in FACT_TYPES.items() if issubclass(fact_type, classes)]
