"""Volcano's answers to what is asked of every scheduler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...projector.moment import Moment
from ...projector.queries.evictions import Judged
from ...projector.rows import WorkloadRow
from ...projector.usage import QueueUsage
from ...projector.volcano.history import VolcanoHistory
from ...rules.terms import Progress
from ...rules.volcano.setup import Setup
from ...rules.volcano.waiting import diagnose
from ..answers.findings import Finding, Lint
from ..answers.queues import OwnQueue, QueueState, Scheduler
from ..explainer import Explainer
from ..incidents import incidents_of
from ..periods import Period
from ..viewer import AdminViewer, TenantViewer, Viewer
from ..whatif.proposal import Proposal
from . import findings, queues, why
from .answers import AdminGroupExplanation, AdminPodExplained, TenantGroupExplanation, TenantPodExplained
from .evictions import admin_incident, tenant_incident
from .pending_analysis import PendingAnalysis
from .sections import incident, present, tree_table

if TYPE_CHECKING:
    from ..whatif.outcomes import Scenarios


class VolcanoExplainer(Explainer[VolcanoHistory]):
    tenant_explanation_type = TenantGroupExplanation
    admin_explanation_type = AdminGroupExplanation
    present = staticmethod(present)
    incident = staticmethod(incident)
    tree_table = staticmethod(tree_table)

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None:
        self.history = VolcanoHistory(db, stream, watched_until)

    def tenant_explanation(
        self, viewer: TenantViewer[VolcanoHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> TenantGroupExplanation:
        return why.tenant_explanation(viewer, row, checkpoint, period)

    def admin_explanation(
        self, viewer: AdminViewer[VolcanoHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> AdminGroupExplanation:
        return why.admin_explanation(viewer, row, checkpoint, period)

    def tenant_evictions(
        self, viewer: TenantViewer[VolcanoHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> list[TenantPodExplained]:
        return [tenant_incident(viewer, pods, checkpoint) for pods in incidents_of(chosen, among)]

    def admin_evictions(
        self, viewer: AdminViewer[VolcanoHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> list[AdminPodExplained]:
        return [admin_incident(viewer, pods, checkpoint) for pods in incidents_of(chosen, among)]

    def covered(self, viewer: Viewer[VolcanoHistory], row: WorkloadRow) -> Sequence[WorkloadRow]:
        return [*why.predecessors(viewer, row), row]

    def own_queues(self, viewer: TenantViewer[VolcanoHistory]) -> list[OwnQueue]:
        accounts = sorted(self.history.snapshot.accounts.items())
        return [
            queues.own_queue(account) for name, account in accounts if self.history.is_open_to(name, viewer.tenancy)
        ]

    def state(self, moment: Moment) -> tuple[Scheduler, list[QueueState]]:
        snapshot = self.history.snapshot_at(moment)
        return queues.scheduler(snapshot.setup), queues.tree(snapshot) if snapshot.setup.queues else []

    def waiting(self) -> list[WorkloadRow]:
        groups = self.history.snapshot.groups
        unplaced = [uid for uid, group in groups.items() if group.unbound or not group.allocated]
        # With no pod recorded, only a PodGroup's phase shows that it runs.
        uids = [uid for uid in unplaced if groups[uid].phase != "Running" or not self.history.lacks_pods]
        return self.history.workloads.among(None, uids)

    def hopeless(self, rows: list[WorkloadRow]) -> list[WorkloadRow]:
        """It leaves the nodes alone, which are costly to go through."""
        snapshot, unbound = self.history.snapshot, self.history.unbound
        return [
            row for row in rows if diagnose(snapshot, snapshot.groups[row.uid], unbound(row.uid), []).outlook == "never"
        ]

    def cause_of_wait(self, row: WorkloadRow) -> str:
        return PendingAnalysis(self.history, row.uid, self.history.snapshot.groups[row.uid]).diagnosis.cause

    def findings_on_evictions(self, evictions: list[Judged], among: list[Judged]) -> Iterable[Finding]:
        return findings.on_evictions(AdminViewer(self.history), evictions, among)

    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        return findings.on_queues(AdminViewer(self.history), end)

    def lint(self, override: SchedulerConfigured | None) -> Lint:
        return findings.lint(self.history.setup, override)

    def whatif(
        self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
    ) -> "Scenarios":
        from .whatif import scenarios

        return scenarios(self.history, start, end, proposal, progress)

    @staticmethod
    def lint_manifests(specs: Iterable[Configured], override: SchedulerConfigured | None) -> Lint:
        return findings.lint(Setup(specs), override)
