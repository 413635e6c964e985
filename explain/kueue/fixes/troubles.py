"""Measures in a replay how much there is of what a finding complains of."""

from typing import NamedTuple

from ....rules.kueue.replay.loops import loops_in
from ....rules.kueue.replay.script import PreemptedRun, ReplayResult, Script
from ....rules.kueue.replay.waste import wasted_in
from ...answers.findings import Finding


class Trouble(NamedTuple):
    """The first of the `queues` is the one that preempts, or that waits."""

    code: str
    queues: list[str]

    @classmethod
    def of(cls, finding: Finding) -> "Trouble":
        return cls(finding.code, finding.evidence.queues)

    @property
    def is_a_wait(self) -> bool:
        return self.code == "waiting-under-nominal"

    def size(self, script: Script, result: ReplayResult) -> float:
        """A number of preemptions, or the seconds that the queue's jobs wait in all."""
        if not self.is_a_wait:
            return sum(preemption.victim.repeats for preemption, _ in self.preemptions(script, result))
        runs = [run for run in result.queued_runs if run.queue == self.queues[0]]
        ends = (min(script.end, run.started or run.ended or script.end) for run in runs)
        waits = (max(0, end - max(script.start, run.queued)) * run.repeats for run, end in zip(runs, ends, strict=True))
        return round(sum(waits))

    def preemptions(self, script: Script, result: ReplayResult) -> list[tuple[PreemptedRun, str]]:
        """Those that are part of the trouble, each with its preemptor's queue."""
        queue_of: dict[str | None, str] = {run.uid: run.queue for run in result.queued_runs}
        if self.code == "wasted-eviction":
            preemptions, queues = wasted_in(result, script.end), self.queues[:1]
        else:
            # A change that only hands a loop on to another of its queues has cured nothing.
            preemptions, queues = [preemption for loop in loops_in(result) for preemption in loop], self.queues
        with_queues = ((preemption, queue_of.get(preemption.preemptor_uid, "")) for preemption in preemptions)
        return [(preemption, queue) for preemption, queue in with_queues if queue in queues]
