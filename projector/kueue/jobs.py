"""Tells which job a Workload stands for, and what part of it."""

import json
import re

from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import Feature
from ...events.facts.values import Owner
from ...rules.disruptions.records import EndingKind
from ..rows import Role, WorkloadRow

_ROLES: dict[Feature, Role] = {"variant": "variant", "variant-parent": "parent", "elastic": "slice"}
# Kueue finishes the Workload of a job that is gone. Its other reasons are about the Workload, and the job goes on.
_ENDINGS: dict[str, EndingKind] = {"Succeeded": "succeeded", "Failed": "failed", "OwnerNotFound": "deleted"}
# In older releases only its pods own the Workload of such a group, but Kueue names it after the object that made them.
_GROUP_NAMES = {
    "StatefulSet": re.compile(r"statefulset-(.+)-[0-9a-f]{5}"),
    "LeaderWorkerSet": re.compile(r"leaderworkerset-(.+)-\d+-[0-9a-f]{5}"),
}


def with_its_job(row: WorkloadRow, state: WorkloadState, owners: list[Owner]) -> WorkloadRow:
    """`owners` are all that its pod group has ever had."""
    pods = sorted({owner.name for owner in owners if owner.kind == "Pod"})
    role = next((role for feature, role in _ROLES.items() if feature in state.terms.features), None)
    row = row._replace(role=role, pods=json.dumps(pods) if pods else None)
    if row.job_kind != "PodGroup":
        return row
    return row.owned_by(next((owner for owner in owners if owner.kind in _GROUP_NAMES), None) or _named_in(row.name))


def with_its_ending(row: WorkloadRow, state: WorkloadState) -> WorkloadRow:
    if state.finished and state.finished.reason in _ENDINGS:
        ending = _ENDINGS[state.finished.reason]
        phase = "deleted" if ending == "deleted" else row.phase
        return row._replace(phase=phase, ending=ending, ended_at=state.finished.at)
    return row._replace(ending="deleted", ended_at=state.deletion.at) if state.deletion else row


def _named_in(group: str) -> Owner | None:
    matches = ((kind, pattern.fullmatch(group)) for kind, pattern in _GROUP_NAMES.items())
    return next((Owner(kind, match[1]) for kind, match in matches if match), None)
