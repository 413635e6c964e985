"""Works out what makes a preemption loop repeat, from the moments at which a victim got its quota back."""

from collections import Counter
from functools import partial
from itertools import islice

from ....projector.kueue.contests import KueueLoopFinder, comeback_of, overtaking, sequel
from ....projector.kueue.history import KueueHistory
from ....projector.kueue.lines import RecordedLines
from ....projector.moment import Moment
from ....projector.queries.evictions import Judged
from ....projector.rows import SpanRow
from ....rules.kueue.scheduling.decision import decide
from ....rules.kueue.scheduling.flavors import Mode
from ....rules.kueue.scheduling.heads import Rule
from ....rules.kueue.snapshot import Snapshot
from ...answers.findings import Finding, LoopCause, Setting
from ...findings import MOST_EVIDENCE
from ...loop_findings import loop_finding, sides_of
from ...loops import pairs_in, takes_turns
from ...viewer import AdminViewer
from ..eviction_analysis import EvictionAnalysis

_ROUNDS_CHECKED = 5


def finding_on(finder: KueueLoopFinder, loop: list[Judged]) -> Finding:
    return loop_finding("kueue/audit", finder, loop, _cause(finder, loop), partial(_allowed_by, finder.history))


def _allowed_by(history: KueueHistory, judged: Judged) -> Setting | None:
    rule = EvictionAnalysis(history, judged).rule
    return rule and Setting(queue=judged.verdict.preemptor_queue, field=rule.field, value=rule.value)


def _cause(finder: KueueLoopFinder, loop: list[Judged]) -> LoopCause:
    """Rounds can differ, so the cause that most of the latest have stands for all."""
    viewer = AdminViewer(finder.history)
    if any(takes_turns(finder, rounds) for rounds in pairs_in(finder, loop)):
        return LoopCause(kind="circle")
    causes = list(islice(filter(None, (_cause_of_round(viewer, judged) for judged in loop[::-1])), _ROUNDS_CHECKED))
    telling = [cause for cause in causes if cause.kind != "victim-first"] or causes
    counts = Counter(cause.kind for cause in telling)
    return max(telling, key=lambda cause: counts[cause.kind], default=LoopCause(kind="unknown"))


def _cause_of_round(viewer: AdminViewer[KueueHistory], judged: Judged) -> LoopCause | None:
    history, row = viewer.history, judged.eviction
    preemptor, victim = sides_of(viewer, judged)
    cause = partial(LoopCause, preemptor=preemptor, victim=victim)
    options = history.settings.at(Moment.after(row.version, row.time)).options
    if options.fair_sharing and row.preemption_reason == "InCohortReclaimWhileBorrowing":
        return cause(kind="overrides-shares", setting=_allowed_by(history, judged))
    outcome, comeback = sequel(history, row), comeback_of(history, row)
    if outcome and comeback and outcome.victim_came_first:
        return _why_victim_went_first(viewer, judged, comeback)
    afterwards = (end for end in history.evictions.of(row.preemptor_uid or "") if end.version > row.version)
    next_end = next(afterwards, None)
    return cause(kind="never-ready") if next_end and next_end.reason == "PodsReadyTimeout" else None


def _why_victim_went_first(viewer: AdminViewer[KueueHistory], judged: Judged, comeback: SpanRow) -> LoopCause:
    history = viewer.history
    preemptor, victim = sides_of(viewer, judged)
    cause = partial(LoopCause, preemptor=preemptor, victim=victim)
    just_before = Moment.after(comeback.from_version - 1, comeback.from_time)
    snapshot = history.snapshot_at(just_before, around=judged.verdict.preemptor_queue)
    lines = RecordedLines(history, snapshot, just_before)
    queue = snapshot.forest.queues.get(judged.verdict.preemptor_queue or "")
    demand = lines.demand(preemptor.uid, queue) if preemptor and queue else None
    if queue is None or demand is None:
        return cause(kind="victim-first")
    setting = partial(Setting, queue=queue.name)
    ahead = [rival.uid for rival in lines.ahead_of(demand)]
    if victim.uid in ahead and snapshot.line_rule(queue) != "priority":
        by_usage = setting(field="admissionScope.admissionMode", value=queue.policy.admission_mode or "")
        return cause(kind="victim-ahead", setting=by_usage, rule="usage")
    if victim.uid in ahead:
        return cause(kind="victim-ahead")
    if decide(snapshot, demand).mode != Mode.FIT:
        may_pass = victim.queue == queue.name and queue.policy.queueing == "BestEffortFIFO"
        return cause(
            kind="still-short", setting=setting(field="queueingStrategy", value="BestEffortFIFO") if may_pass else None
        )
    if victim.queue == queue.name:
        return cause(kind="victim-first")
    if ahead:
        return cause(kind="others-ahead", ahead=list(filter(None, map(viewer.workload, ahead[:MOST_EVIDENCE]))))
    if contest := overtaking(history, comeback, demand.uid, queue.name):
        return cause(kind="outranked", rule=contest.rule, setting=_setting_behind(snapshot, contest.rule))
    return cause(kind="victim-first")


def _setting_behind(snapshot: Snapshot, rule: Rule) -> Setting | None:
    if rule == "priority":
        return Setting(field="PrioritySortingWithinCohort", value="true")
    if rule == "share":
        return Setting(field="fairSharing.preemptionStrategies", value=", ".join(snapshot.behaviour.strategies))
    return None
