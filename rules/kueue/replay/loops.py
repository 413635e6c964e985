"""Preemption loops in a replay: noticing one as it goes round, to skip its rounds, and finding all afterwards."""

from collections import Counter
from typing import NamedTuple

from ...loops import Round, loops_among
from .script import PreemptedRun, QueuedRun, ReplayResult

# A race can end a loop in any round. After this many in which none did, the loop is taken to last.
_ROUNDS_TO_LAST = 20
_ROUNDS_TO_GO_ON = 3  # It takes only these to see that a loop has outlived an interruption.


class Looping(NamedTuple):
    """A job that is preempted again and again."""

    last_run: QueuedRun  # from the end of one drain to the end of the next, so one whole round
    period: float  # the mean length of a round


class LoopWatch:
    """Follows the victims of one tree while no job comes, goes or changes."""

    def __init__(self) -> None:
        self._quiet_runs: dict[str, list[QueuedRun]] = {}  # by UID, since the last interruption
        self._rounds = Counter[str]()  # by UID: the runs that followed another with no interruption

    def interrupt(self) -> None:
        self._quiet_runs.clear()

    def note(self, preempted: QueuedRun) -> dict[str, Looping]:
        """Takes a run that has just released its quota. If that is in a lasting loop, gives all jobs that are."""
        runs = self._quiet_runs.setdefault(preempted.uid, [])
        self._rounds[preempted.uid] += bool(runs)
        runs.append(preempted)
        if self._rounds[preempted.uid] < _ROUNDS_TO_LAST or not self._looping(runs, preempted):
            return {}
        return {uid: job for uid, runs in self._quiet_runs.items() if (job := self._looping(runs, preempted))}

    @staticmethod
    def _looping(runs: list[QueuedRun], latest: QueuedRun) -> Looping | None:
        if len(runs) < _ROUNDS_TO_GO_ON:
            return None
        first_end, last_end, now = runs[0].ended or 0, runs[-1].ended or 0, latest.ended or 0
        period = (last_end - first_end) / (len(runs) - 1)
        return Looping(runs[-1], period) if now - last_end < 2 * period else None


def loops_in(result: ReplayResult) -> list[list[PreemptedRun]]:
    """A preemptor that starts each time has gained something, as when its victim restarts on other nodes."""
    next_start = result.next_starts()
    rounds = [
        Round(str(index), victim.uid, uid, time, time, victim.started, next_start(uid, time))
        for index, (time, victim, uid, _) in enumerate(result.preemptions)
        if uid
    ]
    return [[result.preemptions[int(current.id)] for current in loop] for loop in loops_among(rounds)]
