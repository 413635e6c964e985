"""What one sighting shows of an object: its state, its place in the source order, and its times."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, ValidationError

from ..event import TimeSource
from ..facts.base import Facet, Fact
from ..facts.configuration import Configured, QueueReported
from ..facts.values import Identity, Owner
from ..states import FacetState, SettingState, State
from ..times import parse_time
from .objects import Object, Sighting

Stamp = tuple[int, TimeSource]


class Observation(Struct, frozen=True, gc=False):
    uid: str
    version: int
    state: State
    listed: bool  # The write before this one may have been missed.
    written: Stamp  # when this version was written, as well as can be told
    stamps: Mapping[type[Fact], Stamp] = {}  # for the facts that are known to date from another time

    def stamp_of(self, fact: Fact) -> Stamp:
        if (stated := fact.stated_time) is not None:
            return stated, "inferred" if fact.is_hindsight else "object"
        return self.stamps.get(type(fact), self.written)


def created_at(obj: Object) -> int:
    metadata = obj.metadata
    if not (metadata.uid and metadata.name and metadata.creation_timestamp):
        raise ValueError(
            f"this {obj.kind} has no uid, name or creation time: "
            "it is cut short, or a manifest and not what `kubectl get` printed"
        )
    return parse_time(metadata.creation_timestamp)


def identity_of(obj: Object, label_keys: Sequence[str] = ()) -> Identity:
    metadata = obj.metadata
    if not metadata.namespace:
        raise ValidationError("it has no namespace")
    owner = metadata.owner and Owner(metadata.owner.kind, metadata.owner.name, metadata.owner.uid)
    return Identity(metadata.namespace, metadata.name, created_at(obj), owner, labels=metadata.labels_among(label_keys))


def version_of(obj: Object) -> int:
    text = str(obj.metadata.resource_version or 0)
    if not text.isdecimal() or len(text) > 18:
        raise ValueError(f"the resourceVersion {text[:40]!r} is not a number, so the object cannot be ordered")
    return int(text)


def written_at(sighting: Sighting, latest_mentioned: int) -> Stamp:
    """When the object was last written. Without managedFields, the latest time that it mentions is a lower bound."""
    if sighting.arrival:
        return sighting.arrival, "arrival"
    metadata = sighting.object.metadata
    latest = latest_mentioned
    source: TimeSource = "inferred"
    for manager in metadata.managed_fields or ():
        if manager.time:
            source = "object"
            if (time := parse_time(manager.time)) > latest:
                latest = time
    if not sighting.deleted:
        return latest, source
    asked = parse_time(metadata.deletion_timestamp) if metadata.deletion_timestamp else 0
    return (asked, "object") if asked >= latest else (max(latest, sighting.not_before), "inferred")


def spec_written_at(obj: Object, written: Stamp) -> Stamp:
    """Since when its spec has been as it is."""
    if obj.metadata.generation == 1:
        return created_at(obj), "object"
    managers = obj.metadata.managed_fields or ()
    edits = [parse_time(manager.time) for manager in managers if manager.time and not manager.subresource]
    return (max(edits), "object") if edits else written


def observed_setting(sighting: Sighting, spec: Configured, report: QueueReported | None = None) -> Observation:
    """Of a queue, or another object that is all configuration."""
    obj = sighting.object
    written = written_at(sighting, max(created_at(obj), report.sampled_at if report else 0))
    state = SettingState(spec, report, sighting.deleted)
    stamps: dict[type[Fact], Stamp] = {type(spec): spec_written_at(obj, written)}
    return Observation(obj.metadata.uid, version_of(obj), state, sighting.listed, written, stamps)


def observed_facets(sighting: Sighting, facets: Sequence[Facet], latest_mentioned: int = 0) -> Observation:
    """Of a pod, or another object that is born with a status and two facets: its identity and its spec."""
    obj = sighting.object
    written = written_at(sighting, max(created_at(obj), latest_mentioned))
    # An ADDED line shows that its watch began late only if the object has come further than that.
    has_come_further = sum(not (facet.is_blank or facet.extends_spec) for facet in facets) > 2
    listed = sighting.listed and (sighting.in_list or has_come_further)
    state = FacetState.of(*facets, deleted=sighting.deleted)
    return Observation(obj.metadata.uid, version_of(obj), state, listed, written)
