"""One way in which a tree of queues may go on. It is replayed only as far as it is asked to.

It counts its work, in steps that take about equally long, so that a budget ends it at the same point on any machine.
"""

from collections import deque
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from math import inf
from random import Random
from typing import Any, NamedTuple

from ...forecast.arrivals import draw_arrivals
from ..recent_usage import no_readings
from ..replay.cycle import TreeScheduler
from ..replay.lines import Line
from ..replay.usage import UsageMeter
from ..scheduling.decision import Decision
from ..snapshot import Snapshot
from ..workloads import Demand, Holding
from .outset import Job, JobKind, Outset
from .screen import Needs, Screen, needs_of
from .ties import NamelessChance

_BATCH_SECONDS = 1  # Kueue tries parked workloads again this long after quota is released.
_STEPS_TO_DECIDE = 16
_STEPS_TO_PLACE = 100
_FAIR_SEARCH_OVER_CLASSICAL = 2
# Ties in age are parted by this much. Kueue would go by the names of queues, on which no forecast may depend.
_INSTANT = 1e-5


class Start(NamedTuple):
    seconds: float  # from now
    work: int  # that it took to replay that far


class Future:
    def __init__(self, outset: Outset, needs: dict[JobKind, Needs], seed: int) -> None:
        """All futures share the `needs`, and fill them in."""
        self._outset, self._needs = outset, needs
        self._chance = Random(seed)
        self.seconds, self.finishes = 0.0, 0
        self.work = 2 * len(outset.holders) + len(outset.waiting) // 8
        self.starts: dict[str, Start] = {}  # the first of each job, by UID
        self._agenda: list[tuple[float, int, Callable[[Any], None], object]] = []
        self._serial = count()

        self._meter = UsageMeter(outset.now, outset.consumed)
        self._meter.options = outset.setup.options
        readings = self._meter.readings if outset.consumed else no_readings
        holdings = [holder.holding for holder in outset.holders]
        self._snapshot = Snapshot(outset.setup, outset.behaviour, holdings, readings, outset.nodes)
        self._snapshot.chance = NamelessChance(self._snapshot)
        self._tree = TreeScheduler(self._snapshot, outset.roots)
        self._screen = Screen(self._snapshot)
        self._is_wake_planned = False

        # Only the first of each kind stands in line, since the others could not pass it.
        self.backlog: dict[JobKind, deque[Job]] = {}
        self._jobs: dict[str, Job] = {}  # those that stand in line or hold quota
        self._started_at: dict[str, float] = {}
        self._leaving = {holder.job.uid for holder in outset.holders if not holder.returns}
        for job, holding, age, _ in outset.holders:
            self._hold(job, holding, age)
        for job in outset.waiting:
            if job.joins_in:
                self._plan(job.joins_in, self._return, job)
            else:
                self._line_up(job)
        self._arrivals = draw_arrivals(outset.arrivals, outset.looked_back, seed)
        self._plan_arrival()
        self._plan(_BATCH_SECONDS * self._chance.random(), self._wake, None)  # A batch may be under way.

    @property
    def is_over(self) -> bool:
        return not self._agenda or self._agenda[0][0] > self._outset.horizon

    def run(self, uid: str, most_work: int, pause: Callable[[], None]) -> None:
        """Goes on until this job has started, or the horizon or the limit of work is reached."""
        while uid not in self.starts and self.work < most_work and not self.is_over:
            pause()
            self.seconds, _, action, subject = heappop(self._agenda)
            self._meter.now = self._outset.now + self.seconds
            self.work += 2
            action(subject)

    def _plan(self, delay: float, action: Callable[[Any], None], subject: object) -> None:
        heappush(self._agenda, (self.seconds + delay, next(self._serial), action, subject))

    # Waiting.

    def _plan_arrival(self) -> None:
        if arrival := next(self._arrivals, None):
            time, kind = arrival
            self._plan(time - self.seconds, self._arrive, kind)

    def _arrive(self, kind: JobKind) -> None:
        number = next(self._serial)
        job = Job(f"~{number:09}", kind, self._outset.now + 1 + self.seconds + number * _INSTANT)
        if self._line_up(job):
            self._schedule(None)
        self._plan_arrival()

    def _line_up(self, job: Job) -> bool:
        """Returns whether it is the first of its kind."""
        if job.kind.demand.queue not in self._tree.lines:
            return False
        of_kind = self.backlog.setdefault(job.kind, deque())
        of_kind.append(job)
        if len(of_kind) == 1:
            self._join(job)
        return len(of_kind) == 1

    def _return(self, job: Job) -> None:
        """A job that was evicted has kept its place, so it does not go behind the others of its kind."""
        if job.kind.demand.queue in self._tree.lines:
            self._join(job)
            self._schedule(None)

    def _join(self, job: Job) -> None:
        self.work += 2
        self._jobs[job.uid] = job
        if job.kind not in self._needs:
            self._needs[job.kind] = needs_of(self._snapshot, job.kind.demand)
        self._tree.join(job.kind.demand._replace(uid=job.uid, queued_at=job.queued_at))

    # Scheduling.

    def _may_succeed(self, demand: Demand) -> bool:
        self.work += 1
        return self._screen.may_succeed(demand, self._needs[self._jobs[demand.uid].kind])

    def _wake(self, _: None) -> None:
        """A line in which none could succeed would only be parked again."""
        self._is_wake_planned = False
        for line in self._tree.lines.values():
            if any(map(self._may_succeed, line.members.values())):
                line.wake()
        self._schedule(None)

    def _schedule(self, _: None) -> None:
        """Runs one cycle. If that changed anything, the next follows at once."""
        heads = [(line, head) for line in self._tree.lines.values() if (head := line.head())]
        self.work += 1 + sum(1 + len(line.members) // 4 for line, _ in heads)
        has_changed = False
        if not sum(self._may_succeed(head) for _, head in heads):
            for line, head in heads:
                has_changed |= self._park(line, head)
        else:
            for decision, turn in self._tree.cycle():
                demand = decision.assignment.demand
                line = self._tree.lines[demand.queue]
                self.work += self._steps_for(decision)
                if turn == "admitted":
                    self._admit(line, decision)
                    has_changed = True
                elif turn in ("preempts", "deferred"):
                    has_changed |= self._preempt(line, decision)
                elif turn == "fails":
                    has_changed |= self._park(line, demand)
                else:
                    self._tree.resume_scan(decision)
        if has_changed:
            self._plan(0, self._schedule, None)

    def _steps_for(self, decision: Decision) -> int:
        policy = decision.assignment.demand.policy
        has_searched = decision.assignment.contested and (policy.within_queue, policy.reclaim) != ("Never", "Never")
        to_search = _STEPS_TO_DECIDE + len(self._snapshot.holdings) // 3 if has_searched else 0
        to_search *= _FAIR_SEARCH_OVER_CLASSICAL if self._snapshot.behaviour.fair_sharing else 1
        return _STEPS_TO_DECIDE + to_search + _STEPS_TO_PLACE * bool(decision.assignment.to_place)

    def _park(self, line: Line, head: Demand) -> bool:
        """Returns whether another becomes the head."""
        if head.policy.queueing == "StrictFIFO":
            return False
        line.park(line.members[head.uid])
        return True

    def _admit(self, line: Line, decision: Decision) -> None:
        demand, use = decision.assignment.demand, decision.assignment.request
        job, time = self._jobs[demand.uid], self._outset.now + self.seconds
        del line.members[job.uid]
        of_kind = self.backlog.get(job.kind)
        if of_kind and of_kind[0] is job:
            of_kind.popleft()
            if of_kind:
                self._join(of_kind[0])
        self.starts.setdefault(job.uid, Start(self.seconds, self.work))
        places = self._tree.places.get(job.uid, ())
        created = int(job.queued_at)
        holding = Holding(job.uid, demand.queue, demand.priority, use, time, created, False, demand.local_queue, places)
        self._put(holding)
        self._hold(job, holding, 0)
        self._meter.charge(demand.local_queue, use)

    def _preempt(self, line: Line, decision: Decision) -> bool:
        """Returns whether any of its victims was not evicted yet."""
        demand = decision.assignment.demand
        victims = [target.holding for target in decision.search.targets if not target.holding.evicted]
        for victim in victims:
            job = self._jobs[victim.uid]
            self._jobs[job.uid] = job._replace(worked=job.worked + self.seconds - self._started_at.pop(job.uid))
            self._put(victim._replace(evicted=True))
            self._plan(self._outset.usual_drain, self._release, job.uid)
        is_pinned = demand.policy.queueing != "StrictFIFO" and self._snapshot.behaviour.pins_preempting_head
        line.pinned, line.preemptor_uid = line.members[demand.uid] if is_pinned else None, demand.uid
        return bool(victims)

    # Running.

    def _put(self, holding: Holding) -> None:
        self._tree.put(holding)
        self._screen = Screen(self._snapshot)

    def _hold(self, job: Job, holding: Holding, age: float) -> None:
        self._jobs[job.uid] = job
        self._meter.change(holding.local_queue, {}, holding.use)
        if holding.evicted:  # One that has drained for longer than is usual may take as long again.
            self._plan(max(self._outset.usual_drain - age, age), self._release, job.uid)
            return
        started = self._started_at[job.uid] = self.seconds - age
        length = self._outset.runs.draw(job.kind.likeness, age, self._chance)
        time_left = inf if job.kind.time_limit is None else job.kind.time_limit - job.worked + self._outset.usual_drain
        self._plan(max(0, min(length, time_left) - age), self._finish, (job.uid, started))

    def _finish(self, run: tuple[str, float]) -> None:
        """This was planned when the run started, so it may have been preempted since."""
        uid, started = run
        if self._started_at.get(uid) == started:
            del self._started_at[uid]
            self.finishes += 1
            self._leaving.add(uid)
            self._release(uid)

    def _release(self, uid: str) -> None:
        if holding := self._tree.drop(uid):
            self._meter.change(holding.local_queue, holding.use, {})
        self._screen = Screen(self._snapshot)
        job = self._jobs.pop(uid)
        if not self._is_wake_planned:
            self._is_wake_planned = True
            self._plan(_BATCH_SECONDS * self._snapshot.behaviour.batches_retries, self._wake, None)
        if uid in self._leaving:
            self._schedule(None)
        else:
            self._return(job)
