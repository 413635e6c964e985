"""Keeps a local database in step with the shared log. The local one is a copy, and can be thrown away."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from sqlite_utils import Database

from .chain import Entry
from .errors import QueuewhyError
from .log import EventLog
from .removal import Removal

if TYPE_CHECKING:  # psycopg is an extra, and slow to import.
    from .postgres import SharedLog


def shared_log(address: str) -> "SharedLog":
    if not address.startswith(("postgresql://", "postgres://")):
        raise QueuewhyError("--log takes an address like postgresql://USER@HOST/DATABASE. A file is named with --db.")
    try:
        from .postgres import SharedLog
    except ImportError:
        raise QueuewhyError("--log needs psycopg. Install queuewhy with its extra, as queuewhy[postgres].") from None
    return SharedLog(address)


def copied_from(db: Database) -> str | None:
    """The identity of the shared log that a database is the copy of, if it is one."""
    return next((identity for (identity,) in db.conn.execute("SELECT id FROM shared_log")), None)


class Replica:
    """Pulls and pushes join the caller's local transaction. The shared log commits first."""

    def __init__(self, db: Database, shared: "SharedLog") -> None:
        self.shared = shared
        self._db = db
        self._log = EventLog(db)
        self._is_bound = False

    def pull(self) -> bool:
        """Copies what the local database lacks. Returns whether events were removed, which calls for a rebuild."""
        self._bind()
        positions = self.shared.positions()  # These are read first, so that they cannot be ahead of the events.
        events_were_removed = False
        for head in self.shared.heads():
            if self._log.holds(head.entry):
                continue
            cluster = head.entry.cluster
            if head.checkpoint_count > self._log.checkpoint_count(cluster):
                self._copy_afresh(cluster)
                events_were_removed = True
            else:
                self._copy_tail(cluster)
        for cluster, kind, position in positions:
            self._log.save_positions(cluster, {kind: position})
        return events_were_removed

    def push(self, after: int, watched_cluster: str | None = None, removal: Removal | None = None) -> None:
        """Sends what was appended after a position, where a cluster's watches stand, and what a removal took out."""
        from .postgres import Continuation, SavedPosition

        clusters = {stream.cluster for stream in self._log.streams(after)}
        continuations = [
            Continuation(cluster, self._log.head(cluster), partial(self._local_entries, cluster, after))
            for cluster in clusters
        ]
        positions: list[SavedPosition] = []
        if watched_cluster:
            by_kind = self._log.positions(watched_cluster)
            positions = [SavedPosition(watched_cluster, kind, position) for kind, position in by_kind.items()]
        if continuations or positions:
            self.shared.write(continuations, positions, removal.hashes if removal else None)

    def _local_entries(self, cluster: str, after: int) -> Iterator[Entry]:
        return (entry for _, entry in self._log.entries(cluster, after))

    def _copy_tail(self, cluster: str) -> None:
        entries = self.shared.entries(cluster, after=self._log.last_entry(cluster))
        self._log.extend(_unbroken(entries, self._log.head(cluster)))

    def _copy_afresh(self, cluster: str) -> None:
        """A checkpoint need not say which events went, so the cluster's whole chain is copied again."""
        self._log.delete_where("cluster = ?", cluster)
        self._log.extend(entry for _, entry in self.shared.entries(cluster))
        if not self._log.verify(cluster=cluster).ok:
            raise _broken(cluster)

    def _bind(self) -> None:
        """Makes an empty database the copy of this shared log, and refuses one that holds any other log."""
        source = copied_from(self._db)
        if self._is_bound and source:  # The source is gone again if the transaction that noted it was rolled back.
            return
        if source is None and self._log.position():
            raise QueuewhyError(
                "This database has a log of its own, and was left as it is. Name a new file for the local copy with "
                "--db. To move its log, use `queuewhy log export` and `queuewhy log load`."
            )
        identity = self.shared.identity()
        if source is None:
            self._db.conn.execute("INSERT INTO shared_log VALUES (?)", [identity])
        elif source != identity:
            raise QueuewhyError("This database is the copy of another shared log. Name a new file with --db.")
        self._is_bound = True


def _unbroken(entries: Iterable[tuple[int, Entry]], head: bytes) -> Iterator[Entry]:
    """Passes on entries that are intact, and that continue from a head without a hole."""
    for _, entry in entries:
        if entry.previous != head or not entry.is_intact:
            raise _broken(entry.cluster)
        head = entry.hash
        yield entry


def _broken(cluster: str) -> QueuewhyError:
    return QueuewhyError(f"The shared log's chain for the cluster {cluster!r} is broken. Run `queuewhy log verify`.")
