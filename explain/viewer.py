"""Who is asking, and so which workloads an answer may be built from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..projector.history import History, once_per_history
from ..projector.rows import WorkloadRow
from ..projector.tenancy import Tenancy
from .answers.base import Workload

OwnHistory = TypeVar("OwnHistory", bound=History, covariant=True)


@dataclass(frozen=True)
class Viewer(Generic[OwnHistory]):
    """One scheduler's history, as a tenant or an administrator may see it.

    A function that builds something for only one of them takes that one's subclass.
    """

    history: OwnHistory
    tenancy: Tenancy | None  # None covers every namespace.

    @property
    def namespace(self) -> str | None:
        return self.tenancy.namespace if self.tenancy else None

    def sees(self, workload: WorkloadRow) -> bool:
        return self.tenancy is None or self.tenancy.holds(workload)

    def workload(self, uid: str | None, queue: str | None = None, priority: int | None = None) -> Workload | None:
        """Gives None for a workload that is unknown or hidden. `queue` and `priority` replace its latest ones."""
        row = _row_of(self.history, uid)
        if row is None or not self.sees(row):
            return None
        return as_workload(row, queue or self.history.queue_of(row), priority)

    def priority_examples(self, beside: WorkloadRow, lowest: int) -> list[WorkloadRow]:
        """A workload of the same namespace for each priority from the `lowest` up. Advice names only their classes."""
        return self.history.workloads.latest_by_priority(self.tenancy or Tenancy(beside.namespace), lowest)

    def workloads(self, uids: Iterable[str], limit: int) -> list[Workload]:
        """Gives those that the viewer may see, in an order that does not depend on the hidden ones."""
        visible = self.history.workloads.lowest_among(self.tenancy, list(uids), limit)
        return [as_workload(row, self.history.queue_of(row)) for row in visible]


@dataclass(frozen=True)
class TenantViewer(Viewer[OwnHistory]):
    """Sees the workloads of one namespace, and none of an earlier one that had its name."""

    tenancy: Tenancy

    @property
    def namespace(self) -> str:
        return self.tenancy.namespace


@dataclass(frozen=True)
class AdminViewer(Viewer[OwnHistory]):
    """Sees every workload."""

    tenancy: None = None


@once_per_history
def _row_of(history: History, uid: str | None) -> WorkloadRow | None:
    return history.workloads.get(uid)


def tenant_viewer(history: OwnHistory, namespace: str, live: Tenancy | None = None) -> TenantViewer[OwnHistory]:
    """For the namespace that has this name now. `live` is what the API server says of it, if it was asked."""
    return TenantViewer(history, history.cluster_objects.tenancy(namespace, live))


def searching(history: OwnHistory, namespace: str | None) -> Viewer[OwnHistory]:
    """Where an administrator looks for a name: in all namespaces, or in each that was ever called `namespace`."""
    return Viewer(history, None if namespace is None else Tenancy(namespace))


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
