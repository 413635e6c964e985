"""What every fact has in common, and the facts that are about the recording itself."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from msgspec import Struct

Amounts = dict[str, int]
GapKind = Literal["deletions-unseen", "unreadable-records", "workloads-unlisted", "not-watched"]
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


class Requirement(Value, frozen=True):
    """One term of a label selector."""

    key: str
    operator: str
    values: tuple[str, ...] = ()


class Toleration(Value, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""


class Deleted(Fact, frozen=True):
    type = "object.deleted"


class Superseded(Fact, frozen=True):
    """Older history has arrived. Earlier events of this object and resourceVersion yield to those that follow."""

    type = "recording.superseded"


class Pruned(Fact, frozen=True):
    """A checkpoint. What had ended before a time was moved to an archive, whose head is named here."""

    type = "log.pruned"
    before: int
    removed: int
    archive: str
    holes: str  # a digest of all the places where the chain lacks events
    clusters: tuple[str, ...] = ()  # all that the archive holds


class RecordingGap(Fact, frozen=True):
    """Something that the recording could not show, from this event's time until `until`."""

    type = "recording.gap"
    kind: GapKind
    until: int
    last_version: int
    uids: tuple[str, ...] = ()  # Where it concerns only these objects.
