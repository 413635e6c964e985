"""What topology-aware scheduling did with a job's pods. A level is named by its node label.

A place is a node. In a Topology without the hostname level it is a domain, such as `block-1/rack-2`.
"""

from typing import Literal

from ....rules.kueue.waiting.no_room import Relief
from ...answers.base import Amount, Part, Time

NodeFate = Literal["deleted", "not-ready", "tainted"]


class Slices(Part):
    """Each group of `size` pods needs one domain of this level."""

    level: str
    size: int


class PodsAsked(Part):
    """What one pod set asks of the topology. With neither level, its pods may go anywhere."""

    pod_set: str
    pods: int
    has_leader: bool  # The pod of another set has to go with them.
    required: str | None
    preferred: str | None
    slices: list[Slices]  # the outermost first


class NoRoom(Part):
    """`fitting` of the pods have room: in the best domain if one is required, and in whole slices.

    Each of `reliefs` would give them a place. If nothing would, `atBest` of them fit on empty and healthy nodes.
    """

    asked: PodsAsked
    flavor: str
    fitting: int
    reliefs: list[Relief]
    at_best: int | None


class OtherPod(Part):
    """A pod that Kueue did not place."""

    namespace: str
    name: str
    node: str


class PreemptorsPods(Part):
    """`fitting` of them had room before the eviction, and `each` is one pod's request."""

    asked: PodsAsked
    each: list[Amount]
    fitting: int


class LostPlace(Part):
    """The victim was taken for its room on the nodes. Without `quotaWasFree`, quota alone would have taken others."""

    quota_was_free: bool
    places: list[str]
    preemptor_took_it: bool


class FailedNode(Part):
    name: str
    fate: NodeFate | None


class NodeFailure(Part):
    """`spare` of the `pods` on the failed node had room elsewhere: in the `domain` of the required `level`, if any."""

    nodes: list[FailedNode]
    pods: int | None = None
    spare: int | None = None
    level: str | None = None
    domain: str | None = None


class Spread(Part):
    level: str
    domains: int


class PlacedPods(Part):
    """Where a preference was missed, `fitting` of the pods had room in the best domain of that level."""

    asked: PodsAsked
    places: list[str]
    spread: list[Spread]  # the lowest level first
    fitting: int | None


class Replacement(Part):
    """Kueue moved the pods of a failed node, and evicted nothing. `level` is that of the domain that they kept to."""

    time: Time
    node: FailedNode
    replaced_by: list[str]
    level: str | None


class WaitForRoom(Part):
    """`room` is as Kueue last found it, before the run that followed."""

    seconds: int
    room: NoRoom


class JobPlacement(Part):
    """`podSets` and `waited` are about the present run, and `replacements` about all."""

    pod_sets: list[PlacedPods]
    waited: WaitForRoom | None
    replacements: list[Replacement]
