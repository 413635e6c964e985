"""The one way to take events out of the log, so that its hash chain still verifies."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlite_utils import Database

from .chain import GENESIS, Chain, Entry
from .entry_store import checkpoint_types
from .errors import QueuewhyError
from .event import COLUMNS, Event, StoredEvent, Stream
from .facts.recording import Checkpoint, Pruned
from .log import EventLog

_MARK = "INSERT OR IGNORE INTO marked SELECT position, cluster, uid, resource_version, hash FROM events"


class Extent(NamedTuple):
    """How much of one cluster is marked."""

    events: int
    last_position: int


class Removed(NamedTuple):
    """The objects of one cluster that have lost events, and the resourceVersions that those spanned."""

    uids: list[str]
    first_version: int
    last_version: int


class StoredHash(NamedTuple):
    """An event's hash, with what finds it in an index."""

    cluster: str
    uid: str
    resource_version: int
    hash: bytes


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
        self.only_prunes = True  # Then the read models can follow with no rebuild.
        columns = "position INTEGER PRIMARY KEY, cluster TEXT, uid TEXT, resource_version INTEGER, hash BLOB"
        db.conn.execute("DROP TABLE IF EXISTS temp.marked")
        db.conn.execute(f"CREATE TEMP TABLE marked ({columns})")

    def mark_positions(self, positions: Iterable[int]) -> None:
        self._db.conn.executemany(f"{_MARK} WHERE position = ?", [(position,) for position in positions])

    def mark_objects(self, cluster: str, uids: Iterable[str]) -> None:
        """Marks every event of these objects. A checkpoint always stays, since replicas count them."""
        query = f"{_MARK} WHERE cluster = ? AND uid = ? AND type NOT IN (SELECT value FROM json_each(?))"
        spared_types = json.dumps(checkpoint_types())
        self._db.conn.executemany(query, [(cluster, uid, spared_types) for uid in uids])

    def mark_outdated(self, stream: Stream, type_name: str, version: int) -> None:
        """Marks each event of a type that a later one, of the same object, had followed before a resourceVersion."""
        query = f"""
            {_MARK} AS earlier WHERE cluster = ?1 AND scheduler = ?2 AND resource_version < ?4 AND type = ?3
                AND EXISTS (SELECT 1 FROM events WHERE cluster = ?1 AND uid = earlier.uid AND type = ?3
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

    def hashes(self, cluster: str | None = None) -> Iterator[StoredHash]:
        """Those of the marked events, of one cluster or of all. They are still known after `carry_out`."""
        query = "SELECT cluster, uid, resource_version, hash FROM marked WHERE cluster = coalesce(?, cluster)"
        return map(StoredHash._make, self._db.conn.execute(query, [cluster]))

    def objects(self) -> dict[str, Removed]:
        """By cluster. They too are still known after `carry_out`."""
        query = """
            SELECT cluster, json_group_array(DISTINCT uid), min(resource_version), max(resource_version)
            FROM marked GROUP BY cluster"""
        rows = self._db.conn.execute(query)
        return {cluster: Removed(json.loads(uids), first, last) for cluster, uids, first, last in rows}

    def carry_out(self, checkpoints: Sequence[PlannedCheckpoint]) -> None:
        """Appends the checkpoints, deletes the marked events, and appends their replacements.

        Every cluster that has marked events needs at least one checkpoint.
        """
        log = EventLog(self._db)
        self.only_prunes = all(isinstance(planned.fact, Pruned) for planned in checkpoints)
        for cluster in dict.fromkeys([*self.extents(), *(planned.stream.cluster for planned in checkpoints)]):
            cluster_checkpoints = [planned for planned in checkpoints if planned.stream.cluster == cluster]
            if not cluster_checkpoints:
                raise ValueError(f"no checkpoint vouches for the removal in the cluster {cluster!r}")
            self._refuse_to_hide_tampering(log, cluster)
            self._note_holes(log, cluster)
            holes = self._digest_of_holes(log, cluster)
            for stream, time, fact in cluster_checkpoints:
                vouching = PlannedCheckpoint(stream, time, replace(fact, holes=holes))
                log.append([checkpoint_event(log, vouching, log.borrowed_version(stream))])
        # The checkpoints came first, so they follow the old head even if it goes, and no position is used twice.
        log.delete_where("position IN (SELECT position FROM marked)")
        log.append(self._replacements)

    def repeat(self, cluster: str) -> bool:
        """For a copy, which has the checkpoints already. Returns whether they vouch for what it then lacks."""
        log = EventLog(self._db)
        self._note_holes(log, cluster)
        log.delete_where("position IN (SELECT position FROM marked)")
        return self._digest_of_holes(log, cluster) == self._vouched_holes(cluster)

    def _refuse_to_hide_tampering(self, log: EventLog, cluster: str) -> None:
        """A new checkpoint must not vouch for a hole that none did, and a changed event must not vanish."""
        query = f"""
            SELECT {COLUMNS}, hash, coalesce(previous, (
                SELECT hash FROM events earlier NOT INDEXED WHERE cluster = ?1 AND position < events.position
                ORDER BY position DESC LIMIT 1), ?2)
            FROM events NOT INDEXED LEFT JOIN holes USING (position)
            WHERE position IN (SELECT position FROM marked) AND cluster = ?1"""
        rows = self._db.conn.execute(query, [cluster, GENESIS])
        entries = (Entry(StoredEvent._make(columns), previous, event_hash) for *columns, event_hash, previous in rows)
        are_intact = all(entry.is_intact for entry in entries)
        if not are_intact or self._digest_of_holes(log, cluster, with_marked=True) != self._vouched_holes(cluster):
            raise QueuewhyError("The chain is broken, so nothing was removed. Run `queuewhy log verify`.")

    def _note_holes(self, log: EventLog, cluster: str) -> None:
        """The event after each run of marked ones will follow a hole. After the last event, a checkpoint comes next."""
        query = """
            INSERT OR IGNORE INTO holes SELECT next, hash FROM (
                SELECT hash, coalesce((SELECT position FROM events NOT INDEXED WHERE cluster = ?1
                                       AND position > marked.position ORDER BY position LIMIT 1), ?2) AS next
                FROM marked WHERE cluster = ?1)
            WHERE next NOT IN (SELECT position FROM marked)"""
        self._db.conn.execute(query, [cluster, log.position() + 1])

    def _digest_of_holes(self, log: EventLog, cluster: str, with_marked: bool = False) -> str:
        """As `Chain` sums them up, but from the holes alone, so that it takes no longer in a longer log."""
        query = """
            SELECT previous, (SELECT hash FROM events NOT INDEXED WHERE cluster = ?1 AND position < holes.position
                              AND (?2 OR position NOT IN (SELECT position FROM marked)) ORDER BY position DESC LIMIT 1)
            FROM holes LEFT JOIN events USING (position)
            WHERE (cluster = ?1 OR position > ?3) AND (?2 OR position NOT IN (SELECT position FROM marked))
            ORDER BY position"""
        chain = Chain()
        for previous, before_hole in self._db.conn.execute(query, [cluster, with_marked, log.position()]):
            chain.head = before_hole or GENESIS
            chain.skip_to(previous)
        return chain.holes

    def _vouched_holes(self, cluster: str) -> str:
        """The digest in the cluster's last checkpoint."""
        query = """
            SELECT json_extract(data, '$.holes') FROM events WHERE position = (
                SELECT max(position) FROM json_each(?2) types CROSS JOIN events INDEXED BY events_by_key
                WHERE cluster = ?1 AND uid BETWEEN value || ':' AND value || ';' AND events.type = value)"""
        rows = self._db.conn.execute(query, [cluster, json.dumps(checkpoint_types())])
        return next((holes for (holes,) in rows), Chain().holes)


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
