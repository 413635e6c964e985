"""The chores of a service that is left alone: pruning old history, and searching the database for damage."""

import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ..events.damage import CheckedFile
from ..events.disk import storage_problem
from ..events.errors import QueuewhyError
from ..events.times import DAY
from ..projector.retention import Retention
from ..projector.writing import Writing
from .health import Health
from .recording import Writer
from .term import Term

RETENTION = "retention"
_RETRY_SECONDS = 30
_REST_FACTOR = 2  # After a batch, recording has the writer to itself for so many times as long.
_log = logging.getLogger("queuewhy")


class Pruner:
    """The writer calls it between two commits. Whatever goes wrong here, recording goes on."""

    def __init__(self, cluster: str, seconds: int, health: Health) -> None:
        self._retention, self._health = Retention(cluster, seconds), health
        self._rests_until = 0.0
        self._removed = 0
        health.set_optional(RETENTION)

    def prune_if_due(self, writing: Writing) -> bool:
        """Returns whether the log may have changed."""
        start, now = time.monotonic(), int(time.time())
        if start < self._rests_until or not self._retention.is_due(now):
            return False
        try:
            self._removed += self._retention.prune_some(writing, now)
        except (sqlite3.Error, OSError, QueuewhyError) as error:
            self._health.report(RETENTION, f"Nothing can be pruned: {storage_problem(error) or error}")
            self._rests_until = time.monotonic() + _RETRY_SECONDS
            return True
        self._health.report(RETENTION, None)
        self._rests_until = time.monotonic() + _REST_FACTOR * (time.monotonic() - start)
        if self._removed and not self._retention.is_due(now):
            _log.info("Pruned %s events.", f"{self._removed:,}")
            self._removed = 0
        return True


class PruningWriter(Writer):
    def __init__(self, cluster: str, health: Health, label_keys: Sequence[str], retained_seconds: int) -> None:
        super().__init__(cluster, health, label_keys)
        self._pruner = Pruner(cluster, retained_seconds, health)

    def _work(self, writing: Writing, cluster: str, watch: Callable[[Term], None]) -> None:
        super()._work(writing, cluster, watch)
        if self._pruner.prune_if_due(writing):
            self._recorders = {}  # They remember the head of the chain.


def search_daily(db: Path) -> None:
    """Finds what a disk has damaged by itself. The finding is noted, so the routes and the writer then refuse."""
    while True:
        time.sleep(DAY)
        with suppress(sqlite3.Error, OSError, QueuewhyError):
            CheckedFile(db).search()
