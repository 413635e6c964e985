"""Keeps the entries of the hash chain in the SQLite file, whatever their events mean.

This is all that verifying, exporting and replicating need. `chain.py` says how entries are hashed and checked, and
`log.py` adds the questions about what the events say. `postgres.py` keeps the same entries in PostgreSQL.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from .chain import GENESIS, ChainCheck, Entry
from .event import COLUMNS, StoredEvent
from .facts.base import FACT_TYPES
from .facts.recording import Checkpoint

if TYPE_CHECKING:  # The reader's process has no other use for it, and it is slow to load.
    from sqlite_utils import Database

_BATCH_SIZE = 2000
_END_OF_LOG = 2**62  # a position that no event reaches
_PLACEHOLDERS = ", ".join("?" for _ in StoredEvent._fields)


class EntryStore:
    """An entry's position numbers it among those of all clusters. Writes join the caller's transaction.

    An entry's `previous` is the hash of the cluster's event before it, so it is stored only where that event was
    removed, in the table `holes`.
    """

    def __init__(self, db: "Database") -> None:
        self.db, self._connection = db, db.conn

    def position(self) -> int:
        """The position of the last entry, or 0 in an empty log."""
        (position,) = self._connection.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()
        return position

    def last_entry(self, cluster: str, until: int = _END_OF_LOG) -> Entry | None:
        """A cluster's last entry up to a position. Its `previous` is left empty."""
        query = f"""
            SELECT {COLUMNS}, hash FROM events NOT INDEXED WHERE cluster = ? AND position <= ?
            ORDER BY position DESC LIMIT 1"""
        row = self._connection.execute(query, [cluster, until]).fetchone()
        if row is None:
            return None
        *columns, event_hash = row
        return Entry(StoredEvent._make(columns), b"", event_hash)

    def head(self, cluster: str, until: int = _END_OF_LOG) -> bytes:
        """The hash that a cluster's next event follows."""
        last_entry = self.last_entry(cluster, until)
        return last_entry.hash if last_entry else GENESIS

    def holds(self, entry: Entry) -> bool:
        query = """
            SELECT 1 FROM events WHERE cluster = ? AND uid = ? AND resource_version = ? AND ordinal = ? AND hash = ?"""
        return self._connection.execute(query, [*entry.key, entry.hash]).fetchone() is not None

    def clusters(self) -> list[str]:
        query = "SELECT min(cluster) FROM events WHERE cluster > ?"  # Each is one step in an index.
        (name,) = self._connection.execute("SELECT min(cluster) FROM events").fetchone()
        names: list[str] = []
        while name is not None:
            names.append(name)
            (name,) = self._connection.execute(query, [name]).fetchone()
        return names

    def newest_first(self, cluster: str) -> Iterator[tuple[int, Entry]]:
        """A cluster's entries, each with its position. Their `previous` is left empty."""
        query = f"SELECT position, {COLUMNS}, hash FROM events NOT INDEXED WHERE cluster = ? ORDER BY position DESC"
        for position, *columns, event_hash in self._connection.execute(query, [cluster]):
            yield position, Entry(StoredEvent._make(columns), b"", event_hash)

    def checkpoint_count(self, cluster: str) -> int:
        """How many checkpoints a cluster has, of all types. Every removal of its events raises this."""
        query = "SELECT count(*) FROM events WHERE cluster = ? AND uid GLOB ? AND type = ?"
        total = 0
        for type_name in checkpoint_types():
            # The UID is indexed, and the type is not.
            (count,) = self._connection.execute(query, [cluster, f"{type_name}:*", type_name]).fetchone()
            total += count
        return total

    def next_checkpoint_uid(self, cluster: str, scheduler: str, checkpoint: Checkpoint) -> str:
        """A checkpoint is about no object, so it gets a UID by which `checkpoint_count` finds it."""
        return f"{checkpoint.type}:{scheduler}:{self.checkpoint_count(cluster)}"

    def entries(self, cluster: str | None = None, after: int = 0) -> Iterator[tuple[int, Entry]]:
        """The entries after a position, of one cluster or of all, each with its position."""
        query = f"""
            SELECT position, {COLUMNS}, previous, hash FROM events NOT INDEXED LEFT JOIN holes USING (position)
            WHERE position > ? AND cluster = coalesce(?, cluster) ORDER BY position"""
        heads: dict[str, bytes] = {}
        for position, *columns, removed_previous, event_hash in self._connection.execute(query, [after, cluster]):
            event = StoredEvent._make(columns)
            previous = removed_previous or heads.get(event.cluster) or self.head(event.cluster, until=after)
            heads[event.cluster] = event_hash
            yield position, Entry(event, previous, event_hash)

    def verify(self, saved_heads: Collection[str] = (), cluster: str | None = None) -> ChainCheck:
        # Text that is not UTF-8 is a changed event to report, and no reason to fail.
        self._connection.text_factory = partial(str, errors="backslashreplace")
        try:
            return ChainCheck(saved_heads).over(self.entries(cluster))
        finally:
            self._connection.text_factory = str

    def extend(self, entries: Iterable[Entry]) -> None:
        """Appends entries that were hashed elsewhere, and keeps their hashes and the holes between them."""
        insert = f"INSERT INTO events (position, {COLUMNS}, hash) VALUES (?, {_PLACEHOLDERS}, ?)"
        heads: dict[str, bytes] = {}
        remaining = iter(entries)
        while batch := list(islice(remaining, _BATCH_SIZE)):
            rows: list[tuple[object, ...]] = []
            for position, entry in enumerate(batch, start=self.position() + 1):
                head = heads.get(entry.cluster) or self.head(entry.cluster)
                if entry.previous != head:
                    self.note_hole(position, entry.previous)
                heads[entry.cluster] = entry.hash
                rows.append((position, *entry.event, entry.hash))
            self._connection.executemany(insert, rows)

    def note_hole(self, position: int, previous: bytes) -> None:
        """Notes that the entry at a position follows a hash whose event is not stored."""
        self._connection.execute("INSERT OR REPLACE INTO holes VALUES (?, ?)", [position, previous])

    def delete_where(self, condition: str, *values: object) -> None:
        """Deletes events in spite of the trigger that forbids it. Only a `Removal` and a `Replica` have cause to."""
        execute = self._connection.execute
        triggers = execute("SELECT sql FROM sqlite_schema WHERE name = 'events_no_delete'").fetchall()
        # No other connection ever sees the trigger missing, since it is back before the commit.
        execute("DROP TRIGGER IF EXISTS events_no_delete")
        execute(f"DELETE FROM events WHERE {condition}", values)
        for (create_trigger,) in triggers:
            execute(create_trigger)
        execute("DELETE FROM holes WHERE position NOT IN (SELECT position FROM events)")


def checkpoint_types() -> list[str]:
    return [name for name, fact_type in FACT_TYPES.items() if issubclass(fact_type, Checkpoint)]
