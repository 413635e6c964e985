"""Finds the workloads that hold quota and run nothing on it."""

from collections.abc import Iterable

from ...events.facts.kueue.workloads import ChecksChanged, DeletionRequested, OwnersChanged
from ...rules.kueue.waiting.holders import IdleHolder, idle_holder
from ..moment import FOREVER
from .history import KueueHistory


def idle_holders(history: KueueHistory, uids: Iterable[str]) -> dict[str, IdleHolder]:
    """Leaves out those that may be gone without the recording showing it, and those that are being evicted."""
    holdings = history.snapshot.holdings
    sees_deletions = not history.gaps.hides_deletions
    present = (uid for uid in uids if uid in holdings and uid not in history.unlisted and not holdings[uid].evicted)
    by_uid: dict[str, IdleHolder] = {}
    for uid in history.log.having(history.cluster, present, (ChecksChanged, DeletionRequested, OwnersChanged)):
        state = history.state_of(uid, history.moment.version or FOREVER)
        idle = idle_holder(state) if state else None
        if idle and (idle.kind != "deleted" or (sees_deletions and idle.names)):
            by_uid[uid] = idle
    return by_uid
