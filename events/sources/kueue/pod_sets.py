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
        pod = self.template.spec
        return PodSet(
            name=self.name,
            count=self.count,
            min_count=self.min_count,
            requests=pod_requests(pod),
            node_selector=pod.node_selector or {},
            affinity=pod.required_affinity(),
            tolerations=tuple(toleration.read() for toleration in pod.tolerations),
            topology=self.topology_request.read(),
            has_claims=bool(pod.resource_claims),
        )
