"""A history that also knows one workload which has yet to be submitted."""

from ...events.facts.kueue.state import WorkloadState
from ..moment import FOREVER
from .history import KueueHistory

NEWCOMER_UID = "newcomer"


class HistoryWithNewcomer(KueueHistory):
    """It has the newcomer's state, and so its demand. The newcomer stands in nobody's way."""

    def __init__(self, history: KueueHistory, newcomer: WorkloadState) -> None:
        super().__init__(history._db, history.stream, history.watched_until)
        self._newcomer = newcomer

    def state_of(self, uid: str, version: int = FOREVER) -> WorkloadState | None:
        return self._newcomer if uid == NEWCOMER_UID else super().state_of(uid, version)
