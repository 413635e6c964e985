"""Draws what a recording leaves open, for one replay of an ensemble.

A draw depends on the seed and on what it is for, and not on what was drawn before. So two policies that are replayed
with one seed meet the same luck, and differ only by what the change brings about.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Sequence
from hashlib import blake2b
from itertools import pairwise
from math import inf
from random import Random
from statistics import fmean
from typing import NamedTuple

from .script import TICK, Delay, ReplayJob, Script

# What happens this close to its recorded time is followed by what followed it in the recording.
_SAME_MOMENT = 2 * TICK
_DELAYS_IN_A_STRETCH = 30  # enough for a mean


class Timing:
    def __init__(self, script: Script) -> None:
        delays, random = script.delays, Random(script.seed)
        self._seed, self._resumes, self._start_up = script.seed, script.resumes, delays.start_up
        self._end = script.end
        self._reactions = _Stretches(delays.reactions, random)
        self._has_early_drains = bool(delays.early_drains)
        self._early_drains = _Stretches(delays.early_drains or delays.drains, random)
        self._drains = _Stretches(delays.drains or delays.early_drains, random)

        families = {job.uid: job.family for job in script.jobs}
        self._drains_by = defaultdict[Hashable, list[Delay]](list)  # by job's UID, and by family
        for drain in delays.drains:
            self._drains_by[drain.uid].append(drain)
            self._drains_by[families.get(drain.uid)].append(drain)
        self._longest_work = {job.uid: self._unbroken_run(job) for job in script.jobs}
        self._run_times = defaultdict[Hashable, list[float]](list)  # by family
        for job in script.jobs:
            if job.is_complete:
                self._run_times[job.family].append(self._longest_work[job.uid])
        for run_times in self._run_times.values():
            run_times.sort()

    def reaction(self, time: float) -> float:
        """From a change to the end of the cycle that acts on it."""
        return self._reactions.at(time).mean

    def cycle(self, time: float) -> float:
        """A reaction has two parts: Kueue hears of the change, and it runs a cycle. Each waits on the API server."""
        return self.reaction(time) / 2

    def moved(self, time: float) -> float:
        """A recorded time, at another fraction of its second. The order of all such times stays as it is."""
        second, fraction = divmod(time, TICK)
        return second + fraction ** (2 ** (2 * self._uniform("second", second) - 1))

    def finish(self, job: ReplayJob, start: float, worked: float) -> float | None:
        """When a job finishes, if it starts then and has `worked` before. None if nothing shows that it ever would."""
        needed = self._longest_work[job.uid]
        if not job.is_complete:
            # It needs longer than it was seen to run, and as long as one of its family that did too.
            run_times = self._run_times[job.family]
            longer = range(bisect_right(run_times, needed + _SAME_MOMENT), len(run_times))
            if not longer:
                return None
            needed = run_times[self._pick(longer, "run time", job.uid)]
        if self._resumes:
            return start + max(self._start_up, needed - worked)
        last = job.recorded[-1] if job.is_complete else None
        if last and last.started and last.ended and abs(start - last.started) <= _SAME_MOMENT:
            return max(start, self.moved(last.ended))
        return start + needed

    def work_done(self, ran: float) -> float:
        """A run gets nothing done while it starts up."""
        return max(0, ran - self._start_up)

    def release(self, job: ReplayJob, number: int, time: float, ran: float) -> float:
        """When a job releases its quota after its preemption of this number, if it had run for so long."""
        if ran < self._start_up and (recorded := self._recorded_round(job, time)):
            return recorded
        unwritten = max(0, self.reaction(time) - ran)  # Its admission has to be written first.
        return time + unwritten + self._drain(job, number, time, ran)

    def _recorded_round(self, job: ReplayJob, time: float) -> float | None:
        """A loop that was going on at this time keeps its pace: a round ends with the next recorded one."""
        index = bisect_right(job.recorded, time, key=lambda run: self.moved(run.ended) if run.ended else inf)
        run = job.recorded[index] if 0 < index < len(job.recorded) else None
        if run and run.stopped and run.ended and run.stopped - run.queued < TICK and run.queued - time < TICK:
            return self.moved(run.ended)
        return None

    def _drain(self, job: ReplayJob, number: int, time: float, ran: float) -> float:
        """A job that has not started up has no pods to wait for. Else it takes as long as it or its like did."""
        is_early = ran < self._start_up and self._has_early_drains
        stretch = (self._early_drains if is_early else self._drains).at(time)
        alike = () if is_early else self._drains_by[job.uid] or self._drains_by[job.family]
        nearest = bisect_right(alike, time, key=lambda drain: drain.time)
        options = [drain.seconds for drain in alike[max(0, nearest - 1) : nearest + 1]] or stretch.seconds
        seconds, luck = self._pick(options, "drain", job.uid, number), self._uniform("fraction", job.uid, number)
        return stretch.short_mean * (luck + 0.5) if seconds <= TICK else seconds + luck - 0.5

    def _unbroken_run(self, job: ReplayJob) -> float:
        """How long an unbroken run takes, or at least takes, by the recorded runs."""
        *interrupted, last = [run.worked(run.ended or self._end) for run in job.recorded if run.started] or [0]
        if self._resumes:
            return last + sum(map(self.work_done, interrupted))
        return max(last, *(seconds + _SAME_MOMENT for seconds in interrupted), 0)

    def _pick(self, options: Sequence[int], *purpose: object) -> int:
        return options[int(self._uniform(*purpose) * len(options))]

    def _uniform(self, *purpose: object) -> float:
        digest = blake2b(repr((self._seed, purpose)).encode(), digest_size=6).digest()
        return int.from_bytes(digest) / 2**48


class _Stretch(NamedTuple):
    seconds: list[int]
    short_mean: float  # of those that were recorded as 0 or 1
    mean: float


class _Stretches:
    """Delays, cut into stretches of time, since a busy control plane is slower than a quiet one."""

    def __init__(self, delays: Sequence[Delay], random: Random) -> None:
        count = max(1, len(delays) // _DELAYS_IN_A_STRETCH)
        bounds = [number * len(delays) // count for number in range(count + 1)]
        self._starts = [delays[first].time for first in bounds[1:-1]]
        self._stretches: list[_Stretch] = []
        for first, end in pairwise(bounds):
            seconds = [delay.seconds for delay in delays[first:end]]
            # The mean of short delays is the chance that the second ticks during one. Few of them leave it uncertain,
            # so it is drawn from its beta distribution, with Jeffreys' prior.
            short_mean = random.betavariate(seconds.count(TICK) + 0.5, seconds.count(0) + 0.5)
            seconds = seconds or [0]
            mean = fmean(short_mean if length <= TICK else length for length in seconds)
            self._stretches.append(_Stretch(seconds, short_mean, mean))

    def at(self, time: float) -> _Stretch:
        return self._stretches[bisect_right(self._starts, time)]
