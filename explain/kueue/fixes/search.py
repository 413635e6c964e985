"""Tries changes against a finding.

Whether one helps is tried from just before the trouble began, since a replay of a long period drifts away from the
recording and may not meet that trouble. What the best one costs is then tried on the whole period.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from ....events.cached import cached_property
from ....events.errors import QueuewhyError
from ....events.times import format_time, to_datetime
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.script import script_of
from ....projector.queries.streams import recorded_streams
from ....rules.kueue.replay.script import ReplayResult, Script
from ....rules.kueue.replay.simulation import replay
from ....rules.terms import Progress, part_of
from ...answers.findings import Finding
from ...answers.fixes import Fix, Proof
from ...answers.whatif import WhatIf
from ...findings import fix_for
from ...whatif.comparison import compare
from ...whatif.noise import AGREEMENT, RUNS, Samples, middle
from ...whatif.proposal import Proposal
from ...wording import say, served
from ..whatif import check_replayable, scenarios
from ..whatif.changes import Changes
from ..whatif.ensemble import for_each
from .candidates import Candidate, against_a_wait, against_preemptions
from .troubles import Trouble

_MOST_CULPRITS = 2
_MOST_JOBS_IN_THE_SERVICE = 15_000  # It shares its memory with the recorder.
_LEAST_AFTERWARDS = 60  # Seconds are added to the trouble's time, so that a change which only puts it off is seen.
# Every pair of runs has to show a gain, so a change is dropped at the first that does not.
_STAGES = range(1), range(1, 3), range(3, RUNS)


class FixSearch:
    def __init__(self, history: KueueHistory, start: int, end: int, checkpoint: int | None) -> None:
        self._history, self._start, self._end, self._checkpoint = history, start, end, checkpoint
        self._whatifs: dict[str, WhatIf] = {}  # of the whole period, by setting

    @cached_property
    def _jobs(self) -> int:
        return len({span.uid for span in self._history.spans.during("time", self._start, self._end)})

    def __call__(self, finding: Finding, progress: Progress) -> Fix:
        fix = partial(fix_for, finding)
        try:
            check_replayable(self._history, self._end)
        except QueuewhyError as error:
            return fix("not-replayable", str(error))
        if served() and self._jobs > _MOST_JOBS_IN_THE_SERVICE:
            return fix("not-tried", say("fixes.given-up"))
        trouble = Trouble.of(finding)
        script, recorded = script_of(self._history, *self._time_of(finding), part_of(progress, 0, 0.1))
        baseline = _sizes(trouble, [script], range(RUNS))[0]
        if not middle(baseline):
            return fix("not-reproduced", say("kueue/fixes.not-reproduced", sum(map(bool, baseline)), RUNS))
        candidates = self._candidates(trouble, script, recorded)
        scripts = {candidate: self._changed(script, candidate) for candidate in candidates}
        sizes = _of_those_that_gain(trouble, scripts, baseline, part_of(progress, 0.2, 0.6))
        as_recorded = trouble.size(script, recorded) or middle(baseline)
        helpful = [one for one in sizes if _stands_out(as_recorded, baseline, sizes[one])]
        tried = [candidate.setting for candidate in candidates]
        if not helpful:
            return fix("none-helps", say("kueue/fixes.none-helps", tried), tried)
        best = min(helpful, key=lambda candidate: middle(sizes[candidate]))
        proof = self._proof(best, script, middle(baseline), middle(sizes[best]), part_of(progress, 0.6, 1))
        return fix("helps", say("kueue/fixes.helps", finding.code, trouble.queues[0], proof), tried, proof)

    def _time_of(self, finding: Finding) -> tuple[int, int]:
        first, last = finding.evidence.first, finding.evidence.last
        if first is None or last is None:
            return self._start, self._end
        since, until = int(first.timestamp()) - 1, int(last.timestamp())
        return max(self._start, since), min(self._end, until + max(_LEAST_AFTERWARDS, until - since))

    def _candidates(self, trouble: Trouble, script: Script, recorded: ReplayResult) -> list[Candidate]:
        """They go by the settings of today, since those are what a patch would change."""
        setup = self._history.settings.with_deleted(self._history.now)
        if trouble.is_a_wait:
            return list(against_a_wait(setup, trouble.queues[0]))
        preemptions = trouble.preemptions(script, recorded) or trouble.preemptions(script, replay(script))
        counts = Counter((queue, preemption.reason) for preemption, queue in preemptions)
        culprits = [culprit for culprit, _ in counts.most_common(_MOST_CULPRITS)]
        return against_preemptions(setup, setup.behaviours(script.hint)[0], culprits)

    def _changed(self, script: Script, candidate: Candidate) -> Script:
        specs = self._history.settings.specs_until(self._history.now)
        return Changes(Proposal([], None, [candidate.setting]).against(specs)).applied(script)

    def _proof(self, candidate: Candidate, script: Script, before: float, after: float, progress: Progress) -> Proof:
        whatif = self._whatif(candidate.setting, progress)
        since, until = format_time(self._start), format_time(self._end + 1)
        command = ["queuewhy", "whatif", "--set", candidate.setting, "--since", since, "--until", until]
        return Proof(
            setting=candidate.setting,
            queue=candidate.queue,
            patch=candidate.patch,
            command=shlex.join([*command, *self._options()]),
            since=to_datetime(int(script.start)),
            until=to_datetime(int(script.end) - 1),
            before=before,
            after=after,
            differences=whatif.differences,
            better_off=whatif.better_off,
            worse_off=whatif.worse_off,
            findings=[finding.message for finding in whatif.findings],
        )

    def _options(self) -> Iterator[str]:
        """Those without which `whatif` would replay something else, or count otherwise."""
        own, streams = self._history.stream, recorded_streams(self._history.log.db)
        if any(stream.cluster != own.cluster for stream in streams):
            yield from ("--cluster", own.cluster)
        if any(stream.scheduler != own.scheduler for stream in streams):
            yield from ("--scheduler", own.scheduler)
        if self._checkpoint is not None:
            yield from ("--checkpoint-interval", f"{self._checkpoint}s")

    def _whatif(self, setting: str, progress: Progress) -> WhatIf:
        history, start, end = self._history, self._start, self._end
        if setting not in self._whatifs:
            tried = scenarios(history, start, end, Proposal([], None, [setting]), self._checkpoint, progress)
            self._whatifs[setting] = compare(history, start, end, tried)
        return self._whatifs[setting]


def _of_those_that_gain(
    trouble: Trouble, scripts: dict[Candidate, Script], baseline: list[float], progress: Progress
) -> dict[Candidate, list[float]]:
    """The size of the trouble in each run, for the changes under which it is smaller in every one, or gone."""
    sizes: dict[Candidate, list[float]] = {candidate: [] for candidate in scripts}
    for seeds in _STAGES:
        of_stage = _sizes(trouble, [scripts[candidate] for candidate in sizes], seeds)
        sizes = {
            candidate: earlier + new
            for (candidate, earlier), new in zip(sizes.items(), of_stage, strict=True)
            if all(size < baseline[seed] or not size for seed, size in zip(seeds, new, strict=True))
        }
        progress(seeds.stop / RUNS)
    return sizes


def _stands_out(recorded: float, baseline: list[float], changed: list[float]) -> bool:
    """Whether a loop begins can hang on timing, and a run that has no trouble cannot show a gain."""
    before, after = zip(*(pair for pair in zip(baseline, changed, strict=True) if pair[0]), strict=True)
    return Samples(recorded, before, after).direction(AGREEMENT) < 0


def _sizes(trouble: Trouble, scripts: Sequence[Script], seeds: range) -> list[list[float]]:
    return for_each(lambda script: trouble.size(script, replay(script)), scripts, seeds, lambda _: None)
