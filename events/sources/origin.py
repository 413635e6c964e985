"""Notices that a file is from another cluster than the one that is recorded under its name."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import NamedTuple

from ..event import Event, Stream
from ..facts.base import Deleted
from ..facts.configuration import SchedulerConfigured
from ..facts.recording import Checkpoint, RecordingGap, Superseded
from ..log import EventLog
from .objects import Sighting
from .observation import version_of
from .sightings import Item

_ITEMS_COMPARED = 50
# These borrow a neighbour's resourceVersion for their place.
_NO_WRITES = Deleted, Checkpoint, RecordingGap, SchedulerConfigured, Superseded


class _Write(NamedTuple):
    source: str
    uid: str
    version: int


def choose_cluster(
    log: EventLog, name: str, sources: Collection[str], items: Iterator[Item]
) -> tuple[str, Iterator[Item]]:
    """The name to record the items under, and all of the items again.

    Within a cluster a resourceVersion belongs to one object, so a clash proves another cluster.
    """
    opening = list(islice(items, 1))  # A pipe may be slow, so more are read only if the first does not settle it.
    for cluster in chain([name], (f"{name}-{number}" for number in count(2))):
        recorded_until = max(log.last_version(Stream(cluster, source)) or -1 for source in sources)
        first = next(iter(_writes(opening)), None)
        if recorded_until < 0 or (first and (first.version > recorded_until or log.knows(cluster, first.uid))):
            return cluster, chain(opening, items)
        opening += islice(items, max(0, _ITEMS_COMPARED - len(opening)))
        writes = _writes(opening)
        if any(log.knows(cluster, write.uid) for write in writes) or not any(_clashes(log, cluster, writes)):
            return cluster, chain(opening, items)
    raise AssertionError("the names never run out")


def _writes(items: list[Item]) -> list[_Write]:
    writes: list[_Write] = []
    for item in items:
        if isinstance(item, Sighting) and item.object.spec:
            with suppress(ValueError):  # It is reported when it is recorded.
                writes.append(_Write(item.source, item.object.metadata.uid, version_of(item.object)))
    return [write for write in writes if write.version]


def _clashes(log: EventLog, cluster: str, writes: list[_Write]) -> Iterator[Event]:
    for write in writes:
        stored = log.at_version(Stream(cluster, write.source), write.version)
        yield from (event for event in stored if not isinstance(event.fact, _NO_WRITES))
