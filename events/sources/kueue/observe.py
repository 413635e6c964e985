"""Reads a sighting into the state that it shows, and dates it."""

import msgspec

from ...states import SettingState, WorkloadState
from ...times import parse_time
from ..objects import Object
from ..sightings import Sighting
from ..timeline import Observation, Stamp
from .queues import READERS, read_report
from .workloads import read_workload


def observe(sighting: Sighting) -> Observation | None:
    """None for a kind that explains nothing."""
    found = sighting.object
    metadata = found.metadata
    if found.kind != "Workload" and found.kind not in READERS:
        return None
    if not (metadata.uid and metadata.name and metadata.creation_timestamp):
        raise ValueError(
            f"this {found.kind} has no uid, name or creation time: "
            "it is cut short, or a manifest and not what `kubectl get` printed"
        )
    created = parse_time(metadata.creation_timestamp)
    state: WorkloadState | SettingState
    try:
        if found.kind == "Workload":
            state, latest, released = read_workload(found, created, sighting.deleted)
        else:
            report = read_report(found) if found.kind == "ClusterQueue" else None
            state = SettingState(spec=READERS[found.kind](found), report=report, deleted=sighting.deleted)
            latest, released = created, None
    except msgspec.MsgspecError as error:
        raise ValueError(f"{found.kind} {metadata.name[:253]} is cut short or malformed: {error}") from None
    written, spec_written = _stamps(sighting, created, latest)
    return Observation(metadata.uid, version_of(found), state, sighting.listed, written, spec_written, released)


def version_of(found: Object) -> int:
    text = str(found.metadata.resource_version or 0)
    if not text.isdecimal() or len(text) > 18:
        raise ValueError(f"the resourceVersion {text[:40]!r} is not a number, so the object cannot be ordered")
    return int(text)


def _stamps(sighting: Sighting, created: int, latest: int) -> tuple[Stamp, Stamp]:
    """When the object was last written, and since when its spec has been as it is."""
    metadata = sighting.object.metadata
    managed = [(parse_time(m.time), m.subresource) for m in metadata.managed_fields or () if m.time]
    written: Stamp = (max(latest, max(managed)[0]), "object") if managed else (latest, "inferred")
    if sighting.deleted:
        asked = parse_time(metadata.deletion_timestamp) if metadata.deletion_timestamp else 0
        written = (asked, "object") if asked >= written[0] else (written[0], "inferred")
    if sighting.arrival:
        written = sighting.arrival, "arrival"
    if metadata.generation == 1:
        return written, (created, "object")
    edits = [time for time, subresource in managed if not subresource]
    return written, (max(edits), "object") if edits else written
