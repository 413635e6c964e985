"""Places a sighting in the source order, and dates it."""

from ..times import parse_time
from .objects import Object, Sighting
from .timeline import Stamp


def created_at(found: Object) -> int:
    metadata = found.metadata
    if not (metadata.uid and metadata.name and metadata.creation_timestamp):
        raise ValueError(
            f"this {found.kind} has no uid, name or creation time: "
            "it is cut short, or a manifest and not what `kubectl get` printed"
        )
    return parse_time(metadata.creation_timestamp)


def malformed(found: Object, error: Exception) -> ValueError:
    return ValueError(f"{found.kind} {found.metadata.name[:253]} is cut short or malformed: {error}")


def version_of(found: Object) -> int:
    text = str(found.metadata.resource_version or 0)
    if not text.isdecimal() or len(text) > 18:
        raise ValueError(f"the resourceVersion {text[:40]!r} is not a number, so the object cannot be ordered")
    return int(text)


def stamps(sighting: Sighting, created: int, latest: int) -> tuple[Stamp, Stamp]:
    """When the object was last written, and since when its spec has been as it is."""
    metadata = sighting.object.metadata
    managed = [(parse_time(m.time), m.subresource) for m in metadata.managed_fields or () if m.time]
    written: Stamp = (max(latest, max(managed)[0]), "object") if managed else (latest, "inferred")
    if sighting.deleted:
        asked = parse_time(metadata.deletion_timestamp) if metadata.deletion_timestamp else 0
        written = (asked, "object") if asked >= written[0] else (max(written[0], sighting.not_before), "inferred")
    if sighting.arrival:
        written = sighting.arrival, "arrival"
    if metadata.generation == 1:
        return written, (created, "object")
    edits = [time for time, subresource in managed if not subresource]
    return written, (max(edits), "object") if edits else written
