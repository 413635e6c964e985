"""The names for the reason of an eviction."""

from ..events.schedulers import reason_families
from ..projector.rows import EvictionRow


def exact_reason(row: EvictionRow) -> str:
    """The preemption reason where there is one, and otherwise the eviction's."""
    return row.preemption_reason or row.reason


def family(row: EvictionRow) -> str:
    """The known prefix of the preemption reason, which groups even the reasons that queuewhy does not know."""
    preemption_reason = row.preemption_reason or ""
    return next((prefix for prefix in reason_families() if preemption_reason.startswith(prefix)), row.reason)
