"""Lists one kind of object, and then watches it for as long as the service runs."""

import random
import time
from collections.abc import Callable, Iterator
from threading import Event
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...events.sources.kinds import Kind
from ...events.sources.objects import Shape
from ...events.sources.sightings import Sighting, decode_object
from ..health import Health
from .client import Client, ClusterError, Stalled, Status

_PAGE = 500
_LONGEST_PAUSE = 15
_BACKLOG_SECONDS = 2  # A watch opens with what it missed, which did not happen when it arrives.


class Listing(NamedTuple):
    """A list of this kind begins."""

    kind: Kind
    version: int


class Listed(NamedTuple):
    """It has ended, and these were all of its objects."""

    kind: Kind
    version: int
    uids: set[str]
    time: int


class Seen(NamedTuple):
    """A sighting of None is a bookmark, or with a `problem` a line that could not be read."""

    kind: Kind
    sighting: Sighting | None
    version: int | None  # None within a list, which cannot be resumed.
    time: int
    problem: str | None = None


News = Listing | Listed | Seen


class _Marks(Shape, frozen=True):
    resource_version: str = "0"
    next: str = msgspec.field(name="continue", default="")


class _Page(Shape, frozen=True):
    """Also what is needed of a watched object, to go on after it."""

    api_version: str = ""
    metadata: _Marks = _Marks()
    items: list[Raw] | None = None


class _Line(Shape, frozen=True):
    type: str
    object: Raw


def pages(client: Client, path: str) -> Iterator[tuple[int, str, list[Raw]]]:
    """Each page's items, after the resourceVersion of the list and its apiVersion."""
    query: dict[str, str] = {}
    while True:
        page = msgspec.json.decode(client.get(path, limit=_PAGE, **query), type=_Page)
        yield int(page.metadata.resource_version), page.api_version, page.items or []
        if not page.metadata.next:
            return
        query = {"continue": page.metadata.next}


class Watch:
    def __init__(
        self,
        client: Client,
        kind: Kind,
        version: int | None,
        tell: Callable[[News], None],
        health: Health,
        seconds: int,
    ) -> None:
        """It resumes after `version`. The server is asked to end each request after about `seconds`."""
        self._client, self._kind, self._version = client, kind, version
        self._tell, self._health, self._seconds = tell, health, seconds
        self._is_stalled = False
        self.path = ""

    def run(self, stop: Event) -> None:
        failures = 0
        while not stop.is_set():
            started, least = time.monotonic(), 0.0
            try:
                if self._version is None:
                    self._list()
                self._watch(stop)
            except ClusterError as error:
                least, self._is_stalled = error.retry_after, isinstance(error, Stalled)
                self._failed(error)
            except (msgspec.MsgspecError, ValueError) as error:
                self._health.report(self._kind.name, f"The API server's answer cannot be read: {error}")
            # Even a watch that ends well is paced if it ends at once.
            failures = failures + 1 if time.monotonic() - started < min(self._seconds / 2, 5) else 0
            stop.wait(max(least, random.uniform(0.5, 1) * min(_LONGEST_PAUSE, 0.1 * (2 ** min(failures, 10) - 1))))

    def _failed(self, error: ClusterError) -> None:
        name, problem = self._kind.name, str(error)
        if error.status == 410 or "Too large resource version" in problem:
            self._version, problem = None, "The watch has fallen too far behind, and lists again."
        elif error.status == 403:
            problem = f"A permission is missing: list and watch {name} in all namespaces."
        self._health.report(name, problem)

    def _list(self) -> None:
        kind, uids, version = self._kind, set[str](), None
        for listed_at, api_version, items in pages(self._client, self.path):
            if version is None:
                self._tell(Listing(kind, version := listed_at))
            for item in items:
                try:  # A list of a built-in kind leaves the kind out of its items.
                    found = replace(decode_object(item), kind=kind.kind, api_version=api_version)
                except msgspec.MsgspecError as error:
                    self._tell(Seen(kind, None, None, int(time.time()), str(error)))
                else:
                    uids.add(found.metadata.uid)
                    self._tell(Seen(kind, Sighting(0, found, listed=True), None, int(time.time())))
        assert version is not None
        self._tell(Listed(kind, version, uids, int(time.time())))
        self._version = version

    def _watch(self, stop: Event) -> None:
        seconds = random.randint(self._seconds * 3 // 4 or 1, self._seconds)
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        with self._client.lines(self.path, seconds * 1.25 + 2, resourceVersion=self._version or 0, **query) as lines:
            opened = time.time()
            if not self._is_stalled:  # A stalled server still opens watches.
                self._health.report(self._kind.name, None)
            for line in lines:
                self._read(msgspec.json.decode(line, type=_Line), opened)
                if stop.is_set():
                    return
        self._health.report(self._kind.name, None)

    def _read(self, line: _Line, opened: float) -> None:
        if line.type == "ERROR":
            status = msgspec.json.decode(line.object, type=Status)
            raise ClusterError(f"The watch ended with {status.code}: {status.message}", status.code)
        now, sighting, problem = time.time(), None, None
        version = int(msgspec.json.decode(line.object, type=_Page).metadata.resource_version)
        if line.type != "BOOKMARK":
            deleted = line.type == "DELETED"  # Any other write carries its own time.
            arrival = int(now) if deleted and now - opened > _BACKLOG_SECONDS else None
            try:
                sighting = Sighting(0, decode_object(line.object), listed=False, deleted=deleted, arrival=arrival)
            except msgspec.MsgspecError as error:
                problem = str(error)
        self._tell(Seen(self._kind, sighting, version, int(now), problem))
        self._version = version
        self._health.report(self._kind.name, None)
