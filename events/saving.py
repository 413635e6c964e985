"""Writes copies of the log. Each is read back, and is there whole or not at all.

A copy holds every tenant's history, so only its owner may read it.
"""

import os
import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database
from xopen import xopen  # pyright: ignore[reportUnknownVariableType]

from .chain import ChainCheck, Entry
from .cloudevents import as_line, read_entries
from .damage import check_tables, connect_for_reading
from .disk import Unusable, naming_a_full_disk
from .entry_store import EntryStore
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
        with naming_a_full_disk(path):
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


def read_back(path: Path) -> ChainCheck:
    """Checks the chain of an export."""
    with path.open("rb") as file:
        return ChainCheck().over(read_entries(file, str(path)))


def export(store: EntryStore, cluster: str | None, path: Path) -> None:
    """The caller's transaction keeps the log as it stands."""
    heads = intact_heads(store, cluster)
    with whole_file(path) as part:
        save_entries((entry for _, entry in store.entries(cluster)), part)
        written = read_back(part)
        if not written.ok or written.heads != heads:
            raise _not_read_back(path)


def intact_heads(store: EntryStore, cluster: str | None = None) -> dict[str, str]:
    """Refuses a broken chain: a copy of it would not load or verify."""
    check = store.verify(cluster=cluster)
    if not check.ok:
        raise QueuewhyError("The chain is broken, so no copy was made. Run `queuewhy log verify`.")
    return check.heads


def back_up(db: Database, path: Path) -> None:
    with whole_file(path) as part:
        copy_database(db, part)
        try:
            check_tables(part)
        except Unusable:
            raise _not_read_back(path) from None
        with closing(Database(connect_for_reading(part), execute_plugins=False)) as copy:
            intact_heads(EntryStore(copy))


def copy_database(db: Database, path: Path) -> None:
    """Copies it as it stands at one moment, in the format that it has."""
    db.conn.execute("VACUUM INTO ?", [str(path.resolve())])
    with closing(sqlite3.connect(path)) as copy, copy:
        copy.execute("DELETE FROM shared_log")  # The copy stands on its own.


def _not_read_back(path: Path) -> QueuewhyError:
    return QueuewhyError(f"{path} did not read back as it was written, and was not kept. Is its disk faulty?")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
