"""Writes copies of the log. Each is there whole or not at all, and only its owner may read it."""

import os
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database
from xopen import xopen  # pyright: ignore[reportUnknownVariableType]

from .chain import Entry
from .cloudevents import as_line
from .errors import QueuewhyError


@contextmanager
def whole_file(path: Path, may_replace: bool = False) -> Generator[Path]:
    """Gives a temporary file to write, which takes the name `path` once it is complete and on the disk."""
    if not may_replace and os.path.lexists(path):
        raise QueuewhyError(f"{path} exists already, and was left as it is.")
    part = path.with_name(f".part-{path.name}")
    try:
        part.unlink(missing_ok=True)
        part.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise QueuewhyError(f"{path} cannot be written: {error.strerror}.") from None
    try:
        yield part
        _sync(part)
        part.replace(path)
        if os.name == "posix":
            _sync(path.parent)
    finally:
        part.unlink(missing_ok=True)


def save_entries(entries: Iterable[Entry], path: Path) -> None:
    """Writes an export. The file's ending chooses the compression."""
    with xopen(path, "wb", threads=0) as file:
        file.writelines(map(as_line, entries))


def back_up(db: Database, path: Path) -> None:
    """Copies a database as it stands at one moment, in the format that it has."""
    with whole_file(path) as part:
        db.conn.execute("VACUUM INTO ?", [str(part.resolve())])
        with closing(sqlite3.connect(part)) as copy, copy:
            copy.execute("DELETE FROM shared_log")  # The backup stands on its own.


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
