"""The names for the reason of an eviction."""

from ..events.descriptor import Reason
from ..projector.rows import EvictionRow
from ..projector.sums import family_of

DISRUPTION_CAUSES = {
    reason.name: reason
    for reason in (
        Reason("scheduler-preemption", "reclaim", "kube-scheduler made room for another pod"),
        Reason("node-drain", "stopped", "the node was drained"),
        Reason("node-taint", "local", "a taint, such as a spot notice"),
        Reason("node-lost", "node", "the node was deleted, or stopped working"),
        Reason("node-pressure", "check", "the node ran low on memory or disk"),
        Reason("out-of-memory", "borrow", "a container was killed for its memory"),
        Reason("crashed", "fair", "a container exited with an error"),
        Reason("deadline", "ready", "its own time limit"),
        Reason("deleted", "off", "it was deleted while it ran"),
        Reason("unknown", "other", "the evidence is gone"),
    )
}


def exact_reason(row: EvictionRow) -> str:
    """The preemption reason where there is one, and otherwise the eviction's."""
    return row.preemption_reason or row.reason


def family(row: EvictionRow) -> str:
    return family_of(row.reason, row.preemption_reason)
