"""Many futures of one tree of queues, within a budget of work.

A job that starts soon gets many futures, and one that starts late gets few. If even those end before it starts, its
wait is extrapolated from how fast its line moved in them. Either way the interval widens.

Futures are kept, so that the jobs of a tree share them. No answer depends on which jobs were asked about before.
"""

from collections.abc import Callable, Iterable
from math import exp, inf
from statistics import NormalDist

from ...forecast.intervals import Interval, interval_of
from .future import Future
from .outset import Job, JobKind, Outset
from .screen import Needs

BUDGET = 30_000  # steps of work for one job
_MOST_FUTURES = 60
_FEWEST_FUTURES = 5
_EXTRAPOLATION_DOUBT = 0.6  # the standard deviation of the logarithm of an extrapolated wait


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
            waits += self._extrapolated(job, cut_short, waits)
        checks = self.outset.usual_checks.get(job.kind.demand.queue.name, 0)
        return interval_of([wait + checks for wait in waits]) if waits else None

    def _extrapolated(self, job: Job, futures: list[Future], waits: list[float]) -> list[float]:
        """A wait for each future that ended before the job started. None if nothing says how long they would be."""
        seconds = sum(future.seconds for future in futures)
        estimates: list[list[float]] = []
        # It starts when its line has moved up to it, or sooner if those of its kind slip past larger ones.
        for is_rival in (lambda kind: kind.demand.queue is job.kind.demand.queue, lambda kind: kind is job.kind):
            at_first = _ahead(job, self.outset.waiting, is_rival)
            left = [
                _ahead(job, (other for jobs in future.backlog.values() for other in jobs), is_rival)
                for future in futures
            ]
            if (progress := sum(at_first - count for count in left)) > 0:
                estimates.append([(count + 1) * seconds / progress for count in left])
        if estimates:
            remaining = min(estimates, key=sum)
        elif len(waits) >= len(futures):  # These are the tail, which is as likely as not to last as long again.
            remaining = [future.seconds for future in futures]
        else:
            waits.clear()
            return []
        spread = (NormalDist(0, _EXTRAPOLATION_DOUBT).inv_cdf((n + 0.5) / len(futures)) for n in range(len(futures)))
        return [future.seconds + rest * exp(off) for future, rest, off in zip(futures, remaining, spread, strict=True)]


def _ahead(job: Job, others: Iterable[Job], is_rival: Callable[[JobKind], bool]) -> int:
    place = -job.kind.demand.priority, job.queued_at
    return sum(is_rival(other.kind) and (-other.kind.demand.priority, other.queued_at) < place for other in others)
