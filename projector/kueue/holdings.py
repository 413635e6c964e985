"""Who held quota at a resourceVersion. Verdicts ask in order, so each answer is the last one brought up to date."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush

from ...rules.kueue.verification.snapshots import Snapshots
from ...rules.kueue.workloads import RecordedHolding
from ..moment import Moment
from .history import KueueHistory, as_holding


class HoldingsSweep:
    def __init__(self, history: KueueHistory) -> None:
        self._history = history
        self.snapshots = Snapshots()
        self._version: int | None = None
        self._by_queue: defaultdict[str, dict[str, RecordedHolding]] = defaultdict(dict)
        self._ends: list[tuple[int, str, str]] = []  # a heap of each holding's last version, queue and UID

    def at(self, version: int, queues: Iterable[str]) -> list[RecordedHolding]:
        # The victims of one decision are judged at its start, which may lie a little before the last.
        if self._version is not None and version < self._version:
            return self._history.holdings_in(queues, Moment.after(version))
        while self._ends and self._ends[0][0] <= version:
            _, queue, uid = heappop(self._ends)
            del self._by_queue[queue][uid]
        for span in self._history.spans.begun_since(self._version, version, "holding"):
            holding = as_holding(span)
            self._by_queue[holding.queue][holding.uid] = holding
            heappush(self._ends, (span.to_version, holding.queue, holding.uid))
        self._version = version
        return [holding for queue in queues for holding in self._by_queue[queue].values()]
