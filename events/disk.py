"""Says in plain words why the storage failed. SQLite has many errors for a full disk, and few of them name it."""

import errno
import shutil
import sqlite3
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path

from .errors import QueuewhyError

_NO_ROOM_BYTES = 1024**2
_FULL = "The disk is full. What was committed before is safe."
_WRITE_FAILURES = "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_TRUNCATE"


class Unusable(QueuewhyError):
    """The database is missing, damaged or not ours, or there is no room for it."""


@contextmanager
def naming_a_full_disk(path: Path) -> Generator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        if problem := storage_problem(error, path):
            raise Unusable(f"{path}: {problem}") from None
        raise


def storage_problem(error: Exception, path: Path | None = None) -> str | None:
    """None unless the error may come from a lack of room. `path` is the file that was being used."""
    name: str = getattr(error, "sqlite_errorname", "") if isinstance(error, sqlite3.Error) else ""
    number = error.errno if isinstance(error, OSError) else None
    if name == "SQLITE_FULL" or number == errno.ENOSPC:
        return _FULL
    if path and name.startswith(("SQLITE_IOERR", "SQLITE_CANTOPEN")) and _has_no_room(path):
        return _FULL
    if name in _WRITE_FAILURES or number in (errno.EDQUOT, errno.EFBIG):
        return "A write failed: the disk is full or faulty, or a quota or a limit on the size of files was reached."
    return None


def _has_no_room(path: Path) -> bool:
    return shutil.disk_usage(path.resolve().parent).free < _NO_ROOM_BYTES
