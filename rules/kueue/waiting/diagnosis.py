"""The answer to why a workload waits."""

from typing import Literal, NamedTuple

from ...terms import Check, FlavorResource, Outlook
from ..scheduling.decision import Decision
from ..scheduling.suitability import Mismatch
from .barriers import Barrier
from .devices import DeviceProblem
from .no_room import NoRoom
from .topology import TopologyFailure

Assumption = Literal["default-configuration", "no-cohort-objects", "every-flavor-tried"]
Cause = Literal[
    "deactivated",
    "admission-check",
    "backoff",
    "on-hold",
    "gated",
    "awaiting-replacement-pods",
    "better-variant-runs",
    "missing-local-queue",
    "missing-cluster-queue",
    "queue-stopped",
    "queue-inactive",
    "namespace-not-selected",
    "invalid-request",
    "devices",
    "resource-not-covered",
    "no-matching-flavor",
    "too-large",
    "flavor-order",
    "flavor-skipped",
    "behind-head",
    "others-ahead",
    "held-back",
    "victims-draining",
    "quota-held-by-evicted",
    "borrowing-limit",
    "insufficient-quota",
    "another-went-first",
    "another-goes-first",
    "waiting-for-pods-ready",
    "topology",
    "preemption-not-made",
    "fits",
    "no-workload",
    "unknown",
]
_OUTLOOKS: dict[Outlook, tuple[Cause, ...]] = {
    "never": (
        "missing-local-queue",
        "missing-cluster-queue",
        "namespace-not-selected",
        "invalid-request",
        "devices",
        "resource-not-covered",
        "no-matching-flavor",
        "too-large",
    ),
    "not-tried": (
        "deactivated",
        "on-hold",
        "gated",
        "awaiting-replacement-pods",
        "better-variant-runs",
        "queue-stopped",
        "queue-inactive",
        "behind-head",
    ),
    "unknown": ("flavor-order", "topology", "preemption-not-made", "fits", "unknown"),
}


class Shortfall(NamedTuple):
    """How much more of one resource in one flavor would have to be available."""

    key: FlavorResource
    amount: int
    requested: int | None = None
    capacity: int | None = None  # It is set when the request is more than the queue could ever hold.


class Placement(NamedTuple):
    """The flavor for one pod set."""

    pod_set: str
    flavor: str


class Diagnosis(NamedTuple):
    """The one cause that keeps a workload waiting, with its details."""

    cause: Cause
    names: tuple[str, ...] = ()  # of the queue, the checks or the resources that the cause is about
    shortfalls: tuple[Shortfall, ...] = ()
    blockers: tuple[str, ...] = ()  # the UIDs of the workloads in its way
    barriers: tuple[Barrier, ...] = ()
    mismatches: tuple[Mismatch, ...] = ()  # the flavors that its pods cannot use
    topology: TopologyFailure | None = None
    no_room: NoRoom | None = None  # By our rules its pods have no place now, whether or not that is the cause.
    is_place_kept: bool = False  # What is held back from it is room on the nodes.
    devices: DeviceProblem | None = None
    placements: tuple[Placement, ...] = ()  # with which it would fit, where Kueue's search misses them
    decision: Decision | None = None
    is_reported: bool = False  # It rests on Kueue's message, not on our arithmetic.
    is_unproven: bool = False  # Whether the wait can end is not known, whatever the cause suggests.
    assumes: Assumption | None = None  # what a "never" rests on that the recording does not prove
    check: Check = "not-stated"
    overruled: Cause | None = None  # what our rules said, where Kueue's word leads in its place
    unmodelled: tuple[str, ...] = ()  # the fields, conditions and gates in play that our rules lack

    @property
    def outlook(self) -> Outlook:
        if self.is_unproven or (self.devices and not self.devices.is_lasting):
            return "unknown"
        if self.topology and self.topology.is_lasting:
            return "never"
        if self.no_room and self.cause == "topology":
            return "never" if self.no_room.at_best else "not-yet" if self.no_room.reliefs else "unknown"
        for outlook, causes in _OUTLOOKS.items():
            if self.cause in causes:
                return outlook
        return "not-yet"
