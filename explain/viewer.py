"""Who is asking, and so which workloads and queues an answer may be built from."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..projector.history import History
from ..projector.rows import WorkloadRow
from ..rules.kueue.setup import Setup
from .answers.base import Workload


@dataclass(frozen=True)
class Viewer:
    history: History
    namespace: str | None  # None for an administrator

    @property
    def is_admin(self) -> bool:
        return self.namespace is None

    def sees(self, namespace: str) -> bool:
        return self.namespace in (None, namespace)

    def workload(self, uid: str | None, queue: str | None = None, priority: int | None = None) -> Workload | None:
        """None for a workload that is unknown or hidden. The queue and priority are those of some moment."""
        row = self.history.workload(uid)
        if row is None or not self.sees(row.namespace):
            return None
        return as_workload(row, queue or self.queue_of(row), priority)

    def workloads(self, uids: Iterable[str], limit: int) -> list[Workload]:
        """Those that the viewer may see, in an order that does not depend on the others."""
        seen = filter(None, map(self.workload, uids))
        return sorted(seen, key=lambda each: (each.priority or 0, each.name, each.uid))[:limit]

    def queue_of(self, row: WorkloadRow) -> str | None:
        routed = self.history.settings.at().queue_of(row.namespace, row.local_queue or "")
        return routed or row.queue if row.phase in ("waiting", "held") else row.queue or routed

    def owns(self, setup: Setup, queue: str) -> bool:
        """Kueue's message on a workload proves nothing here: it may be from before the workload changed queues."""
        if self.namespace is None or setup.selects(queue, self.namespace):
            return True
        return self.history.has_reserved(self.namespace, queue)


def as_workload(row: WorkloadRow, queue: str | None, priority: int | None = None) -> Workload:
    return Workload(
        namespace=row.namespace,
        name=row.name,
        uid=row.uid,
        job=row.job,
        job_kind=row.job_kind,
        queue=queue,
        priority=row.priority if priority is None else priority,
    )
