"""Holds the cause that we derive for a wait against what Volcano said of it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, get_args

from ...events.facts.volcano import LeftUnplaced, NodeObstacle, RefusalAnnounced, Refuser
from ..terms import Check
from .enqueue import refusals
from .groups import PodGroup, comparable
from .snapshot import Snapshot
from .suitability import CONDITION_TAINTS, Unsuitable
from .waiting import Cause, Diagnosis

_CAUSE_OF: dict[Refuser, Cause] = {
    "queue": "insufficient-quota",
    "overcommit": "overcommitted",
    "namespace": "namespace-quota",
}
_UNSUITABLE: tuple[Cause, ...] = get_args(Unsuitable)
_ON_NODES: tuple[Cause, ...] = "gang-cannot-fit", "no-room-on-nodes", "pods-leaving", *_UNSUITABLE
_MODELLED_OBSTACLES: dict[NodeObstacle, Cause] = {
    "selector": "selector-unmatched",
    "taint": "taint-not-tolerated",
    "cordoned": "nodes-unavailable",
}
# Volcano passes over such a job without a word, so whatever it said before stays behind.
_PASSED_OVER: tuple[Cause, ...] = "missing-queue", "queue-closed", "other-scheduler", "gated"
_TREE_CAUSES: tuple[Cause, ...] = "not-a-leaf", "broken-tree"


class Checked(NamedTuple):
    """`diagnosis` is the one to tell. `overruled` is the cause that we derived, if Volcano's took its place."""

    diagnosis: Diagnosis
    check: Check
    overruled: Cause | None = None


def check_refusal(
    derived: Diagnosis,
    snapshot: Snapshot,
    group: PodGroup,
    said: Sequence[RefusalAnnounced],
    earlier: Callable[[RefusalAnnounced], Sequence[Snapshot]],
) -> Checked:
    """For a PodGroup that is not enqueued. `said` has the Events of this wait, the latest last.

    Kubernetes lets an Event be repeated only every few minutes. So one that our rules bear out in some of the
    `earlier` states is merely older than the present one.
    """
    if not said or _is_passed_over(derived, snapshot):
        return Checked(derived, "not-stated")
    if derived.cause != "unknown":
        if any(_bears_out(snapshot, group, refusal) for refusal in said):
            return Checked(derived, "agrees")
        if any(_bears_out(state, group, said[-1]) for state in earlier(said[-1])):
            return Checked(derived, "not-stated")
    requested = comparable(group.min_resources or {})
    reported = Diagnosis(_CAUSE_OF[said[-1].by], requested=requested, resources=said[-1].resources, is_reported=True)
    return _overruled(derived, reported)


def check_placement(
    derived: Diagnosis, snapshot: Snapshot, said: Sequence[LeftUnplaced], earlier: Callable[[], Diagnosis]
) -> Checked:
    """For an enqueued PodGroup. Volcano rewrites its word in every cycle, so it may be of a moment `earlier`."""
    causes = _placement_causes(said)
    if not causes or _is_passed_over(derived, snapshot):
        return Checked(derived, "not-stated")
    if _is_among(derived, said):
        return Checked(derived, "agrees")
    if _is_among(earlier(), said):
        return Checked(derived, "not-stated")
    insufficient = tuple(sorted({resource for word in said for resource in word.insufficient}))
    return _overruled(derived, Diagnosis(causes[0], resources=insufficient, is_reported=True))


def _is_among(derived: Diagnosis, said: Sequence[LeftUnplaced]) -> bool:
    """For each node Volcano names only the first test that it fails, and room comes first. We may name another."""
    if derived.cause in _UNSUITABLE and any(_MODELLED_OBSTACLES.keys() & word.obstacles for word in said):
        return True
    causes = _placement_causes(said)
    return derived.cause in causes or (derived.cause in _ON_NODES and any(cause in _ON_NODES for cause in causes))


def _overruled(derived: Diagnosis, reported: Diagnosis) -> Checked:
    """Where we derived nothing, nothing of ours differs."""
    return Checked(reported, "agrees") if derived.cause == "unknown" else Checked(reported, "differs", derived.cause)


def _is_passed_over(derived: Diagnosis, snapshot: Snapshot) -> bool:
    """That the queues form a tree is only a guess, unless the configuration was given."""
    return derived.cause in _PASSED_OVER or (derived.cause in _TREE_CAUSES and snapshot.setup.options_given)


def _bears_out(snapshot: Snapshot, group: PodGroup, said: RefusalAnnounced) -> bool:
    """Only the first plugin that refuses writes an Event, so any of our refusals may be the one."""
    alike = (refusal for refusal in refusals(snapshot, group) if refusal.cause == _CAUSE_OF[said.by])
    return any(not said.resources or not refusal.short.keys().isdisjoint(said.resources) for refusal in alike)


def _placement_causes(said: Sequence[LeftUnplaced]) -> list[Cause]:
    """The one to lead with comes first."""
    is_said: dict[Cause, bool] = {
        "too-few-pods": any(word.has_too_few_pods for word in said),
        "no-room-on-nodes": any(word.insufficient or word.lacks_room for word in said),
        _obstacle_cause(said): any(word.other_obstacle for word in said),
        "pods-leaving": any(word.waits_for_release for word in said),
    }
    return [cause for cause in is_said if is_said[cause]]


def _obstacle_cause(said: Sequence[LeftUnplaced]) -> Cause:
    """Of several kinds of obstacle, Volcano's word does not show which one kept it off the nodes that it needs."""
    taints = [taint for word in said for taint in word.taints]
    causes: set[Cause] = {
        _MODELLED_OBSTACLES.get(obstacle, "node-constraints") for word in said for obstacle in word.obstacles
    }
    if causes == {"taint-not-tolerated"} and taints and all(taint.startswith(CONDITION_TAINTS) for taint in taints):
        return "nodes-unavailable"
    return causes.pop() if len(causes) == 1 else "node-constraints"
