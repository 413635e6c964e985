"""Moves old events to an archive, and leaves a checkpoint in their place."""

from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from ..events.archives import pruning_checkpoint, write_archive
from ..events.database import transaction
from ..events.errors import NotFound, QueuewhyError
from ..events.event import Stream
from ..events.facts.configuration import QueueReported
from ..events.facts.recording import Pruned
from ..events.log import EventLog, sharing_a_clock
from ..events.removal import PlannedCheckpoint, Removal
from ..events.times import to_datetime
from .project import projection_of
from .writing import Writing


class Pruning(NamedTuple):
    removed: int
    archive_heads: dict[str, str]


def prune(writing: Writing, before: int, archive: Path, cluster: str | None = None) -> Pruning:
    """Prunes what had ended before a time, in one cluster or in all. Nothing goes until the archive has read back."""
    log = EventLog(writing.db)
    streams = _take_streams(writing, cluster)
    if not log.verify().ok:
        raise QueuewhyError("The chain is broken, so nothing was pruned. Run `queuewhy log verify`.")

    # Time that has yet to be recorded is not pruned.
    cutoffs = {stream: min(before, _last_time(log, stream) + 1) for stream in streams}
    removal = Removal(writing.db)
    with transaction(writing.db):
        for stream, cutoff in cutoffs.items():
            _mark_ended(writing.db, removal, stream, cutoff)
    extents = removal.extents()
    if not extents:
        return Pruning(removed=0, archive_heads={})

    last_positions = {name: extent.last_position for name, extent in extents.items()}
    archive_heads = write_archive(log, last_positions, archive)
    checkpoints: list[PlannedCheckpoint] = []
    for stream, cutoff in cutoffs.items():
        if extent := extents.get(stream.cluster):
            fact = Pruned(cutoff, extent.events, archive_heads[stream.cluster], clusters=tuple(archive_heads))
            checkpoints.append(pruning_checkpoint(stream, fact))
    with writing.changes(removal=removal):
        removal.carry_out(checkpoints)
    return Pruning(sum(extent.events for extent in extents.values()), archive_heads)


def archive_name(db: Database, stem: str, before: int) -> str:
    """A file name that no earlier pruning of this log has used."""
    log = EventLog(db)
    clusters = {stream.cluster for stream in log.streams()}
    number = 1 + sum(log.checkpoint_count(cluster) for cluster in clusters)
    return f"{stem}-{number}-before-{to_datetime(before):%Y%m%dT%H%M%SZ}.jsonl.gz"


def _take_streams(writing: Writing, cluster: str | None) -> list[Stream]:
    """Becomes the one writer of the clusters to prune, and returns their streams."""
    writing.follow()
    streams = [stream for stream in EventLog(writing.db).streams() if cluster in (None, stream.cluster)]
    if cluster is not None and not streams:
        raise NotFound(f"No cluster named {cluster!r} was recorded.")
    writing.take_lead(*{stream.cluster for stream in streams})
    writing.follow()  # The last leader may have written more in the meantime.
    return streams


def _mark_ended(db: Database, removal: Removal, stream: Stream, cutoff: int) -> None:
    """Marks the objects that had ended by a time, and each queue's status reports but the last before that time."""
    projection = projection_of(db, stream)
    needed_from = projection.needed_from(cutoff)
    removal.mark_objects(stream.cluster, projection.spent(needed_from))
    first_needed_version = EventLog(db).version_at(stream, needed_from)
    removal.mark_outdated(stream, QueueReported.type, first_needed_version)


def _last_time(log: EventLog, stream: Stream) -> int:
    reaches = (log.reach(sharer, after=0) for sharer in sharing_a_clock(stream))
    return max(reach.last_time for reach in reaches if reach)
