"""Adds up how a period went. What was recorded and what was replayed are counted alike."""

from collections import Counter, defaultdict
from itertools import pairwise

from ....rules.kueue.replay.script import PreemptedRun, QueuedRun, ReplayResult, Script
from ....rules.terms import FlavorResource
from ...amounts import hours
from ...answers.whatif import Figures, Totals
from ...usage import percentile
from ...whatif.outcomes import JobResult, Outcome

AmountSeconds = dict[FlavorResource, float]


def outcome_of(script: Script, result: ReplayResult, checkpoint: int | None) -> Outcome:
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
        lost = lost_by(preemption, checkpoint)
        total.add_preemption(preemption, lost)
        by_queue[preemption.victim.queue].add_preemption(preemption, lost)
    totals = Totals(total=total.figures(None), queues=[by_queue[name].figures(name) for name in sorted(by_queue)])
    return Outcome(totals, _job_results(result))


def lost_by(preemption: PreemptedRun, checkpoint: int | None) -> AmountSeconds:
    """In all the rounds that it stands for."""
    victim = preemption.victim
    if not victim.uses:
        return {}
    seconds = preemption.time - (victim.started or preemption.time)
    if checkpoint is not None:
        seconds = min(seconds, checkpoint)
    _, last_use = victim.uses[-1]
    return {key: amount * seconds * victim.repeats for key, amount in last_use.items()}


def _job_results(result: ReplayResult) -> dict[str, JobResult]:
    """In the order of their first admissions."""
    jobs: dict[str, JobResult] = {}
    for run in result.admissions:
        jobs.setdefault(run.uid, JobResult(run.started or 0))
    for _, victim, _, _ in result.preemptions:
        job = jobs.get(victim.uid, JobResult())
        jobs[victim.uid] = job._replace(preemptions=job.preemptions + victim.repeats)
    return jobs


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
        self._waits[run.uid] += self._seconds(run.queued, run.started or run.ended) * run.repeats
        if was_admitted:
            self._admitted.add(run.uid)
        for (since, use), (until, _) in pairwise([*run.uses, (run.ended or self._end, {})]):
            for key, amount in use.items():
                self._used[key] += amount * self._seconds(since, until) * run.repeats

    def add_preemption(self, preemption: PreemptedRun, lost: AmountSeconds) -> None:
        self._reasons[preemption.reason] += preemption.victim.repeats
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
