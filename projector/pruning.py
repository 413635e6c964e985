"""Removes what had ended by a time, and leaves daily totals and a checkpoint in its place."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from ..events.archives import pruning_checkpoint, write_archive
from ..events.database import transaction
from ..events.errors import NotFound, QueuewhyError
from ..events.event import Event, Stream
from ..events.facts.configuration import QueueReported
from ..events.facts.recording import Pruned
from ..events.facts.totals import UseTotalled
from ..events.log import EventLog, sharing_a_clock
from ..events.removal import PlannedCheckpoint, Removal
from ..events.times import DAY, to_datetime
from .project import projection_of
from .queries.charges import ChargeQueries
from .queries.streams import coverage_of, streams_of
from .tables import StreamTables
from .writing import Writing


class Pruning(NamedTuple):
    removed: int
    archive_heads: dict[str, str]


def prune(writing: Writing, before: int, archive: Path, cluster: str | None = None) -> Pruning:
    """Prunes what had ended before a time, in one cluster or in all. Nothing goes until the archive has read back."""
    log = EventLog(writing.db)
    streams = take_streams(writing, cluster)
    if not log.verify().ok:
        raise QueuewhyError("The chain is broken, so nothing was pruned. Run `queuewhy log verify`.")
    cutoffs = _cutoffs(writing.db, streams, before)
    removal = _mark_ended(writing.db, cutoffs, keeps_existing=False)
    last_positions = {name: extent.last_position for name, extent in removal.extents().items()}
    if not last_positions:
        return Pruning(removed=0, archive_heads={})
    archive_heads = write_archive(log, last_positions, archive)
    return Pruning(_carry_out(writing, removal, cutoffs, before, archive_heads), archive_heads)


def prune_batch(writing: Writing, cluster: str, before: int, totalled_until: int) -> int:
    """Prunes with no archive, and returns how many events went. The totals may run ahead, to the end of the day.

    A finished workload stays for as long as the cluster has it, or the next list would bring it back.
    """
    cutoffs = _cutoffs(writing.db, streams_of(writing.db, cluster), before)
    removal = _mark_ended(writing.db, cutoffs, keeps_existing=True)
    return _carry_out(writing, removal, cutoffs, totalled_until, {cluster: ""}) if removal.extents() else 0


def archive_name(db: Database, stem: str, before: int) -> str:
    """A file name that no earlier pruning of this log has used."""
    log = EventLog(db)
    clusters = {stream.cluster for stream in log.streams()}
    number = 1 + sum(log.checkpoint_count(cluster) for cluster in clusters)
    return f"{stem}-{number}-before-{to_datetime(before):%Y%m%dT%H%M%SZ}.jsonl.gz"


def take_streams(writing: Writing, cluster: str | None) -> list[Stream]:
    """Becomes the one writer of a cluster, or of all, and returns their streams."""
    writing.follow()
    streams = [stream for stream in EventLog(writing.db).streams() if cluster in (None, stream.cluster)]
    if cluster is not None and not streams:
        raise NotFound(f"No cluster named {cluster!r} was recorded.")
    writing.take_lead(*{stream.cluster for stream in streams})
    writing.follow()  # The last leader may have written more in the meantime.
    return streams


def _cutoffs(db: Database, streams: list[Stream], before: int) -> dict[Stream, int]:
    """Time that has yet to be recorded is not pruned, and a stream with no events has nothing to prune."""
    log = EventLog(db)
    recorded = (stream for stream in streams if log.last_version(stream) is not None)
    return {stream: min(before, last_time_of(db, stream) + 1) for stream in recorded}


def last_time_of(db: Database, stream: Stream) -> int:
    """The cluster's own stream keeps no such time, so there its last events tell."""
    log = EventLog(db)
    sharers = sharing_a_clock(stream)
    covered = (coverage_of(StreamTables(db, sharer)).last_time or 0 for sharer in sharers)
    return max(*covered, log.clock(stream, log.borrowed_version(stream)))


def _mark_ended(db: Database, cutoffs: Mapping[Stream, int], keeps_existing: bool) -> Removal:
    """Marks the objects that had ended by a time, and each queue's status reports but the last before that time."""
    removal = Removal(db)
    with transaction(db):
        for stream, cutoff in cutoffs.items():
            projection = projection_of(db, stream)
            needed_from = projection.needed_from(cutoff)
            removal.mark_objects(stream.cluster, projection.spent(needed_from, keeps_existing))
            first_needed_version = EventLog(db).version_at(stream, needed_from)
            removal.mark_outdated(stream, QueueReported.type, first_needed_version)
    return removal


def _carry_out(
    writing: Writing,
    removal: Removal,
    cutoffs: Mapping[Stream, int],
    totalled_until: int,
    archive_heads: dict[str, str],
) -> int:
    extents = removal.extents()
    checkpoints: list[PlannedCheckpoint] = []
    totals: list[Event] = []
    for stream, cutoff in cutoffs.items():
        if extent := extents.get(stream.cluster):
            fact = Pruned(cutoff, extent.events, archive_heads[stream.cluster], clusters=tuple(archive_heads))
            checkpoints.append(pruning_checkpoint(stream, fact))
            totals += _daily_totals(writing.db, stream, totalled_until)
    with writing.changes(removal=removal):
        removal.carry_out(checkpoints)
        EventLog(writing.db).append(totals)
    return sum(extent.events for extent in extents.values())


def _daily_totals(db: Database, stream: Stream, until: int) -> Iterator[Event]:
    """One for each namespace and day, from where the totals or the details begin."""
    tables = StreamTables(db, stream)
    charges = ChargeQueries(tables)
    first_time, last_time, pruned_before = coverage_of(tables)
    if first_time is None or last_time is None:
        return
    version = EventLog(db).borrowed_version(stream)
    since, until = max(first_time, pruned_before, charges.totalled_until()), min(until, last_time + 1)
    while since < until:
        end = min(until, since - since % DAY + DAY)
        for number, (namespace, of_namespace) in enumerate(charges.detailed(since, end, last_time).items()):
            fact = UseTotalled(namespace, since, end, tuple(of_namespace))
            subject = f"{fact.type}:{stream.scheduler}:{since}:{number}"
            yield Event(*stream, subject, version, 0, since, "inferred", False, fact)
        since = end
