"""Lists one kind of object, and then watches it for as long as the service runs."""

import random
import time
from collections.abc import Callable, Iterator
from threading import Event
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from ...events.log import WatchPosition
from ...events.sources.kinds import Kind
from ...events.sources.objects import Shape, Sighting, decode_object
from ..health import Health
from .client import Client, ClusterError, Stalled, Status

_PAGE = 500
_LONGEST_PAUSE = 15
_BACKLOG_SECONDS = 2  # A watch opens with what it missed, which did not happen when it arrives.
FORBIDDEN = "A permission is missing"
ANOTHER_CLUSTER = (
    "What is recorded under this name is of another cluster, or etcd was restored. "
    "Record under a new name with --cluster."
)


class Listed(NamedTuple):
    """A list has ended, and these were all of its objects."""

    source: str
    kind: Kind
    position: WatchPosition
    uids: set[str]
    last_write: int  # the highest resourceVersion among them
    stalled_since: int | None  # What was confirmed of the watch after this time does not hold.


class Seen(NamedTuple):
    """A sighting of None is a bookmark, or with a `problem` an object that could not be read."""

    source: str
    kind: Kind
    sighting: Sighting | None
    version: int | None  # None within a list, which cannot be resumed.
    time: int  # until when the kind is now known
    problem: str | None = None


News = Listed | Seen


class _Marks(Shape, frozen=True):
    uid: str = ""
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


def pages(client: Client, path: str, selector: str = "") -> Iterator[tuple[int, str, list[Raw]]]:
    """Each page's items, after the resourceVersion of the list and its apiVersion."""
    query = _selecting(selector)
    while True:
        page = msgspec.json.decode(client.get(path, limit=_PAGE, **query), type=_Page)
        yield int(page.metadata.resource_version), page.api_version, page.items or []
        if not page.metadata.next:
            return
        query = _selecting(selector) | {"continue": page.metadata.next}


def _selecting(selector: str) -> dict[str, str]:
    return {"fieldSelector": selector} if selector else {}


