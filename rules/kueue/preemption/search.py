"""Chooses the search for victims that the configuration calls for."""

from ..snapshot import Snapshot
from . import classical, fair
from .candidates import Claim, Search


def search(snapshot: Snapshot, claim: Claim) -> Search:
    return (fair if snapshot.behaviour.fair_sharing else classical).search(snapshot, claim)
