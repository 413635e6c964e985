"""Adds up how a period went. What was recorded and what was replayed are counted alike."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....rules.kueue.replay.script import PreemptedRun, QueuedRun, ReplayResult, Script
from ....rules.loops import repeats
from ....rules.terms import FlavorResource
from ...amounts import hours
from ...answers.base import Workload
from ...answers.whatif import Admission, Course, Figures, Loop, Preemption, Tallied
from ...usage import percentile
from ...viewer import Viewer

_Seconds = dict[FlavorResource, float]  # amount-seconds


@dataclass(slots=True)
class _Sums:
    waits: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))  # by job
    ran: set[str] = field(default_factory=set[str])
    reasons: Counter[str] = field(default_factory=Counter[str])
    lost: _Seconds = field(default_factory=lambda: defaultdict(float))
    used: _Seconds = field(default_factory=lambda: defaultdict(float))
    nominal: _Seconds = field(default_factory=lambda: defaultdict(float))

    def figures(self, queue: str | None) -> Figures:
        used, nominal = hours(self.used.items()), {each.resource: each.hours for each in hours(self.nominal.items())}
        waits = [round(each, 1) for each in self.waits.values()]
        return Figures(
            queue=queue,
            admitted=len(self.ran),
            not_admitted=len(self.waits.keys() - self.ran),
            preemptions=self.reasons.total(),
            by_reason=dict(sorted(self.reasons.items())),
            lost=hours(self.lost.items()),
            used=used,
            utilisation={e.resource: round(e.hours / nominal[e.resource], 4) for e in used if nominal.get(e.resource)},
            median_wait_seconds=percentile(waits, 0.5),
            p95_wait_seconds=percentile(waits, 0.95),
        )


class Tally:
    def __init__(self, history: KueueHistory, checkpoint: int | None) -> None:
        self._viewer, self._checkpoint = Viewer(history, None), checkpoint
        self._workloads: dict[tuple[str | None, str | None], Workload | None] = {}

    def course(self, script: Script, outcome: ReplayResult) -> Course:
        return Course(
            **dict(self.figures(script, outcome)),
            admissions=[
                Admission(time=to_datetime(int(each.started or 0)), workload=self._of(each))
                for each in outcome.admissions
            ],
            evictions=[
                Preemption(
                    time=to_datetime(int(each.time)),
                    workload=self._of(each.victim),
                    preemption_reason=each.reason,
                    preemptor=self._workload(each.preemptor_uid),
                    lost=hours(self._lost(each)),
                )
                for each in outcome.preemptions
            ],
        )

    def figures(self, script: Script, outcome: ReplayResult) -> Tallied:
        total, queues = _Sums(), defaultdict[str, _Sums](_Sums)

        def within(since: float, until: float | None) -> float:
            return max(0, min(script.end, until or script.end) - max(script.start, since))

        for (since, setup), (until, _) in pairwise([*script.setups, (script.end, script.setups[0][1])]):
            forest = setup.forest(setup.behaviours(script.hint)[0])
            for node in (*forest.queues.values(), *forest.cohorts.values()):
                for sums in (total, queues[node.name]) if node.is_queue else (total,):
                    for key, quota in node.quotas.items():
                        sums.nominal[key] += quota.nominal * within(since, until)
        late = {id(each) for each in outcome.admissions if (each.started or 0) >= script.end}
        for queued_run in (each for each in outcome.queued_runs if each.queue in queues):
            for sums in (total, queues[queued_run.queue]):
                sums.waits[queued_run.uid] += within(queued_run.queued, queued_run.started or queued_run.ended)
                sums.ran.update(
                    [queued_run.uid]
                    if queued_run.started and (queued_run.started < script.end or id(queued_run) in late)
                    else []
                )
                for (since, use), (until, _) in pairwise([*queued_run.uses, (queued_run.ended or script.end, {})]):
                    for key, amount in use.items():
                        sums.used[key] += amount * within(since, until)
        for each in outcome.preemptions:
            for sums in (total, queues[each.victim.queue]):
                sums.reasons[each.reason] += 1
                for key, amount in self._lost(each):
                    sums.lost[key] += amount
        pairs = (((p.victim.uid, p.preemptor_uid), p.time, p) for p in outcome.preemptions if p.preemptor_uid)
        return Tallied(
            total=total.figures(None),
            queues=[sums.figures(name) for name, sums in sorted(queues.items())],
            loops=[self._loop(run) for run in repeats(pairs)],
        )

    def _loop(self, run: list[PreemptedRun]) -> Loop:
        victim, preemptor = self._of(run[0].victim), self._workload(run[0].preemptor_uid)
        return Loop(workload=victim, preemptor=preemptor, since=to_datetime(int(run[0].time)), count=len(run))

    def _lost(self, preempted: PreemptedRun) -> Iterator[tuple[FlavorResource, float]]:
        victim = preempted.victim
        seconds = preempted.time - (victim.started or preempted.time)
        seconds = seconds if self._checkpoint is None else min(seconds, self._checkpoint)
        for _, use in victim.uses[-1:]:
            yield from ((key, amount * seconds) for key, amount in use.items())

    def _of(self, queued_run: QueuedRun) -> Workload:
        found = self._workload(queued_run.uid, queued_run.queue)
        assert found is not None
        return found

    def _workload(self, uid: str | None, queue: str | None = None) -> Workload | None:
        if (uid, queue) not in self._workloads:
            self._workloads[uid, queue] = self._viewer.workload(uid, queue)
        return self._workloads[uid, queue]
