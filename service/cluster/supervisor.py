"""Keeps one watch running for each kind that is served, and follows the scheduler's deployment."""

import logging
import random
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from threading import Event, Thread
from typing import NamedTuple

import msgspec

from ...events.errors import QueuewhyError
from ...events.facts.cluster import CLUSTER_STREAM
from ...events.facts.configuration import SchedulerConfigured
from ...events.log import WatchPosition
from ...events.sources import cluster
from ...events.sources.cluster.kinds import JOBS, NODES, PODS
from ...events.sources.configuration import GivenScheduler
from ...events.sources.kinds import Kind, events_matching
from ...events.sources.routing import needed_kinds
from ...events.sources.schedulers import scheduler_sources
from ...events.sources.source import SchedulerSource, Source
from ..health import STARTING, Health
from .client import Client, ClusterError
from .discovery import Deployed, deployed, identity, served
from .watch import ANOTHER_CLUSTER, FORBIDDEN, News, Watch

DISCOVERY = "discovery"
_IDENTITY = "cluster "
_LOOK_SECONDS = 30
_RETRY_SECONDS = 3
_CONFIRM_SECONDS = 3  # A gap begins at most about this long before its outage.
_log = logging.getLogger("queuewhy")


class Identified(NamedTuple):
    """Which cluster this is. It is kept like a watch's position."""

    key: str


class Reconfigured(NamedTuple):
    """What is known of a scheduler now."""

    configured: SchedulerConfigured
    keeps_version: bool  # Whether the version that was recorded before still stands, if this has none.


class Recorded(NamedTuple):
    """How far the log had come when the watches began."""

    positions: Mapping[str, WatchPosition]  # by the name of a kind
    ends: Mapping[str, WatchPosition | None]  # of each stream's history

    def known_until(self, source: str) -> WatchPosition | None:
        """Where a source's history ends, for a kind of it that has no position."""
        if source != CLUSTER_STREAM:
            return self.ends[source]
        # The cluster's own kinds may be new to a log that other watches have filled.
        reached = (*self.ends.values(), *self.positions.values())
        return max((position for position in reached if position and position.version), default=None)


def listing(kind: Kind) -> str:
    """The part that is not ready until the first list is committed."""
    return f"the list of {kind.key}"


def forbidden_kinds(health: Health) -> list[str]:
    """Of the kinds that tell what happens below quota, those that it may not watch."""
    forbidden = {part.partition("?")[0] for part, problem in health.lacks.items() if problem.startswith(FORBIDDEN)}
    return [kind.plural for kind in (PODS, NODES, JOBS, events_matching("")) if kind.name in forbidden]


