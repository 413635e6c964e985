"""How long a job would still wait in the futures that ran out of work first, going by how fast its line moved."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cache, partial
from math import exp, sqrt
from operator import attrgetter
from random import Random
from statistics import NormalDist, fmean

from .future import Future
from .outset import Job, JobKind, Outset

_DOUBT = 0.5  # that the line keeps its pace, as the standard deviation of a logarithm
_FEWEST_FINISHES = 5  # A future with fewer has shown no pace.
_DRAWS = 10


def extrapolated(outset: Outset, job: Job, futures: Sequence[Future], waits: Sequence[float]) -> list[float] | None:
    """A wait for each of the `futures`. `waits` are those of the others, in which it started."""
    if fmean(future.finishes for future in futures) < _FEWEST_FINISHES:
        return None
    by_kind: dict[JobKind, list[Job]] = {}
    for other in outset.waiting:
        by_kind.setdefault(other.kind, []).append(other)
    at_first = _ahead(job, by_kind)
    left = [_ahead(job, future.backlog) for future in futures]
    seconds = sum(future.seconds for future in futures) + sum(waits)
    weight = cache(partial(_weight, outset))

    def remaining(kinds: Sequence[JobKind]) -> tuple[list[float], float]:
        """If it has to wait for these kinds. Also gives how many of them started, less those that came."""

        def work(ahead: Mapping[JobKind, int]) -> float:
            return weight(job.kind) + sum(weight(kind) * ahead.get(kind, 0) for kind in kinds)

        done = work(at_first) * (len(futures) + len(waits)) - sum(map(work, left))
        usual = work(at_first) / (1 + sum(at_first.get(kind, 0) for kind in kinds))
        # A line that stood still for so long is taken to move by one job in as long again.
        return [work(ahead) * seconds / max(done, usual * len(futures)) for ahead in left], done / usual

    rests, moved = remaining(list(dict.fromkeys(kind for ahead in (at_first, *left) for kind in ahead)))
    # Those of its own kind may be slipping past larger ones.
    rests_in_kind, moved_in_kind = remaining([job.kind])
    if moved_in_kind >= 1 and (moved < 1 or sum(rests_in_kind) < sum(rests)):
        rests, moved = rests_in_kind, moved_in_kind
    error = NormalDist(0, _DOUBT + 1 / sqrt(max(1, moved)))
    return [
        future.seconds + rest * exp(error.inv_cdf((place + 1) / (len(futures) + 1)))
        for place, (future, rest) in enumerate(zip(futures, rests, strict=True))
    ]


def _ahead(job: Job, backlog: Mapping[JobKind, Sequence[Job]]) -> dict[JobKind, int]:
    """How many of each kind stand before it in its line."""
    own = job.kind.demand
    return {
        kind: len(jobs)
        if kind.demand.priority > own.priority
        else bisect_left(jobs, job.queued_at, key=attrgetter("queued_at"))
        for kind, jobs in backlog.items()
        if kind.demand.queue is own.queue and kind.demand.priority >= own.priority
    }


def _weight(outset: Outset, kind: JobKind) -> float:
    """The largest part of any quota that one such job takes, times how long it runs."""
    demand, chance = kind.demand, Random(0)
    parts = (
        sum(pod_set.totals.get(resource, 0) for pod_set in demand.pod_sets) / most
        for (_, resource), most in demand.queue.potential.items()
        if most
    )
    seconds = fmean(outset.runs.draw(kind.likeness, 0, chance) for _ in range(_DRAWS))
    return (max(parts, default=0) or 1) * max(1, seconds)
