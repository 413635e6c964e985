"""Loads an export or an archive, with its hashes as they were."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ..events.chain import Entry
from ..events.cloudevents import read_intact_entries
from ..events.errors import QueuewhyError
from ..events.log import EventLog
from .writing import Writing


def load(writing: Writing, files: Iterable[tuple[str, BinaryIO]]) -> int:
    """Loads all of the files or none, and returns how many events that added.

    What the log holds already is passed over, so a later export adds to an earlier one.
    """
    log = EventLog(writing.db)
    writing.take_lead()
    writing.follow()
    start = log.position()
    with writing.changes():
        for name, file in files:
            _load_file(writing, file, name)
    return log.position() - start


def _load_file(writing: Writing, file: BinaryIO, name: str) -> None:
    log = EventLog(writing.db)
    try:
        log.extend(_missing_entries(writing, read_intact_entries(file, name), name))
    except sqlite3.IntegrityError:
        raise QueuewhyError(
            f"{name} replaces an event that this log holds. Nothing was loaded. Load it into a new database."
        ) from None
    if first_bad := log.verify().first_bad:
        event = first_bad.event
        raise QueuewhyError(
            f"{name} lacks events before that of the object {event.uid} at resourceVersion {event.resource_version} "
            f"in the cluster {event.cluster!r}, or it is cut short. Nothing was loaded."
        )


def _missing_entries(writing: Writing, entries: Iterator[Entry], name: str) -> Iterator[Entry]:
    """Each cluster's entries from the first one that the log lacks, which must follow the log's head."""
    log = EventLog(writing.db)
    continued_clusters: set[str] = set()
    is_empty = True
    for entry in entries:
        is_empty = False
        if entry.cluster not in continued_clusters:
            if log.holds(entry):
                continue
            last_entry = log.last_entry(entry.cluster)
            if last_entry and last_entry.hash != entry.previous:
                raise QueuewhyError(
                    f"{name} does not continue what this log holds of the cluster {entry.cluster!r}. Nothing was "
                    "loaded. Load it into a new database."
                )
            writing.take_lead(entry.cluster)
            continued_clusters.add(entry.cluster)
        yield entry
    if is_empty:
        raise QueuewhyError(f"{name} holds no event.")
