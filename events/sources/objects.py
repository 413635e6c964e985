"""The fields that all Kubernetes objects share, and those of the watch lines and audit entries that wrap them.

A field that is not declared here or by a source is never read.
"""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Raw, Struct, field, json

from ..facts.values import Labels
from ..times import parse_time

Quantities = dict[str, str | int | float]


class Shape(Struct, rename="camel", frozen=True, gc=False):
    """The fields that are read of some part of an object."""


SomeShape = TypeVar("SomeShape", bound=Shape)
_TypeOf = type[SomeShape]  # In `Object`, `type` is a field.


class Reference(Shape, frozen=True):
    """Any pointer to another object: an owner, an Event's subject, a priority class, an audit entry's target."""

    kind: str = ""
    name: str = ""
    uid: str = ""
    namespace: str = ""
    controller: bool = False
    api_group: str = ""
    group: str = ""
    resource: str = ""
    subresource: str = ""


class ManagedFieldsEntry(Shape, frozen=True):
    time: str | None = None
    subresource: str = ""


class Metadata(Shape, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str | int = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int = 0
    labels: dict[str, Raw] | None = None
    annotations: dict[str, Raw] | None = None
    finalizers: list[str] | None = None
    owner_references: list[Reference] | None = None
    managed_fields: list[ManagedFieldsEntry] | None = None

    @property
    def owner(self) -> Reference | None:
        """Its controller, or else its first owner."""
        owners = self.owner_references
        if not owners:
            return None
        if len(owners) == 1:
            return owners[0]
        return next((owner for owner in owners if owner.controller), owners[0])

    def label(self, *keys: str) -> str:
        """The value of the first of these labels that it has, or else nothing."""
        return _first_value(self.labels, keys)

    def annotation(self, *keys: str) -> str:
        return _first_value(self.annotations, keys)

    def labels_among(self, keys: Iterable[str]) -> Labels:
        return tuple((key, value) for key in keys if (value := self.label(key)))

    def all_labels(self) -> dict[str, str]:
        return {key: self.label(key) for key in sorted(self.labels or ())}


def _first_value(values: dict[str, Raw] | None, keys: tuple[str, ...]) -> str:
    if values:
        for key in keys:
            if key in values:
                return str(json.decode(values[key]))
    return ""


class Condition(Shape, frozen=True):
    type: str
    status: str | bool
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int = 0

    @property
    def holds(self) -> bool:
        return self.status in ("True", True)

    @property
    def since(self) -> int | None:
        return parse_time(self.last_transition_time) if self.last_transition_time else None


class Object(Shape, frozen=True):
    """An object, a list, a watch line or an audit entry. One pass tells which, and skips the rest."""

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()
    spec: Raw = Raw()
    status: Raw = Raw()
    # a priority class
    value: Raw = Raw()
    global_default: bool = False
    # a list
    items: list[Raw] | None = None
    # a watch line
    type: str | None = None
    object: "Object | None" = None
    # an Event, in either API group
    involved_object: Reference | None = None
    regarding: Reference | None = None
    related: Reference | None = None
    reason: str | None = None
    message: str | None = None
    note: str | None = None
    event_time: str | None = None
    first_timestamp: str | None = None
    deprecated_first_timestamp: str | None = None
    last_timestamp: str | None = None
    deprecated_last_timestamp: str | None = None
    # an audit entry
    stage: str | None = None
    audit_id: str = field(name="auditID", default="")
    user: Raw = Raw()
    impersonated_user: Raw = Raw()
    response_status: Raw = Raw()
    verb: str = ""
    request_uri: str = field(name="requestURI", default="")
    object_ref: Reference | None = None
    stage_timestamp: str | None = None
    request_object: Raw = Raw()
    response_object: Raw = Raw()
    # a Status
    details: Reference | None = None

    @property
    def subject(self) -> Reference | None:
        """What an Event is about. None for anything but an Event."""
        return self.involved_object or self.regarding

    def spec_as(self, shape: _TypeOf[SomeShape]) -> SomeShape:
        return _decode_part(self.spec, shape)

    def status_as(self, shape: _TypeOf[SomeShape]) -> SomeShape:
        return _decode_part(self.status, shape)

    @property
    def happened(self) -> int:
        """The time of an Event's first occurrence."""
        time = self.event_time or self.first_timestamp or self.deprecated_first_timestamp
        time = time or self.metadata.creation_timestamp
        if not time or not self.metadata.uid:
            raise ValueError("this Event has no time or no uid")
        return parse_time(time)

    @property
    def last_happened(self) -> int:
        """The time of an Event's latest occurrence."""
        first, time = self.happened, self.last_timestamp or self.deprecated_last_timestamp
        return max(first, parse_time(time)) if time else first


decode_object = json.Decoder(Object).decode


def is_absent(part: Raw | bytes) -> bool:
    """Whether a field that was left undecoded is missing or null."""
    return bytes(part) in (b"", b"null")


def _decode_part(part: Raw, shape: _TypeOf[SomeShape]) -> SomeShape:
    """A part that is missing is like an empty one."""
    return json.decode(b"{}" if is_absent(part) else part, type=shape)


class Sighting(Struct, frozen=True, gc=False):
    """One object, as a watch line, a list or an audit entry showed it."""

    line: int
    source: str  # the name of the source that reads it
    object: Object
    listed: bool  # a state, with no promise that the write before it was seen
    in_list: bool = False  # It is an item of a list.
    deleted: bool = False
    exact: bool = True  # False for a deletion whose place in the source order is a guess
    arrival: int | None = None
    not_before: int = 0  # for a deletion that was caught up on
    added: bool = False  # It came in a watch's ADDED line.
    label_keys: tuple[str, ...] = ()  # of the labels to record


def undeclared(fields: Iterable[str], shape: type[Shape]) -> list[str]:
    """Those of an object's fields that a shape does not read."""
    return sorted(set(fields).difference(shape.__struct_encode_fields__))
