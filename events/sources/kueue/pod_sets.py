"""Reads a Workload's pod sets."""

from ...facts.kueue.workloads import PodSet
from ..objects import Shape
from ..pod_specs import Count, PodSpec, pod_requests
from .topology import TopologyRequestShape


class _Template(Shape, frozen=True):
    spec: PodSpec = PodSpec()


class PodSetShape(Shape, frozen=True):
    name: str = "main"
    count: Count = 1
    min_count: Count | None = None
    template: _Template = _Template()
    topology_request: TopologyRequestShape = TopologyRequestShape()

    def read(self) -> PodSet:
        return pod_set_of(self.name, self.count, self.min_count, self.template.spec, self.topology_request)


def pod_set_of(name: str, count: int, min_count: int | None, pod: PodSpec, topology: TopologyRequestShape) -> PodSet:
    return PodSet(
        name=name,
        count=count,
        min_count=min_count,
        requests=pod_requests(pod),
        node_selector=pod.node_selector or {},
        affinity=pod.required_affinity(),
        tolerations=tuple(toleration.read() for toleration in pod.tolerations),
        topology=topology.read(),
        has_claims=bool(pod.resource_claims),
    )
