"""One time as a cluster's recorder: the watches that run for it, and what they have sent that is not committed yet."""

import queue
import time
from contextlib import suppress
from threading import Event

from ..events.heartbeat import BEAT_SECONDS, Heartbeat
from .cluster.supervisor import Identified, Reconfigured, Recorded
from .cluster.watch import News
from .health import Health

_WAITING = 5_000  # With more than this, the watches wait.
_BATCH = 2_000
_GATHER_SECONDS = 0.05
_POLL_SECONDS = 0.2

Item = News | Reconfigured | Identified


class Term:
    """The watches go on from what was `recorded`, so they are of no use once another process has changed the log."""

    def __init__(self, recorded: Recorded, health: Health) -> None:
        self.recorded, self.health, self.ended = recorded, health.section(), Event()
        self._inbox: queue.Queue[tuple[float, Item]] = queue.Queue(_WAITING)
        self._batch: list[tuple[float, Item]] = []  # each with the time of its arrival
        self.due_heartbeat: Heartbeat | None = None  # It is true once the batch is committed.
        self._last_heartbeat = Heartbeat(0)

    def end(self) -> None:
        self.health.close()
        self.ended.set()

    def tell(self, item: Item) -> None:
        arrived = time.time()
        while not self.ended.is_set():
            with suppress(queue.Full):
                return self._inbox.put((arrived, item), timeout=_POLL_SECONDS)

    @property
    def lag(self) -> tuple[int, float]:
        """How much has arrived and is not committed yet, and for how many seconds the oldest has waited."""
        with self._inbox.mutex:
            waiting = [*self._batch, *self._inbox.queue]
        return len(waiting), time.time() - waiting[0][0] if waiting else 0

    @property
    def has_backlog(self) -> bool:
        return self._inbox.qsize() >= _BATCH

    @property
    def is_current(self) -> bool:
        return self._last_heartbeat.is_fresh(time.time()) and not self.health.problems

    def batch(self) -> list[Item]:
        """Waits briefly for what to write next. It stays the same until it is `committed`."""
        if not self._batch:
            began, is_watching_all = time.time(), not self.health.problems
            self._batch = self._gather()
            complete_until = min(began, self._batch[-1][0]) if len(self._batch) > _BATCH else began
            is_due = is_watching_all and abs(complete_until - self._last_heartbeat.time) >= BEAT_SECONDS
            self.due_heartbeat = Heartbeat(int(complete_until)) if is_due else None
        return [item for _, item in self._batch]

    def committed(self) -> None:
        self._batch, self._last_heartbeat = [], self.due_heartbeat or self._last_heartbeat

    def _gather(self) -> list[tuple[float, Item]]:
        try:
            first = self._inbox.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            return []
        self.ended.wait(_GATHER_SECONDS if self._inbox.qsize() < _BATCH else 0)
        return [first, *(self._inbox.get() for _ in range(min(_BATCH, self._inbox.qsize())))]
