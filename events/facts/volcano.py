"""Volcano's facts: PodGroups, what it says of their pods, its queues and its configuration."""

from typing import Literal

from .base import Announcement, DatedFact, Facet, Value
from .configuration import Configured, Options
from .values import Amounts, Namespaced

NodeObstacle = Literal[
    "taint", "selector", "cordoned", "volume", "pod-affinity", "spread", "ports", "node-group", "load", "other"
]
Refuser = Literal["queue", "overcommit", "namespace"]  # a queue's quota, the overcommit plugin, or a ResourceQuota


class GroupSubmitted(Namespaced, frozen=True):
    type = "pod-group.submitted"
    once = True


class GroupSpecified(Facet, frozen=True):
    type = "pod-group.specified"
    queue: str
    min_member: int = 0
    min_resources: Amounts | None = None
    priority_class: str = ""
    unknown_fields: tuple[str, ...] = ()  # of its spec. Only their names are kept.


class GroupPhaseChanged(Facet, frozen=True):
    type = "pod-group.phase-changed"
    phase: str = "Pending"


class LeftUnplaced(Facet, frozen=True):
    """The gist of the scheduler's last word. The word itself names nodes, and changes all the time."""

    insufficient: tuple[str, ...] = ()
    waits_for_release: bool = False
    other_obstacle: bool = False  # Some node was ruled out by something other than its room.
    obstacles: tuple[NodeObstacle, ...] = ()  # those of them that we know
    taints: tuple[str, ...] = ()
    lacks_room: bool = False  # Old versions do not name the resource.
    has_too_few_pods: bool = False
    is_stated: bool = False  # The word is Volcano's, even if it gives no cause.


class PodLeftPending(LeftUnplaced, frozen=True):
    type = "pod.left-pending"
    waits_elsewhere: bool = False  # The node whose release it waits for is not its nominated node.


class GroupLeftPending(LeftUnplaced, frozen=True):
    """It repeats the word on one of its pods."""

    type = "pod-group.left-pending"


class RefusalAnnounced(Announcement, frozen=True):
    """Only an Event says why a PodGroup is not enqueued. `at` is its last repeat before it was first seen."""

    type = "pod-group.refusal-announced"
    namespace: str
    by: Refuser
    resources: tuple[str, ...] = ()


class PodEvicted(Facet, DatedFact, frozen=True):
    """`action` is None if the kubelet had overwritten it before we looked."""

    type = "pod.evicted"
    once = True
    action: str | None = None


class EvictionAnnounced(Announcement, frozen=True):
    """It is sent before the eviction, which may then fail."""

    type = "pod.eviction-announced"
    action: str
    namespace: str | None = None  # of the Event. Format 1 did not record it.


class QueueSpecified(Configured, frozen=True):
    """A resource that `capability` leaves out is not limited by it."""

    type = "queue.configured"
    is_queue = True
    parent: str | None = None
    guarantee: Amounts = {}
    deserved: Amounts = {}
    capability: Amounts = {}
    reclaimable: bool = True
    weight: int = 1


class Plugin(Value, frozen=True):
    name: str
    switches: dict[str, bool] = {}
    numbers: dict[str, float] = {}


class VolcanoOptions(Value, Options, frozen=True, tag="volcano"):
    actions: tuple[str, ...] = ()
    tiers: tuple[tuple[Plugin, ...], ...] = ()
