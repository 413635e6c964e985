"""Reads what one entry of the API server's audit log shows."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from msgspec import Raw, json

from ..times import parse_time
from .cluster.removals import Removal
from .objects import Object, Shape, Sighting, decode_object, is_absent

_WRITES = "create", "update", "patch", "delete", "deletecollection"


class Audited(NamedTuple):
    """What one entry showed. It stays together while the entries are put in order."""

    line: int
    time: float  # with its fraction, since many writes share a second
    items: list[Sighting | Removal]
    cluster: str  # as a cloud's wrapper named it
    in_list: bool


class _DeleteOptions(Shape, frozen=True):
    dry_run: list[str] | None = None


class _Status(Shape, frozen=True):
    code: int = 0


def exact_time(entry: Object) -> float:
    if not entry.stage_timestamp:
        return 0
    seconds = parse_time(entry.stage_timestamp)
    return seconds + datetime.fromisoformat(entry.stage_timestamp).microsecond / 1e6


def has_body(part: Raw) -> bool:
    """In place of an object that is too large, AKS leaves a few words."""
    return bytes(memoryview(part)[:1]) == b"{"


def is_dry_run(entry: Object) -> bool:
    """A deletion has its options in the request's body, and any other request in its URL."""
    if "dryRun=" in entry.request_uri:
        return True
    has_options = entry.verb.startswith("delete") and has_body(entry.request_object)
    return has_options and bool(json.decode(entry.request_object, type=_DeleteOptions).dry_run)


def has_written(entry: Object) -> bool:
    """Whether the request changed the object itself, as `kubectl exec` does not."""
    if entry.verb not in _WRITES or is_absent(entry.response_status) or not entry.object_ref:
        return False
    has_succeeded = 200 <= json.decode(entry.response_status, type=_Status).code < 300
    return has_succeeded and entry.object_ref.subresource in ("", "status")


def responded_with(entry: Object, source: str, line: int) -> Iterator[Sighting]:
    response = decode_object(entry.response_object)
    arrival = parse_time(entry.stage_timestamp) if entry.stage_timestamp else None
    deleting = entry.verb.startswith("delete")
    if response.kind == "Status":
        if deleting and bytes(response.status) == b'"Success"' and response.details:
            yield Sighting(line, source, response, listed=False, deleted=True, exact=False, arrival=arrival)
        return
    if entry.verb == "create" and not response.metadata.resource_version:
        return  # It was never stored. GKE leaves out the URL that would show a dry run.
    is_read = entry.verb in ("get", "list")
    for obj in [response] if response.items is None else map(decode_object, response.items):
        yield Sighting(line, source, obj, listed=is_read, arrival=None if is_read else arrival)
        if (deleting or obj.metadata.deletion_timestamp) and not _lingers(obj):
            yield Sighting(line, source, obj, listed=False, deleted=True, exact=False, arrival=arrival)


def _lingers(deleted: Object) -> bool:
    return bool(deleted.metadata.finalizers or deleted.metadata.deletion_grace_period_seconds)
