"""The answer to `why`, for a tenant and for an administrator."""

from typing import Literal

from ...rules.kueue.exposure import Reach
from .base import Answer, ForTenant, Note, Part, Time, Workload
from .evictions import AdminExplained, TenantExplained
from .pending import AdminPending, Overtaken, TenantPending
from .queues import QuotaUse

WorkloadState = Literal["pending", "reserved", "running", "draining", "finished", "deleted", "unknown"]


class Risk(Part):
    reason: str
    reach: Reach
    now: bool


class Exposure(Part):
    exposed: bool
    risks: list[Risk]
    quota: list[QuotaUse]


class PodsLost(Part):
    """The pods stopped being ready, and Kueue evicted nothing."""

    time: Time
    has_pod_priority: bool


class Namesake(Part):
    workload: Workload
    created: Time | None
    state: WorkloadState
    same_job: bool
    evictions: int


class Stretch(Part):
    """`until` is null while it lasts."""

    state: WorkloadState
    since: Time
    until: Time | None


class Explanation(Answer):
    """`asOf` is the last recorded time, which is what "now" means here."""

    cluster: str
    workload: Workload
    state: WorkloadState
    summary: str = ""
    since: Time | None
    as_of: Time | None
    history: list[Stretch]
    finished_as: str | None
    reclaimed_pods: int
    unseen_evictions: int
    evictions_outside_period: int = 0
    exposure: Exposure | None
    overtaken: Overtaken | None
    pods_lost: PodsLost | None
    namesakes: list[Namesake]
    notes: list[Note]


class TenantExplanation(Explanation, ForTenant):
    evictions: list[TenantExplained]
    pending: TenantPending | None


class AdminExplanation(Explanation):
    viewer: Literal["administrator"] = "administrator"
    evictions: list[AdminExplained]
    pending: AdminPending | None


class ListedWorkload(Part):
    cluster: str
    workload: Workload
    state: WorkloadState
    created: Time | None
    evictions: int


class Workloads(Answer):
    items: list[ListedWorkload]
    total: int
    next_offset: int | None


class TenantWorkloads(Workloads, ForTenant):
    pass
