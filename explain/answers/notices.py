"""What the service tells a tenant without being asked, as a Kubernetes Event or through a webhook."""

from typing import Literal

from .base import ForTenant, Time, Workload

NoticeKind = Literal["preempted", "evicted", "disrupted", "stopped-repeatedly", "cannot-start"]


class Notice(ForTenant):
    """`why` takes the `id`. Where a job was stopped `count` times, the id, time and reason are those of the latest."""

    kind: NoticeKind
    id: str
    time: Time
    cluster: str
    scheduler: str
    workload: Workload
    reason: str
    count: int = 1
    summary: str
    next_step: str | None = None
