"""Reads a sighting of a PodGroup or a Queue into the state that it shows."""

from msgspec import Raw, json

from ...facts import volcano as facts
from ...facts.base import Facet
from ...facts.configuration import QueueReported
from ...facts.values import Amounts
from ..kinds import Kind
from ..objects import Condition, Object, Quantities, Shape, Sighting, is_absent, undeclared
from ..observation import Observation, identity_of, observed_facets, observed_setting
from ..pod_specs import Count, Int32, read_amounts
from .messages import read_unplaced

GROUP = "scheduling.volcano.sh"
_GROUP_FACTS = facts.GroupSubmitted, facts.GroupSpecified, facts.GroupPhaseChanged, facts.GroupLeftPending
POD_GROUPS = Kind("PodGroup", "podgroups", GROUP, ("v1beta1",), _GROUP_FACTS, is_tenants=True)
QUEUES = Kind("Queue", "queues", GROUP, ("v1beta1",), (facts.QueueSpecified, QueueReported))


class _Guarantee(Shape, frozen=True):
    resource: Quantities | None = None


class _QueueSpec(Shape, frozen=True):
    parent: str = ""
    guarantee: _Guarantee | None = None
    deserved: Quantities | None = None
    capability: Quantities | None = None
    reclaimable: bool | None = None
    weight: Int32 = 1


class _QueueStatus(Shape, frozen=True):
    state: str = ""


class _GroupSpec(Shape, frozen=True):
    queue: str = ""
    min_member: Count = 0
    min_resources: Quantities | None = None
    priority_class_name: str = ""


class _GroupStatus(Shape, frozen=True):
    phase: str = ""
    conditions: tuple[Condition, ...] | None = None


def observe(sighting: Sighting) -> Observation:
    obj = sighting.object
    if obj.kind == POD_GROUPS.kind:
        return observed_facets(sighting, _read_group(obj, sighting.label_keys))
    state = obj.status_as(_QueueStatus).state
    report = QueueReported(inactive_reason=None if state == "Open" else state) if state else None
    return observed_setting(sighting, _read_queue(obj), report)


def read_manifest(obj: Object) -> facts.QueueSpecified | None:
    return _read_queue(obj) if QUEUES.matches(obj) else None


def _read_queue(queue: Object) -> facts.QueueSpecified:
    name, spec = queue.metadata.name, queue.spec_as(_QueueSpec)
    return facts.QueueSpecified(
        name,
        parent=None if name == "root" else spec.parent or "root",
        guarantee=read_amounts(spec.guarantee and spec.guarantee.resource),
        deserved=read_amounts(spec.deserved),
        capability=read_amounts(spec.capability),
        reclaimable=spec.reclaimable is not False,
        weight=spec.weight,
    )


def _read_group(group: Object, label_keys: tuple[str, ...]) -> list[Facet]:
    spec, status = group.spec_as(_GroupSpec), group.status_as(_GroupStatus)
    min_resources = None if spec.min_resources is None else _without_aliases(spec.min_resources)
    fields = {} if is_absent(group.spec) else json.decode(group.spec, type=dict[str, Raw])
    unknown = tuple(undeclared(fields, _GroupSpec))
    return [
        facts.GroupSubmitted(identity_of(group, label_keys)),
        facts.GroupSpecified(
            spec.queue or "default", spec.min_member, min_resources, spec.priority_class_name, unknown
        ),
        facts.GroupPhaseChanged(status.phase or "Pending"),
        read_unplaced(facts.GroupLeftPending, _unschedulable_message(status)),
    ]


def _unschedulable_message(status: _GroupStatus) -> str:
    """Volcano never clears a condition, so Unschedulable counts only if Scheduled is not newer."""
    true_conditions = [condition for condition in status.conditions or () if condition.holds]
    latest = max(true_conditions, key=lambda condition: condition.since or 0, default=None)
    return latest.message if latest and latest.type == "Unschedulable" else ""


def _without_aliases(quantities: Quantities) -> Amounts:
    """The controller also writes each amount under its name in a ResourceQuota."""
    aliases = ("count/", "requests.", "limits.")
    return read_amounts({name: quantity for name, quantity in quantities.items() if not name.startswith(aliases)})
