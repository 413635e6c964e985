"""Chooses the search for victims that the configuration calls for."""

from ..snapshot import Snapshot
from ..workloads import FlavorAssignment
from . import classical, fair
from .candidates import Search


def search(snapshot: Snapshot, assignment: FlavorAssignment) -> Search:
    return (fair if snapshot.behaviour.fair_sharing else classical).search(snapshot, assignment)
