"""Looser requests for pods that have no place. Each is offered only if the decision, run again, starts the workload."""

from collections.abc import Iterator

from msgspec.structs import replace

from ....events.facts.kueue.workloads import TopologyRequest
from ..scheduling.flavors import Mode
from ..topology.placement import Misfit
from ..workloads import Demand, PodSetRequest
from .remedies import Remedy, WouldStart


def looser_requests(demand: Demand, misfit: Misfit, would_start: WouldStart) -> Iterator[Remedy]:
    """One of each kind, the smallest change first."""
    offered: set[str] = set()
    failed = next(part for part in demand.pod_sets if part.pod_set.name == misfit.pods.workers.name)
    for remedy, changed in _changes(failed, misfit):
        pod_sets = tuple(changed if part is failed else part for part in demand.pod_sets)
        if remedy.kind not in offered and (decision := would_start(demand._replace(pod_sets=pod_sets))):
            offered.add(remedy.kind)
            yield remedy._replace(preempts=decision.mode != Mode.FIT)


def _changes(failed: PodSetRequest, misfit: Misfit) -> Iterator[tuple[Remedy, PodSetRequest]]:
    pods, request = misfit.pods, misfit.pods.request

    def asking(looser: TopologyRequest) -> PodSetRequest:
        return failed._replace(pod_set=replace(failed.pod_set, topology=looser))

    if request.required:
        for level in reversed(pods.tree.levels[: pods.level]):
            yield Remedy("wider-level", setting=level), asking(replace(request, required=level))
        preferring = replace(request, required=None, preferred=request.required)
        yield Remedy("prefer-level", setting=request.required), asking(preferring)
    if request.slices:
        yield Remedy("no-slices"), asking(replace(request, slices=(), unconstrained=pods.is_unconstrained))
    if fitting := misfit.fitting_pods:
        yield Remedy("fewer-pods", pods=fitting), failed.scaled_to(fitting)
