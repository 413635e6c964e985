"""Keeps one watch running for each kind that is served, and follows the scheduler's deployment."""

import logging
import random
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import NamedTuple

import msgspec

from ...events.errors import QueuewhyError
from ...events.facts.configuration import SchedulerConfigured
from ...events.log import WatchPosition
from ...events.sources.schedulers import SOURCES
from ...events.sources.source import Kind, Source
from ..health import STARTING, Health
from .client import Client
from .discovery import deployed, identity, served
from .watch import ANOTHER_CLUSTER, News, Watch

DISCOVERY = "discovery"
_IDENTITY = "cluster "
_LOOK_SECONDS = 30
_RETRY_SECONDS = 3
_log = logging.getLogger("queuewhy")


class Identified(NamedTuple):
    """It is kept like a watch's position."""

    key: str


class Recorded(NamedTuple):
    positions: Mapping[str, WatchPosition]
    ends: Mapping[str, WatchPosition | None]  # of each scheduler's history


def listing(kind: Kind) -> str:
    """The part that is not ready until the first list is committed."""
    return f"the list of {kind.name}"


class Supervisor:
    def __init__(
        self,
        client: Client,
        recorded: Recorded,
        tell: Callable[[News | SchedulerConfigured | Identified], None],
        health: Health,
        watch_seconds: int,
        given: list[SchedulerConfigured],
        namespace: str | None,
    ) -> None:
        """What is `given` of a scheduler overrides what is deployed in `namespace`."""
        self._client, self._recorded, self._tell, self._health = client, recorded, tell, health
        self._watch_seconds, self._given, self._namespace = watch_seconds, given, namespace
        self._watches: dict[Kind, Watch] = {}
        self._said: set[str] = set()
        health.report(DISCOVERY, STARTING)

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                self._identify()
                present = [source for source in SOURCES.values() if self._follow(source, stop)]
                needed = " or ".join(source.kinds[0].name for source in SOURCES.values())
                problem = None if present else f"No scheduler is installed: there is no CRD named {needed}."
            except (QueuewhyError, msgspec.MsgspecError) as error:
                problem = str(error)
            self._health.report(DISCOVERY, problem)
            stop.wait(random.uniform(0.5, 1) * (_RETRY_SECONDS if self._health.problems else _LOOK_SECONDS))

    def _identify(self) -> None:
        if not self._watches and (uid := identity(self._client)):
            known = [key for key in self._recorded.positions if key.startswith(_IDENTITY)]
            if known and _IDENTITY + uid not in known:
                raise QueuewhyError(ANOTHER_CLUSTER)
            self._tell(Identified(_IDENTITY + uid))

    def _follow(self, source: Source, stop: Event) -> bool:
        roots = served(self._client, source.kinds) if served(self._client, source.kinds[:1]) else {}
        if roots and ANOTHER_CLUSTER not in self._health.problems.values():
            self._configure(source)
        for kind in source.kinds:
            path = f"{roots[kind]}/{kind.plural}" if kind in roots else None
            if kind in self._watches:
                self._watches[kind].path = path
            elif path:
                self._start(source, kind, path, stop)
            if roots and not path:
                self._say_once(f"The CRD {kind.name} is not installed, so that kind is not recorded.")
        return bool(roots)

    def _start(self, source: Source, kind: Kind, path: str, stop: Event) -> None:
        watch = self._watches[kind] = Watch(
            self._client, source.name, kind, self._tell, self._health, self._watch_seconds
        )
        end = self._recorded.ends[source.name]
        # A deletion whose place was guessed stands just after the latest real write.
        watch.recorded_until = end.version - 1 if end else 0
        watch.path, watch.position = path, self._recorded.positions.get(kind.name)
        self._health.report(kind.name, STARTING)
        self._health.report(listing(kind), None if watch.position else STARTING)
        self._health.started(Thread(target=watch.run, args=[stop], name=kind.name, daemon=True))

    def _configure(self, source: Source) -> None:
        given = next((each for each in self._given if each.name == source.name), SchedulerConfigured(source.name))
        found = given
        if not (given.version and given.options):
            try:
                found, unread = deployed(self._client, source, self._namespace)
            except QueuewhyError as error:
                unread = [f"the scheduler's configuration ({error})"]
            for name in unread:
                self._say_once(f"Cannot get {name}. Allow that, or pass --scheduler-version and --scheduler-config.")
        told = given.or_else(found.version, found.options)
        if told.version or told.options:
            self._tell(told)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            _log.warning(message)
