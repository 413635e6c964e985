"""Replays a period through the rules that verify decisions: a loop over an agenda of timed actions.

A job lines up, is admitted by a cycle, and runs until it finishes or is preempted. A victim keeps its quota while it
drains, and then lines up again. As in Kueue, nothing is set aside for its preemptor in between.
The same script always gives the same result. Its seed decides all that the recording leaves open.
"""

from collections import Counter, defaultdict
from functools import partial

from ...terms import Progress, Use
from ..chance import Chance
from ..quota.tree import ResourceNode
from ..recent_usage import no_readings
from ..scheduling.decision import Decision
from ..setup import Setup
from ..snapshot import Snapshot
from ..topology.domains import NO_NODES, Nodes
from ..topology.pods import Places
from ..workloads import Demand, Holding, PodSetRequest, queue_time
from .agenda import Agenda
from .cycle import TreeScheduler
from .lines import Line
from .loops import Looping, LoopWatch
from .script import JobSpec, PreemptedRun, QueuedRun, ReplayJob, ReplayResult, Script
from .timing import Timing
from .usage import UsageMeter

_BATCH_SECONDS = 1  # See `getRequeueBatchPeriod` in pkg/cache/queue/inadmissible_workloads.go.
# A head whose victims are draining searches all holders again after each release. Each holder adds this much to that
# cycle, so that thousands of victims do not make thousands of searches.
_SEARCH_SECONDS = 20e-6


def replay(script: Script, progress: Progress = lambda _: None) -> ReplayResult:
    return _Replay(script).run(progress)


