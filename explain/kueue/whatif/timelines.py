"""Adds up how a period went. What was recorded and what was replayed are counted alike."""

from collections import Counter, defaultdict
from itertools import pairwise
from math import inf

from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....rules.kueue.replay.script import PreemptedRun, QueuedRun, ReplayResult, Script
from ....rules.loops import Round, loops_among
from ....rules.terms import FlavorResource
from ...amounts import hours
from ...answers.base import Workload
from ...answers.whatif import Admission, Figures, Loop, Preemption, Timeline, Totals
from ...usage import percentile
from ...viewer import AdminViewer

AmountSeconds = dict[FlavorResource, float]


class TimelineBuilder:
    def __init__(self, history: KueueHistory, checkpoint: int | None) -> None:
        self._viewer = AdminViewer(history)
        self._checkpoint = checkpoint
        self._workloads: dict[tuple[str | None, str | None], Workload | None] = {}  # by UID and queue

    def timeline(self, script: Script, result: ReplayResult) -> Timeline:
        totals = self.totals(script, result)
        return Timeline(
            total=totals.total,
            queues=totals.queues,
            loops=totals.loops,
            admissions=[
                Admission(time=to_datetime(int(run.started or 0)), workload=self._workload_of(run))
                for run in result.admissions
            ],
            evictions=[
                Preemption(
                    time=to_datetime(int(preemption.time)),
                    workload=self._workload_of(preemption.victim),
                    preemption_reason=preemption.reason,
                    preemptor=self._workload(preemption.preemptor_uid),
                    lost=hours(self._lost(preemption).items()),
                )
                for preemption in result.preemptions
            ],
        )

    def totals(self, script: Script, result: ReplayResult) -> Totals:
        total = _Sums(script)
        by_queue = defaultdict[str, _Sums](lambda: _Sums(script))
        setup_ends = [*(since for since, _ in script.setups[1:]), script.end]
        for (since, setup), until in zip(script.setups, setup_ends, strict=True):
            forest = setup.forest(setup.behaviours(script.hint)[0])
            for node in (*forest.queues.values(), *forest.cohorts.values()):
                nominal = {key: quota.nominal for key, quota in node.quotas.items()}
                total.add_quota(nominal, since, until)
                if node.is_queue:
                    by_queue[node.name].add_quota(nominal, since, until)
        # A preemption that is under way at the end is carried out, and the admission that it leads to counts.
        admissions = {id(run) for run in result.admissions}
        for run in result.queued_runs:
            if run.queue in by_queue:
                was_admitted = bool(run.started and (run.started < script.end or id(run) in admissions))
                total.add_run(run, was_admitted)
                by_queue[run.queue].add_run(run, was_admitted)
        for preemption in result.preemptions:
            lost = self._lost(preemption)
            total.add_preemption(preemption.reason, lost)
            by_queue[preemption.victim.queue].add_preemption(preemption.reason, lost)
        return Totals(
            total=total.figures(None),
            queues=[by_queue[name].figures(name) for name in sorted(by_queue)],
            loops=self._loops(result),
        )

    def _loops(self, result: ReplayResult) -> list[Loop]:
        """A preemptor that starts each time has gained something, as when its victim restarts on other nodes."""
        starts: defaultdict[str | None, list[float]] = defaultdict(list)
        for run in result.admissions:
            starts[run.uid].append(run.started or 0)
        by_id = {str(index): preemption for index, preemption in enumerate(result.preemptions)}
        rounds = [
            Round(key, victim.uid, uid, time, time, victim.started, next((at for at in starts[uid] if at > time), inf))
            for key, (time, victim, uid, _) in by_id.items()
            if uid
        ]
        return [
            Loop(
                workload=self._workload_of(by_id[first.id].victim),
                preemptor=self._workload(by_id[first.id].preemptor_uid),
                since=to_datetime(int(first.time)),
                count=1 + len(later),
            )
            for first, *later in loops_among(rounds)
        ]

    def _lost(self, preemption: PreemptedRun) -> AmountSeconds:
        victim = preemption.victim
        if not victim.uses:
            return {}
        seconds = preemption.time - (victim.started or preemption.time)
        if self._checkpoint is not None:
            seconds = min(seconds, self._checkpoint)
        _, last_use = victim.uses[-1]
        return {key: amount * seconds for key, amount in last_use.items()}

    def _workload_of(self, run: QueuedRun) -> Workload:
        workload = self._workload(run.uid, run.queue)
        assert workload is not None
        return workload

    def _workload(self, uid: str | None, queue: str | None = None) -> Workload | None:
        if (uid, queue) not in self._workloads:
            self._workloads[uid, queue] = self._viewer.workload(uid, queue)
        return self._workloads[uid, queue]


class _Sums:
    """The running sums of one queue, or of all. Only time within the script's period counts."""

    def __init__(self, script: Script) -> None:
        self._start, self._end = script.start, script.end
        self._waits = defaultdict[str, float](float)  # by job
        self._admitted: set[str] = set()
        self._reasons = Counter[str]()
        self._lost: AmountSeconds = defaultdict(float)
        self._used: AmountSeconds = defaultdict(float)
        self._nominal: AmountSeconds = defaultdict(float)

    def add_quota(self, nominal: dict[FlavorResource, int], since: float, until: float) -> None:
        for key, amount in nominal.items():
            self._nominal[key] += amount * self._seconds(since, until)

    def add_run(self, run: QueuedRun, was_admitted: bool) -> None:
        self._waits[run.uid] += self._seconds(run.queued, run.started or run.ended)
        if was_admitted:
            self._admitted.add(run.uid)
        for (since, use), (until, _) in pairwise([*run.uses, (run.ended or self._end, {})]):
            for key, amount in use.items():
                self._used[key] += amount * self._seconds(since, until)

    def add_preemption(self, reason: str, lost: AmountSeconds) -> None:
        self._reasons[reason] += 1
        for key, amount in lost.items():
            self._lost[key] += amount

    def figures(self, queue: str | None) -> Figures:
        used = hours(self._used.items())
        nominal = {quota.resource: quota.hours for quota in hours(self._nominal.items())}
        waits = [round(seconds, 1) for seconds in self._waits.values()]
        return Figures(
            queue=queue,
            admitted=len(self._admitted),
            not_admitted=len(self._waits.keys() - self._admitted),
            preemptions=self._reasons.total(),
            by_reason=dict(sorted(self._reasons.items())),
            lost=hours(self._lost.items()),
            used=used,
            utilisation={
                use.resource: round(use.hours / nominal[use.resource], 4) for use in used if nominal.get(use.resource)
            },
            median_wait_seconds=percentile(waits, 0.5),
            p95_wait_seconds=percentile(waits, 0.95),
        )

    def _seconds(self, since: float, until: float | None) -> float:
        return max(0, min(self._end, until or self._end) - max(self._start, since))
