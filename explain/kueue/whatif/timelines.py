"""Names the jobs of one run of a period, and lists what happened to them in order."""

from ....events.times import to_datetime
from ....projector.kueue.history import KueueHistory
from ....rules.kueue.replay.loops import loops_in
from ....rules.kueue.replay.script import QueuedRun, ReplayResult, Script
from ...amounts import hours
from ...answers.base import Workload
from ...answers.whatif import Admission, Loop, Preemption, Timeline
from ...viewer import AdminViewer
from ...whatif.outcomes import Outcome
from .sums import lost_by, outcome_of


class TimelineBuilder:
    def __init__(self, history: KueueHistory, checkpoint: int | None) -> None:
        self._viewer = AdminViewer(history)
        self._checkpoint = checkpoint
        self._workloads: dict[tuple[str | None, str | None], Workload | None] = {}  # by UID and queue

    def timeline(self, script: Script, result: ReplayResult) -> Timeline:
        totals = self.outcome(script, result).totals
        return Timeline(
            total=totals.total,
            queues=totals.queues,
            loops=totals.loops,
            admissions=[
                Admission(time=to_datetime(int(run.started or 0)), workload=self._workload_of(run), repeats=run.repeats)
                for run in result.admissions
            ],
            evictions=[
                Preemption(
                    time=to_datetime(int(preemption.time)),
                    workload=self._workload_of(preemption.victim),
                    repeats=preemption.victim.repeats,
                    preemption_reason=preemption.reason,
                    preemptor=self._workload(preemption.preemptor_uid),
                    lost=hours(lost_by(preemption, self._checkpoint).items()),
                )
                for preemption in result.preemptions
            ],
        )

    def outcome(self, script: Script, result: ReplayResult) -> Outcome:
        """With its loops."""
        loops = [
            Loop(
                workload=self._workload_of(rounds[0].victim),
                preemptor=self._workload(rounds[0].preemptor_uid),
                since=to_datetime(int(rounds[0].time)),
                count=sum(preemption.victim.repeats for preemption in rounds),
            )
            for rounds in loops_in(result)
        ]
        outcome = outcome_of(script, result, self._checkpoint)
        return outcome._replace(totals=outcome.totals.model_copy(update={"loops": loops}))

    def workload(self, uid: str, queue: str | None = None) -> Workload:
        workload = self._workload(uid, queue)
        assert workload is not None
        return workload

    def _workload_of(self, run: QueuedRun) -> Workload:
        return self.workload(run.uid, run.queue)

    def _workload(self, uid: str | None, queue: str | None = None) -> Workload | None:
        if (uid, queue) not in self._workloads:
            self._workloads[uid, queue] = self._viewer.workload(uid, queue)
        return self._workloads[uid, queue]
