"""The one writer. Events, read models and each watch's position are committed together."""

import logging
import queue
import sqlite3
import time
from collections.abc import Callable, Sequence
from threading import Event

from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.log import EventLog, WatchPosition
from ..events.sources.recorder import Recorder
from ..events.sources.routing import Router
from ..events.sources.source import Source
from ..projector.writing import Writing
from .cluster.supervisor import Identified, Reconfigured, Recorded, listing
from .cluster.watch import Listed, News, Seen
from .health import Health

WRITER = "database"
_WAITING = 5_000  # With more than this, the watches wait.
_BATCH = 2_000
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 2
_FOLLOW_SECONDS = 0.3
_log = logging.getLogger("queuewhy")

Item = News | Reconfigured | Identified


class Writer:
    def __init__(self, cluster: str | None, health: Health, label_keys: Sequence[str] = ()) -> None:
        """With no cluster it only follows the shared log."""
        self._cluster, self._health = cluster, health
        self._inbox: queue.Queue[tuple[float, Item]] = queue.Queue(_WAITING)
        self._batch: list[tuple[float, Item]] = []
        self._router = Router(label_keys)
        self._recorders: dict[str, Recorder] = {}
        self._recorded: Recorded | None = None
        self._followed = 0.0
        self.is_leading = False

    def tell(self, item: Item) -> None:
        self._inbox.put((time.time(), item))

    @property
    def lag(self) -> tuple[int, float]:
        """How much has arrived and is not committed yet, and for how many seconds the oldest has waited."""
        batch = self._batch
        return len(batch) + self._inbox.qsize(), time.time() - batch[0][0] if batch else 0

    def run(self, writing: Writing, stop: Event, watch: Callable[[Recorded], None]) -> None:
        """A batch that cannot be written is kept and tried again, so a full disk loses nothing.

        `watch` starts the watches, once this is the cluster's one writer.
        """
        while not stop.is_set():
            try:
                self._keep_up(writing)
                if self._cluster and self.is_leading:
                    self._work(writing, self._cluster, stop, watch)
                else:
                    stop.wait(_FOLLOW_SECONDS)
            except (sqlite3.Error, OSError, QueuewhyError) as error:
                self._recorders, self._followed = {}, 0  # They remember events that were rolled back.
                self._health.report(WRITER, f"Nothing can be recorded: {error}")
                stop.wait(_RETRY_SECONDS)
            else:
                self._health.report(WRITER, None)

    def _keep_up(self, writing: Writing) -> None:
        if self.is_leading and (not writing.is_shared or time.monotonic() - self._followed < _FOLLOW_SECONDS):
            return
        log, cluster = EventLog(writing.db), self._cluster
        leads, position = cluster is not None and writing.leads(cluster), log.position()
        writing.follow()
        if position != log.position() and (position > log.position() or cluster in dict(log.streams(position))):
            self._recorders = {}
        if writing.is_shared and cluster and (leads != self.is_leading or not self._followed):
            _log.info("Recording %s." if leads else "Standing by: another queuewhy is recording %s.", cluster)
        self.is_leading, self._followed = leads, time.monotonic()

    def _work(self, writing: Writing, cluster: str, stop: Event, watch: Callable[[Recorded], None]) -> None:
        if self._recorded is None:
            log = EventLog(writing.db)
            ends = {source: log.end(Stream(cluster, source)) for source in self._router.sources}
            recorded = Recorded(log.positions(cluster), ends)
            watch(recorded)
            self._recorded = recorded
        self._batch = self._batch or self._gather(stop)
        if self._batch:
            with writing.changes(watched=cluster):
                self._write(EventLog(writing.db), cluster, self._recorded)
            for item in (item for _, item in self._batch if isinstance(item, Listed)):
                self._health.report(listing(item.kind), None)
            self._batch = []

    def _gather(self, stop: Event) -> list[tuple[float, Item]]:
        try:
            first = self._inbox.get(timeout=0.2)
        except queue.Empty:
            return []
        stop.wait(_GATHER_SECONDS if self._inbox.qsize() < _BATCH else 0)
        return [first, *(self._inbox.get() for _ in range(min(_BATCH, self._inbox.qsize())))]

    def _write(self, log: EventLog, cluster: str, recorded: Recorded) -> None:
        recorders = self._recorders = self._recorders or self._router.recorders(log, cluster)
        positions = log.positions(cluster)
        for _, item in self._batch:
            if isinstance(item, Reconfigured):
                recorders[item.configured.name].configure(item.configured, int(time.time()), item.keeps_version)
            elif isinstance(item, Identified):
                positions[item.key] = WatchPosition(0, 0)
            elif isinstance(item, Listed):
                if item.kind.facts:  # Events expire, so a list of them proves nothing by what it leaves out.
                    known_until = positions.get(item.kind.key, recorded.known_until(item.source))
                    _settle(recorders[item.source], item, known_until)
                positions[item.kind.key] = item.position
            else:
                _record(self._router.sources[item.source], recorders[item.source], item)
                if item.version is not None:
                    reached = WatchPosition(item.version, item.time)
                    positions[item.kind.key] = max(reached, positions.get(item.kind.key, reached))
        for recorder in recorders.values():
            recorder.flush()
        log.save_positions(cluster, positions)


def _record(source: Source, recorder: Recorder, seen: Seen) -> None:
    try:
        if seen.problem:
            raise ValueError(seen.problem)
        if seen.sighting:
            source.record(seen.sighting, recorder)
    except ValueError as error:
        metadata = seen.sighting.object.metadata if seen.sighting else None
        name = f"{metadata.namespace}/{metadata.name}" if metadata else "one"
        _log.warning("Of the %s, %s cannot be read: %s", seen.kind.name, name, error)
        if seen.kind.facts:  # A tenant can write Events, and must not be able to put gaps in everyone's answers.
            here = WatchPosition(seen.version or recorder.extent.last_version, seen.time)
            until = here._replace(time=int(time.time()))
            recorder.note_gap("unreadable-records", seen.kind.name, here, until, seen.kind.kind)


def _settle(recorder: Recorder, listed: Listed, known: WatchPosition | None) -> None:
    """What a list leaves out is gone, and the time since the kind was last `known` went unwatched."""
    version, now = listed.position
    for uid in recorder.undeleted(listed.kind.first_fact, version):
        if uid not in listed.uids:
            recorder.record_absence(uid, version, (now, "inferred"))
    if known and known.version < version:
        known = known._replace(time=min(known.time, listed.stalled_since or known.time))
        recorder.note_gap("not-watched", listed.kind.name, known, listed.position, listed.kind.kind)
