"""Many futures of one tree of queues, within a budget of work.

A job that starts soon gets many futures, and one that starts late gets few. If even those end before it starts, its
wait is extrapolated from how fast its line moved in them. Either way the interval widens.

Futures are kept, so that the jobs of a tree share them. No answer depends on which jobs were asked about before.
"""

from collections.abc import Callable
from math import inf

from ...forecast.intervals import Interval, interval_of
from .extrapolation import extrapolated
from .future import Future
from .outset import JobKind, Outset
from .screen import Needs

BUDGET = 60_000  # steps of work for one job
_MOST_FUTURES = 60
_FEWEST_FUTURES = 5


class Extrapolated(Interval):
    """Most futures ran out of work before the job started."""


class Ensemble:
    def __init__(self, outset: Outset, budget: int = BUDGET) -> None:
        self.outset, self._budget = outset, budget
        self._waiting = {job.uid: job for job in outset.waiting}
        self._needs: dict[JobKind, Needs] = {}
        self._futures: list[Future] = []

    def wait_of(self, uid: str, pause: Callable[[], None] = lambda: None) -> Interval | None:
        """None if it is not in line, or the budget does not reach far enough to tell. `pause` is called often."""
        job = self._waiting.get(uid)
        if job is None:
            return None
        waits: list[float] = []
        cut_short: list[Future] = []
        work, allowance = 0, self._budget // _FEWEST_FUTURES
        for seed in range(_MOST_FUTURES):
            if seed == len(self._futures):
                self._futures.append(Future(self.outset, self._needs, seed))
            future = self._futures[seed]
            future.run(uid, allowance, pause)
            start = future.starts.get(uid)
            work += start.work if start else future.work
            if start or future.is_over:
                waits.append(start.seconds if start else inf)
            else:
                cut_short.append(future)
            if work > self._budget - allowance // 2:
                break
        if cut_short:
            later = extrapolated(self.outset, job, cut_short, [wait for wait in waits if wait < inf])
            if later is None:
                return None
            waits += later
        checks = self.outset.usual_checks.get(job.kind.demand.queue.name, 0)
        interval = interval_of([wait + checks for wait in waits])
        return Extrapolated(*interval) if 2 * len(cut_short) > len(waits) else interval
