"""Replays arrivals through the rules that verify decisions: a deterministic loop over discrete events."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count

from ...loops import LOOP_LENGTH, LOOP_PAUSE
from ...terms import Progress, Use
from ..scheduling.decision import Decision, shrunk
from ..setup import Setup
from ..snapshot import Snapshot
from ..workloads import Demand, Holding, PodSetRequest, queue_time
from .cycle import Arena
from .lines import Line
from .script import JobSpec, PreemptedRun, QueuedRun, ReplayJob, ReplayResult, Script

_BATCH_SECONDS = 1


def replay(script: Script, progress: Progress = lambda _: None) -> ReplayResult:
    return _Replay(script).run(progress)


class _Replay:
    def __init__(self, script: Script) -> None:
        self._script, self._now = script, script.start
        self._jobs = {job.uid: job for job in script.jobs}
        self._agenda: list[tuple[float, int, partial[None]]] = []
        self._order = count()
        self._terms: dict[str, JobSpec] = {}  # of the jobs that wait or run
        self._queued_runs: dict[str, QueuedRun] = {}
        self._lined_up: dict[str, Line] = {}
        self._evicted: dict[str, tuple[str, int]] = {}
        self._worked: defaultdict[str, float] = defaultdict(float)
        self._done: dict[str, dict[str, int]] = {}  # Pods that have finished stay so.
        self._repeats: dict[tuple[str, str], tuple[int, float]] = {}  # of a victim and a preemptor, and the last
        self._arenas: dict[str, Arena] = {}  # by queue
        self._stirred: dict[Arena, None] = {}
        self._outcome = ReplayResult([], [], [])
        self._configure(script.setups[0][1])
        for time, setup in script.setups[1:]:
            self._plan(time, self._configure, setup)
        for job in script.jobs:
            self._seed(job)

    def run(self, progress: Progress) -> ReplayResult:
        start, end = self._script.start, self._script.end
        sequels = (self._settle, self._requeue, self._retry) if self._script.sees_through else ()
        while self._agenda:
            time, _, action = heappop(self._agenda)
            if time < end or action.func in sequels:
                self._now = max(self._now, time)
                action()
                progress(min(1, (self._now - start) / (end - start)))
        return self._outcome

    def _plan(self, time: float, action: Callable[..., None], *values: object) -> None:
        heappush(self._agenda, (time, next(self._order), partial(action, *values)))

    def _stir(self, arena: Arena) -> None:
        if arena not in self._stirred:
            self._stirred[arena] = None
            self._plan(self._now + self._script.reaction, self._settle, arena)

    def _settle(self, arena: Arena) -> None:
        while arena in self._stirred and self._cycle(arena):
            pass
        self._stirred.pop(arena, None)

    def _seed(self, job: ReplayJob) -> None:
        """What ran when the period began runs on."""
        changes, start = job.changes, self._script.start
        for each in job.recorded:
            if each.started is None or each.started >= start:
                break
            if (each.ended or start) < start:
                self._worked[job.uid] += each.worked(start)
            elif changes and (terms := changes[0][1]) and each.queue in self._arenas:
                self._terms[job.uid], changes = terms, changes[1:]
                queued_run = self._open(job.uid, each.queue, each.queued)
                self._begin(queued_run, each.started, each.uses[0][1])
                if each.stopped and each.stopped < start:
                    self._stop(queued_run, each.stopped, each.ended or self._script.end)
        for time, terms in changes:
            self._plan(time, self._change, job.uid, terms)

    def _configure(self, setup: Setup) -> None:
        behaviour = setup.behaviours(self._script.hint)[0]
        held = [each for arena in dict.fromkeys(self._arenas.values()) for each in arena.snapshot.holdings.values()]
        self._setup, forest = setup, setup.forest(behaviour)
        arenas = {root: Arena(Snapshot(setup, behaviour, ()), root) for root in forest.roots}
        self._arenas = {name: arenas[queue.root] for name, queue in forest.queues.items()}
        self._stirred, self._lined_up = {}, {}
        for each in held:
            if queue := forest.queues.get(each.queue.name):
                self._arenas[queue.name].put(each._replace(queue=queue))
        for uid in self._terms:
            if uid not in self._queued_runs or self._queued_runs[uid].started is None:
                self._line_up(uid)

    def _change(self, uid: str, terms: JobSpec | None) -> None:
        queued_run = self._queued_runs.get(uid)
        if uid not in self._jobs:  # It has finished.
            return
        if terms is None:
            self._leave(uid)
            return
        self._terms[uid] = terms
        if queued_run is None or queued_run.started is None:
            self._line_up(uid)
        elif found := self._holding(queued_run):
            arena, held = found
            arena.put(held._replace(priority=self._priority(uid, arena.snapshot)))
            self._wake(arena)

    def _line_up(self, uid: str) -> None:
        job, terms, setup = self._jobs[uid], self._terms[uid], self._setup
        self._step_out(uid)
        local = setup.local_queues.get((job.namespace, terms.local_queue))
        if local is None or (arena := self._arenas.get(local.queue)) is None:
            return
        queued_run = self._queued_runs.get(uid) or self._open(uid, local.queue, self._now)
        queued_run.queue, queue = local.queue, arena.snapshot.forest.queues[local.queue]
        is_selected = setup.selects(queue.name, job.namespace, terms.namespace_labels) is not False
        is_allowed = local.stop_policy == "None" and is_selected
        if is_allowed and not queue.cyclic and queue in arena.lines:
            since = queue_time(job.created, self._evicted.get(uid), arena.snapshot.behaviour)
            priority = self._priority(uid, arena.snapshot)
            demand = Demand(uid, queue, queue.policy, priority, since, self._parts(uid), terms.allowed_flavors)
            self._lined_up[uid] = arena.join(demand)
            self._stir(arena)

    def _open(self, uid: str, queue: str, queued: float) -> QueuedRun:
        queued_run = self._queued_runs[uid] = QueuedRun(uid, queue, queued)
        self._outcome.queued_runs.append(queued_run)
        return queued_run

    def _step_out(self, uid: str) -> None:
        if line := self._lined_up.pop(uid, None):
            del line.members[uid]

    def _parts(self, uid: str) -> tuple[PodSetRequest, ...]:
        pod_sets = self._terms[uid].pod_sets
        if done := self._done.get(uid):
            return tuple(shrunk(part, max(0, part.pods - done.get(part.pod_set.name, 0))) for part in pod_sets)
        return pod_sets

    def _priority(self, uid: str, snapshot: Snapshot) -> int:
        stated = self._terms[uid].priority
        boost = stated.boost if snapshot.behaviour.priority_boost else 0
        changed = None if stated.from_pod_class else self._script.priorities.get(stated.class_name or "")
        return (stated.priority if changed is None else changed) + boost

    def _holding(self, queued_run: QueuedRun) -> tuple[Arena, Holding] | None:
        arena = self._arenas.get(queued_run.queue) if queued_run.ended is None else None
        return (arena, held) if arena and (held := arena.snapshot.holdings.get(queued_run.uid)) else None

    def _cycle(self, arena: Arena) -> bool:
        """Whether anything changed, so that another cycle may come out otherwise."""
        has_changed = False
        for decision, turn in arena.cycle():
            demand = decision.assignment.demand
            line, is_strict = arena.lines[demand.queue], demand.policy.queueing == "StrictFIFO"
            if turn == "admitted":
                self._admit(decision)
            elif turn == "preempts" and self._now < self._script.end + _BATCH_SECONDS:
                has_changed |= self._preempt(arena, decision)
                is_pinned = arena.snapshot.behaviour.pins_preempting_head and not is_strict
                line.pinned = line.members[demand.uid] if is_pinned else None
            elif turn == "fails" and not is_strict:
                line.park(line.members[demand.uid])
            has_changed |= turn == "admitted" or (turn == "fails" and not is_strict)
        return has_changed

    def _admit(self, decision: Decision) -> None:
        uid = decision.assignment.demand.uid
        self._step_out(uid)
        self._evicted.pop(uid, None)
        self._outcome.admissions.append(self._queued_runs[uid])
        self._begin(self._queued_runs[uid], self._now, decision.assignment.request)

    def _begin(self, queued_run: QueuedRun, start: float, use: Use) -> None:
        job, arena, queued_run.started = self._jobs[queued_run.uid], self._arenas[queued_run.queue], start
        queue, priority = arena.snapshot.forest.queues[queued_run.queue], self._priority(job.uid, arena.snapshot)
        queued_run.uses.append((start, use))
        arena.put(Holding(job.uid, queue, priority, use, int(start), job.created))
        worked = self._worked[job.uid]
        if (end := job.finish(start, worked, self._script.resumes)) is not None:
            self._plan(end, self._finish, queued_run)
        for after, done in job.stages:
            self._plan(start + after - worked, self._shrink, queued_run, done)

    def _preempt(self, arena: Arena, decision: Decision) -> bool:
        uid, fresh = decision.assignment.demand.uid, [t for t in decision.search.targets if not t.holding.evicted]
        for holding, reason in fresh:
            queued_run, job = self._queued_runs[holding.uid], self._jobs[holding.uid]
            self._evicted[job.uid] = reason, int(self._now)
            self._outcome.preemptions.append(PreemptedRun(self._now, queued_run, uid, reason))
            self._stop(queued_run, self._now, job.release(self._now, self._script.usual_drain))
            repeats, last = self._repeats.get((job.uid, uid), (0, 0))
            repeats = repeats + 1 if self._now - last <= LOOP_PAUSE else 1
            self._repeats[job.uid, uid] = repeats, self._now
            if repeats >= LOOP_LENGTH:
                arena.disarm(uid)
        return bool(fresh)

    def _stop(self, queued_run: QueuedRun, time: float, release: float) -> None:
        if found := self._holding(queued_run):
            found[0].put(found[1]._replace(evicted=True))
        queued_run.stopped = time
        self._plan(release, self._requeue, queued_run)

    def _shrink(self, queued_run: QueuedRun, done: dict[str, int]) -> None:
        if queued_run.stopped is None and (found := self._holding(queued_run)):
            (arena, held), before = found, _totals(self._parts(queued_run.uid))
            self._done[queued_run.uid] = done
            after = _totals(self._parts(queued_run.uid))
            use = {key: amount * after[key[1]] // (before[key[1]] or 1) for key, amount in held.use.items()}
            use = {key: min(amount, held.use[key]) for key, amount in use.items()}
            arena.put(held._replace(use=use))
            queued_run.uses.append((self._now, use))
            self._wake(arena)

    def _finish(self, queued_run: QueuedRun) -> None:
        if queued_run.ended is None and queued_run.stopped is None:
            self._leave(queued_run.uid)
            del self._jobs[queued_run.uid]

    def _requeue(self, queued_run: QueuedRun) -> None:
        if queued_run.ended is None:
            self._end(queued_run.uid)
            self._line_up(queued_run.uid)

    def _leave(self, uid: str) -> None:
        self._step_out(uid)
        self._terms.pop(uid, None)
        self._evicted.pop(uid, None)
        if arena := self._end(uid):
            arena.rearm()

    def _end(self, uid: str) -> Arena | None:
        if (queued_run := self._queued_runs.pop(uid, None)) is None:
            return None
        queued_run.ended = self._now
        self._worked[uid] += queued_run.worked(self._now)
        if arena := self._arenas.get(queued_run.queue):
            self._stir(arena)
            if arena.drop(uid):
                self._wake(arena)
        return arena

    def _wake(self, arena: Arena) -> None:
        self._stir(arena)
        if not arena.is_waking:
            arena.is_waking = True
            self._plan(self._now + _BATCH_SECONDS * arena.snapshot.behaviour.batches_retries, self._retry, arena)

    def _retry(self, arena: Arena) -> None:
        arena.is_waking = False
        if arena.snapshot.setup is self._setup:
            self._stir(arena)
            for line in arena.lines.values():
                line.wake()


def _totals(pod_sets: tuple[PodSetRequest, ...]) -> Counter[str]:
    return sum((Counter(part.totals | {"pods": part.pods}) for part in pod_sets), Counter[str]())
