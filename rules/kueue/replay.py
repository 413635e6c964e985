"""Replays arrivals through the rules that verify decisions: a deterministic loop over discrete events."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from heapq import heappop, heappush
from itertools import count

from ..loops import LOOP_LENGTH, LOOP_PAUSE
from ..terms import Progress, Use
from .cycle import Arena
from .decision import Decision, shrunk
from .lines import Line
from .scene import Scene
from .script import Job, Outcome, Preempted, Script, Stint, Terms
from .setup import Setup
from .workloads import Demand, Holding, Part, queue_time

_BATCH_SECONDS = 1


def replay(script: Script, progress: Progress = lambda _: None) -> Outcome:
    return _Replay(script).run(progress)


class _Replay:
    def __init__(self, script: Script) -> None:
        self._script, self._now = script, script.start
        self._jobs = {job.uid: job for job in script.jobs}
        self._agenda: list[tuple[float, int, partial[None]]] = []
        self._order = count()
        self._terms: dict[str, Terms] = {}  # of the jobs that wait or run
        self._stints: dict[str, Stint] = {}
        self._lined_up: dict[str, Line] = {}
        self._evicted: dict[str, tuple[str, int]] = {}
        self._worked: defaultdict[str, float] = defaultdict(float)
        self._done: dict[str, dict[str, int]] = {}  # Pods that have finished stay so.
        self._repeats: dict[tuple[str, str], tuple[int, float]] = {}  # of a victim and a preemptor, and the last
        self._arenas: dict[str, Arena] = {}  # by queue
        self._stirred: dict[Arena, None] = {}
        self._outcome = Outcome([], [], [])
        self._configure(script.setups[0][1])
        for time, setup in script.setups[1:]:
            self._plan(time, self._configure, setup)
        for job in script.jobs:
            self._seed(job)

    def run(self, progress: Progress) -> Outcome:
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

    def _seed(self, job: Job) -> None:
        """What ran when the period began runs on."""
        changes, start = job.changes, self._script.start
        for each in job.recorded:
            if each.started is None or each.started >= start:
                break
            if (each.ended or start) < start:
                self._worked[job.uid] += each.worked(start)
            elif changes and (terms := changes[0][1]) and each.queue in self._arenas:
                self._terms[job.uid], changes = terms, changes[1:]
                stint = self._open(job.uid, each.queue, each.queued)
                self._begin(stint, each.started, each.uses[0][1])
                if each.stopped and each.stopped < start:
                    self._stop(stint, each.stopped, each.ended or self._script.end)
        for time, terms in changes:
            self._plan(time, self._change, job.uid, terms)

    def _configure(self, setup: Setup) -> None:
        behaviour = setup.behaviours(self._script.hint)[0]
        held = [each for arena in dict.fromkeys(self._arenas.values()) for each in arena.scene.holdings.values()]
        self._setup, forest = setup, setup.forest(behaviour)
        arenas = {root: Arena(Scene(setup, behaviour, ()), root) for root in forest.roots}
        self._arenas = {name: arenas[queue.root] for name, queue in forest.queues.items()}
        self._stirred, self._lined_up = {}, {}
        for each in held:
            if queue := forest.queues.get(each.queue.name):
                self._arenas[queue.name].put(each._replace(queue=queue))
        for uid in self._terms:
            if uid not in self._stints or self._stints[uid].started is None:
                self._line_up(uid)

    def _change(self, uid: str, terms: Terms | None) -> None:
        stint = self._stints.get(uid)
        if uid not in self._jobs:  # It has finished.
            return
        if terms is None:
            self._leave(uid)
            return
        self._terms[uid] = terms
        if stint is None or stint.started is None:
            self._line_up(uid)
        elif found := self._holding(stint):
            arena, held = found
            arena.put(held._replace(priority=self._priority(uid, arena.scene)))
            self._wake(arena)

    def _line_up(self, uid: str) -> None:
        job, terms, setup = self._jobs[uid], self._terms[uid], self._setup
        self._step_out(uid)
        local = setup.local_queues.get((job.namespace, terms.local_queue))
        if local is None or (arena := self._arenas.get(local.queue)) is None:
            return
        stint = self._stints.get(uid) or self._open(uid, local.queue, self._now)
        stint.queue, queue = local.queue, arena.scene.forest.queues[local.queue]
        is_allowed = local.stop_policy == "None" and setup.selects(queue.name, job.namespace) is not False
        if is_allowed and not queue.cyclic and queue in arena.lines:
            since = queue_time(job.created, self._evicted.get(uid), arena.scene.behaviour)
            priority = self._priority(uid, arena.scene)
            demand = Demand(uid, queue, queue.policy, priority, since, self._parts(uid), terms.allowed_flavors)
            self._lined_up[uid] = arena.join(demand)
            self._stir(arena)

    def _open(self, uid: str, queue: str, queued: float) -> Stint:
        stint = self._stints[uid] = Stint(uid, queue, queued)
        self._outcome.stints.append(stint)
        return stint

    def _step_out(self, uid: str) -> None:
        if line := self._lined_up.pop(uid, None):
            del line.members[uid]

    def _parts(self, uid: str) -> tuple[Part, ...]:
        parts = self._terms[uid].parts
        if done := self._done.get(uid):
            return tuple(shrunk(part, max(0, part.pods - done.get(part.pod_set.name, 0))) for part in parts)
        return parts

    def _priority(self, uid: str, scene: Scene) -> int:
        stated = self._terms[uid].priority
        boost = stated.boost if scene.behaviour.priority_boost else 0
        changed = None if stated.from_pod_class else self._script.priorities.get(stated.class_name or "")
        return (stated.priority if changed is None else changed) + boost

    def _holding(self, stint: Stint) -> tuple[Arena, Holding] | None:
        arena = self._arenas.get(stint.queue) if stint.ended is None else None
        return (arena, held) if arena and (held := arena.scene.holdings.get(stint.uid)) else None

    def _cycle(self, arena: Arena) -> bool:
        """Whether anything changed, so that another cycle may come out otherwise."""
        has_changed = False
        for decision, turn in arena.cycle():
            demand = decision.claim.demand
            line, is_strict = arena.lines[demand.queue], demand.policy.queueing == "StrictFIFO"
            if turn == "admitted":
                self._admit(decision)
            elif turn == "preempts" and self._now < self._script.end + _BATCH_SECONDS:
                has_changed |= self._preempt(arena, decision)
                is_pinned = arena.scene.behaviour.pins_preempting_head and not is_strict
                line.pinned = line.members[demand.uid] if is_pinned else None
            elif turn == "fails" and not is_strict:
                line.park(line.members[demand.uid])
            has_changed |= turn == "admitted" or (turn == "fails" and not is_strict)
        return has_changed

    def _admit(self, decision: Decision) -> None:
        uid = decision.claim.demand.uid
        self._step_out(uid)
        self._evicted.pop(uid, None)
        self._outcome.admissions.append(self._stints[uid])
        self._begin(self._stints[uid], self._now, decision.claim.request)

    def _begin(self, stint: Stint, start: float, use: Use) -> None:
        job, arena, stint.started = self._jobs[stint.uid], self._arenas[stint.queue], start
        queue, priority = arena.scene.forest.queues[stint.queue], self._priority(job.uid, arena.scene)
        stint.uses.append((start, use))
        arena.put(Holding(job.uid, queue, priority, use, int(start), job.created))
        worked = self._worked[job.uid]
        if (end := job.finish(start, worked, self._script.resumes)) is not None:
            self._plan(end, self._finish, stint)
        for after, done in job.stages:
            self._plan(start + after - worked, self._shrink, stint, done)

    def _preempt(self, arena: Arena, decision: Decision) -> bool:
        uid, fresh = decision.claim.demand.uid, [t for t in decision.search.targets if not t.holding.evicted]
        for holding, reason in fresh:
            stint, job = self._stints[holding.uid], self._jobs[holding.uid]
            self._evicted[job.uid] = reason, int(self._now)
            self._outcome.preemptions.append(Preempted(self._now, stint, uid, reason))
            self._stop(stint, self._now, job.release(self._now, self._script.usual_drain))
            repeats, last = self._repeats.get((job.uid, uid), (0, 0))
            repeats = repeats + 1 if self._now - last <= LOOP_PAUSE else 1
            self._repeats[job.uid, uid] = repeats, self._now
            if repeats >= LOOP_LENGTH:
                arena.disarm(uid)
        return bool(fresh)

    def _stop(self, stint: Stint, time: float, release: float) -> None:
        if found := self._holding(stint):
            found[0].put(found[1]._replace(evicted=True))
        stint.stopped = time
        self._plan(release, self._requeue, stint)

    def _shrink(self, stint: Stint, done: dict[str, int]) -> None:
        if stint.stopped is None and (found := self._holding(stint)):
            (arena, held), before = found, _totals(self._parts(stint.uid))
            self._done[stint.uid] = done
            after = _totals(self._parts(stint.uid))
            use = {key: amount * after[key[1]] // (before[key[1]] or 1) for key, amount in held.use.items()}
            use = {key: min(amount, held.use[key]) for key, amount in use.items()}
            arena.put(held._replace(use=use))
            stint.uses.append((self._now, use))
            self._wake(arena)

    def _finish(self, stint: Stint) -> None:
        if stint.ended is None and stint.stopped is None:
            self._leave(stint.uid)
            del self._jobs[stint.uid]

    def _requeue(self, stint: Stint) -> None:
        if stint.ended is None:
            self._end(stint.uid)
            self._line_up(stint.uid)

    def _leave(self, uid: str) -> None:
        self._step_out(uid)
        self._terms.pop(uid, None)
        self._evicted.pop(uid, None)
        if arena := self._end(uid):
            arena.rearm()

    def _end(self, uid: str) -> Arena | None:
        if (stint := self._stints.pop(uid, None)) is None:
            return None
        stint.ended = self._now
        self._worked[uid] += stint.worked(self._now)
        if arena := self._arenas.get(stint.queue):
            self._stir(arena)
            if arena.drop(uid):
                self._wake(arena)
        return arena

    def _wake(self, arena: Arena) -> None:
        self._stir(arena)
        if not arena.is_waking:
            arena.is_waking = True
            self._plan(self._now + _BATCH_SECONDS * arena.scene.behaviour.batches_retries, self._retry, arena)

    def _retry(self, arena: Arena) -> None:
        arena.is_waking = False
        if arena.scene.setup is self._setup:
            self._stir(arena)
            for line in arena.lines.values():
                line.wake()


def _totals(parts: tuple[Part, ...]) -> Counter[str]:
    return sum((Counter(part.totals | {"pods": part.pods}) for part in parts), Counter[str]())
