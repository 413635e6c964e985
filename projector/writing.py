"""The one way to change a database: events, read models and the shared log move together."""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sqlite_utils import Database

from ..events.database import Busy, is_current, open_for_reading, open_for_writing, transaction
from ..events.errors import QueuewhyError
from ..events.log import EventLog
from ..events.replica import Replica, copied_from, shared_log
from .project import catch_up, rebuild
from .schema import projected_position

_PATIENCE_SECONDS = 30


class Writing:
    def __init__(self, db: Database, replica: Replica | None = None) -> None:
        self.db, self._replica = db, replica
        self._log, self._pushed = EventLog(db), 0

    @property
    def is_shared(self) -> bool:
        return self._replica is not None

    def follow(self) -> None:
        """Brings the read models up to the end of the log, wherever that is kept."""
        with transaction(self.db):
            (rebuild if self._replica and self._replica.pull() else catch_up)(self.db)

    def leads(self, cluster: str) -> bool:
        return self._replica is None or self._replica.shared.lead(cluster)

    def take_lead(self, *clusters: str) -> None:
        if self._replica is None and copied_from(self.db):
            raise QueuewhyError("This database is the local copy of a shared log. Name that with --log to write to it.")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for cluster in sorted(clusters):
            while not self.leads(cluster):
                if time.monotonic() > deadline:
                    raise Busy(
                        f"Another queuewhy is recording the cluster {cluster!r} in the shared log. Stop it first."
                    )
                time.sleep(0.2)

    @contextmanager
    def changes(
        self, watched: str | None = None, pruned: Callable[[], Iterable[bytes]] | None = None
    ) -> Generator[None]:
        """One transaction. `watched` is a cluster whose watches move on, and `pruned` gives the hashes that go."""
        with transaction(self.db):
            self._pushed = self._log.position()
            yield
            self._finish(watched, pruned)

    def commit(self) -> None:
        """Ends the transaction, and begins another."""
        self._finish(None, None)
        self.db.conn.commit()
        self.db.conn.execute("BEGIN IMMEDIATE")

    def _finish(self, watched: str | None, pruned: Callable[[], Iterable[bytes]] | None) -> None:
        (rebuild if pruned else catch_up)(self.db)
        if self._replica:
            self._replica.push(self._pushed, watched, pruned)
        self._pushed = self._log.position()


@contextmanager
def open_writing(path: Path, log: str | None = None) -> Generator[Writing]:
    with closing(shared_log(log)) if log else nullcontext() as shared, open_for_writing(path) as db:
        yield Writing(db, shared and Replica(db, shared))


def refresh(path: Path, log: str | None = None) -> None:
    """Makes a database ready to be asked: migrated, projected by this release, and up to the end of the shared log."""
    if log:
        try:
            with open_writing(path, log) as writing:
                writing.follow()
        except Busy:  # If the writer follows the same log, it keeps the copy fresh.
            with closing(open_for_reading(path)) as db, closing(shared_log(log)) as shared:
                if not is_current(db) or copied_from(db) != shared.identity():
                    raise
    with closing(open_for_reading(path)) as db:
        if is_current(db) and projected_position(db) is not None:
            return
    with open_writing(path) as writing:
        writing.follow()
