"""The findings of `audit` and `lint` about Volcano."""

from collections.abc import Iterator

from ...events.facts.configuration import SchedulerConfigured
from ...events.facts.volcano import QueueSpecified
from ...events.times import to_datetime
from ...projector.history import Judged
from ...projector.volcano.evidence import Evidence as Around
from ...projector.volcano.history import VolcanoHistory
from ...rules.volcano import enqueue
from ...rules.volcano.evicting import RECLAIM, below_guarantee
from ...rules.volcano.groups import comparable, summed
from ...rules.volcano.lint import flaws
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Snapshot
from ...rules.volcano.waiting import diagnose
from ..amounts import totals
from ..answers.findings import Evidence, Finding, Lint
from ..findings import MOST_EVIDENCE, finding, from_flaws
from ..viewer import Viewer
from .incidents import incidents
from .queues import scheduler

_WORDING = "volcano/findings"
_STUCK_SECONDS = 600


def on_evictions(viewer: Viewer[VolcanoHistory], judged: list[Judged]) -> Iterator[Finding]:
    history, robbed = viewer.history, dict[str, list[Judged]]()
    guaranteed = {s.name for _, s in history.settings.changes if isinstance(s, QueueSpecified) and s.guarantee}
    reclaimed = (e for e in judged if e.eviction.preemption_reason == RECLAIM and e.eviction.queue in guaranteed)
    for pods in incidents(
        each for each in reclaimed if not each.eviction.reconstructed and each.verdict.obstacle != "pruned"
    ):
        around = [Around(history, each.eviction) for each in pods]
        account = around[0].snapshot.accounts.get(around[0].victim.queue)
        if account and below_guarantee(account, summed(each.held for each in around)):
            robbed.setdefault(account.name, []).extend(pods)
    for queue, found in robbed.items():
        evidence = Evidence(
            first=to_datetime(found[0].eviction.time),
            last=to_datetime(found[-1].eviction.time),
            queues=[queue],
            workloads=viewer.workloads({each.eviction.uid for each in found}, MOST_EVIDENCE),
            evictions=[each.eviction.id for each in found[:MOST_EVIDENCE]],
        )
        yield finding(_WORDING, "victim-below-guarantee", "error", len(found), evidence)


def on_queues(viewer: Viewer[VolcanoHistory], end: int) -> Iterator[Finding]:
    """As things stand at the end of the period."""
    history = viewer.history
    if history.lacks_pods:
        return
    is_now = end >= history.now
    snapshot = history.present if is_now else history.snapshot_at(end)
    for name, account in snapshot.accounts.items():
        pending = {uid: snapshot.groups[uid] for uid in account.groups if snapshot.groups[uid].phase == "Pending"}
        refused = {
            uid: r
            for uid, g in pending.items()
            if (r := enqueue.refusal(snapshot, g)) and r.cause == "insufficient-quota"
        }
        if owed := [uid for uid in refused if enqueue.entitlement(account, pending[uid]) == "guarantee"]:
            evidence = Evidence(queues=[name], workloads=viewer.workloads(owed, MOST_EVIDENCE))
            yield finding(_WORDING, "guarantee-not-honoured", "error", len(owed), evidence, refused[owed[0]].level)
        if stuck := [uid for uid in account.groups if is_now and _is_stuck(history, uid)]:
            evidence = Evidence(queues=[name], workloads=viewer.workloads(stuck, MOST_EVIDENCE))
            held = totals(comparable(summed(snapshot.groups[uid].inqueue for uid in stuck)))
            is_idle = not any(group.allocated for group in snapshot.groups.values())
            blocked = _blocked_by(snapshot, stuck)
            severity = "error" if blocked else "warning"
            yield finding(_WORDING, "stuck-gang", severity, len(stuck), evidence, held, blocked, is_idle)


def _blocked_by(snapshot: Snapshot, stuck: list[str]) -> int:
    """The jobs, of any queue, that are refused only for the sake of these."""
    without = Snapshot(snapshot.setup, {uid: group for uid, group in snapshot.groups.items() if uid not in stuck})
    pending = (group for group in snapshot.groups.values() if group.phase == "Pending")
    return sum(bool(enqueue.refusal(snapshot, group)) and not enqueue.refusal(without, group) for group in pending)


def _is_stuck(history: VolcanoHistory, uid: str) -> bool:
    """Pods take a moment to be created, so their lack counts only when it lasts."""
    snapshot = history.present
    group = snapshot.groups[uid]
    if group.phase != "Inqueue" or group.allocated or not comparable(group.inqueue):
        return False
    cause = diagnose(snapshot, group, history.unbound(uid), []).cause
    has_lasted = history.now - history.spans_of(uid)[-1].from_time >= _STUCK_SECONDS
    return cause == "gang-cannot-fit" or (cause == "too-few-pods" and has_lasted)


def lint(setup: Setup, told: SchedulerConfigured | None) -> Lint:
    if told:
        setup = Setup([told.or_else(setup.version, setup.options if setup.options_given else None), *setup.specs])
    found = scheduler(setup)
    return Lint(scheduler=found, schedulers=[found], findings=from_flaws(_WORDING, flaws(setup)), queues=[])
