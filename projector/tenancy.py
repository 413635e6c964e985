"""Which workloads are a tenant's. A tenant is one namespace, and its name can pass to another team."""

from collections.abc import Mapping
from typing import NamedTuple

from .rows import WorkloadRow

# `Tenancy.holds` as a condition on a workload `w`, with its parameters in `Tenancy.parameters`.
HELD_BY_TENANCY = "w.namespace = :namespace AND (w.known_since, w.deleted_version) > (:created, :version)"


class Tenancy(NamedTuple):
    """With a name alone, it stands for every namespace that has had that name."""

    namespace: str
    uid: str | None = None
    created: int = -1
    version: int = 0  # a resourceVersion at which it existed
    labels: Mapping[str, str] | None = None  # None if they are not known

    def holds(self, workload: WorkloadRow) -> bool:
        return workload.namespace == self.namespace and self.spans(workload.known_since, workload.deleted_version)

    def spans(self, created: int, deleted_version: int) -> bool:
        """An object does not name its namespace's UID, but is never older than its namespace.

        One from that very second is a former namespace's if it was gone before this one was seen.
        """
        return (created, deleted_version) > (self.created, self.version)

    @property
    def parameters(self) -> dict[str, object]:
        return {"namespace": self.namespace, "created": self.created, "version": self.version}
