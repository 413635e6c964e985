"""The one way to change a database: events, read models and the shared log move together."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sqlite_utils import Database

from ..events.database import Busy, busy, check_format, open_for_writing, path_of, transaction
from ..events.errors import Outage, QueuewhyError
from ..events.locks import WriterLock
from ..events.log import EventLog
from ..events.purging import purge_if_due
from ..events.removal import Removal
from ..events.replica import Pulled, Replica, copied_from, shared_log
from .project import catch_up, rebuild

_PATIENCE_SECONDS = 30  # as long as a silent leader keeps its lock
_PURGE_TIMEOUT_SECONDS = 20
_QUEUE_SECONDS = 1


class Writing:
    """A database that is open for writing. With a replica, it is the local copy of a shared log."""

    def __init__(self, db: Database, replica: Replica | None = None, lock: WriterLock | None = None) -> None:
        self.db = db
        self._replica, self._lock = replica, lock
        self._log = EventLog(db)

    @property
    def is_shared(self) -> bool:
        return self._replica is not None

    def follow(self) -> set[str]:
        """Brings the read models up to the end of the log, wherever that is kept. Gives the clusters that changed."""
        with transaction(self.db):
            pulled = self._replica.pull() if self._replica else Pulled()
            if pulled.events_were_removed:
                rebuild(self.db)
            else:
                catch_up(self.db, pulled.pruned)
        purge_if_due(self.db)
        return pulled.clusters

    def purge(self) -> None:
        """After an erasure, rids the file and the shared log of its bytes."""
        is_shared_log_purged = self._replica is None or self._replica.shared.purge(_PURGE_TIMEOUT_SECONDS)
        deadline = time.monotonic() + _PURGE_TIMEOUT_SECONDS
        while not (is_file_purged := purge_if_due(self.db)) and time.monotonic() < deadline:
            pass  # Each try waits for the readers.
        if not (is_file_purged and is_shared_log_purged):
            files = "PostgreSQL's" if is_file_purged else "the database's"
            raise Busy(
                f"The namespace is erased, but its bytes are still in {files} files, because another program is in "
                "the middle of a long transaction there. Run this again once that has ended."
            )

    @property
    def is_wanted(self) -> bool:
        """Whether another process is waiting for its turn to write."""
        return bool((self._lock and self._lock.is_wanted) or (self._replica and self._replica.shared.is_wanted()))

    def give_way(self) -> None:
        """Lets other processes write, until `has_file` and `leads`, or `take_lead`. Then `follow` them."""
        if self._replica:
            self._replica.give_way()
        if self._lock:
            self._lock.close()

    def has_file(self, patience: float) -> bool:
        """Waits for a turn at the local database. That comes before the lead, so two writers cannot deadlock."""
        if self._lock and not self._lock.is_held:
            if not self._lock.take_in_turn(patience):
                return False
            try:
                check_format(self.db, path_of(self.db))  # A newer release may have had a turn.
            except BaseException:
                self._lock.close()
                raise
        return True

    def leads(self, cluster: str, patience: float = 0) -> bool:
        """Tries to become a cluster's one writer. In a log that is not shared, it always is."""
        return self._replica is None or self._replica.lead(cluster, patience)

    def is_recorder(self, cluster: str) -> bool:
        """Tries to become the one service that records a cluster. It stays that while it gives way to a command."""
        return self._replica is None or self._replica.become_recorder(cluster)

    def resign(self) -> None:
        """Lets another service become the recorder."""
        if self._replica:
            self._replica.shared.close()

    def take_lead(self, *clusters: str, patience: float | None = None) -> None:
        """Waits to become the one writer of these clusters. With none, it only checks that it may write at all."""
        if self._replica is None and copied_from(self.db):
            raise QueuewhyError("This database is the local copy of a shared log. Name that with --log to write to it.")
        patience = _PATIENCE_SECONDS if patience is None else patience
        deadline = time.monotonic() + patience
        if not self.has_file(patience):
            raise busy(path_of(self.db))
        for cluster in sorted(clusters):
            while not self.leads(cluster, _QUEUE_SECONDS):
                if time.monotonic() > deadline:
                    raise Busy(
                        f"Another queuewhy is writing the cluster {cluster!r} in the shared log, and has not given "
                        "way. Try again later or, if it is of an older release, stop it first."
                    )

    @contextmanager
    def changes(
        self, watched: str | None = None, removal: Removal | None = None, unsent: Callable[[Outage], None] | None = None
    ) -> Generator[None]:
        """One transaction, at whose end the changes to the log are projected and sent to the shared log.

        `watched` names a cluster whose watch positions are saved within it, and `removal` is carried out within it.
        `unsent` is told of an outage. Unless it raises, the changes are committed to the local copy alone.
        """
        with transaction(self.db):
            start = self._log.position()
            yield
            needs_rebuild = removal is not None and not removal.only_prunes
            if not needs_rebuild:
                catch_up(self.db, removal.objects() if removal else None)
            try:
                if self._replica:
                    self._replica.push(start, watched, removal)
            except Outage as outage:
                if unsent is None:
                    raise
                unsent(outage)
            if needs_rebuild:  # It comes last, since a leader that is silent for so long loses its lead.
                rebuild(self.db)


@contextmanager
def open_writing(path: Path, log: str | None = None, asks_for_turn: bool = True) -> Generator[Writing]:
    """With the address of a shared `log`, the file is its local copy."""
    lock, patience = WriterLock(path), _PATIENCE_SECONDS if asks_for_turn else 0
    with closing(shared_log(log)) if log else nullcontext() as shared, open_for_writing(path, lock, patience) as db:
        yield Writing(db, Replica(db, shared) if shared else None, lock)
