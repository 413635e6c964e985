"""The one writer. Events, read models and each watch's position are committed together."""

import logging
import queue
import sqlite3
import time
from threading import Event

from sqlite_utils import Database

from ..events.database import transaction
from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.log import EventLog, Position
from ..events.queue_facts import SchedulerConfigured
from ..events.sources.recorder import Recorder
from ..events.sources.schedulers import SOURCES
from ..projector.project import catch_up
from .cluster.supervisor import Identified, Recorded, listing
from .cluster.watch import Listed, News, Seen
from .health import Health

WRITER = "database"
_WAITING = 5_000  # With more than this, the watches wait.
_BATCH = 2_000
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 2
_log = logging.getLogger("queuewhy")

Item = News | SchedulerConfigured | Identified


class Writer:
    def __init__(self, cluster: str, health: Health) -> None:
        self._cluster, self._health = cluster, health
        self._inbox: queue.Queue[tuple[float, Item]] = queue.Queue(_WAITING)
        self._batch: list[tuple[float, Item]] = []
        self._recorders: dict[str, Recorder] = {}
        self._ends: dict[str, Position | None] = {}

    def recorded(self, db: Database) -> Recorded:
        log = EventLog(db)
        self._ends = {name: log.end(Stream(self._cluster, name)) for name in SOURCES}
        return Recorded(log.positions(self._cluster), self._ends)

    def tell(self, item: Item) -> None:
        self._inbox.put((time.time(), item))

    @property
    def lag(self) -> tuple[int, float]:
        """How much has arrived and is not committed yet, and for how many seconds the oldest has waited."""
        batch = self._batch
        return len(batch) + self._inbox.qsize(), time.time() - batch[0][0] if batch else 0

    def run(self, db: Database, stop: Event) -> None:
        """A batch that cannot be written is kept and tried again, so a full disk loses nothing."""
        while not stop.is_set():
            self._batch = self._batch or self._gather(stop)
            try:
                if self._batch:
                    self._write(db)
            except (sqlite3.Error, OSError, QueuewhyError) as error:
                self._recorders = {}  # They remember events that were rolled back.
                self._health.report(WRITER, f"Nothing can be recorded: {error}")
                stop.wait(_RETRY_SECONDS)
            else:
                for item in (item for _, item in self._batch if isinstance(item, Listed)):
                    self._health.report(listing(item.kind), None)
                self._batch = []
                self._health.report(WRITER, None)

    def _gather(self, stop: Event) -> list[tuple[float, Item]]:
        try:
            first = self._inbox.get(timeout=0.2)
        except queue.Empty:
            return []
        stop.wait(_GATHER_SECONDS if self._inbox.qsize() < _BATCH else 0)
        return [first, *(self._inbox.get() for _ in range(min(_BATCH, self._inbox.qsize())))]

    def _write(self, db: Database) -> None:
        with transaction(db):
            log = EventLog(db)
            recorders = self._recorders = self._recorders or {
                n: Recorder(log, self._cluster, s) for n, s in SOURCES.items()
            }
            positions = log.positions(self._cluster)
            for _, item in self._batch:
                if isinstance(item, SchedulerConfigured):
                    recorders[item.name].configure(item, now=int(time.time()))
                elif isinstance(item, Identified):
                    positions[item.key] = Position(0, 0)
                elif isinstance(item, Listed):
                    _settle(recorders[item.scheduler], item, positions.get(item.kind.name, self._ends[item.scheduler]))
                    positions[item.kind.name] = item.position
                else:
                    _record(recorders[item.scheduler], item)
                    if item.version is not None:
                        positions[item.kind.name] = Position(item.version, item.time)
            for recorder in recorders.values():
                recorder.flush()
            log.save_positions(self._cluster, positions)
            catch_up(db)


def _record(recorder: Recorder, seen: Seen) -> None:
    try:
        if seen.problem:
            raise ValueError(seen.problem)
        if seen.sighting:
            recorder.record(seen.sighting)
    except ValueError as error:
        metadata = seen.sighting.object.metadata if seen.sighting else None
        name = f"{metadata.namespace}/{metadata.name}" if metadata else "one"
        _log.warning("Of the %s, %s cannot be read: %s", seen.kind.name, name, error)
        here = Position(seen.version or recorder.last_version, seen.time)
        recorder.note_gap("unreadable-records", seen.kind.name, here, here)


def _settle(recorder: Recorder, listed: Listed, known: Position | None) -> None:
    version, now = listed.position
    for uid in recorder.undeleted(listed.kind.first_fact, version):
        if uid not in listed.uids:
            recorder.record_absence(uid, version, (now, "inferred"))
    if known and known.version < version:
        recorder.note_gap("not-watched", listed.kind.name, known, listed.position)
