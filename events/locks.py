"""The locks beside a database, by which its writers take turns. Each dies with its process."""

import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

LOCK_SUFFIXES = ".lock", ".lock-journal", ".next", ".serve"
_POLL_SECONDS = 0.01


class WriterLock:
    """Its holder alone commits and checkpoints.

    Whoever waits for it holds a second lock, that of the next in line. So the holder can see that it is wanted, and
    cannot take it straight back.
    """

    def __init__(self, database: Path) -> None:
        self._path, self._next = Path(f"{database.resolve()}.lock"), Path(f"{database.resolve()}.next")
        self._holding: sqlite3.Connection | None = None

    @property
    def is_held(self) -> bool:
        return self._holding is not None

    @property
    def is_wanted(self) -> bool:
        if not self._next.exists():
            return False
        with _locked(self._next, deadline=0) as is_free:
            return not is_free

    def take_if_free(self, patience: float) -> bool:
        """It does not ask the holder to give way."""
        return _until(time.monotonic() + patience, self._try)

    def take_in_turn(self, patience: float) -> bool:
        if self.is_held or (not self.is_wanted and self._try()):
            return True
        deadline = time.monotonic() + patience
        with _locked(self._next, deadline) as is_next:
            return is_next and _until(deadline, self._try)

    def close(self) -> None:
        """It can be taken again."""
        if self._holding:
            self._holding.close()
        self._holding = None

    def _try(self) -> bool:
        connection = sqlite3.connect(self._path, timeout=0)  # It is SQLite's own lock, as in earlier releases.
        try:
            connection.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            connection.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            return False
        self._holding = connection
        return True


@contextmanager
def as_only_service(database: Path, patience: float) -> Generator[bool]:
    """Gives whether no other service writes to the file. Two would take turns for ever, each with its own watches."""
    with _locked(Path(f"{database.resolve()}.serve"), time.monotonic() + patience) as is_alone:
        yield is_alone


@contextmanager
def _locked(path: Path, deadline: float) -> Generator[bool]:
    with open(os.open(path, os.O_RDONLY | os.O_CREAT, 0o644), "rb") as file:

        def try_lock() -> bool:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            return True

        yield _until(deadline, try_lock)


def _until(deadline: float, attempt: Callable[[], bool]) -> bool:
    while not attempt():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
