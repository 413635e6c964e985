"""Keeps a local database in step with the shared log. The local one is a copy, and can be thrown away."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from sqlite_utils import Database

from .chain import Entry
from .database import Busy
from .errors import Diverged, QueuewhyError
from .facts.erasure import Erased
from .facts.recording import Pruned
from .log import EventLog
from .lost_tail import LostTail, forget_unwatched_writes, note_unwatched_write
from .purging import note_purge_due
from .removal import Removal, Removed

if TYPE_CHECKING:  # psycopg is an extra, and slow to import.
    from .postgres import Continuation, SavedPosition, SharedLog


_LONGEST_PRUNING_TAIL = 100_000  # A copy that lacks more than this is made afresh.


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


@dataclass
class Pulled:
    clusters: set[str] = field(default_factory=set[str])  # those whose local events changed
    pruned: dict[str, Removed] = field(default_factory=dict[str, Removed])  # by cluster
    events_were_removed: bool = False  # in any other way, which calls for a rebuild


class Replica:
    """Pulls and pushes join the caller's local transaction. The shared log commits first.

    The copy may yet be ahead, if PostgreSQL has failed over to a server that lacked the last commits. A writer then
    puts the lost tail back. Any other copy drops it, and so does a writer whom another has forestalled.
    """

    def __init__(self, db: Database, shared: "SharedLog") -> None:
        self.shared = shared
        self._db = db
        self._log = EventLog(db)
        self._clusters_to_lead: set[str] = set()
        self._agreed_heads: dict[str, bytes] = {}  # This saves searching for a quiet cluster's last event each time.

    def lead(self, cluster: str, patience: float = 0) -> bool:
        self._clusters_to_lead.add(cluster)
        return self.shared.lead(cluster, patience)

    def give_way(self) -> None:
        while self._clusters_to_lead:
            self.shared.resign(self._clusters_to_lead.pop())

    def become_recorder(self, cluster: str) -> bool:
        if not (is_recorder := self.shared.become_recorder(cluster)):
            self.give_way()  # It may have taken the lead again on a new connection.
        return is_recorder

    def pull(self) -> Pulled:
        """Makes the copy and the log agree."""
        self._bind()
        pulled = Pulled()
        for cluster in self._copy(pulled):
            if not self._put_back(cluster):
                self._drop_tail(cluster)
                pulled.clusters.add(cluster)
                pulled.events_were_removed = True
        return pulled

    def push(self, after: int, watched_cluster: str | None = None, removal: Removal | None = None) -> None:
        """Sends what was appended after a position, where a cluster's watches stand, and what a removal took out."""
        clusters = {stream.cluster for stream in self._log.streams(after)}
        if not (removal and removal.only_prunes):  # A pruning that is lost takes no history with it.
            for cluster in clusters - {watched_cluster}:
                note_unwatched_write(self._db, cluster)
        if watched_cluster:  # Its chain is checked even so: a position must not pass over events that the log has lost.
            clusters.add(watched_cluster)
            if not self.lead(watched_cluster):  # The lock went with a connection.
                raise Busy(f"Another queuewhy has taken over the recording of the cluster {watched_cluster!r}.")
        if not clusters:
            return
        continuations = [self._continuation(cluster, after, removal) for cluster in clusters]
        positions = self._local_positions(watched_cluster) if watched_cluster else []
        try:
            self.shared.write(continuations, positions, removal.hashes if removal else None)
        except Diverged:
            # After a failover the log ends before these continuations. Otherwise another writer came between.
            first_entries = (next(continuation.entries(), None) for continuation in continuations)
            if any(map(self.shared.holds, filter(None, first_entries))) or not all(map(self._put_back, clusters)):
                raise

    def _copy(self, pulled: Pulled) -> list[str]:
        """Copies what the local database lacks, and gives the clusters of which it has a tail that the log lacks."""
        with self.shared.snapshot():
            if not self.shared.is_identified_by(copied_from(self._db)):  # The address may lead elsewhere by now.
                raise QueuewhyError("This database is the copy of another shared log. Name a new file with --db.")
            heads = {head.entry.cluster: head for head in self.shared.heads()}
            lost_tails = [cluster for cluster in self._log.clusters() if cluster not in heads]
            for cluster, head in heads.items():
                if self._agrees(head.entry):
                    continue
                last_entry = self._log.last_entry(cluster)
                if head.checkpoint_count > self._log.checkpoint_count(cluster):
                    is_behind = last_entry and self.shared.holds(last_entry)
                    if not (last_entry and is_behind and self._copy_pruning(cluster, last_entry, pulled)):
                        self._copy_afresh(cluster)
                        pulled.events_were_removed = True
                elif last_entry is None or self.shared.holds(last_entry):
                    self._copy_tail(cluster)
                else:
                    lost_tails.append(cluster)
                    continue
                pulled.clusters.add(cluster)
            saved = self.shared.positions()
            for cluster in {row.cluster for row in saved}.union(heads).difference(lost_tails):
                self._copy_positions(cluster, saved)
        return lost_tails

    def _agrees(self, head: Entry) -> bool:
        """Whether the local chain ends at the same entry."""
        agreed_before = self._agreed_heads.pop(head.cluster, None) == head.hash
        if self._log.holds(head) and (agreed_before or self._log.head(head.cluster) == head.hash):
            self._agreed_heads[head.cluster] = head.hash
        return head.cluster in self._agreed_heads

    def _put_back(self, cluster: str) -> bool:
        """Gives the log what it has lost of a cluster, if this is a writer and no other has gone on without it."""
        tail = LostTail(self._db, self.shared, cluster)
        if not (cluster in self._clusters_to_lead or tail.has_unwatched_writes) or not tail.continues_log:
            return False
        if not self.shared.lead(cluster):
            return False
        tail.put_back(self._local_positions(cluster))
        if cluster not in self._clusters_to_lead:
            self.shared.resign(cluster)
        return True

    def _drop_tail(self, cluster: str) -> None:
        """The watches' positions go back too, so the recorder asks the API server again, or else records a gap."""
        with self.shared.snapshot():
            tail = LostTail(self._db, self.shared, cluster)
            self._copy_afresh(cluster)
            self._copy_positions(cluster, self.shared.positions())
        position = self._log.position()
        self._log.append(tail.gaps())
        self.push(position)
        if tail.count:  # A writer may have put it back in the meantime.
            tail.report_dropped()

    def _continuation(self, cluster: str, after: int, removal: Removal | None) -> "Continuation":
        from .postgres import Continuation

        self._agreed_heads.pop(cluster, None)
        entries = partial(self._local_entries, cluster, after)
        first_entry = next(entries(), None) if removal else None  # The head that it follows may have been removed.
        follows = first_entry.previous if first_entry else self._log.head(cluster, until=after)
        return Continuation(cluster, follows, self._log.head(cluster), entries)

    def _local_positions(self, cluster: str) -> list["SavedPosition"]:
        from .postgres import SavedPosition

        return [SavedPosition(cluster, kind, position) for kind, position in self._log.positions(cluster).items()]

    def _copy_positions(self, cluster: str, saved: list["SavedPosition"]) -> None:
        """They replace the local ones, even if that takes those back."""
        positions = {row.kind: row.position for row in saved if row.cluster == cluster}
        if positions != self._log.positions(cluster):
            self._db.conn.execute("DELETE FROM watch_positions WHERE cluster = ?", [cluster])
            self._log.save_positions(cluster, positions)

    def _local_entries(self, cluster: str, after: int) -> Iterator[Entry]:
        return (entry for _, entry in self._log.entries(cluster, after))

    def _copy_tail(self, cluster: str) -> None:
        entries = self.shared.entries(cluster, after=self._log.last_entry(cluster))
        self._log.extend(_unbroken(entries, self._log.head(cluster)))

    def _copy_pruning(self, cluster: str, last_entry: Entry, pulled: Pulled) -> bool:
        """Copies the tail, and removes what its prunings did. Returns False if that was not all that happened."""
        tail = [entry for _, entry in islice(self.shared.entries(cluster, after=last_entry), _LONGEST_PRUNING_TAIL + 1)]
        checkpoints = [checkpoint for entry in tail if entry.is_intact and (checkpoint := entry.checkpoint)]
        prunings = [checkpoint for checkpoint in checkpoints if isinstance(checkpoint, Pruned)]
        if len(tail) > _LONGEST_PRUNING_TAIL or prunings != checkpoints or not all(entry.is_intact for entry in tail):
            return False
        # Each stream's checkpoint repeats the count. It spares comparing the rest of the chain.
        most_removed = sum({pruning.holes: pruning.removed for pruning in prunings}.values())
        removal = Removal(self._db)
        removal.mark_positions(list(islice(self._positions_gone(cluster), most_removed)))
        self._log.extend(tail)
        pulled.pruned |= removal.objects()
        return removal.repeat(cluster)

    def _positions_gone(self, cluster: str) -> Iterator[int]:
        """Those of the local events that the shared log lacks. It has the others in the same order."""
        kept = self.shared.hashes(cluster)
        next_kept = next(kept)
        query = "SELECT position, hash FROM events NOT INDEXED WHERE cluster = ? ORDER BY position"
        for position, event_hash in self._db.conn.execute(query, [cluster]):
            if event_hash == next_kept:
                next_kept = next(kept, None)
            else:
                yield position

    def _copy_afresh(self, cluster: str) -> None:
        """Copies the cluster's whole chain again."""
        forget_unwatched_writes(self._db, cluster)
        had_events, erasures = self._log.last_entry(cluster) is not None, self._log.erasures(cluster, Erased)
        self._log.delete_where("cluster = ?", cluster)
        self._log.extend(entry for _, entry in self.shared.entries(cluster))
        if not self._log.verify(cluster=cluster).ok:
            raise _broken(cluster)
        if had_events and self._log.erasures(cluster, Erased) != erasures:
            note_purge_due(self._db)

    def _bind(self) -> None:
        """Makes an empty database the copy of this shared log, and refuses one that has a log of its own."""
        if copied_from(self._db):
            return
        if self._log.position():
            raise QueuewhyError(
                "This database has a log of its own, and was left as it is. Name a new file for the local copy with "
                "--db. To move its log, use `queuewhy log export` and `queuewhy log load`."
            )
        self._db.conn.execute("INSERT INTO shared_log VALUES (?)", [self.shared.identity()])


def _unbroken(entries: Iterable[tuple[int, Entry]], head: bytes) -> Iterator[Entry]:
    """Passes on entries that are intact, and that continue from a head without a hole."""
    for _, entry in entries:
        if entry.previous != head or not entry.is_intact:
            raise _broken(entry.cluster)
        head = entry.hash
        yield entry


def _broken(cluster: str) -> QueuewhyError:
    return QueuewhyError(f"The shared log's chain for the cluster {cluster!r} is broken. Run `queuewhy log verify`.")