class _Replay:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._now = script.start
        self._timing = Timing(script)
        self._agenda = Agenda()
        self._plan = self._agenda.plan
        self._runs: list[QueuedRun] = []
        self._admissions: list[QueuedRun] = []
        self._preemptions: list[tuple[QueuedRun, str, str]] = []  # the victim, the preemptor's UID and the reason

        self._trees: dict[str, TreeScheduler] = {}  # by the name of each queue
        self._meter = UsageMeter(script.start, script.consumed)
        self._due_for_cycles: set[TreeScheduler] = set()
        self._loops = defaultdict[TreeScheduler, LoopWatch](LoopWatch)

        # All of these are by the job's UID.
        self._unfinished = {job.uid: job for job in script.jobs}
        self._specs: dict[str, JobSpec] = {}  # of the jobs that wait or run
        self._current_runs: dict[str, QueuedRun] = {}
        self._lines: dict[str, Line] = {}
        self._evictions: dict[str, tuple[str, int]] = {}  # the reason and time, until it is admitted again
        self._times_preempted = Counter[str]()
        self._worked: defaultdict[str, float] = defaultdict(float)
        self._finished_pods: dict[str, dict[str, int]] = {}  # They stay finished after a preemption.

        self._nodes = NO_NODES
        for time, nodes in script.nodes:
            self._plan(time, self._change_nodes, nodes)
        (_, first_setup), *later_setups = script.setups
        self._configure(first_setup)
        for time, setup in later_setups:
            self._plan(self._timing.moved(time), self._configure, setup)
        for job in script.jobs:
            self._add_job(job)

    def run(self, progress: Progress) -> ReplayResult:
        start, end = self._script.start, self._script.end
        allowed_after_end = (self._run_cycle, self._requeue, self._wake) if self._script.sees_through else ()
        while self._agenda:
            time, action = self._agenda.pop()
            if time < end or action.func in allowed_after_end:
                self._now = self._meter.now = max(self._now, time)
                action()
                progress(min(1, (self._now - start) / (end - start)))
        # Skipping the rounds of a loop puts one tree ahead of the others, so the lists may be out of order.
        preemptions = (PreemptedRun(run.stopped or 0, run, by, reason) for run, by, reason in self._preemptions)
        return ReplayResult(
            self._runs,
            sorted(self._admissions, key=lambda run: run.started or 0),
            sorted(preemptions, key=lambda preemption: preemption.time),
        )

    # What the administrator and the jobs' owners do.

    def _configure(self, setup: Setup) -> None:
        """Builds the trees afresh. What runs keeps its quota, even if that is now too much, and what waits lines up."""
        old_trees = dict.fromkeys(self._trees.values())
        holdings = [holding for tree in old_trees for holding in tree.snapshot.holdings.values()]
        behaviour = setup.behaviours(self._script.hint)[0]
        forest = setup.forest(behaviour)
        # Where the gate is off by default, a recorded usage shows that it was switched on.
        keeps_usage = behaviour.admission_fair_sharing or bool(self._script.consumed)
        readings = self._meter.readings if keeps_usage else no_readings
        by_root: dict[ResourceNode, TreeScheduler] = {}
        for root in forest.roots:
            if root not in by_root:
                roots = setup.competing_roots(behaviour, root)
                tree = TreeScheduler(Snapshot(setup, behaviour, (), readings, self._nodes), roots)
                tree.snapshot.chance = Chance(self._script.seed)
                by_root |= dict.fromkeys(roots, tree)
        self._meter.options = setup.options
        self._setup = setup
        self._trees = {name: by_root[queue.root] for name, queue in forest.queues.items()}
        self._due_for_cycles = set()
        self._lines = {}
        for holding in holdings:
            if queue := forest.queues.get(holding.queue.name):
                self._trees[queue.name].put(holding._replace(queue=queue))
        for uid in self._specs:
            if uid not in self._current_runs or self._current_runs[uid].started is None:
                self._line_up(uid)

    def _change_nodes(self, nodes: Nodes) -> None:
        """Nodes, and the pods that Kueue does not place, come and go as they were recorded."""
        self._nodes = nodes
        for tree in dict.fromkeys(self._trees.values()):
            tree.move_to(nodes)
            self._loops[tree].interrupt()
            self._plan_wake(tree)

    def _add_job(self, job: ReplayJob) -> None:
        """Plans what the job's owner does. If the job was running when the period began, it runs on."""
        changes, start = job.changes, self._script.start
        for recorded in job.recorded:
            if recorded.started is None or recorded.started >= start:
                break
            if (recorded.ended or start) < start:
                self._worked[job.uid] += self._timing.work_done(recorded.worked(start))
                continue
            _, first_spec = changes[0] if changes else (start, None)
            if first_spec and recorded.queue in self._trees:
                self._specs[job.uid] = first_spec
                changes = changes[1:]
                run = self._open_run(job.uid, recorded.queue, recorded.queued)
                _, first_use = recorded.uses[0]
                self._start(run, recorded.started, first_use, recorded.places)
                if recorded.stopped and recorded.stopped < start:
                    self._evict(run, recorded.stopped, release=recorded.ended or self._script.end)
        for time, spec in changes:
            self._plan(self._timing.moved(time), self._change_job, job.uid, spec)

    def _change_job(self, uid: str, spec: JobSpec | None) -> None:
        if uid not in self._unfinished:
            return
        if spec is None:
            self._leave(uid)
            return
        self._specs[uid] = spec
        run = self._current_runs.get(uid)
        if run is None or run.started is None:
            self._line_up(uid)
        elif holding := self._holding(run):  # Of a running job, only the priority can change.
            tree = self._trees[run.queue]
            tree.put(holding._replace(priority=self._priority(uid, tree.snapshot)))
            self._plan_wake(tree)
        if tree := self._tree_of(uid):
            self._loops[tree].interrupt()

    # Waiting.

    def _line_up(self, uid: str) -> None:
        job, spec, setup = self._unfinished[uid], self._specs[uid], self._setup
        self._leave_line(uid)
        local_queue = setup.local_queues.get((job.namespace, spec.local_queue))
        if local_queue is None or local_queue.queue not in self._trees:
            return
        tree = self._trees[local_queue.queue]
        queue = tree.snapshot.forest.queues[local_queue.queue]
        run = self._current_runs.get(uid) or self._open_run(uid, queue.name, self._now)
        run.queue = queue.name
        # From here on its wait counts, even if Kueue would never try it.
        is_selected = setup.selects(queue.name, job.namespace, spec.namespace_labels) is not False
        if local_queue.stop_policy != "None" or not is_selected or queue.cyclic or queue not in tree.lines:
            return
        queued_at = queue_time(job.created, self._evictions.get(uid), tree.snapshot.behaviour)
        priority = self._priority(uid, tree.snapshot)
        pod_sets, via = self._pod_sets(uid), (job.namespace, spec.local_queue)
        demand = Demand(uid, queue, queue.policy, priority, queued_at, pod_sets, spec.allowed_flavors, via)
        self._lines[uid] = tree.join(demand)
        self._plan_cycles(tree)

    def _leave_line(self, uid: str) -> None:
        if line := self._lines.pop(uid, None):
            del line.members[uid]

    def _open_run(self, uid: str, queue: str, queued: float) -> QueuedRun:
        run = self._current_runs[uid] = QueuedRun(uid, queue, queued)
        self._runs.append(run)
        return run

    def _pod_sets(self, uid: str) -> tuple[PodSetRequest, ...]:
        """What the job still needs."""
        requests = self._specs[uid].pod_sets
        finished = self._finished_pods.get(uid)
        if not finished:
            return requests
        return tuple(
            request.scaled_to(max(0, request.pods - finished.get(request.pod_set.name, 0))) for request in requests
        )

    def _priority(self, uid: str, snapshot: Snapshot) -> int:
        """The recorded priority, unless the what-if gives the job's WorkloadPriorityClass another value."""
        recorded = self._specs[uid].priority
        boost = recorded.boost if snapshot.behaviour.priority_boost else 0
        if recorded.from_pod_class:
            return recorded.priority + boost
        return self._script.priorities.get(recorded.class_name or "", recorded.priority) + boost

    # Scheduling.

    def _plan_cycles(self, tree: TreeScheduler) -> None:
        self._plan_cycle(tree, self._timing.reaction(self._now))

    def _plan_cycle(self, tree: TreeScheduler, delay: float) -> None:
        if tree not in self._due_for_cycles:
            self._due_for_cycles.add(tree)
            self._plan(max(self._now + delay, tree.busy_until), self._run_cycle, tree)

    def _run_cycle(self, tree: TreeScheduler) -> None:
        """Cycles follow each other until one changes nothing. A tree that `_configure` replaced is no longer due."""
        if tree in self._due_for_cycles:
            self._due_for_cycles.discard(tree)
            if self._cycle(tree):
                self._plan_cycle(tree, self._timing.cycle(self._now))

    def _plan_wake(self, tree: TreeScheduler) -> None:
        """Something has changed that may let a parked workload in."""
        self._plan_cycles(tree)
        if not tree.is_wake_planned:
            tree.is_wake_planned = True
            delay = _BATCH_SECONDS if tree.snapshot.behaviour.batches_retries else 0
            self._plan(self._now + delay, self._wake, tree)

    def _wake(self, tree: TreeScheduler) -> None:
        tree.is_wake_planned = False
        if tree.snapshot.setup is self._setup:
            self._plan_cycles(tree)
            for line in tree.lines.values():
                line.wake()

    def _cycle(self, tree: TreeScheduler) -> bool:
        """Carries out one cycle. Returns whether anything changed, so that the next may come out otherwise.

        What becomes of a head that is not admitted mirrors `RequeueIfNotPresent` in pkg/cache/queue/cluster_queue.go.
        """
        has_changed = False
        for decision, turn in tree.cycle():
            demand = decision.assignment.demand
            line = tree.lines[demand.queue]
            is_best_effort = demand.policy.queueing != "StrictFIFO"
            if turn == "admitted":
                self._admit(decision, tree.places.get(demand.uid, ()))
                has_changed = True
            elif turn in ("preempts", "deferred") and self._now < self._script.end + _BATCH_SECONDS:
                if self._preempt(decision):
                    has_changed = True
                else:
                    tree.busy_until = self._now + _SEARCH_SECONDS * len(tree.snapshot.holdings)
                is_pinned = is_best_effort and tree.snapshot.behaviour.pins_preempting_head
                line.pinned = line.members[demand.uid] if is_pinned else None
                line.preemptor_uid = demand.uid
            elif turn == "fails" and is_best_effort:
                line.park(line.members[demand.uid])
                has_changed = True
            elif turn == "skipped":
                tree.resume_scan(decision)
        return has_changed

    def _admit(self, decision: Decision, places: Places) -> None:
        uid = decision.assignment.demand.uid
        run = self._current_runs[uid]
        self._leave_line(uid)
        self._evictions.pop(uid, None)
        self._admissions.append(run)
        self._start(run, self._now, decision.assignment.request, places)
        self._meter.charge(decision.assignment.demand.local_queue, decision.assignment.request)

    def _preempt(self, decision: Decision) -> bool:
        """Evicts the targets that are not evicted yet, and returns whether there were any.

        Mirrors `IssuePreemptions` in pkg/scheduler/preemption/preemption.go.
        """
        preemptor_uid = decision.assignment.demand.uid
        targets = [target for target in decision.search.targets if not target.holding.evicted]
        if self._now >= self._script.end and any(self._times_preempted[victim.uid] for victim, _ in targets):
            return False  # What is under way at the end is carried out, but a loop gets no further round.
        for victim, reason in targets:
            run = self._current_runs[victim.uid]
            self._evictions[victim.uid] = reason, int(self._now)
            self._preemptions.append((run, preemptor_uid, reason))
            self._times_preempted[run.uid] += 1
            job, number = self._unfinished[run.uid], self._times_preempted[run.uid]
            self._evict(run, self._now, self._timing.release(job, number, self._now, run.worked(self._now)))
        return bool(targets)

    # Loops.

    def _skip_rounds(self, tree: TreeScheduler, looping: dict[str, Looping]) -> None:
        """Moves the jobs of a loop on to just before the next thing that could end it."""
        if self._script.resumes and any(self._timing.work_done(run.worked(self._now)) for run, _ in looping.values()):
            return  # Each round brings a job nearer to its end.

        def is_in_the_loop(action: partial[None]) -> bool:
            subject = action.args[0]
            return subject is tree or (isinstance(subject, QueuedRun) and subject.uid in looping)

        def interrupts(action: partial[None]) -> bool:
            return not is_in_the_loop(action) and self._bears_on(tree, *action.args)

        longest_round = max(period for _, period in looping.values())
        seconds = min(self._script.end, self._agenda.next_time(interrupts)) - self._now - longest_round
        if seconds < longest_round:
            return
        self._agenda.postpone(is_in_the_loop, seconds)
        for uid, (last_run, period) in looping.items():
            last_run.repeats += round(seconds / period)
            self._current_runs[uid].postpone(seconds)
        self._loops[tree].interrupt()

    def _bears_on(self, tree: TreeScheduler, subject: object, detail: object = None) -> bool:
        """Whether an action of the agenda, with these arguments, may change anything in the tree."""
        if isinstance(subject, QueuedRun):
            return subject.ended is None and self._trees.get(subject.queue) is tree
        if isinstance(subject, str) and subject in self._unfinished:
            namespace = self._unfinished[subject].namespace
            moves_to = self._setup.queue_of(namespace, detail.local_queue) if isinstance(detail, JobSpec) else None
            return tree in (self._tree_of(subject), self._trees.get(moves_to or ""))
        return isinstance(subject, Setup | Nodes)

    def _tree_of(self, uid: str) -> TreeScheduler | None:
        run = self._current_runs.get(uid)
        return self._trees.get(run.queue) if run else None

    # Running.

    def _start(self, run: QueuedRun, time: float, use: Use, places: Places) -> None:
        job, tree = self._unfinished[run.uid], self._trees[run.queue]
        run.started, run.places = time, places
        run.uses.append((time, use))
        queue = tree.snapshot.forest.queues[run.queue]
        priority, via = self._priority(job.uid, tree.snapshot), (job.namespace, self._specs[job.uid].local_queue)
        self._hold(tree, Holding(job.uid, queue, priority, use, int(time), job.created, local_queue=via, places=places))
        worked = self._worked[job.uid]
        finish = self._timing.finish(job, time, worked)
        if finish is not None:
            self._plan(finish, self._finish, run)
        for work_needed, finished_pods in job.stages:
            self._plan(time + work_needed - worked, self._finish_pods, run, finished_pods)

    def _hold(self, tree: TreeScheduler, holding: Holding) -> None:
        before = tree.snapshot.holdings.get(holding.uid)
        self._meter.change(holding.local_queue, before.use if before else {}, holding.use)
        tree.put(holding)

    def _holding(self, run: QueuedRun) -> Holding | None:
        """What the run holds, unless it has ended or its queue has gone."""
        if run.ended is not None or run.queue not in self._trees:
            return None
        return self._trees[run.queue].snapshot.holdings.get(run.uid)

    def _finish_pods(self, run: QueuedRun, finished_pods: dict[str, int]) -> None:
        """Gives back the quota of the pods that have finished, as `status.reclaimablePods` does."""
        holding = self._holding(run)
        if run.stopped is not None or holding is None:
            return
        needed_before = _totals(self._pod_sets(run.uid))
        self._finished_pods[run.uid] = finished_pods
        needed_now = _totals(self._pod_sets(run.uid))
        use: Use = {}
        for (flavor, resource), amount in holding.use.items():
            in_proportion = amount * needed_now[resource] // (needed_before[resource] or 1)
            use[flavor, resource] = min(in_proportion, amount)
        tree = self._trees[run.queue]
        self._hold(tree, holding._replace(use=use))
        run.uses.append((self._now, use))
        self._loops[tree].interrupt()
        self._plan_wake(tree)

    def _evict(self, run: QueuedRun, time: float, release: float) -> None:
        if holding := self._holding(run):
            self._trees[run.queue].put(holding._replace(evicted=True))
        run.stopped = time
        self._plan(release, self._requeue, run)

    def _requeue(self, run: QueuedRun) -> None:
        if run.ended is None:
            tree = self._end_run(run.uid)
            self._line_up(run.uid)
            if tree and self._tree_of(run.uid) is tree and (looping := self._loops[tree].note(run)):
                self._skip_rounds(tree, looping)

    def _finish(self, run: QueuedRun) -> None:
        """This was planned when the run started, so the run may have been cut short since."""
        if run.ended is None and run.stopped is None:
            self._leave(run.uid)
            del self._unfinished[run.uid]

    def _leave(self, uid: str) -> None:
        self._leave_line(uid)
        self._specs.pop(uid, None)
        self._evictions.pop(uid, None)
        if tree := self._end_run(uid):
            self._loops[tree].interrupt()

    def _end_run(self, uid: str) -> TreeScheduler | None:
        """Ends the job's wait or run, and releases any quota. Returns the tree that it was in."""
        run = self._current_runs.pop(uid, None)
        if run is None:
            return None
        run.ended = self._now
        self._worked[uid] += self._timing.work_done(run.worked(self._now))
        if tree := self._trees.get(run.queue):
            self._plan_cycles(tree)
            if holding := tree.drop(uid):
                self._meter.change(holding.local_queue, holding.use, {})
                self._plan_wake(tree)
        return tree


def _totals(pod_sets: tuple[PodSetRequest, ...]) -> Counter[str]:
    totals = Counter[str]()
    for pod_set in pod_sets:
        totals += Counter(pod_set.totals | {"pods": pod_set.pods})
    return totals
