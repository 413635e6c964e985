"""Moves old events to an archive, and leaves a checkpoint in their place."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..events.chain import Chain, ChainCheck, Entry, link
from ..events.cloudevents import read_entries
from ..events.errors import NotFound, QueuewhyError
from ..events.event import Event, Stream, to_stored
from ..events.facts.configuration import QueueReported
from ..events.facts.recording import Pruned
from ..events.log import EventLog
from ..events.saving import save_entries, whole_file
from .schedulers import projection_type
from .writing import Writing


class Pruning(NamedTuple):
    removed: int
    heads: dict[str, str]  # of the archive


def prune(writing: Writing, before: int, archive: Path, cluster: str | None = None) -> Pruning:
    log, execute = EventLog(writing.db), writing.db.conn.execute
    writing.follow()
    streams = [each for each in log.streams() if cluster in (None, each.cluster)]
    if cluster is not None and not streams:
        raise NotFound(f"No cluster named {cluster!r} was recorded.")
    writing.take_lead(*{each.cluster for each in streams})
    writing.follow()
    if not log.verify().ok:
        raise QueuewhyError("The chain is broken, so nothing was pruned. Run `queuewhy log verify`.")
    execute("CREATE TEMP TABLE doomed (position INTEGER PRIMARY KEY, cluster TEXT, hash BLOB)")
    with writing.db.conn:
        # Time that has yet to be recorded is not pruned.
        bounds = {each: min(before, log.reach(each, 0).last_time + 1) for each in streams}
        for stream, bound in bounds.items():
            _doom(writing, stream, bound)
    counts = execute("SELECT cluster, count(*), max(position) FROM doomed GROUP BY cluster").fetchall()
    if not counts:
        return Pruning(0, {})
    heads = _archive(log, {name: last for name, _, last in counts}, archive)
    with writing.changes(pruned=lambda: (digest for (digest,) in execute("SELECT hash FROM doomed"))):
        for name, removed, _ in counts:
            own = {stream: bound for stream, bound in bounds.items() if stream.cluster == name}
            _leave_checkpoint(writing, own, removed, heads)
        log.remove("position IN (SELECT position FROM doomed)")
    return Pruning(sum(removed for _, removed, _ in counts), heads)


def _doom(writing: Writing, stream: Stream, before: int) -> None:
    """The objects that had ended by then, and each queue's reports but the last."""
    connection, projection = writing.db.conn, projection_type(stream.scheduler)(writing.db, stream)
    before = projection.needed_from(before)
    doom = "INSERT OR IGNORE INTO doomed SELECT position, cluster, hash FROM events e WHERE cluster = ?1 AND"
    connection.executemany(f"{doom} uid = ?2", [(stream.cluster, uid) for uid in projection.spent(before)])
    query = f"""
        {doom} scheduler = ?2 AND type = ?3 AND EXISTS (
            SELECT 1 FROM events WHERE cluster = ?1 AND uid = e.uid AND type = ?3
                AND resource_version > e.resource_version AND resource_version < ?4)"""
    connection.execute(query, [*stream, QueueReported.type, EventLog(writing.db).version_at(stream, before)])


def _archive(log: EventLog, ends: dict[str, int], path: Path) -> dict[str, str]:
    """The log as it stood at the last event that goes, so that it can be loaded and asked on its own."""

    def entries() -> Iterator[Entry]:
        for cluster, end in ends.items():
            check, lasts = ChainCheck(), dict[Stream, Entry]()
            for position, entry in takewhile(lambda each, end=end: each[0] <= end, log.entries(cluster)):
                check.add(position, entry)
                lasts[Stream(*entry.row[:2])] = entry
                yield entry
            chain = check.chains[cluster]
            for stream, last in lasts.items() if check.first_bad else ():  # An earlier checkpoint lies past its end.
                before = log.pruned_before(stream)
                row = to_stored(_checkpoint(log, stream, last.row[3], Pruned(before, 0, "", chain.holes.hex())))
                yield (closing := Entry(row, chain.head, link(chain.head, row)))
                chain.head = closing.hash

    with whole_file(path, may_replace=True) as part:
        save_entries(entries(), part)
        written = _read_back(part)
        if not written.ok:
            raise QueuewhyError(f"{path} did not read back as it was written, so nothing was pruned.")
        # An attempt that was cut off may have left the very same archive.
        if path.exists() and not _is_same(path, written):
            raise QueuewhyError(f"{path} exists already, so nothing was pruned. Name another with --archive.")
    return written.heads


def _read_back(path: Path) -> ChainCheck:
    with path.open("rb") as file:
        return ChainCheck().over(read_entries(file, str(path)))


def _is_same(path: Path, written: ChainCheck) -> bool:
    try:
        return _read_back(path).heads == written.heads
    except QueuewhyError:
        return False


def _leave_checkpoint(writing: Writing, bounds: dict[Stream, int], removed: int, archived: dict[str, str]) -> None:
    log, cluster, chain = EventLog(writing.db), next(iter(bounds)).cluster, Chain()
    holes: list[tuple[int, bytes]] = []
    for position, entry in log.entries(cluster):
        if not writing.db.conn.execute("SELECT 1 FROM doomed WHERE position = ?", [position]).fetchone():
            holes += [(position, entry.previous)] if chain.reach(entry.previous) else []
            chain.head = entry.hash
    if chain.reach(head := log.head(cluster)):
        holes.append((log.position() + 1, head))
    for stream, before in bounds.items():
        fact = Pruned(before, removed, archived[cluster], chain.holes.hex(), tuple(archived))
        log.append([_checkpoint(log, stream, log.last_version(stream) or 0, fact)])
    for hole in holes:
        log.note_hole(*hole)


def _checkpoint(log: EventLog, stream: Stream, version: int, fact: Pruned) -> Event:
    subject = f"{Pruned.type}:{stream.scheduler}:{log.prunings(stream.cluster)}"
    return Event(*stream, subject, version, 0, fact.before - 1, "inferred", False, fact)
