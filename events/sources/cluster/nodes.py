"""Reads a Node: what it offers, what keeps pods off it, and its health. A heartbeat changes none of these."""

from ...facts import cluster as facts
from ...facts.base import Fact
from ...states import FacetState
from ...times import parse_time
from ..objects import Condition, Object, Quantities, Shape, Sighting
from ..observation import Observation, Stamp, created_at, version_of, written_at
from ..pod_specs import read_amounts

_PRESSURES = "MemoryPressure", "DiskPressure", "PIDPressure"


class _Taint(Shape, frozen=True):
    key: str = ""
    effect: str = ""
    value: str = ""
    time_added: str | None = None

    def read(self) -> facts.Taint:
        return facts.Taint(self.key, self.effect, self.value, parse_time(self.time_added) if self.time_added else None)


class _Spec(Shape, frozen=True):
    taints: tuple[_Taint, ...] | None = None
    unschedulable: bool = False


class _Status(Shape, frozen=True):
    allocatable: Quantities | None = None
    conditions: tuple[Condition, ...] | None = None


def read_node(node: Object) -> facts.NodeConfigured:
    allocatable = read_amounts(node.status_as(_Status).allocatable)
    return facts.NodeConfigured(node.metadata.name, allocatable, node.metadata.all_labels())


def observe_node(sighting: Sighting) -> Observation:
    node = sighting.object
    created, spec = created_at(node), node.spec_as(_Spec)
    restricted = facts.NodeRestricted(tuple(taint.read() for taint in spec.taints or ()), spec.unschedulable)
    reported = node.status_as(_Status).conditions or ()
    conditions = [condition for condition in reported if condition.type in ("Ready", *_PRESSURES)]
    transitions = [condition.since for condition in conditions if condition.since]
    tainted = [taint.added for taint in restricted.taints if taint.added]
    written = written_at(sighting, max([created, *transitions, *tainted]))
    stamps: dict[type[Fact], Stamp] = {}
    if sighting.listed:  # Nothing tells since when it has offered this, and that seldom changes.
        stamps[facts.NodeConfigured] = created, "object"
    if transitions:
        stamps[facts.NodeHealthChanged] = max(transitions), "object"
    state = FacetState.of(read_node(node), restricted, _health(conditions), deleted=sighting.deleted)
    return Observation(node.metadata.uid, version_of(node), state, sighting.listed, written, stamps)


def _health(conditions: list[Condition]) -> facts.NodeHealthChanged:
    ready = next((str(condition.status) for condition in conditions if condition.type == "Ready"), "Unknown")
    pressures = sorted(condition.type for condition in conditions if condition.holds and condition.type in _PRESSURES)
    return facts.NodeHealthChanged(ready, tuple(pressures))
