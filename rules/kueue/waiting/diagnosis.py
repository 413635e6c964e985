"""The answer to why a workload waits."""

from typing import Literal, NamedTuple

from ...terms import FlavorResource, Outlook
from ..scheduling.decision import Decision
from .barriers import Barrier

Assumption = Literal["default-configuration", "no-cohort-objects"]
Cause = Literal[
    "deactivated",
    "admission-check",
    "backoff",
    "on-hold",
    "gated",
    "missing-local-queue",
    "missing-cluster-queue",
    "queue-stopped",
    "queue-inactive",
    "namespace-not-selected",
    "invalid-request",
    "resource-not-covered",
    "no-matching-flavor",
    "too-large",
    "behind-head",
    "others-ahead",
    "held-back",
    "victims-draining",
    "quota-held-by-evicted",
    "borrowing-limit",
    "insufficient-quota",
    "another-went-first",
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
        "resource-not-covered",
        "no-matching-flavor",
        "too-large",
    ),
    "not-tried": ("deactivated", "on-hold", "gated", "queue-stopped", "queue-inactive", "behind-head"),
    "unknown": ("topology", "preemption-not-made", "fits", "unknown"),
}


class Shortfall(NamedTuple):
    """How much more of one resource in one flavor would have to be available."""

    key: FlavorResource
    amount: int
    requested: int | None = None
    capacity: int | None = None  # It is set when the request is more than the queue could ever hold.


class Diagnosis(NamedTuple):
    """The one cause that keeps a workload waiting, with its details."""

    cause: Cause
    names: tuple[str, ...] = ()  # of the queue, the checks or the resources that the cause is about
    shortfalls: tuple[Shortfall, ...] = ()
    blockers: tuple[str, ...] = ()  # the UIDs of the workloads in its way
    barriers: tuple[Barrier, ...] = ()
    decision: Decision | None = None
    is_reported: bool = False  # It rests on Kueue's message, not on our arithmetic.
    assumes: Assumption | None = None  # what a "never" rests on that the recording does not prove

    @property
    def outlook(self) -> Outlook:
        for outlook, causes in _OUTLOOKS.items():
            if self.cause in causes:
                return outlook
        return "not-yet"
