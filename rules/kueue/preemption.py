"""Chooses the search for victims that the configuration calls for."""

from . import classical, fair
from .candidates import Claim, Search
from .scene import Scene


def search(scene: Scene, claim: Claim) -> Search:
    return (fair if scene.behaviour.fair_sharing else classical).search(scene, claim)
