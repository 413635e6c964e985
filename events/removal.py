"""The one way to take events out of the log, so that its hash chain still verifies."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlite_utils import Database

from .chain import Chain
from .entry_store import checkpoint_types
from .event import Event, Stream
from .facts.recording import Checkpoint
from .log import EventLog

_MARK = "INSERT OR IGNORE INTO marked SELECT position, cluster, hash FROM events"


class Extent(NamedTuple):
    """How much of one cluster is marked."""

    events: int
    last_position: int


class PlannedCheckpoint(NamedTuple):
    """A checkpoint, with the stream and the time that its event is to have."""

    stream: Stream
    time: int
    fact: Checkpoint


class Removal:
    """Events are first marked, from anywhere in the chain, and then `carry_out` removes them.

    All of it joins the caller's transactions. Give it to `Writing.changes`, so that the read models and a shared log
    follow. A connection has one removal at a time.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        self._replacements: list[Event] = []
        db.conn.execute("DROP TABLE IF EXISTS temp.marked")
        db.conn.execute("CREATE TEMP TABLE marked (position INTEGER PRIMARY KEY, cluster TEXT, hash BLOB)")

    def mark_objects(self, cluster: str, uids: Iterable[str]) -> None:
        """Marks every event of these objects. A checkpoint always stays, since replicas count them."""
        query = f"{_MARK} WHERE cluster = ? AND uid = ? AND type NOT IN (SELECT value FROM json_each(?))"
        spared_types = json.dumps(checkpoint_types())
        self._db.conn.executemany(query, [(cluster, uid, spared_types) for uid in uids])

    def mark_outdated(self, stream: Stream, type_name: str, version: int) -> None:
        """Marks each event of a type that a later one, of the same object, had followed before a resourceVersion."""
        query = f"""
            {_MARK} AS earlier WHERE cluster = ?1 AND scheduler = ?2 AND type = ?3 AND EXISTS (
                SELECT 1 FROM events WHERE cluster = ?1 AND uid = earlier.uid AND type = ?3
                    AND resource_version > earlier.resource_version AND resource_version < ?4)"""
        self._db.conn.execute(query, [stream.cluster, stream.scheduler, type_name, version])

    def mark_replaced(self, replacement: Event) -> None:
        """Marks the event that has the same key as `replacement`.

        The replacement joins the end of the chain, with a hash of its own. Its key keeps its place in source order.
        """
        query = f"{_MARK} WHERE cluster = ? AND uid = ? AND resource_version = ? AND ordinal = ?"
        key = replacement.cluster, replacement.uid, replacement.resource_version, replacement.ordinal
        self._db.conn.execute(query, key)
        self._replacements.append(replacement)

    def extents(self) -> dict[str, Extent]:
        """The clusters that have marked events."""
        rows = self._db.conn.execute("SELECT cluster, count(*), max(position) FROM marked GROUP BY cluster")
        return {cluster: Extent(events, last_position) for cluster, events, last_position in rows}

    def hashes(self, cluster: str | None = None) -> Iterator[bytes]:
        """The hashes of the marked events, of one cluster or of all. They are still known after `carry_out`."""
        rows = self._db.conn.execute("SELECT hash FROM marked WHERE cluster = coalesce(?, cluster)", [cluster])
        return (event_hash for (event_hash,) in rows)

    def carry_out(self, checkpoints: Sequence[PlannedCheckpoint]) -> None:
        """Appends the checkpoints, deletes the marked events, and appends their replacements.

        Every cluster that has marked events needs at least one checkpoint.
        """
        log = EventLog(self._db)
        for cluster in self.extents():
            cluster_checkpoints = [planned for planned in checkpoints if planned.stream.cluster == cluster]
            if not cluster_checkpoints:
                raise ValueError(f"no checkpoint vouches for the removal in the cluster {cluster!r}")
            holes = self._note_holes(log, cluster)
            for stream, time, fact in cluster_checkpoints:
                vouching = PlannedCheckpoint(stream, time, replace(fact, holes=holes))
                log.append([checkpoint_event(log, vouching, log.last_version(stream) or 0)])
        # The checkpoints came first, so they follow the old head even if it goes, and no position is used twice.
        log.delete_where("position IN (SELECT position FROM marked)")
        log.append(self._replacements)

    def _note_holes(self, log: EventLog, cluster: str) -> str:
        """Notes the holes that a cluster's chain will have without the marked events, and returns their digest."""
        chain = Chain()
        holes: dict[int, bytes] = {}
        for position, entry in log.entries(cluster):
            if self._is_marked(position):
                continue
            follows_hole = chain.follow(entry)
            if follows_hole:
                holes[position] = entry.previous
        head = log.head(cluster)
        head_is_marked = chain.skip_to(head)
        if head_is_marked:
            checkpoint_position = log.position() + 1
            holes[checkpoint_position] = head
        for position, previous in holes.items():
            log.note_hole(position, previous)
        return chain.holes

    def _is_marked(self, position: int) -> bool:
        return self._db.conn.execute("SELECT 1 FROM marked WHERE position = ?", [position]).fetchone() is not None


def checkpoint_event(log: EventLog, checkpoint: PlannedCheckpoint, resource_version: int) -> Event:
    """No write to the cluster caused it, so it borrows the resourceVersion of the event before it."""
    cluster, scheduler = checkpoint.stream
    return Event(
        cluster=cluster,
        scheduler=scheduler,
        uid=log.next_checkpoint_uid(cluster, scheduler, checkpoint.fact),
        resource_version=resource_version,
        ordinal=0,
        time=checkpoint.time,
        time_source="inferred",
        reconstructed=False,
        fact=checkpoint.fact,
    )
