"""Writes and checks the archive of a pruning.

An archive is an export of each cluster's chain up to the last event that is pruned. It thus holds events that stay in
the log as well, and can be loaded and asked on its own.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from .chain import ChainCheck, Entry, link
from .cloudevents import read_entries
from .errors import QueuewhyError
from .event import Stream, to_stored
from .facts.recording import Pruned
from .log import EventLog
from .removal import PlannedCheckpoint, checkpoint_event
from .saving import read_back, save_entries, whole_file


def write_archive(log: EventLog, last_positions: Mapping[str, int], path: Path) -> dict[str, str]:
    """Archives each of these clusters up to a position, reads the file back, and returns its heads."""
    entries = (entry for cluster, end in last_positions.items() for entry in _entries_until(log, cluster, end))
    with whole_file(path, may_replace=True) as part:
        save_entries(entries, part)
        written = read_back(part)
        if not written.ok:
            raise QueuewhyError(f"{path} did not read back as it was written, so nothing was pruned.")
        # An attempt that was cut off may have left the very same archive.
        if path.exists() and not _has_heads(path, written.heads):
            raise QueuewhyError(f"{path} exists already, so nothing was pruned. Name another with --archive.")
    return written.heads


def check_archive(log_check: ChainCheck, file: BinaryIO, name: str) -> bool:
    """Whether a file is an intact archive of the log that was checked. If so, the saved heads in it count as found."""
    archive = ChainCheck(log_check.missing_heads).over(read_entries(file, name))
    if archive.first_bad:
        return False
    # The log may have been checked for only one of the archive's clusters.
    heads = {head for cluster, head in archive.heads.items() if cluster in log_check.heads}
    prunings = [fact for fact in log_check.checkpoints if isinstance(fact, Pruned) and fact.archive in heads]
    vouched_heads = {pruning.archive for pruning in prunings}
    has_every_cluster = all(set(pruning.clusters) == set(archive.heads) for pruning in prunings)
    if not heads or heads != vouched_heads or not has_every_cluster:
        return False
    log_check.missing_heads = archive.missing_heads
    return True


def pruning_checkpoint(stream: Stream, fact: Pruned) -> PlannedCheckpoint:
    """It is dated to the last second that was pruned."""
    return PlannedCheckpoint(stream, max(fact.before - 1, 0), fact)


def _entries_until(log: EventLog, cluster: str, last_position: int) -> Iterator[Entry]:
    check = ChainCheck()
    last_versions: dict[Stream, int] = {}
    for position, entry in log.entries(cluster):
        if position > last_position:
            break
        check.add(position, entry)
        last_versions[Stream(cluster, entry.event.scheduler)] = entry.event.resource_version
        yield entry
    if check.ok:
        return
    # An earlier removal left holes here, and its checkpoint lies past the end. So the archive gets one of its own.
    chain = check.chains[cluster]
    for stream, last_version in last_versions.items():
        fact = Pruned(before=log.pruned_before(stream), removed=0, archive="", holes=chain.holes)
        event = to_stored(checkpoint_event(log, pruning_checkpoint(stream, fact), last_version))
        closing_entry = Entry(event, chain.head, link(chain.head, event))
        chain.follow(closing_entry)
        yield closing_entry


def _has_heads(path: Path, heads: dict[str, str]) -> bool:
    try:
        return read_back(path).heads == heads
    except QueuewhyError:
        return False
