"""Chooses the search for victims that the configuration calls for."""

from ..snapshot import Snapshot
from ..workloads import FlavorAssignment
from . import classical, fair
from .targets import SearchResult


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> SearchResult:
    """Fair sharing is one switch for all queues. Mirrors `getTargets` in pkg/scheduler/preemption/preemption.go."""
    if snapshot.behaviour.fair_sharing:
        return fair.search(snapshot, assignment)
    return classical.search(snapshot, assignment)
