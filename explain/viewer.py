"""Who is asking, and so which workloads an answer may be built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..projector.history import History
from ..projector.rows import WorkloadRow
from .answers.base import Workload

OwnHistory = TypeVar("OwnHistory", bound=History, covariant=True)


@dataclass(frozen=True)
class Viewer(Generic[OwnHistory]):
    history: OwnHistory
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
        return as_workload(row, queue or self.history.queue_of(row), priority)

    def workloads(self, uids: Iterable[str], limit: int) -> list[Workload]:
        """Those that the viewer may see, in an order that does not depend on the others."""
        seen = filter(None, map(self.workload, uids))
        return sorted(seen, key=lambda each: (each.priority or 0, each.name, each.uid))[:limit]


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