class Watch:
    def __init__(
        self, client: Client, source: str, kind: Kind, tell: Callable[[News], None], health: Health, seconds: int
    ) -> None:
        """The server is asked to end each request after about `seconds`."""
        self._client, self._source, self._kind = client, source, kind
        self._tell, self._health, self._seconds = tell, health, seconds
        self._is_stalled = self._is_in_touch = False
        self._stalled_since: int | None = None  # until it is heard from again
        self._listening_since: float | None = None  # None unless it is waiting for the next line
        self.position: WatchPosition | None = None  # It resumes from here.
        self.recorded_until = 0  # the highest resourceVersion that this cluster is known to have reached
        self.path: str | None = None  # None while the kind is not served

    def run(self, stop: Event) -> None:
        failures = 0
        while not stop.is_set():
            started, least = time.monotonic(), 0.0
            try:
                if path := self.path:
                    self._follow(path, stop)
                else:
                    self._health.report(self._kind.key, None)
            except ClusterError as error:
                least, self._is_stalled, self._is_in_touch = error.retry_after, isinstance(error, Stalled), False
                if self._is_stalled and self.position:
                    self._stalled_since = self.position.time
                self._failed(error)
            except (msgspec.MsgspecError, ValueError) as error:
                self._health.report(self._kind.key, f"The API server's answer cannot be read: {error}")
            # Even a watch that ends well is paced if it ends at once.
            failures = failures + 1 if time.monotonic() - started < min(self._seconds / 2, 5) else 0
            stop.wait(max(least, random.uniform(0.5, 1) * min(_LONGEST_PAUSE, 0.1 * (2 ** min(failures, 10) - 1))))

    def confirm(self, now: int) -> None:
        """Another thread has found the server answering, so an open watch that is quiet has missed nothing."""
        listening_since, position = self._listening_since, self.position
        if position:
            is_quiet = listening_since and listening_since < now - _BACKLOG_SECONDS and self._stalled_since is None
            self._tell(Seen(self._source, self._kind, None, position.version, now if is_quiet else position.time))

    def _follow(self, path: str, stop: Event) -> None:
        # A watch from a version that is yet to come would wait for it, and miss all until then.
        reached = max(self.recorded_until, self.position.version if self.position else 0)
        if reached and not self._is_in_touch and _head(self._client.get(path, limit=1))[1] < reached:
            self._health.report(self._kind.key, ANOTHER_CLUSTER)
            stop.wait()
            return
        self._watch(path, self.position or self._list(path), stop)

    def _failed(self, error: ClusterError) -> None:
        problem = str(error)
        if error.status == 410:
            self.position, problem = None, "The watch has fallen too far behind, and lists again."
        elif error.status == 403:
            problem = f"{FORBIDDEN}: list and watch {self._kind.name} in all namespaces."
        self._health.report(self._kind.key, problem)

    def _list(self, path: str) -> WatchPosition:
        kind, uids, version, last_write = self._kind, set[str](), 0, 0
        for listed_at, api_version, items in pages(self._client, path, kind.selector):
            version, now = version or listed_at, int(time.time())
            for item in items:
                uid, written = _head(item)
                uids.add(uid)
                last_write = max(last_write, written)
                try:  # A list of a built-in kind leaves the kind out of its items.
                    decoded = replace(decode_object(item), kind=kind.kind, api_version=api_version)
                except msgspec.MsgspecError as error:
                    self._tell(Seen(self._source, kind, None, None, now, str(error)))
                else:
                    self._tell(Seen(self._source, kind, Sighting(0, self._source, decoded, listed=True), None, now))
        position = WatchPosition(version, int(time.time()))
        self._tell(Listed(self._source, kind, position, uids, last_write, self._stalled_since))
        self.position, self._is_in_touch, self._stalled_since = position, True, None
        return position

    def _watch(self, path: str, start: WatchPosition, stop: Event) -> None:
        seconds = random.randint(self._seconds * 3 // 4 or 1, self._seconds)
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        query |= _selecting(self._kind.selector)
        with self._client.lines(path, seconds * 1.25 + 2, resourceVersion=start.version, **query) as lines:
            caught_up = 0 if self._is_in_touch else time.time() + _BACKLOG_SECONDS
            if not self._is_stalled:  # A stalled server still opens watches.
                self._health.report(self._kind.key, None)
            for line in self._listening_to(lines):
                self._read(msgspec.json.decode(line, type=_Line), caught_up, start.time)
                if stop.is_set():
                    return
        if self.position and time.time() >= caught_up:
            self.position, self._stalled_since = self.position._replace(time=int(time.time())), None
        self._is_in_touch = True
        self._health.report(self._kind.key, None)

    def _listening_to(self, lines: Iterator[bytes]) -> Iterator[bytes]:
        while True:
            self._listening_since = time.time()
            try:
                line = next(lines, None)
            finally:
                self._listening_since = None
            if line is None:
                return
            yield line

    def _read(self, line: _Line, caught_up: float, not_before: int) -> None:
        if line.type == "ERROR":
            status = msgspec.json.decode(line.object, type=Status)
            raise ClusterError(f"The watch ended with {status.code}: {status.message}", status.code)
        now, version, sighting, problem = int(time.time()), _head(line.object)[1], None, None
        if line.type != "BOOKMARK":
            deleted = line.type == "DELETED"  # Any other write carries its own time.
            arrival = now if deleted and now >= caught_up else None
            try:
                decoded = decode_object(line.object)
                sighting = Sighting(
                    0, self._source, decoded, False, deleted=deleted, arrival=arrival, not_before=not_before
                )
            except msgspec.MsgspecError as error:
                problem = str(error)
        known_until = now if now >= caught_up else not_before
        self._tell(Seen(self._source, self._kind, sighting, version, known_until, problem))
        self.position, self._stalled_since = WatchPosition(version, known_until), None
        self._health.report(self._kind.key, None)


def _head(raw: Raw | bytes) -> tuple[str, int]:
    metadata = msgspec.json.decode(raw, type=_Page).metadata
    return metadata.uid, int(metadata.resource_version)
