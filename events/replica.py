"""Keeps a local database in step with the shared log. The local one is a copy, and can be thrown away."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from sqlite_utils import Database

from .chain import GENESIS, Entry, link
from .errors import QueuewhyError
from .log import EventLog

if TYPE_CHECKING:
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
    return next((identity for (identity,) in db.conn.execute("SELECT id FROM shared_log")), None)


class Replica:
    """Pulls and pushes join the caller's local transaction. The shared log commits first."""

    def __init__(self, db: Database, shared: "SharedLog") -> None:
        self._db, self._log, self.shared = db, EventLog(db), shared
        self._is_bound = False

    def pull(self) -> bool:
        """Whether events were removed, so that the read models have to be rebuilt."""
        self._bind()
        log, was_pruned = self._log, False
        positions = self.shared.positions()  # These come first, so that they cannot be ahead of the events.
        for cluster, head in self.shared.heads().items():
            if log.hash_of(head.last) == head.last.hash:
                continue
            if is_anew := head.prunings > log.prunings(cluster):
                log.remove("cluster = ?", cluster)
            last = log.last(cluster)
            log.extend(_following(self.shared.entries(cluster, last), last, is_anew))
            if is_anew and not log.verify(cluster=cluster).ok:
                raise _broken(cluster)
            was_pruned |= is_anew
        for cluster, kind, position in positions:
            log.save_positions(cluster, {kind: position})
        return was_pruned

    def push(self, after: int, cluster: str | None, pruned: Callable[[], Iterable[bytes]] | None = None) -> None:
        """What was appended after a position, and where the watches of `cluster` stand."""
        log = self._log

        def entries(name: str) -> Iterator[Entry]:
            return (entry for _, entry in log.entries(name, after))

        news = {name: (log.head(name), partial(entries, name)) for name, _ in log.streams(after)}
        positions = [(cluster, *each) for each in log.positions(cluster).items()] if cluster else []
        if news or positions:
            self.shared.extend(news, positions, pruned)

    def _bind(self) -> None:
        known = copied_from(self._db)
        if self._is_bound and known:
            return
        if known is None and self._log.position():
            raise QueuewhyError(
                "This database has a log of its own, and was left as it is. Name a new file for the local copy with "
                "--db. To move its log, use `queuewhy log export` and `queuewhy log load`."
            )
        if known not in (None, identity := self.shared.identity()):
            raise QueuewhyError("This database is the copy of another shared log. Name a new file with --db.")
        if known is None:
            self._db.conn.execute("INSERT INTO shared_log VALUES (?)", [identity])
        self._is_bound = True


def _following(entries: Iterator[tuple[int, Entry]], last: Entry | None, has_holes: bool) -> Iterator[Entry]:
    head = last.hash if last else GENESIS
    for _, entry in entries:
        if link(entry.previous if has_holes else head, entry.row) != entry.hash:
            raise _broken(entry.cluster)
        head = entry.hash
        yield entry


def _broken(cluster: str) -> QueuewhyError:
    return QueuewhyError(f"The shared log's chain for the cluster {cluster!r} is broken. Run `queuewhy log verify`.")
