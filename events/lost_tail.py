"""The events at the end of a local copy that the shared log no longer has, as after a failover of PostgreSQL."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from sqlite_utils import Database

from .cached import cached_property
from .chain import GENESIS, Entry
from .event import Event, StoredEvent
from .facts.recording import RecordingGap
from .log import EventLog
from .removal import StoredHash

if TYPE_CHECKING:  # psycopg is an extra, and slow to import.
    from .postgres import SavedPosition, SharedLog

_log = logging.getLogger("queuewhy")


def note_unwatched_write(db: Database, cluster: str) -> None:
    """What a watch wrote can be asked for again. What a command has just written may exist nowhere else."""
    db.conn.execute("INSERT OR REPLACE INTO unwatched_writes VALUES (?, ?)", [cluster, EventLog(db).position()])


def forget_unwatched_writes(db: Database, cluster: str) -> None:
    db.conn.execute("DELETE FROM unwatched_writes WHERE cluster = ?", [cluster])


class LostTail:
    """One cluster's local entries after the last that the shared log has too."""

    def __init__(self, db: Database, shared: "SharedLog", cluster: str) -> None:
        self._log, self._shared, self._cluster = EventLog(db), shared, cluster
        self._local_head = self._log.head(cluster)
        lost = list(takewhile(lambda numbered: not shared.holds(numbered[1]), self._log.newest_first(cluster)))
        self.count = len(lost)
        self._after = lost[-1][0] - 1 if lost else self._log.position()
        self._checkpoints = [checkpoint for _, entry in lost if (checkpoint := entry.checkpoint)]
        query = "SELECT coalesce(max(position), 0) FROM unwatched_writes WHERE cluster = ?"
        (last_unwatched,) = db.conn.execute(query, [cluster]).fetchone()
        self._unwatched = [entry for position, entry in lost if position <= last_unwatched]

    @property
    def has_unwatched_writes(self) -> bool:
        return bool(self._unwatched)

    @property
    def continues_log(self) -> bool:
        """False once another writer has appended to the shortened log."""
        if self._shared_head == self._log.head(self._cluster, until=self._after):
            return True
        # A removal in the tail may have taken out the very event at which the log now ends.
        is_listed = any(self._shared_head.hex() in checkpoint.hashes for checkpoint in self._checkpoints)
        return is_listed or any(entry.previous == self._shared_head for entry in self._entries())

    def put_back(self, positions: Sequence["SavedPosition"]) -> None:
        """The events keep their hashes, and what the tail had removed is removed again."""
        from .postgres import Continuation

        removed: list[StoredHash] = []
        if self._checkpoints:
            gone = (entry for _, entry in self._shared.entries(self._cluster) if not self._log.holds(entry))
            removed = [
                StoredHash(entry.cluster, entry.event.uid, entry.event.resource_version, entry.hash) for entry in gone
            ]
        continuation = Continuation(self._cluster, self._shared_head, self._local_head, self._entries)
        self._shared.write([continuation], positions, (lambda: removed) if removed else None)
        if self.count:
            _log.warning("%s They were put back from the local copy.", self._loss)

    def gaps(self) -> Iterator[Event]:
        """Once the tail is dropped, one for each stream that still lacks something that a command wrote."""
        missing = defaultdict[str, list[StoredEvent]](list)
        for entry in self._unwatched:
            if not entry.checkpoint and not self._is_recorded(entry.event):
                missing[entry.event.scheduler].append(entry.event)
        for scheduler, events in missing.items():
            versions = [event.resource_version for event in events]
            times = [event.time for event in events if event.time] or [0]
            gap = RecordingGap("events-lost", until=max(times), last_version=max(versions))
            subject = f"{gap.kind}:{scheduler}:{self._local_head.hex()}"
            yield Event(self._cluster, scheduler, subject, min(versions), 0, min(times), "inferred", False, gap)

    def report_dropped(self) -> None:
        """The old head is the evidence, should the cause have been no failover."""
        undone = " A pruning or an erasure was among them: run it again." if self._checkpoints else ""
        _log.warning(
            "%s The local copy has dropped them too. Its head was %s.%s", self._loss, self._local_head.hex(), undone
        )

    @property
    def _loss(self) -> str:
        return f"The shared log lacked the last events of the cluster {self._cluster!r} ({self.count:,})."

    @cached_property
    def _shared_head(self) -> bytes:
        return next((entry.hash for entry, _ in self._shared.heads() if entry.cluster == self._cluster), GENESIS)

    def _entries(self) -> Iterator[Entry]:
        return (entry for _, entry in self._log.entries(self._cluster, self._after))

    def _is_recorded(self, event: StoredEvent) -> bool:
        """The other writer may have seen the same write."""
        later = self._log.of_object(event.cluster, event.uid, event.resource_version)
        return any(stored.resource_version == event.resource_version for stored in later)
