"""Why a Workload waits."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Annotated

from pydantic import StringConstraints

from ....rules.kueue.waiting.barriers import BarrierKind
from ....rules.kueue.waiting.diagnosis import Assumption, Cause
from ....rules.kueue.waiting.remedies import RemedyKind
from ...answers import pending as shared_pending
from ...answers.base import Amount, Part, Time, Workload
from ...answers.queues import QueueState, QuotaUse
from .evictions import AdminShares

# Some names are picked out of Kueue's message. No name has a space, so the message itself does not fit.
Name = Annotated[str, StringConstraints(pattern="^[^ ]*$")]


class Shortfall(shared_pending.Shortfall):
    """With `beyondCapacity`, the queue could never hold the request on this flavor."""

    flavor: str
    beyond_capacity: bool


class Rival(Part):
    """A workload that stands in the way, with what it holds or asks for."""

    workload: Workload
    amounts: list[Amount]
    evicted_at: Time | None = None
    eviction_reason: str | None = None
    reclaimed_pods: int = 0


class Barrier(Part):
    """Why the workload cannot preempt its way in."""

    kind: BarrierKind
    flavor: str | None
    threshold: int | None
    protects: list[Workload]


class Remedy(Part):
    """A change with which the workload would start now."""

    kind: RemedyKind
    size: list[Amount]
    setting: str | None
    preempts: bool


class KueuePending(shared_pending.Pending):
    """`names` are the queue, the checks or the resources that the cause is about."""

    cause: Cause
    assumes: Assumption | None
    names: list[Name]
    not_before: Time | None
    position: int | None = None
    shortfalls: list[Shortfall]
    quota: list[QuotaUse] = []
    blockers: list[Rival] = []
    victims: list[Workload] = []
    wasted_evictions: int = 0
    cannot_preempt: list[Barrier] = []
    remedies: list[Remedy] = []


class TenantPending(KueuePending, shared_pending.TenantPending):
    pass


class AdminPending(KueuePending, shared_pending.AdminPending):
    message: str
    capacity: list[Amount] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []
