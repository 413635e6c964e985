"""Notices that a file is from another cluster than the one that is recorded under its name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, count, takewhile
from typing import NamedTuple

from ..event import Stream
from ..facts.base import Deleted
from ..facts.configuration import Configured
from ..gaps import NO_WRITES
from ..log import EventLog
from .kinds import Kind
from .objects import Sighting
from .observation import created_at, version_of
from .sightings import Item
from .source import SchedulerSource, Source
from .spool import Spool

_WRITES_COMPARED = 50
_LATEST = 2**62
_NO_WRITES = Deleted, *NO_WRITES  # A deletion's place may be a guess.


class Origin(NamedTuple):
    cluster: str  # the name to record the file under
    items: Iterator[Item]  # all of them again
    is_in_doubt: bool = False  # It should have had some object in common with that cluster.


def choose_cluster(
    log: EventLog, name: str, sources: Mapping[str, Source], items: Iterator[Item], is_pipe: bool
) -> Origin:
    """A file belongs to the cluster that has one of its UIDs. Failing that, to the first that it could be of."""

    def recorded_until(cluster: str) -> int:
        return max(log.last_version(Stream(cluster, source)) or -1 for source in sources)

    names = chain([name], (f"{name}-{number}" for number in count(2)))
    recorded = list(takewhile(lambda cluster: recorded_until(cluster) >= 0, names))
    if not recorded:
        return Origin(name, items)
    read, opening = Spool[Item](), _Opening(log, sources)
    again = chain(read.take(), items)
    for number, item in enumerate(items, 1):
        read.add(item)
        if not isinstance(item, Sighting):
            if is_pipe:
                break
            continue
        if known := next((cluster for cluster in recorded if log.knows(cluster, item.object.metadata.uid)), None):
            return Origin(known, again)
        opening.add(item)
        # A pipe may be slow, so it is not waited for if it carries on from what is recorded.
        carries_on = is_pipe and opening.first_version > recorded_until(name)
        is_of_a_dump = item.in_list or (not is_pipe and (item.listed or not item.object.status))
        if not is_of_a_dump and (carries_on or number >= _WRITES_COMPARED):
            break
    for cluster in recorded:
        if not opening.rules_out(cluster):
            return Origin(cluster, again, opening.casts_doubt_on(cluster))
    return Origin(f"{name}-{len(recorded) + 1}", again)


class _Opening:
    """What a file's first objects show, with all of a list that it begins with. None of them is recorded yet."""

    def __init__(self, log: EventLog, sources: Mapping[str, Source]) -> None:
        self._log, self._sources = log, sources
        self._schedulers = {name: source for name, source in sources.items() if isinstance(source, SchedulerSource)}
        self._writes: list[tuple[str, int]] = []  # the source and resourceVersion of each
        self._dumped: defaultdict[Kind, set[str]] = defaultdict(set)  # the namespaces of each kind
        self._oldest: dict[Kind, int] = {}  # the earliest creation time of each kind

    @property
    def first_version(self) -> int:
        return self._writes[0][1] if self._writes else -1

    def add(self, sighting: Sighting) -> None:
        obj = sighting.object
        with suppress(ValueError):  # It is reported when it is recorded.
            if obj.spec and len(self._writes) < _WRITES_COMPARED and (version := version_of(obj)):
                self._writes.append((sighting.source, version))
            for kind in self._sources[sighting.source].kinds:
                if kind.matches(obj):
                    self._oldest[kind] = min(created_at(obj), self._oldest.get(kind, _LATEST))
                    if sighting.listed and not sighting.added:
                        self._dumped[kind].add(obj.metadata.namespace)

    def rules_out(self, cluster: str) -> bool:
        """Within a cluster a resourceVersion belongs to one object, and two dumps have some queue in common."""
        stored = (self._log.at_version(Stream(cluster, source), version) for source, version in self._writes)
        if any(not isinstance(event.fact, _NO_WRITES) for events in stored for event in events):
            return True
        return any(
            source.workload_kind in self._dumped and kind in self._dumped and self._has_some(cluster, kind)
            for source in self._schedulers.values()
            for kind in filter(_is_queue, source.kinds)
        )

    def casts_doubt_on(self, cluster: str) -> bool:
        """Queues last, and a list of all namespaces should show some workload again if it has any as old."""
        for name, source in self._schedulers.items():
            if any(_is_queue(kind) and kind in self._oldest and self._has_some(cluster, kind) for kind in source.kinds):
                return True
            workloads = source.workload_kind
            if len(self._dumped.get(workloads, ())) > 1:
                end = self._log.end(Stream(cluster, name), workloads.facts)
                if end and self._oldest[workloads] < end.time:
                    return True
        return False

    def _has_some(self, cluster: str, kind: Kind) -> bool:
        return bool(self._log.undeleted(cluster, kind.first_fact, _LATEST))


def _is_queue(kind: Kind) -> bool:
    return issubclass(kind.first_fact, Configured) and kind.first_fact.is_queue
