"""Workloads that hold quota and run nothing on it."""

from typing import Literal, NamedTuple

from ....events.facts.kueue.state import WorkloadState
from ..workloads import counts_against_quota

IdleKind = Literal["deleted", "orphan", "admission-check"]
OVERDUE_SECONDS = 600  # Pods stop, and most checks answer, well within this time.


class IdleHolder(NamedTuple):
    kind: IdleKind
    since: int
    names: tuple[str, ...] = ()  # the finalizers that keep it, or the checks that it waits for

    def is_stuck(self, now: int) -> bool:
        """Whether it is unlikely ever to give its quota up by itself."""
        return self.kind == "orphan" or (self.kind == "deleted" and now - self.since >= OVERDUE_SECONDS)


def idle_holder(state: WorkloadState) -> IdleHolder | None:
    """None if the workload holds no quota, or may well be using it.

    A deleted job's pods take a moment to stop, so it is for the caller to say how long is too long.
    """
    if state.reservation is None or not counts_against_quota(state):
        return None
    if state.deletion:
        return IdleHolder("deleted", state.deletion.at, state.deletion.finalizers)
    if state.owners.is_orphan:
        return IdleHolder("orphan", state.reservation.at)
    unready_checks = tuple(name for name, check in state.checks.states.items() if check != "Ready")
    if unready_checks and not state.admitted:
        return IdleHolder("admission-check", state.reservation.at, unready_checks)
    return None
