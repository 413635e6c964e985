"""The one way to change a database: events, read models and the shared log move together."""

import time
from collections.abc import Generator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sqlite_utils import Database

from ..events.database import Busy, commit_and_continue, open_for_writing, transaction
from ..events.errors import QueuewhyError
from ..events.log import EventLog
from ..events.purging import purge_if_due
from ..events.removal import Removal
from ..events.replica import Pulled, Replica, copied_from, shared_log
from .project import catch_up, rebuild

_LEAD_TIMEOUT_SECONDS = 30  # as long as a silent leader keeps its lock
_PURGE_TIMEOUT_SECONDS = 20
_LEAD_RETRY_SECONDS = 0.2


class Writing:
    """A database that is open for writing. With a replica, it is the local copy of a shared log."""

    def __init__(self, db: Database, replica: Replica | None = None) -> None:
        self.db = db
        self._replica = replica
        self._log = EventLog(db)
        self._pushed_position = 0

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

    def leads(self, cluster: str) -> bool:
        """Tries to become a cluster's one writer. In a log that is not shared, it always is."""
        return self._replica is None or self._replica.lead(cluster)

    def resign(self) -> None:
        """Lets another process become the writer."""
        if self._replica:
            self._replica.shared.close()

    def take_lead(self, *clusters: str) -> None:
        """Waits to become the one writer of these clusters. With none, it only checks that it may write at all."""
        if self._replica is None and copied_from(self.db):
            raise QueuewhyError("This database is the local copy of a shared log. Name that with --log to write to it.")
        deadline = time.monotonic() + _LEAD_TIMEOUT_SECONDS
        for cluster in sorted(clusters):
            while not self.leads(cluster):
                if time.monotonic() > deadline:
                    raise Busy(
                        f"Another queuewhy is recording the cluster {cluster!r} in the shared log. Stop it first."
                    )
                time.sleep(_LEAD_RETRY_SECONDS)

    @contextmanager
    def changes(self, watched: str | None = None, removal: Removal | None = None) -> Generator[None]:
        """One transaction, at whose end the changes to the log are projected and sent to the shared log.

        `watched` names a cluster whose watch positions are saved within it, and `removal` is carried out within it.
        """
        with transaction(self.db):
            self._pushed_position = self._log.position()
            yield
            self._publish(watched, removal)

    def commit(self) -> None:
        """Within `changes`, commits what was appended so far, so that a long file does not need one transaction."""
        self._publish()
        commit_and_continue(self.db)

    def _publish(self, watched: str | None = None, removal: Removal | None = None) -> None:
        needs_rebuild = removal is not None and not removal.only_prunes
        if not needs_rebuild:
            catch_up(self.db, removal.objects() if removal else None)
        if self._replica:
            self._replica.push(self._pushed_position, watched, removal)
        if needs_rebuild:  # It comes last, since a leader that is silent for so long loses its lead.
            rebuild(self.db)
        self._pushed_position = self._log.position()


@contextmanager
def open_writing(path: Path, log: str | None = None) -> Generator[Writing]:
    """With the address of a shared `log`, the file is its local copy."""
    with closing(shared_log(log)) if log else nullcontext() as shared, open_for_writing(path) as db:
        replica = Replica(db, shared) if shared else None
        yield Writing(db, replica)
