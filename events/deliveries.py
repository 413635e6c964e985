"""Keeps what each webhook has been told, as keys with times. That is no part of the log, and needs no writer's lock."""

import sqlite3
from collections.abc import Collection, Generator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol


class Deliveries(Protocol):
    """Any thread may use it."""

    def noted(self, hook: str) -> dict[str, int]: ...

    def note(self, hook: str, times: Mapping[str, int], forgotten: Collection[str] = ()) -> None: ...

    def close(self) -> None: ...


class LocalDeliveries:
    """In a small file beside the database, which has room for one writer only."""

    def __init__(self, db: Path) -> None:
        self._path = Path(f"{db.resolve()}.webhooks")

    def noted(self, hook: str) -> dict[str, int]:
        with self._transaction() as connection:
            return dict(connection.execute("SELECT key, time FROM deliveries WHERE hook = ?", [hook]))

    def note(self, hook: str, times: Mapping[str, int], forgotten: Collection[str] = ()) -> None:
        with self._transaction() as connection:
            rows = [(hook, key, time) for key, time in times.items()]
            connection.executemany("INSERT OR REPLACE INTO deliveries VALUES (?, ?, ?)", rows)
            connection.executemany("DELETE FROM deliveries WHERE hook = ? AND key = ?", [(hook, k) for k in forgotten])

    def close(self) -> None:
        """It keeps nothing open."""

    @contextmanager
    def _transaction(self) -> Generator[sqlite3.Connection]:
        if not self._path.exists():
            self._path.touch(mode=0o600)
        with closing(sqlite3.connect(self._path, timeout=30)) as connection, connection:
            connection.execute("""
                CREATE TABLE IF NOT EXISTS deliveries (
                    hook TEXT, key TEXT, time INTEGER NOT NULL, PRIMARY KEY (hook, key)
                ) STRICT, WITHOUT ROWID""")
            yield connection
