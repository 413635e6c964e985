"""Reads a sighting of one of the cluster's objects into the state that it shows."""

from msgspec.json import decode

from ...facts import cluster as facts
from ...facts.base import Fact
from ...facts.configuration import Configured
from ...states import FacetState
from ..objects import Object, Shape, Sighting
from ..observation import Observation, Stamp, created_at, spec_written_at, version_of, written_at
from ..pod_specs import Int32
from .jobs import observe_job
from .kinds import NODES, PRIORITY_CLASSES
from .nodes import observe_node, read_node
from .pods import observe_pod


class _Level(Shape, frozen=True):
    node_label: str


class _TopologySpec(Shape, frozen=True):
    levels: tuple[_Level, ...] = ()


def observe(sighting: Sighting) -> Observation:
    obj = sighting.object
    match obj.kind:
        case "Pod":
            return observe_pod(sighting)
        case "Job":
            return observe_job(sighting)
        case "Node":
            return observe_node(sighting)
        case "Namespace":
            spec = facts.NamespaceConfigured(obj.metadata.name, created_at(obj), obj.metadata.all_labels())
        case "Topology":
            levels = obj.spec_as(_TopologySpec).levels
            spec = facts.TopologyConfigured(obj.metadata.name, tuple(level.node_label for level in levels))
        case _:
            spec = _priority_class(obj)
    written = written_at(sighting, created_at(obj))
    state = FacetState.of(spec, deleted=sighting.deleted)
    stamps: dict[type[Fact], Stamp] = {type(spec): spec_written_at(obj, written)}
    return Observation(obj.metadata.uid, version_of(obj), state, sighting.listed, written, stamps)


def read_manifest(obj: Object) -> Configured | None:
    """Of the kinds that `lint` and `whatif` can use."""
    if NODES.matches(obj):
        return read_node(obj)
    return _priority_class(obj) if PRIORITY_CLASSES.matches(obj) else None


def _priority_class(obj: Object) -> facts.PodPriorityConfigured:
    return facts.PodPriorityConfigured(obj.metadata.name, decode(obj.value or b"0", type=Int32), obj.global_default)
