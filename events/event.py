"""An event is a fact with its origin. This is also how one is turned into stored columns and back."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import DecodeError, json

from . import queue_facts, volcano_facts, workload_facts
from .errors import QueuewhyError
from .fact import FACT_TYPES, Fact, Superseded

FACT_MODULES = (queue_facts, volcano_facts, workload_facts)  # Importing them registers their types.

# "inferred" is a lower bound: the latest time that the object is known to have existed.
TimeSource = Literal["object", "arrival", "inferred"]


class Stream(NamedTuple):
    """The history of one scheduler in one cluster."""

    cluster: str
    scheduler: str


class Event(NamedTuple):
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


COLUMNS = "cluster, scheduler, uid, resource_version, ordinal, time, time_source, reconstructed, type, version, data"
Row = tuple[str, str, str, int, int, int, TimeSource, int, str, int, str]


def to_row(event: Event) -> Row:
    fact = event.fact
    data = json.encode(fact).decode()
    return (*event[:7], int(event.reconstructed), fact.type, len(fact.upgrades) + 1, data)


def from_row(row: Row) -> Event:
    return Event(*row[:7], bool(row[7]), read_fact(*row[8:]))


def read_fact(type_name: str, version: int, data: str) -> Fact:
    model = FACT_TYPES.get(type_name)
    if model is None or version > len(model.upgrades) + 1:
        raise QueuewhyError(f"The log holds {type_name} v{version}, which needs a newer queuewhy.")
    try:
        for upgrade in model.upgrades[version - 1 :]:
            data = json.encode(upgrade(json.decode(data))).decode()
        return json.decode(data, type=model)
    except DecodeError:
        raise QueuewhyError(f"A stored {type_name} event is damaged. Run `queuewhy log verify`.") from None


def writes(events: Iterable[Event]) -> Iterator[list[Event]]:
    """Groups events in source order by the write that they came from, less those superseded."""
    for _, group in groupby(events, key=lambda event: (event.resource_version, event.uid)):
        standing: list[Event] = []
        for event in group:
            if type(event.fact) is Superseded:
                standing.clear()
            else:
                standing.append(event)
        if standing:
            yield standing
