"""Keeps one watch running for each kind that is served, and follows the scheduler's deployment."""

import logging
import random
from collections.abc import Callable, Mapping
from threading import Event, Thread

import msgspec

from ...events.errors import QueuewhyError
from ...events.queue_facts import SchedulerConfigured
from ...events.sources.kinds import Kind, Source
from ...events.sources.schedulers import SOURCES
from ..health import STARTING, Health
from .client import Client
from .discovery import deployed, served
from .watch import News, Watch

DISCOVERY = "discovery"
_LOOK_SECONDS = 30
_RETRY_SECONDS = 3
_log = logging.getLogger("queuewhy")


class Supervisor:
    def __init__(
        self,
        client: Client,
        positions: Mapping[str, int],
        tell: Callable[[News | SchedulerConfigured], None],
        health: Health,
        watch_seconds: int,
        given: list[SchedulerConfigured],
        namespace: str | None,
    ) -> None:
        """What is `given` of a scheduler overrides what is deployed in `namespace`."""
        self._client, self._positions, self._tell, self._health = client, positions, tell, health
        self._watch_seconds, self._given, self._namespace = watch_seconds, given, namespace
        self._watches: dict[Kind, Watch] = {}
        self._said: set[str] = set()
        health.report(DISCOVERY, STARTING)

    def run(self, stop: Event) -> None:
        while not stop.is_set():
            try:
                present = [source for source in SOURCES.values() if self._follow(source, stop)]
                needed = " or ".join(source.kinds[0].name for source in SOURCES.values())
                problem = None if present else f"No scheduler is installed: there is no CRD named {needed}."
            except (QueuewhyError, msgspec.MsgspecError) as error:
                problem = str(error)
            self._health.report(DISCOVERY, problem)
            stop.wait(random.uniform(0.5, 1) * (_RETRY_SECONDS if self._health.problems else _LOOK_SECONDS))

    def _follow(self, source: Source, stop: Event) -> bool:
        if not served(self._client, source.kinds[:1]):
            return False
        self._configure(source)
        roots = served(self._client, source.kinds)
        for kind in source.kinds:
            if kind not in roots:
                self._say_once(f"The CRD {kind.name} is not installed, so that kind is not recorded.")
            elif kind in self._watches:
                self._watches[kind].path = f"{roots[kind]}/{kind.plural}"
            else:
                self._health.report(kind.name, STARTING)
                resumed = self._positions.get(kind.name)
                watch = Watch(self._client, kind, resumed, self._tell, self._health, self._watch_seconds)
                self._watches[kind], watch.path = watch, f"{roots[kind]}/{kind.plural}"
                self._health.started(Thread(target=watch.run, args=[stop], name=kind.name, daemon=True))
        return True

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
        told = SchedulerConfigured(source.name, given.version or found.version, given.options or found.options)
        if told.version or told.options:
            self._tell(told)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            _log.warning(message)
