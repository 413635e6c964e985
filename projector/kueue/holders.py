"""Who held quota at a resourceVersion. Verdicts ask in order, so each answer is the last one brought up to date."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush

from ...rules.kueue.workloads import RecordedHolding
from .history import KueueHistory


class Holders:
    def __init__(self, history: KueueHistory) -> None:
        self._history = history
        self._version: int | None = None
        self._by_queue: defaultdict[str, dict[str, RecordedHolding]] = defaultdict(dict)
        self._ends: list[tuple[int, str, str]] = []

    def at(self, version: int, queues: Iterable[str]) -> list[RecordedHolding]:
        # The victims of one decision are judged at its start, which may lie a little before the last.
        if self._version is not None and version < self._version:
            return self._history.holders_in(queues, version)
        while self._ends and self._ends[0][0] <= version:
            _, queue, uid = heappop(self._ends)
            del self._by_queue[queue][uid]
        for held, end in self._history.holdings("version", version, after=self._version):
            self._by_queue[held.queue][held.uid] = held
            heappush(self._ends, (end, held.queue, held.uid))
        self._version = version
        return [held for queue in queues for held in self._by_queue[queue].values()]
