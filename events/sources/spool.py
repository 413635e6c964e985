"""Keeps what was read until it can be recorded, in a temporary file that has no name."""

import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Generic, TypeVar

Kept = TypeVar("Kept")


class Spool(Generic[Kept]):
    def __init__(self) -> None:
        self._db: sqlite3.Connection | None = None

    def __bool__(self) -> bool:
        return self._db is not None

    def add(self, item: Kept, time: float = 0, version: int = 0) -> None:
        if self._db is None:
            self._db = sqlite3.connect("")  # It stays in memory while it is small.
            self._db.executescript("CREATE TABLE kept (time, version, item); CREATE INDEX turn ON kept (time, version)")
        self._db.execute("INSERT INTO kept VALUES (?, ?, ?)", (time, version, pickle.dumps(item)))

    def take(self) -> Iterator[Kept]:
        """Empties it: by time, then by version, then in the order of adding."""
        db, self._db = self._db, None
        if db:
            with closing(db):
                for (item,) in db.execute("SELECT item FROM kept ORDER BY time, version, rowid"):
                    yield pickle.loads(item)
