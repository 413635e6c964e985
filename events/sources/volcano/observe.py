"""Reads a sighting into the state that it shows."""

import msgspec
from msgspec.json import decode

from ...facts import volcano as facts
from ...facts.base import Facet
from ...facts.cluster import NodeConfigured, PodPriorityConfigured
from ...facts.configuration import Configured, QueueReported
from ...facts.values import Amounts, Identity, Owner
from ...states import FacetState, SettingState
from ..objects import Object, Quantities, Shape, Sighting
from ..pod_specs import Count, Int32, read_amounts
from ..stamps import created_at, malformed, stamps, version_of
from ..timeline import Observation
from .pods import group_of, read_pod

GROUP = "scheduling.volcano.sh"
_BUILT_IN = {("v1", "Node"), ("scheduling.k8s.io/v1", "PriorityClass")}


class _Guarantee(Shape, frozen=True):
    resource: Quantities | None = None


class _Spec(Shape, frozen=True):
    """Of a Queue or a PodGroup."""

    parent: str = ""
    guarantee: _Guarantee | None = None
    deserved: Quantities | None = None
    capability: Quantities | None = None
    reclaimable: bool | None = None
    weight: Int32 = 1
    queue: str = ""
    min_member: Count = 0
    min_resources: Quantities | None = None
    priority_class_name: str = ""


class _Status(Shape, frozen=True):
    """Of a Queue, a PodGroup or a Node."""

    state: str = ""
    phase: str = ""
    allocatable: Quantities | None = None


def claims(found: Object) -> bool:
    if subject := found.involved_object or found.regarding:
        return subject.kind == "Pod" and found.reason == "Evict"
    if found.kind == "Pod":
        return group_of(found) is not None
    return found.api_version.startswith(GROUP + "/") or (found.api_version, found.kind) in _BUILT_IN


def observe(sighting: Sighting) -> Observation | None:
    found, listed = sighting.object, sighting.listed
    if found.kind not in ("Pod", "PodGroup", "Queue", "Node", "PriorityClass") or not claims(found):
        return None
    created = latest = created_at(found)
    try:
        if found.kind in ("Pod", "PodGroup"):
            facets, latest = read_pod(found, created) if found.kind == "Pod" else (_group(found, created), created)
            state = FacetState({facet.type: facet for facet in facets}, sighting.deleted)
            # These are born with a status, so only one that has come further shows that the watch began late.
            listed = listed and (sighting.in_list or sum(not facet.is_blank for facet in facets) > 2)
        else:
            spec, queue_state = read_manifest(found), _status(found).state if found.kind == "Queue" else ""
            assert spec is not None
            report = QueueReported(None if queue_state == "Open" else queue_state) if queue_state else None
            state = SettingState(spec, report, sighting.deleted)
    except msgspec.MsgspecError as error:
        raise malformed(found, error) from None
    written, spec_written = stamps(sighting, created, latest)
    if found.kind == "Node":  # What we keep of it is status.
        spec_written = (created, "object") if listed else written
    return Observation(found.metadata.uid, version_of(found), state, listed, written, spec_written)


def read_manifest(found: Object) -> Configured | None:
    name = found.metadata.name
    if found.kind == "Node":
        return NodeConfigured(name, read_amounts(_status(found).allocatable))
    if found.kind == "PriorityClass":
        return PodPriorityConfigured(name, decode(found.value or b"0", type=Int32), found.global_default)
    if found.kind != "Queue" or not claims(found):
        return None
    spec = _spec(found)
    return facts.QueueSpecified(
        name,
        parent=None if name == "root" else spec.parent or "root",
        guarantee=read_amounts(spec.guarantee and spec.guarantee.resource),
        deserved=read_amounts(spec.deserved),
        capability=read_amounts(spec.capability),
        reclaimable=spec.reclaimable is not False,
        weight=spec.weight,
    )


def _group(found: Object, created: int) -> list[Facet]:
    metadata, spec = found.metadata, _spec(found)
    if not metadata.namespace:
        raise msgspec.ValidationError("it has no namespace")
    owner = metadata.owner and Owner(metadata.owner.kind, metadata.owner.name, metadata.owner.uid)
    least = None if spec.min_resources is None else _plain(spec.min_resources)
    return [
        facts.GroupSubmitted(Identity(metadata.namespace, metadata.name, created, owner)),
        facts.GroupSpecified(spec.queue or "default", spec.min_member, least, spec.priority_class_name),
        facts.GroupPhaseChanged(_status(found).phase or "Pending"),
    ]


def _plain(quantities: Quantities) -> Amounts:
    """The controller also writes each amount under its name in a ResourceQuota."""
    aliases = ("count/", "requests.", "limits.")
    return read_amounts({name: each for name, each in quantities.items() if not name.startswith(aliases)})


def _spec(found: Object) -> _Spec:
    return decode(found.spec or b"null", type=_Spec | None) or _Spec()


def _status(found: Object) -> _Status:
    return decode(found.status or b"null", type=_Status | None) or _Status()
