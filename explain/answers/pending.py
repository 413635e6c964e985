"""Answers about waiting. Only the types named `Admin...` have room for another tenant's affairs."""

from typing import Literal

from ...rules.kueue.barriers import BarrierKind, RemedyKind
from ...rules.kueue.heads import Rule
from ...rules.kueue.standstill import Assumption, Cause, Outlook
from .base import Amount, Part, Quantity, Time, Workload
from .evictions import AdminShares
from .queues import QueueState, QuotaUse


class Shortfall(Part):
    flavor: str
    resource: str
    amount: Quantity
    requested: Quantity | None
    beyond_capacity: bool


class Rival(Part):
    """A workload that stands in the way, with what it holds or asks for."""

    workload: Workload
    amounts: list[Amount]
    evicted_at: Time | None = None
    eviction_reason: str | None = None
    reclaimed_pods: int = 0


class Barrier(Part):
    kind: BarrierKind
    flavor: str | None
    threshold: int | None
    protects: list[Workload]


class Remedy(Part):
    kind: RemedyKind
    size: list[Amount]
    setting: str | None
    preempts: bool


class Overtaken(Part):
    time: Time
    rule: Rule
    by: Workload | None
    priority_counts: bool


class Pending(Part):
    cause: Cause
    outlook: Outlook
    source: Literal["derived", "reported"]
    assumes: Assumption | None
    names: list[str]
    not_before: Time | None
    position: int | None = None
    shortfalls: list[Shortfall]
    quota: list[QuotaUse] = []
    blockers: list[Rival] = []
    victims: list[Workload] = []
    wasted_evictions: int = 0
    cannot_preempt: list[Barrier] = []
    remedies: list[Remedy] = []


class TenantPending(Pending):
    pass


class AdminPending(Pending):
    message: str
    capacity: list[Amount] = []
    shares: AdminShares | None = None
    queues: list[QueueState] = []
