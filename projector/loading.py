"""Loads an export or an archive, with its hashes as they were."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..events.chain import Entry
from ..events.cloudevents import read_entries, unchanged
from ..events.errors import QueuewhyError
from ..events.log import EventLog
from .writing import Writing


def load(writing: Writing, files: Iterable[tuple[str, BinaryIO]]) -> int:
    """All or nothing. What is there already is passed over, so a later export adds to an earlier one."""
    log = EventLog(writing.db)
    writing.take_lead()
    writing.follow()
    start = log.position()
    with writing.changes():
        for name, stream in files:
            log.extend(_news(writing, unchanged(read_entries(stream, name), name), name))
            if bad := log.verify().first_bad:
                cluster, _, uid, version, *_ = bad[1]
                raise QueuewhyError(
                    f"{name} lacks events before that of the object {uid} at resourceVersion {version} in the cluster "
                    f"{cluster!r}, or it is cut short. Nothing was loaded."
                )
    return log.position() - start


def _news(writing: Writing, entries: Iterator[Entry], name: str) -> Iterator[Entry]:
    log, begun = EventLog(writing.db), set[str]()
    is_empty = True
    for entry in entries:
        is_empty = False
        if entry.cluster not in begun:
            if log.hash_of(entry) == entry.hash:
                continue
            if (last := log.last(entry.cluster)) and last.hash != entry.previous:
                raise QueuewhyError(
                    f"{name} does not continue what this log holds of the cluster {entry.cluster!r}. Nothing was "
                    "loaded. Load it into a new database."
                )
            writing.take_lead(entry.cluster)
            begun.add(entry.cluster)
        yield entry
    if is_empty:
        raise QueuewhyError(f"{name} holds no event.")
