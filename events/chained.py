"""The log as a chain of entries: what it takes to verify it, copy it and prune it."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

from sqlite_utils import Database

from .chain import GENESIS, ChainCheck, Entry
from .event import COLUMNS, StoredEvent
from .facts.recording import Pruned

_BATCH = 2000
_LAST = 2**62


class ChainedLog:
    """What it writes joins the caller's transaction."""

    def __init__(self, db: Database) -> None:
        self._connection = db.conn

    def position(self) -> int:
        return self._connection.execute("SELECT coalesce(max(position), 0) FROM events").fetchone()[0]

    def last(self, cluster: str, until: int = _LAST) -> Entry | None:
        """Its `previous` is left empty."""
        query = f"""
            SELECT {COLUMNS}, hash FROM events NOT INDEXED WHERE cluster = ? AND position <= ?
            ORDER BY position DESC LIMIT 1"""
        row = self._connection.execute(query, [cluster, until]).fetchone()
        return Entry(StoredEvent._make(row[:-1]), b"", row[-1]) if row else None

    def head(self, cluster: str, until: int = _LAST) -> bytes:
        return last.hash if (last := self.last(cluster, until)) else GENESIS

    def hash_of(self, entry: Entry) -> bytes | None:
        """Of what is stored under the same key."""
        query = "SELECT hash FROM events WHERE cluster = ? AND uid = ? AND resource_version = ? AND ordinal = ?"
        return next((digest for (digest,) in self._connection.execute(query, entry.key)), None)

    def prunings(self, cluster: str) -> int:
        query = f"SELECT count(*) FROM events WHERE cluster = ? AND uid GLOB '{Pruned.type}:*' AND type = ?"
        return self._connection.execute(query, [cluster, Pruned.type]).fetchone()[0]

    def entries(self, cluster: str | None = None, after: int = 0) -> Iterator[tuple[int, Entry]]:
        """Each with its position."""
        query = f"""
            SELECT position, {COLUMNS}, previous, hash FROM events NOT INDEXED LEFT JOIN holes USING (position)
            WHERE position > ? AND cluster = coalesce(?, cluster) ORDER BY position"""
        heads: dict[str, bytes] = {}
        for row in self._connection.execute(query, [after, cluster]):
            previous = row[-2] or heads.get(row[1]) or self.head(row[1], after)
            heads[row[1]] = row[-1]
            yield row[0], Entry(StoredEvent._make(row[1:-2]), previous, row[-1])

    def verify(self, saved_heads: Collection[str] = (), cluster: str | None = None) -> ChainCheck:
        self._connection.text_factory = partial(str, errors="backslashreplace")  # Damage is a finding.
        try:
            return ChainCheck(saved_heads).over(self.entries(cluster))
        finally:
            self._connection.text_factory = str

    def extend(self, entries: Iterable[Entry]) -> None:
        """Appends entries that were chained elsewhere."""
        heads, entries = dict[str, bytes](), iter(entries)
        while batch := list(enumerate(islice(entries, _BATCH), self.position() + 1)):
            for position, entry in batch:
                if entry.previous != (heads.get(entry.cluster) or self.head(entry.cluster)):
                    self.note_hole(position, entry.previous)
                heads[entry.cluster] = entry.hash
            rows = [(position, *entry.row, entry.hash) for position, entry in batch]
            self._connection.executemany(f"INSERT INTO events (position, {COLUMNS}, hash) VALUES ({'?, ' * 12}?)", rows)

    def note_hole(self, position: int, previous: bytes) -> None:
        self._connection.execute("INSERT OR REPLACE INTO holes VALUES (?, ?)", [position, previous])

    def remove(self, where: str, *values: object) -> None:
        """For pruning alone."""
        with self._unguarded():
            self._connection.execute(f"DELETE FROM events WHERE {where}", values)
        self._connection.execute("DELETE FROM holes WHERE position NOT IN (SELECT position FROM events)")

    @contextmanager
    def _unguarded(self) -> Generator[None]:
        """No other connection ever sees the guard missing, since it is back before the commit."""
        guards = self._connection.execute("SELECT sql FROM sqlite_schema WHERE name = 'events_no_delete'").fetchall()
        self._connection.execute("DROP TRIGGER IF EXISTS events_no_delete")
        yield
        for (guard,) in guards:
            self._connection.execute(guard)
