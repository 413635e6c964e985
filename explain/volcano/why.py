"""Puts together the answer about one PodGroup, with the earlier ones of its job."""

from typing import Any

from ...projector.rows import WorkloadRow
from ...projector.volcano.history import VolcanoHistory
from ..lives import life_fields
from ..notes import note, workload_notes
from ..periods import Period
from ..viewer import Viewer
from ..wording import say
from .answers import AdminGroupExplanation, TenantGroupExplanation
from .incidents import Incident, incidents
from .pending import Wait

_EXPLAINED_IN_DEPTH = 25


def why(
    viewer: Viewer[VolcanoHistory], row: WorkloadRow, checkpoint: int | None, period: Period
) -> TenantGroupExplanation | AdminGroupExplanation:
    history, (start, end) = viewer.history, period.bounds
    same = history.workloads("namespace = ? AND name = ? AND job_uid = ?", row.namespace, row.name, row.job_uid)
    lives = same[: same.index(row) + 1] if row in same else [row]
    judged = [each for life in lives for each in history.judged("e.uid = ?", life.uid)]
    grouped = incidents(each for each in judged if start <= each.eviction.time < end)
    found = [
        Incident(viewer, pods, checkpoint, len(grouped) - n <= _EXPLAINED_IN_DEPTH) for n, pods in enumerate(grouped)
    ]
    group = history.present.groups.get(row.uid)
    runs_unseen = group is not None and group.phase == "Running" and history.lacks_pods
    is_waiting = group and (group.unbound or not group.allocated) and not runs_unseen
    wait = Wait(viewer, row.uid, group) if group and is_waiting else None
    fields: dict[str, Any] = life_fields(history, row, lives) | {
        "evictions_outside_period": len(judged) - sum(map(len, grouped)),
        "notes": workload_notes(history, row) + [note(code) for code in _unknowns(history) if wait or found],
    }
    fields |= {"state": "running", "history": []} if runs_unseen else {}
    if viewer.namespace is None:
        evictions = [each for incident in found for each in incident.for_admin()]
        made = AdminGroupExplanation(**fields, evictions=evictions, pending=wait and wait.for_admin())
    else:
        own = [each for incident in found for each in incident.for_tenant()]
        made = TenantGroupExplanation(
            **fields, namespace=viewer.namespace, evictions=own, pending=wait and wait.for_tenant()
        )
    return made.model_copy(update={"summary": say("volcano/workloads.summary", made)})


def _unknowns(history: VolcanoHistory) -> list[str]:
    setup = history.present.setup
    if not setup.queues:
        return ["queues-not-recorded"]
    known = {"nodes-not-recorded": setup.nodes, "configuration-inferred": setup.options_given}
    return [code for code, is_known in known.items() if not is_known]