class Supervisor:
    def __init__(
        self,
        client: Client,
        recorded: Recorded,
        tell: Callable[[News | Reconfigured | Identified], None],
        health: Health,
        watch_seconds: int,
        given: GivenScheduler | None,
        namespace: str | None,
    ) -> None:
        """What is `given` of a scheduler overrides what is deployed in `namespace`."""
        self._client, self._recorded, self._tell, self._health = client, recorded, tell, health
        self._watch_seconds, self._given, self._namespace = watch_seconds, given, namespace
        self._watches: dict[Kind, Watch] = {}
        self._warnings: set[str] = set()
        self._had_image: set[str] = set()  # the schedulers whose image has been read
        health.report(DISCOVERY, STARTING)

    def run(self, stop: Event) -> None:
        self._health.started(Thread(target=self._confirm_watches, args=[stop], name="quiet watches", daemon=True))
        while not stop.is_set():
            try:
                problem = self._look(stop)
            except (QueuewhyError, msgspec.MsgspecError) as error:
                problem = str(error)
            self._health.report(DISCOVERY, problem)
            stop.wait(random.uniform(0.5, 1) * (_RETRY_SECONDS if self._health.problems else _LOOK_SECONDS))

    def _confirm_watches(self, stop: Event) -> None:
        """A quiet kind gets not even bookmarks. Its silence counts as watched only while the server answers."""
        while not stop.wait(_CONFIRM_SECONDS):
            asked_at = int(time.time())
            with suppress(ClusterError):  # The watches report what is wrong.
                self._client.get("/api")
                for watch in list(self._watches.values()):
                    watch.confirm(asked_at)

    def _look(self, stop: Event) -> str | None:
        """Gives the problem, if there is one."""
        self._identify()
        sources = scheduler_sources()
        installed = [name for name, source in sources.items() if served(self._client, (source.workload_kind,))]
        given = self._given.choose(installed) if self._given and installed else None
        for name, source in sources.items():
            roots = served(self._client, source.kinds) if name in installed else {}
            if roots and ANOTHER_CLUSTER not in self._health.problems.values():
                self._configure(source, given if given and given.name == name else SchedulerConfigured(name))
            self._follow(name, source.kinds, roots, stop)
            self._follow_events(name, source, bool(roots), stop)
            for kind in source.kinds:
                if roots and kind not in roots:
                    self._warn_once(f"The CRD {kind.name} is not installed, so that kind is not recorded.")
        self._follow_cluster(installed, stop)
        workloads = " or ".join(source.workload_kind.name for source in sources.values())
        return None if installed else f"No scheduler is installed: there is no CRD named {workloads}."

    def _identify(self) -> None:
        if not self._watches and (uid := identity(self._client)):
            known = [key for key in self._recorded.positions if key.startswith(_IDENTITY)]
            if known and _IDENTITY + uid not in known:
                raise QueuewhyError(ANOTHER_CLUSTER)
            self._tell(Identified(_IDENTITY + uid))

    def _follow_cluster(self, installed: Collection[str], stop: Event) -> None:
        """The cluster's own kinds are watched where that is allowed. One has to be if nothing is explained without."""
        kinds = cluster.SOURCE.kinds
        for kind in kinds:
            is_needed = bool(installed) and all(kind in needed_kinds(scheduler) for scheduler in installed)
            self._set_optional(kind, not is_needed)
        self._follow(CLUSTER_STREAM, kinds, served(self._client, kinds) if installed else {}, stop)
        self._follow_events(CLUSTER_STREAM, cluster.SOURCE, bool(installed), stop)

    def _follow_events(self, name: str, source: Source, is_installed: bool, stop: Event) -> None:
        kinds = list(map(events_matching, source.event_selectors))
        for kind in kinds:
            self._set_optional(kind, True)
        self._follow(name, kinds, dict.fromkeys(kinds, "/api/v1") if is_installed else {}, stop)

    def _set_optional(self, kind: Kind, is_optional: bool) -> None:
        for part in kind.key, listing(kind):
            self._health.set_optional(part, is_optional)

    def _follow(self, source: str, kinds: Collection[Kind], roots: Mapping[Kind, str], stop: Event) -> None:
        """`roots` has those of the kinds that are served."""
        for kind in kinds:
            path = f"{roots[kind]}/{kind.plural}" if kind in roots else None
            if kind in self._watches:
                self._watches[kind].path = path
            elif path:
                self._start(source, kind, path, stop)

    def _start(self, source: str, kind: Kind, path: str, stop: Event) -> None:
        watch = self._watches[kind] = Watch(self._client, source, kind, self._tell, self._health, self._watch_seconds)
        end = self._recorded.known_until(source)
        # A deletion whose place was guessed stands just after the latest real write.
        watch.recorded_until = end.version - 1 if end else 0
        watch.path, watch.position = path, self._recorded.positions.get(kind.key)
        self._health.report(kind.key, STARTING)
        self._health.report(listing(kind), None if watch.position else STARTING)
        self._health.started(Thread(target=watch.run, args=[stop], name=kind.key, daemon=True))

    def _configure(self, source: SchedulerSource, configured: SchedulerConfigured) -> None:
        """What the flags leave open is taken from the scheduler's deployment."""
        scheduler, keeps_version = configured.name, True
        if not (configured.version and configured.options):
            try:
                found = deployed(self._client, scheduler, source, self._namespace)
            except QueuewhyError as error:
                found = Deployed(SchedulerConfigured(scheduler), [f"the scheduler's configuration ({error})"])
                is_passing = isinstance(error, ClusterError)
            else:
                is_passing = False
            for name in found.unread:
                self._warn_once(
                    f"Cannot get {name}. If it is in another namespace, pass --scheduler-namespace. "
                    "Otherwise allow that, or pass --scheduler-version and --scheduler-config."
                )
            configured = configured.or_else(found.configured.version, found.configured.options)
            if found.image is not None:
                self._had_image.add(scheduler)
                if not configured.version:
                    self._warn_once(
                        f"The image {found.image!r} names no version, so it is unknown. Pass --scheduler-version."
                    )
            # The scheduler may have been upgraded, and the old version's rules would give confident, wrong answers.
            keeps_version = is_passing or scheduler not in self._had_image
        self._tell(Reconfigured(configured, keeps_version))

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            _log.warning(message)
