"""Reads a Workload's `status.admission`: the quota that it holds, and where its pods are to go."""

from functools import lru_cache

from msgspec.json import decode

from ...facts.kueue import workloads as facts
from ..objects import Quantities, Shape, is_absent
from ..pod_specs import Count, read_amounts
from .topology import TopologyAssignmentShape


class _PodSetAssignment(Shape, frozen=True):
    name: str = "main"
    flavors: dict[str, str] | None = None
    resource_usage: Quantities | None = None
    count: Count | None = None
    topology_assignment: TopologyAssignmentShape | None = None

    def read(self) -> facts.PodSetAssignment:
        return facts.PodSetAssignment(
            name=self.name,
            flavors=self.flavors or {},
            usage=read_amounts(self.resource_usage),
            count=self.count,
            placed=self.topology_assignment is not None,
        )


class _Admission(Shape, frozen=True):
    cluster_queue: str
    pod_set_assignments: tuple[_PodSetAssignment, ...] = ()


@lru_cache(maxsize=2048)
def read_reservation(admission_json: bytes, at: int) -> facts.QuotaReserved | None:
    if is_absent(admission_json):
        return None
    admission = decode(admission_json, type=_Admission)
    assignments = tuple(assignment.read() for assignment in admission.pod_set_assignments)
    return facts.QuotaReserved(at=at, queue=admission.cluster_queue, assignments=assignments)


@lru_cache(maxsize=2048)
def read_topology(admission_json: bytes, unhealthy_nodes: tuple[str, ...]) -> facts.TopologyAssigned:
    pod_sets = decode(admission_json, type=_Admission).pod_set_assignments
    placed = {pod_set.name: pod_set.topology_assignment.read() for pod_set in pod_sets if pod_set.topology_assignment}
    return facts.TopologyAssigned(placed, unhealthy_nodes)
