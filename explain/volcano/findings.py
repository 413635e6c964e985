"""The findings of `audit` and `lint` about Volcano."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from ...events.facts.configuration import SchedulerConfigured
from ...events.facts.volcano import QueueSpecified
from ...events.times import to_datetime
from ...projector.moment import Moment
from ...projector.queries.evictions import Judged
from ...projector.volcano.evidence import Evidence as EvictionEvidence
from ...projector.volcano.history import VolcanoHistory
from ...projector.volcano.loops import VolcanoLoopFinder
from ...rules.volcano import enqueue
from ...rules.volcano.accounts import Account
from ...rules.volcano.evicting import RECLAIM, below_guarantee
from ...rules.volcano.groups import comparable, summed
from ...rules.volcano.lint import flaws
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Snapshot
from ..amounts import totals
from ..answers.findings import Evidence, Finding, Lint, LoopCause, Setting
from ..findings import MOST_EVIDENCE, finding, from_flaws
from ..incidents import incidents
from ..loop_findings import loop_finding, loops_with, sides_of
from ..loops import pairs_in, takes_turns
from ..viewer import AdminViewer
from .queues import scheduler
from .stuck import refused_for, stuck_in

_WORDING = "volcano/findings"


def on_evictions(
    viewer: AdminViewer[VolcanoHistory], evictions: list[Judged], among: list[Judged]
) -> Iterator[Finding]:
    finder = VolcanoLoopFinder(viewer.history)
    for loop in loops_with(finder, evictions, among):
        yield loop_finding(_WORDING, finder, loop, _loop_cause(finder, loop), partial(_allowed_by, viewer.history))
    yield from _below_guarantee(viewer, evictions)


def _loop_cause(finder: VolcanoLoopFinder, loop: list[Judged]) -> LoopCause:
    """A loop is found only where the victim had pods placed again, so without a circle it went first."""
    if any(takes_turns(finder, rounds) for rounds in pairs_in(finder, loop)):
        return LoopCause(kind="circle")
    preemptor, victim = sides_of(AdminViewer(finder.history), loop[-1])
    setting = _allowed_by(finder.history, loop[-1])
    return LoopCause(kind="victim-first", preemptor=preemptor, victim=victim, setting=setting)


def _allowed_by(history: VolcanoHistory, judged: Judged) -> Setting | None:
    row = judged.eviction
    if row.preemption_reason != RECLAIM:
        return Setting(field="actions", value=row.preemption_reason) if row.preemption_reason else None
    spec = history.settings.at(Moment.after(row.version, row.time)).queues.get(row.queue or "")
    return Setting(queue=row.queue, field="reclaimable", value="true") if spec and spec.reclaimable else None


def _below_guarantee(viewer: AdminViewer[VolcanoHistory], evictions: list[Judged]) -> Iterator[Finding]:
    """Finds the queues that reclaim took below their guarantee."""
    history = viewer.history
    specs = [spec for _, spec in history.settings.changes if isinstance(spec, QueueSpecified)]
    guaranteed = {spec.name for spec in specs if spec.guarantee}
    reclaimed = [judged for judged in evictions if judged.eviction.queue in guaranteed and _is_known_reclaim(judged)]
    victims_by_queue: defaultdict[str, list[Judged]] = defaultdict(list)
    for incident in incidents(reclaimed):
        pods = [EvictionEvidence(history, judged.eviction) for judged in incident]
        account = pods[0].snapshot.accounts.get(pods[0].victim.queue)
        if account and below_guarantee(account, summed(pod.held for pod in pods)):
            victims_by_queue[account.name] += incident
    for queue, victims in victims_by_queue.items():
        rows = [judged.eviction for judged in victims]
        evidence = Evidence(
            first=to_datetime(rows[0].time),
            last=to_datetime(rows[-1].time),
            queues=[queue],
            workloads=viewer.workloads({row.uid for row in rows}, MOST_EVIDENCE),
            evictions=[row.id for row in rows[:MOST_EVIDENCE]],
        )
        yield finding(_WORDING, "victim-below-guarantee", "error", len(rows), evidence)


def _is_known_reclaim(judged: Judged) -> bool:
    """Whether it was a reclaim, and the state just before it was recorded."""
    row = judged.eviction
    is_incomplete = judged.verdict.obstacle in ("pruned", "namespace-erased")
    return row.preemption_reason == RECLAIM and not row.reconstructed and not is_incomplete


def on_queues(viewer: AdminViewer[VolcanoHistory], end: int) -> Iterator[Finding]:
    """Looks at the queues as they stand at the end of the period."""
    history = viewer.history
    if history.lacks_pods:
        return
    is_present = end >= history.now
    snapshot = history.snapshot if is_present else history.snapshot_at(Moment.at(end))
    for account in snapshot.accounts.values():
        yield from _unhonoured_guarantee(viewer, snapshot, account)
        if is_present:
            yield from _stuck_gangs(viewer, snapshot, account)


def _unhonoured_guarantee(
    viewer: AdminViewer[VolcanoHistory], snapshot: Snapshot, account: Account
) -> Iterator[Finding]:
    """Finds the jobs that are refused for lack of quota, although they are within their queue's guarantee."""
    refused_at: dict[str, str | None] = {}  # the refusing queue, by UID
    for uid in account.groups:
        group = snapshot.groups[uid]
        refusal = enqueue.refusal(snapshot, group) if group.phase == "Pending" else None
        if refusal and refusal.cause == "insufficient-quota" and enqueue.entitlement(account, group) == "guarantee":
            refused_at[uid] = refusal.level
    if refused_at:
        evidence = Evidence(queues=[account.name], workloads=viewer.workloads(refused_at, MOST_EVIDENCE))
        refusing_queue = next(iter(refused_at.values()))
        yield finding(_WORDING, "guarantee-not-honoured", "error", len(refused_at), evidence, refusing_queue)


def _stuck_gangs(viewer: AdminViewer[VolcanoHistory], snapshot: Snapshot, account: Account) -> Iterator[Finding]:
    """Finds the enqueued jobs that keep quota from others and cannot start."""
    stuck = stuck_in(viewer.history, account)
    if not stuck:
        return
    evidence = Evidence(queues=[account.name], workloads=viewer.workloads(stuck, MOST_EVIDENCE))
    promised = totals(comparable(summed(snapshot.groups[uid].inqueue for uid in stuck)))
    is_cluster_idle = not any(group.allocated for group in snapshot.groups.values())
    blocked = len(refused_for(snapshot, stuck, snapshot.groups))
    severity = "error" if blocked else "warning"
    yield finding(_WORDING, "stuck-gang", severity, len(stuck), evidence, promised, blocked, is_cluster_idle)


def lint(setup: Setup, override: SchedulerConfigured | None) -> Lint:
    if override:
        setup = Setup([override.or_else(setup.version, setup.options if setup.options_given else None), *setup.specs])
    volcano = scheduler(setup)
    return Lint(scheduler=volcano, schedulers=[volcano], findings=from_flaws(_WORDING, flaws(setup)), queues=[])
