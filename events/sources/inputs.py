"""Records one thing that a command named: a file, a pipe, a folder or an archive."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

from ..log import EventLog
from ..turn_taking import TurnTaking
from .bundles import files_in
from .files import FileReport, Terms, record_file, record_items
from .gathering import record_bundle
from .routing import Router


def record_input(
    log: EventLog,
    name: str,
    source: BinaryIO | Path,
    terms: Terms,
    turns: TurnTaking,
    leaving_out: Collection[str] = (),
) -> list[FileReport]:
    """`leaving_out` has the real paths of the files in a folder that must not be opened."""
    if (files := files_in(name, source, leaving_out)) is None:
        return [record_file(log, cast(BinaryIO, source), name, terms, turns)]
    record_part = partial(record_items, log, terms, turns)
    return record_bundle(name, files, terms.cluster, Router(terms.label_keys), record_part)
