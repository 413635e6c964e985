"""Which of a queue's flavors a workload's pods may use at all, and what rules each of the others out.

Mirrors `checkFlavorForPodSets` in pkg/scheduler/flavorassigner/flavorassigner.go.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ....events.facts.kueue.queues import FlavorConfigured, ResourceGroup
from ....events.facts.kueue.workloads import PodSet
from ..selectors import unmatched_keys, untolerated_taints
from ..snapshot import Snapshot
from ..topology.pods import named_levels
from ..workloads import Demand

MismatchKind = Literal[
    "taint",
    "selector",
    "no-topology",  # The pods ask for a topology, and the flavor has none.
    "topology-only",  # It is the other way round.
    "missing-level",
    "missing-topology",  # The flavor names a Topology that Kueue has not loaded.
    "not-allowed",  # The workload is tied to other flavors.
    "missing-flavor",
]


class Mismatch(NamedTuple):
    """Why one flavor is ruled out. `detail` is the taint, or the label that is not matched."""

    flavor: str
    kind: MismatchKind
    detail: str | None = None
    could_hold: bool | None = None  # Whether the queue's quota on that flavor is large enough, if that is known.


def suitable_flavors(
    snapshot: Snapshot, demand: Demand, pod_sets: Sequence[PodSet], group: ResourceGroup
) -> tuple[str, ...]:
    """The group's flavors that suit all these pod sets, in the queue's order."""
    ruled_out = {mismatch.flavor for mismatch in mismatches(snapshot, demand, pod_sets, group)}
    return tuple(flavor.name for flavor in group.flavors if flavor.name not in ruled_out)


def mismatches(
    snapshot: Snapshot, demand: Demand, pod_sets: Sequence[PodSet], group: ResourceGroup
) -> Iterator[Mismatch]:
    """All that rules a flavor out. Kueue stops at the first for each, but their owner has to mend them all."""
    recorded = snapshot.setup.flavors
    names = [flavor.name for flavor in group.flavors]
    group_label_keys = {key for name in names if name in recorded for key in recorded[name].labels}
    for name in names:
        if demand.allowed_flavors and name not in demand.allowed_flavors:
            yield Mismatch(name, "not-allowed")
        flavor = recorded.get(name)
        if flavor is None:
            continue  # It can only be missing from the recording, or else the queue would be inactive.
        label_keys = flavor.labels if snapshot.behaviour.own_label_keys else group_label_keys
        for pod_set in pod_sets:
            if kind := _topology_mismatch(snapshot, demand, pod_set, flavor, group):
                yield Mismatch(name, kind)
            for taint in untolerated_taints(pod_set, flavor):
                yield Mismatch(name, "taint", taint_text(taint.key, taint.value, taint.effect))
            for key in unmatched_keys(pod_set, flavor, label_keys):
                yield Mismatch(name, "selector", key)


def taint_text(key: str, value: str, effect: str) -> str:
    """As `kubectl taint` takes it."""
    return f"{key}={value}:{effect}" if value else f"{key}:{effect}"


def _topology_mismatch(
    snapshot: Snapshot, demand: Demand, pod_set: PodSet, flavor: FlavorConfigured, group: ResourceGroup
) -> MismatchKind | None:
    """Mirrors `checkPodSetAndFlavorMatchForTAS` in pkg/scheduler/flavorassigner/tas_flavorassigner.go."""
    request = pod_set.topology
    if request and (request.required or request.preferred or request.unconstrained or request.slices):
        # A flavor that gives only what a transformation adds, such as credits, has no nodes to place pods on.
        is_for_its_pods = not pod_set.requests.keys().isdisjoint(group.resources)
        if not flavor.topology:
            return "no-topology" if is_for_its_pods else None
        levels = snapshot.nodes.levels(flavor)
        return "missing-level" if levels and not set(named_levels(request)) <= set(levels) else None
    if not flavor.topology:
        return None
    # In a queue whose flavors all have a topology, every workload is taken to ask for one.
    names = (offered.name for queue_group in demand.queue.spec.groups for offered in queue_group.flavors)
    recorded = filter(None, map(snapshot.setup.flavors.get, names))
    return None if all(other.topology for other in recorded) else "topology-only"
