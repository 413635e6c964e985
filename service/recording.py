"""The one writer. Events, read models and each watch's position are committed together."""

import logging
import queue
import sqlite3
import time
from threading import Event

from sqlite_utils import Database

from ..events.database import transaction
from ..events.errors import QueuewhyError
from ..events.log import EventLog, Position
from ..events.queue_facts import SchedulerConfigured
from ..events.sources.recorder import Recorder
from ..projector.project import catch_up
from .cluster.watch import Listed, Listing, News, Seen
from .health import Health

WRITER = "database"
_WAITING = 5_000  # With more than this, the watches wait.
_BATCH = 2_000
_GATHER_SECONDS = 0.05
_RETRY_SECONDS = 2
_log = logging.getLogger("queuewhy")

Item = News | SchedulerConfigured


class Writer:
    def __init__(self, cluster: str, health: Health) -> None:
        self._cluster, self._health = cluster, health
        self._inbox: queue.Queue[tuple[float, Item]] = queue.Queue(_WAITING)
        self._batch: list[tuple[float, Item]] = []
        self._recorder: Recorder | None = None
        self._history_ends: Position | None = None

    def tell(self, item: Item) -> None:
        self._inbox.put((time.time(), item))

    @property
    def lag(self) -> tuple[int, float]:
        """How much has arrived and is not committed yet, and for how many seconds the oldest has waited."""
        batch = self._batch
        return len(batch) + self._inbox.qsize(), time.time() - batch[0][0] if batch else 0

    def run(self, db: Database, stop: Event) -> None:
        """A batch that cannot be written is kept and tried again, so a full disk loses nothing."""
        self._history_ends = EventLog(db).end(self._cluster)
        while not stop.is_set():
            self._batch = self._batch or self._gather(stop)
            try:
                if self._batch:
                    self._write(db)
            except (sqlite3.Error, OSError, QueuewhyError) as error:
                self._recorder = None  # It remembers events that were rolled back.
                self._health.report(WRITER, f"Nothing can be recorded: {error}")
                stop.wait(_RETRY_SECONDS)
            else:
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
            recorder = self._recorder = self._recorder or Recorder(EventLog(db), self._cluster)
            positions = recorder.log.positions(self._cluster)
            for _, item in self._batch:
                if isinstance(item, SchedulerConfigured):
                    recorder.configure(item, now=int(time.time()))
                elif isinstance(item, Listing):
                    self._check_same_cluster(item)
                elif isinstance(item, Listed):
                    self._settle(recorder, item, positions.get(item.kind.name, self._history_ends))
                    positions[item.kind.name] = Position(item.version, item.time)
                else:
                    self._record(recorder, item)
                    if item.version is not None:
                        positions[item.kind.name] = Position(item.version, item.time)
            recorder.flush()
            recorder.log.save_positions(self._cluster, positions)
            catch_up(db)

    def _check_same_cluster(self, listing: Listing) -> None:
        # A deletion whose place was guessed stands just after the latest real write.
        if self._history_ends and self._history_ends.version > listing.version + 1:
            raise QueuewhyError(
                f"the history recorded as {self._cluster!r} goes further than this cluster's, so it is of another "
                "cluster, or etcd was restored. Record under a new name with --cluster."
            )

    def _record(self, recorder: Recorder, seen: Seen) -> None:
        try:
            if seen.problem:
                raise ValueError(seen.problem)
            if seen.sighting:
                recorder.record(seen.sighting)
        except ValueError as error:
            _log.warning("One of the %s cannot be read: %r", seen.kind.name, str(error))
            here = Position(seen.version or recorder.last_version, seen.time)
            recorder.note_gap("unreadable-records", seen.kind.name, here, here)

    def _settle(self, recorder: Recorder, listed: Listed, known: Position | None) -> None:
        recorder.flush()
        for uid in recorder.log.undeleted(self._cluster, listed.kind.first_fact, listed.version):
            if uid not in listed.uids:
                recorder.record_absence(uid, listed.version, (listed.time, "inferred"))
        if known and known.version < listed.version:
            recorder.note_gap("not-watched", listed.kind.name, known, Position(listed.version, listed.time))
