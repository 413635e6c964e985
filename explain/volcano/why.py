"""Builds the answer about one PodGroup, with the earlier ones of its job, for a tenant or for an administrator."""

from ...projector.rows import WorkloadRow
from ...projector.tenancy import Tenancy
from ...projector.volcano.history import VolcanoHistory
from ...projector.volcano.loops import VolcanoLoopFinder
from ...rules.volcano.groups import PodGroup
from ..answers.base import Note
from ..disruptions import admin_disruptions, tenant_disruptions
from ..explanation_fields import ExplanationFields, explanation_fields, with_depth
from ..gaps import unconfirmed_notes
from ..incidents import incidents
from ..notes import note
from ..periods import Period
from ..reasons import exact_reason
from ..stops import story_fields
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers import AdminGroupExplanation, TenantGroupExplanation
from .evictions import admin_pods, tenant_pods
from .pending import admin_pending, tenant_pending


def tenant_explanation(
    viewer: TenantViewer[VolcanoHistory], row: WorkloadRow, checkpoint: int | None, period: Period
) -> TenantGroupExplanation:
    analysis = _GroupAnalysis(viewer, row, period)
    return TenantGroupExplanation(
        **analysis.fields(),
        **story_fields(VolcanoLoopFinder(viewer.history), analysis.covered, checkpoint),
        finished_as=analysis.finished_as,
        namespace=viewer.namespace,
        evictions=[
            pod
            for incident, in_depth in with_depth(analysis.incidents, lambda pods: exact_reason(pods[0].eviction))
            for pod in tenant_pods(viewer, incident, checkpoint, in_depth)
        ],
        evictions_outside_period=analysis.evictions_outside_period,
        disruptions=tenant_disruptions(viewer, analysis.covered, checkpoint, period),
        pending=tenant_pending(viewer, row.uid, analysis.waiting_group) if analysis.waiting_group else None,
    )


def admin_explanation(
    viewer: AdminViewer[VolcanoHistory], row: WorkloadRow, checkpoint: int | None, period: Period
) -> AdminGroupExplanation:
    analysis = _GroupAnalysis(viewer, row, period)
    return AdminGroupExplanation(
        **analysis.fields(),
        **story_fields(VolcanoLoopFinder(viewer.history), analysis.covered, checkpoint),
        finished_as=analysis.finished_as,
        evictions=[
            pod
            for incident, in_depth in with_depth(analysis.incidents, lambda pods: exact_reason(pods[0].eviction))
            for pod in admin_pods(viewer, incident, checkpoint, in_depth)
        ],
        evictions_outside_period=analysis.evictions_outside_period,
        disruptions=admin_disruptions(viewer, analysis.covered, checkpoint, period),
        pending=admin_pending(viewer, row.uid, analysis.waiting_group) if analysis.waiting_group else None,
    )


class _GroupAnalysis:
    """Works out what either viewer is told."""

    def __init__(self, viewer: Viewer[VolcanoHistory], row: WorkloadRow, period: Period) -> None:
        history = viewer.history
        self._viewer = viewer
        self._row = row
        self._predecessors = predecessors(viewer, row)
        self.covered = covered = [*self._predecessors, row]
        evictions = [judged for workload in covered for judged in history.evictions.judged_of(workload.uid)]
        self.incidents = [pods for pods in incidents(evictions) if period.includes(pods[0].eviction.time)]
        self.evictions_outside_period = len(evictions) - sum(map(len, self.incidents))
        self._group = history.snapshot.groups.get(row.uid)
        # With no pod recorded, only the PodGroup's phase shows that it runs.
        self._runs_unseen = self._group is not None and self._group.phase == "Running" and history.lacks_pods

    @property
    def waiting_group(self) -> PodGroup | None:
        """The PodGroup, if some or all of it is still to be placed."""
        group = self._group
        if group is None or self._runs_unseen:
            return None
        return group if group.unbound or not group.allocated else None

    @property
    def finished_as(self) -> str | None:
        """A batch/v1 Job says how it ended. Of any other job, only its pods do."""
        row = self._row
        if not row.has_ended:
            return None
        ending = self._viewer.history.pods.ending_of_job(row)
        return {"succeeded": "Succeeded", "failed": "Failed"}.get(ending.kind if ending else row.ending or "")

    def fields(self) -> ExplanationFields:
        fields = explanation_fields(self._viewer, self._row, self._predecessors)
        fields["notes"] += unconfirmed_notes(self._viewer.history, self._row)
        if self.waiting_group or self.incidents:
            fields["notes"] += _setup_notes(self._viewer.history)
        if self._runs_unseen:
            fields["state"] = "running"
            fields["history"] = []
        return fields


def predecessors(viewer: Viewer[VolcanoHistory], row: WorkloadRow) -> list[WorkloadRow]:
    """The earlier PodGroups that the same job had under the same name."""
    namesakes = viewer.history.workloads.named(viewer.tenancy or Tenancy(row.namespace), "name", row.name)
    of_job = [namesake for namesake in namesakes if row.job_uid and namesake.job_uid == row.job_uid]
    return of_job[: of_job.index(row)] if row in of_job else []


def _setup_notes(history: VolcanoHistory) -> list[Note]:
    setup = history.setup
    if not setup.queues:
        return [note("queues-not-recorded")]
    notes: list[Note] = []
    if not setup.nodes:
        notes.append(note("nodes-not-recorded"))
    if not setup.options_given:
        notes.append(note("configuration-inferred"))
    return notes
