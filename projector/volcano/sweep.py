"""The queues' accounts at a moment. Verdicts ask in order, so each answer is the last one brought up to date."""

from heapq import heappop, heappush

from ...rules.volcano.groups import PodGroup
from ...rules.volcano.snapshot import Snapshot
from ..moment import Moment
from .history import VolcanoHistory, group_in


class SnapshotSweep:
    def __init__(self, history: VolcanoHistory) -> None:
        self._history = history
        self._version: int | None = None
        self._snapshot: Snapshot | None = None
        self._ends: list[tuple[int, str]] = []  # a heap of each span's last version and UID

    def at(self, moment: Moment) -> Snapshot:
        """It holds only until the next call, and knows nothing of the nodes' occupants."""
        version = moment.version
        if version is None or version < (self._version or 0):
            return self._history.snapshot_at(moment)
        changed: dict[str, PodGroup | None] = {}
        while self._ends and self._ends[0][0] <= version:
            _, uid = heappop(self._ends)
            changed[uid] = None
        for span in self._history.spans.begun_since(self._version, version) if version != self._version else ():
            changed[span.uid] = group_in(span)
            heappush(self._ends, (span.to_version, span.uid))
        self._version, setup = version, self._history.settings.at(moment)
        if self._snapshot is None or self._snapshot.setup is not setup:
            self._snapshot = Snapshot(setup, self._snapshot.groups if self._snapshot else {})
        self._snapshot.update(changed)
        return self._snapshot
