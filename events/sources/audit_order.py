"""Puts audit entries in the order of their times.

Clouds export them newest first or in no order, and each of a cluster's API servers writes a log of its own.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from .audit import Audited
from .lines import ListEnd, Unreadable
from .objects import Sighting
from .observation import version_of
from .records import WrongSort
from .sightings import FromFile, Item
from .spool import Spool

_LAST = 2**62


class HeldEntries:
    """The entries of one file, or of all the files in a folder or an archive."""

    def __init__(self, cluster: str) -> None:
        """`cluster` chooses among several clusters' entries."""
        self._cluster = cluster.lower()
        self._spool = Spool[tuple[str, Audited | Unreadable]]()
        self._clusters: set[str] = set()
        self._latest: dict[str, float] = {}  # for each file

    def __bool__(self) -> bool:
        return bool(self._spool)

    def came_from(self, file: str) -> bool:
        return file in self._latest

    def hold(self, entry: Audited, file: str = "") -> None:
        self._clusters.add(entry.cluster.lower())
        self._latest[file] = max(entry.time, self._latest.get(file, 0))
        self._spool.add((file, entry), entry.time, _version(entry))

    def hold_among(self, items: Iterable[Item | Audited], file: str = "") -> Iterator[Item]:
        """Yields all else."""
        for item in items:
            if isinstance(item, Audited):
                self.hold(item, file)
            elif isinstance(item, Unreadable) and self.came_from(file):  # Its place shows whether more followed.
                self._spool.add((file, item), self._latest[file], _LAST)
            else:
                yield item

    def release(self) -> Iterator[Item]:
        named = self._clusters - {""}
        if len(named) > 1 and self._cluster not in named:
            raise WrongSort(_of_several_clusters(named), has_advice=True)
        for file, entry in self._spool.take():
            if file:
                yield FromFile(file)
            if isinstance(entry, Unreadable):
                yield entry
            elif len(named) < 2 or entry.cluster.lower() == self._cluster:
                yield from entry.items


def in_order_from_file(items: Iterable[Item | Audited], cluster: str) -> Iterator[Item]:
    held = HeldEntries(cluster)
    yield from held.hold_among(items)
    yield from held.release()


def in_order_from_pipe(items: Iterable[Item | Audited], cluster: str) -> Iterator[Item]:
    """A pipe may never end, so entries wait only for the end of their list, or for one that is later than the first."""
    held, first = HeldEntries(cluster), None
    for item in items:
        if not isinstance(item, Audited):
            if isinstance(item, ListEnd):
                yield from held.release()
            yield item
        elif item.in_list:
            held.hold(item)
        elif item.cluster.lower() != (first := first or item).cluster.lower():
            yield Unreadable(item.line, f"this entry is of the cluster {item.cluster!r}, unlike those before it")
        elif item.time <= first.time:
            held.hold(item)
        else:
            yield from held.release()
            yield from item.items
    yield from held.release()


def _version(entry: Audited) -> int:
    """It orders the entries of one instant. A deletion that has no version comes after the writes."""
    first = entry.items[0]
    with suppress(ValueError):  # It is reported when it is recorded.
        if isinstance(first, Sighting) and not first.deleted:
            return version_of(first.object)
    return _LAST - 1


def _of_several_clusters(names: set[str]) -> str:
    listed = ", ".join(map(repr, sorted(names)[:10]))
    return f"the audit log of several clusters: {listed}. Ingest it once for each, and name that one with --cluster"
