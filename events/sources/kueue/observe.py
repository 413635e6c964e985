"""Reads a sighting into the state that it shows."""

import msgspec

from ...facts.configuration import Configured
from ...facts.kueue.state import WorkloadState
from ...states import SettingState
from ..objects import Object, Sighting
from ..stamps import created_at, malformed, stamps, version_of
from ..timeline import Observation
from .queues import READERS, read_report
from .workloads import read_workload

GROUP = "kueue.x-k8s.io"


def claims(found: Object) -> bool:
    subject = found.involved_object or found.regarding
    return subject.kind == "Workload" if subject else found.api_version.startswith(GROUP + "/")


def observe(sighting: Sighting) -> Observation | None:
    found = sighting.object
    if found.kind != "Workload" and found.kind not in READERS:
        return None
    created = created_at(found)
    state: WorkloadState | SettingState
    try:
        if found.kind == "Workload":
            state, latest, released = read_workload(found, created, sighting.deleted)
        else:
            report = read_report(found) if found.kind == "ClusterQueue" else None
            state = SettingState(spec=READERS[found.kind](found), report=report, deleted=sighting.deleted)
            latest, released = created, None
    except msgspec.MsgspecError as error:
        raise malformed(found, error) from None
    written, spec_written = stamps(sighting, created, latest)
    return Observation(found.metadata.uid, version_of(found), state, sighting.listed, written, spec_written, released)


def read_manifest(found: Object) -> Configured | None:
    if found.kind == "PriorityClass":  # A job may take its priority from its pods.
        return READERS["WorkloadPriorityClass"](found)
    return READERS[found.kind](found) if found.kind in READERS and claims(found) else None
