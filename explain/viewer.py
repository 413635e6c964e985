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
    """One scheduler's history, as a tenant or an administrator may see it.

    A function that builds something for only one of them takes that one's subclass.
    """

    history: OwnHistory
    namespace: str | None

    def sees(self, namespace: str) -> bool:
        return self.namespace in (None, namespace)

    def workload(self, uid: str | None, queue: str | None = None, priority: int | None = None) -> Workload | None:
        """Gives None for a workload that is unknown or hidden. `queue` and `priority` replace its latest ones."""
        row = self.history.workload(uid)
        if row is None or not self.sees(row.namespace):
            return None
        return as_workload(row, queue or self.history.queue_of(row), priority)

    def workloads(self, uids: Iterable[str], limit: int) -> list[Workload]:
        """Gives those that the viewer may see, in an order that does not depend on the hidden ones."""
        visible = filter(None, map(self.workload, uids))
        return sorted(visible, key=lambda workload: (workload.priority or 0, workload.name, workload.uid))[:limit]


@dataclass(frozen=True)
class TenantViewer(Viewer[OwnHistory]):
    """Sees the workloads of one namespace."""

    namespace: str


@dataclass(frozen=True)
class AdminViewer(Viewer[OwnHistory]):
    """Sees every workload."""

    namespace: None = None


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
