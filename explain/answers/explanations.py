"""The answer to `why`, for a tenant and for an administrator."""

from typing import Literal

from .base import Answer, ForTenant, Note, Part, Time, Workload

WorkloadState = Literal["pending", "reserved", "running", "draining", "finished", "deleted", "unknown"]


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
    """`asOf` is the last recorded time, which is what "now" means here.

    Each scheduler has a type for the tenant and one for the administrator, which add `evictions` and `pending`.
    """

    cluster: str
    scheduler: str
    workload: Workload
    state: WorkloadState
    summary: str = ""
    since: Time | None
    as_of: Time | None
    history: list[Stretch]
    evictions_outside_period: int = 0
    namesakes: list[Namesake]
    notes: list[Note]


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
