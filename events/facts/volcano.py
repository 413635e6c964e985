"""Volcano's facts: PodGroups, what it says of their pods, its queues and its configuration."""

from .base import Announcement, DatedFact, Facet, Value
from .configuration import Configured, Options
from .values import Amounts, Namespaced


class GroupSubmitted(Namespaced, frozen=True):
    type = "pod-group.submitted"
    once = True


class GroupSpecified(Facet, frozen=True):
    type = "pod-group.specified"
    queue: str
    min_member: int = 0
    min_resources: Amounts | None = None
    priority_class: str = ""


class GroupPhaseChanged(Facet, frozen=True):
    type = "pod-group.phase-changed"
    phase: str = "Pending"


class PodLeftPending(Facet, frozen=True):
    """The gist of the scheduler's last word. The word itself names nodes, and changes all the time."""

    type = "pod.left-pending"
    insufficient: tuple[str, ...] = ()
    waits_for_release: bool = False
    other_obstacle: bool = False  # such as a selector, a taint or a volume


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
