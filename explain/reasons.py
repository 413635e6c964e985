"""The names for the reason of an eviction."""

from ..projector.rows import EvictionRow

_FAMILIES = ("InClusterQueue", "InCohort", "preempt", "reclaim")


def exact_reason(row: EvictionRow) -> str:
    """The preemption reason where there is one, and otherwise the eviction's."""
    return row.preemption_reason or row.reason


def family(row: EvictionRow) -> str:
    """The known prefix of the preemption reason, which groups even the reasons that queuewhy does not know."""
    preemption_reason = row.preemption_reason or ""
    return next((prefix for prefix in _FAMILIES if preemption_reason.startswith(prefix)), row.reason)
