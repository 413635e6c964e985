"""An event is a fact with its origin. This is also how one is turned into stored columns and back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, LiteralString, NamedTuple, cast

from msgspec import DecodeError, Struct, convert, json
from msgspec.structs import astuple

from .errors import QueuewhyError
from .facts.base import FACT_TYPES, Fact
from .facts.recording import Superseded
from .facts.upgrades import current_version, lifted
from .schedulers import descriptor_of

# "inferred" is a lower bound: the latest time that the object is known to have existed.
TimeSource = Literal["object", "arrival", "inferred"]


class Stream(NamedTuple):
    """The history of one scheduler in one cluster, or that of the cluster's own objects."""

    cluster: str
    scheduler: str


class Event(Struct, frozen=True, gc=False):
    cluster: str
    scheduler: str
    uid: str
    resource_version: int  # gives the source order
    ordinal: int  # among the events of this object and resourceVersion
    time: int
    time_source: TimeSource
    reconstructed: bool  # proved by a later state, not seen as it happened
    fact: Fact

    @property
    def key(self) -> str:
        return f"{self.cluster}/{self.uid}/{self.resource_version}/{self.ordinal}"


class StoredEvent(NamedTuple):
    """An event as the log keeps and hashes it. Each field is a column, and the fact is JSON."""

    cluster: str
    scheduler: str
    uid: str
    resource_version: int
    ordinal: int
    time: int
    time_source: TimeSource
    reconstructed: int
    type: str
    version: int  # of the type
    data: str

    @property
    def fact(self) -> Fact:
        return read_fact(self.type, self.version, self.data)


COLUMNS: LiteralString = cast(LiteralString, ", ".join(StoredEvent._fields))
_WRITE = attrgetter("resource_version", "uid")
_encode = json.Encoder().encode


def to_stored(event: Event) -> StoredEvent:
    return StoredEvent._make(to_columns(event))


def to_columns(event: Event) -> tuple[Any, ...]:
    """The values of `COLUMNS`."""
    return (*astuple(event)[:-2], int(event.reconstructed), *write_fact(event.fact))


def from_columns(columns: Sequence[Any]) -> Event:
    cluster, scheduler, uid, resource_version, ordinal, time, time_source, reconstructed, name, version, data = columns
    fact = read_fact(name, version, data)
    return Event(cluster, scheduler, uid, resource_version, ordinal, time, time_source, reconstructed != 0, fact)


def write_fact(fact: Fact) -> tuple[str, int, str]:
    """Its type, the version of that, and its JSON."""
    return fact.type, current_version(type(fact)), _encode(fact).decode()


def fact_type_named(type_name: str) -> type[Fact]:
    if type_name not in FACT_TYPES:
        raise QueuewhyError(f"The log holds {type_name}, which needs a newer queuewhy.")
    return FACT_TYPES[type_name]


def read_fact(type_name: str, version: int, data: str) -> Fact:
    fact_type = fact_type_named(type_name)
    if version > (latest := current_version(fact_type)):
        raise QueuewhyError(f"The log holds {type_name} v{version}, which needs a newer queuewhy.")
    try:
        if version < latest:
            data = _encode(lifted(json.decode(data), fact_type, version)).decode()
        return _decoder(fact_type)(data)
    except (DecodeError, LookupError, TypeError, AttributeError):  # An upgrade trusts the shape that it is given.
        raise QueuewhyError(f"A stored {type_name} event is damaged. Run `queuewhy log verify`.") from None


@cache
def _decoder(fact_type: type[Fact]) -> Callable[[str], Fact]:
    return json.Decoder(fact_type, dec_hook=_read_options).decode


def _read_options(_: type, data: Any) -> Any:
    """Options are tagged with the name of their scheduler, whose descriptor has their type."""
    return convert(data, descriptor_of(data["type"]).options)


def standing(events: Iterable[Event]) -> list[Event]:
    """The events of one object, less those that were superseded."""
    return [event for write in writes(events) for event in write]


def writes(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Groups events in source order by the write that they came from, less those superseded."""
    for _, group in groupby(events, key=_WRITE):
        write: list[Event] = []
        for event in group:
            if type(event.fact) is Superseded:
                write.clear()
            else:
                write.append(event)
        if write:
            yield write
