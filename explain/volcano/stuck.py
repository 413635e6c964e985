"""Enqueued jobs that cannot start, and so keep their queue's quota from others for ever."""

from collections.abc import Iterable

from ...projector.volcano.history import VolcanoHistory
from ...rules.volcano import enqueue
from ...rules.volcano.accounts import Account
from ...rules.volcano.groups import comparable
from ...rules.volcano.snapshot import Snapshot
from ...rules.volcano.waiting import diagnose

_STUCK_SECONDS = 600
_STUCK_IF_LASTING = "too-few-pods", "selector-unmatched", "taint-not-tolerated"


def stuck_in(history: VolcanoHistory, account: Account) -> list[str]:
    return [uid for uid in account.groups if _is_stuck(history, uid)]


def refused_for(snapshot: Snapshot, stuck: list[str], among: Iterable[str]) -> list[str]:
    """Those of the jobs that are refused only because of the stuck ones."""
    if not stuck:
        return []
    others = {uid: group for uid, group in snapshot.groups.items() if uid not in stuck}
    without = Snapshot(snapshot.setup, others, snapshot.occupants)
    pending = {uid: group for uid in among if (group := others.get(uid)) and group.phase == "Pending"}
    return [
        uid
        for uid, group in pending.items()
        if enqueue.refusal(snapshot, group) and not enqueue.refusal(without, group)
    ]


def _is_stuck(history: VolcanoHistory, uid: str) -> bool:
    """Pods and nodes take a moment to be created, so their lack counts only when it lasts."""
    snapshot = history.snapshot
    group = snapshot.groups[uid]
    if group.phase != "Inqueue" or group.allocated or not comparable(group.inqueue):
        return False
    has_lasted = history.now - history.spans.of(uid)[-1].from_time >= _STUCK_SECONDS
    cause = diagnose(snapshot, group, history.unbound(uid), history.nodes if has_lasted else []).cause
    return cause == "gang-cannot-fit" or (cause in _STUCK_IF_LASTING and has_lasted)
