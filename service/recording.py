"""The one writer. Events, read models and each watch's position are committed together."""

import logging
import sqlite3
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event

from sqlite_utils import Database

from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.heartbeat import Heartbeat, heartbeats, save_heartbeat
from ..events.log import EventLog, WatchPosition
from ..events.sources.recorder import Recorder
from ..events.sources.routing import Router
from ..events.sources.source import Source
from ..projector.history import BEHIND
from ..projector.writing import Writing
from .cluster.supervisor import Identified, Reconfigured, Recorded, listing
from .cluster.watch import Listed, News, Seen
from .health import Health
from .term import Item, Term

WRITER = "database"
_RETRY_SECONDS = 2
_FOLLOW_SECONDS = 0.3
_QUEUE_SECONDS = 1
_log = logging.getLogger("queuewhy")


class Writer:
    def __init__(self, cluster: str | None, health: Health, label_keys: Sequence[str] = ()) -> None:
        """With no cluster it only follows the shared log."""
        self._cluster, self._health = cluster, health
        self._router = Router(label_keys)
        self._recorders: Mapping[str, Recorder] = {}
        self._term: Term | None = None
        self._followed = 0.0
        self._is_leading: bool | None = None  # None until it has asked
        self._gave_way_at: dict[str, WatchPosition] | None = None  # the watches' positions, while a command writes
        self.is_resting = Event()  # Readers wait for that.
        self.is_resting.set()

    @property
    def lag(self) -> tuple[int, float]:
        term = self._term
        return term.lag if term else (0, 0)

    @property
    def is_giving_way(self) -> bool:
        """A command is writing. The watches go on, and what they see is recorded afterwards."""
        return self._gave_way_at is not None

    def watched_until(self, cluster: str | None) -> int | None:
        """For a cluster's answers. None leaves it to the heartbeat of whoever else records it."""
        term = self._term
        if WRITER in self._health.problems:
            return BEHIND
        if term is None or cluster != self._cluster:
            return None
        return int(time.time() - term.lag[1]) if term.is_current else BEHIND

    def run(self, writing: Writing, stop: Event, watch: Callable[[Term], None]) -> None:
        """A batch that cannot be written is kept and tried again, so a full disk loses nothing.

        `watch` starts the watches, each time that this has become the cluster's one writer.
        """
        while not stop.is_set():
            try:
                if not self._keep_up(writing):
                    continue
                if self._cluster and self._is_leading:
                    self._work(writing, self._cluster, watch)
                else:
                    stop.wait(_FOLLOW_SECONDS)
            except (sqlite3.Error, OSError, QueuewhyError) as error:
                self._recorders, self._followed = {}, 0  # They remember events that were rolled back.
                self._health.report(WRITER, f"Nothing can be recorded: {error}")
                writing.resign()  # A standby may be able to write, and has the pause to take over.
                stop.wait(_RETRY_SECONDS)
            else:
                self._health.report(WRITER, None)
        self._end_term()

    def _keep_up(self, writing: Writing) -> bool:
        """Gives way to a command that wants to write, and follows what others wrote. False while it waits in line."""
        if self._is_leading and time.monotonic() - self._followed < _FOLLOW_SECONDS:
            return True
        cluster, term = self._cluster, self._term
        if not (term and term.has_backlog) and writing.is_wanted:
            if self._gave_way_at is None:
                self._gave_way_at = self._positions(writing)
            writing.give_way()
        if not writing.has_file(_QUEUE_SECONDS):
            return False
        is_recorder = cluster is not None and writing.is_recorder(cluster)
        leads = cluster is not None and is_recorder and writing.leads(cluster, _QUEUE_SECONDS)
        if is_recorder and not leads and term:  # Its watches go on meanwhile.
            return False
        if writing.is_shared and cluster and leads != self._is_leading:
            _log.info("Recording %s." if leads else "Standing by: another queuewhy is recording %s.", cluster)
        self._is_leading = leads
        if not leads:
            self._end_term()
        if writing.is_shared or self._gave_way_at is not None:
            self._follow(writing)
        self._followed = time.monotonic()
        return True

    def _follow(self, writing: Writing) -> None:
        """The watches outlast a command's turn, but not another recorder's, nor a failover that cuts the log."""
        is_overtaken = self._cluster in writing.follow()
        if self._gave_way_at is not None:
            is_overtaken = self._gave_way_at != self._positions(writing)
            self._recorders, self._gave_way_at = {}, None
        if is_overtaken:
            self._end_term()

    def _positions(self, writing: Writing) -> dict[str, WatchPosition]:
        return EventLog(writing.db).positions(self._cluster) if self._cluster else {}

    def _end_term(self) -> None:
        if self._term:
            self._term.end()
        self._term, self._recorders = None, {}

    def _work(self, writing: Writing, cluster: str, watch: Callable[[Term], None]) -> None:
        log = EventLog(writing.db)
        if self._term is None:
            ends = {source: log.end(Stream(cluster, source)) for source in self._router.sources}
            self._term = Term(Recorded(log.positions(cluster), ends), self._health)
            try:
                watch(self._term)
            except BaseException:  # With no watches nothing would be wrong, and the heartbeat would lie.
                self._end_term()
                raise
        term = self._term
        batch = term.batch()
        if batch or term.due_heartbeat:
            with self._going_first(), writing.changes(watched=cluster):
                self._write(log, cluster, batch, term.recorded)
                _beat(writing.db, cluster, batch, term.due_heartbeat)
            term.committed()
            for item in batch:
                if isinstance(item, Listed):
                    term.health.report(listing(item.kind), None)

    @contextmanager
    def _going_first(self) -> Generator[None]:
        self.is_resting.clear()
        try:
            yield
        finally:
            self.is_resting.set()

    def _write(self, log: EventLog, cluster: str, batch: list[Item], recorded: Recorded) -> None:
        recorders = self._recorders = self._recorders or self._router.recorders(log, cluster)
        positions = log.positions(cluster)
        for item in batch:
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


def _beat(db: Database, cluster: str, batch: list[Item], heartbeat: Heartbeat | None) -> None:
    if heartbeat:
        save_heartbeat(db, cluster, heartbeat.time)
    elif any(isinstance(item, News) for item in batch) and cluster not in heartbeats(db):
        save_heartbeat(db, cluster, 0)  # With none at all, the cluster would pass for one that is only ingested.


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
    kind = listed.kind
    vanished = [uid for uid in recorder.undeleted(kind.first_fact, version) if uid not in listed.uids]
    for uid in vanished:
        recorder.record_absence(uid, version, (now, "inferred"))
    if known is None or known.version >= version:
        return
    # Workloads may have come and gone and left their list as it was. The other kinds will show whether they did.
    if vanished or listed.last_write > known.version or kind.is_short_lived:
        known = known._replace(time=min(known.time, listed.stalled_since or known.time))
        recorder.note_gap("not-watched", kind.name, known, listed.position, kind.kind, listed.last_write)
