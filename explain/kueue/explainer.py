"""Kueue's answers to what is asked of every scheduler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...projector.cluster.history import RecordedObject
from ...projector.kueue.history import KueueHistory
from ...projector.moment import Moment
from ...projector.queries.evictions import Judged
from ...projector.rows import SpanRow, WorkloadRow
from ...projector.usage import QueueUsage
from ...rules.kueue.setup import Setup
from ...rules.terms import Progress
from ..answers.findings import Finding, Lint
from ..answers.queues import OwnQueue, QueueState, Scheduler
from ..answers.reports import Fragmentation
from ..explainer import Explainer
from ..forecasts import ForecastFields, no_forecast
from ..periods import Period
from ..viewer import AdminViewer, TenantViewer, Viewer
from ..whatif.proposal import Proposal
from . import stories, unqueued, waits, why
from .answers.evictions import AdminExplained, TenantExplained
from .answers.explanations import AdminExplanation, TenantExplanation
from .evictions import admin_eviction, loop_lengths, tenant_eviction
from .forecast import forecast_of
from .hopeless import QuickCheck
from .queues import own_queues, state
from .sections import incident, present, tree_table

if TYPE_CHECKING:
    from ...events.sources.job_files import JobManifest
    from ..answers.previews import Preview
    from ..whatif.outcomes import Scenarios
    from .fixes.search import FixSearch


class KueueExplainer(Explainer[KueueHistory]):
    tenant_explanation_type = TenantExplanation
    admin_explanation_type = AdminExplanation
    explains_unqueued = True
    present = staticmethod(present)
    incident = staticmethod(incident)
    tree_table = staticmethod(tree_table)

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None:
        self.history = KueueHistory(db, stream, watched_until)

    def tenant_explanation(
        self, viewer: TenantViewer[KueueHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> TenantExplanation:
        return why.tenant_explanation(viewer, stories.on_workload(viewer, row), checkpoint, period)

    def admin_explanation(
        self, viewer: AdminViewer[KueueHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> AdminExplanation:
        return why.admin_explanation(viewer, stories.on_workload(viewer, row), checkpoint, period)

    def tenant_story(
        self, viewer: TenantViewer[KueueHistory], rows: list[WorkloadRow], checkpoint: int | None
    ) -> TenantExplanation:
        return why.tenant_explanation(viewer, stories.on_story(self.history, rows), checkpoint, Period())

    def admin_story(
        self, viewer: AdminViewer[KueueHistory], rows: list[WorkloadRow], checkpoint: int | None
    ) -> AdminExplanation:
        return why.admin_explanation(viewer, stories.on_story(self.history, rows), checkpoint, Period())

    def tenant_unqueued(self, viewer: TenantViewer[KueueHistory], member: RecordedObject) -> TenantExplanation:
        return unqueued.tenant_explanation(viewer, member)

    def admin_unqueued(self, viewer: AdminViewer[KueueHistory], member: RecordedObject) -> AdminExplanation:
        return unqueued.admin_explanation(viewer, member)

    def tenant_evictions(
        self, viewer: TenantViewer[KueueHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> list[TenantExplained]:
        lengths = loop_lengths(self.history, among)
        return [tenant_eviction(viewer, judged, checkpoint, lengths.get(judged.eviction.id, 0)) for judged in chosen]

    def admin_evictions(
        self, viewer: AdminViewer[KueueHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> list[AdminExplained]:
        lengths = loop_lengths(self.history, among)
        return [admin_eviction(viewer, judged, checkpoint, lengths.get(judged.eviction.id, 0)) for judged in chosen]

    def covered(self, viewer: Viewer[KueueHistory], row: WorkloadRow) -> Sequence[WorkloadRow]:
        return stories.on_workload(viewer, row).covered

    def own_queues(self, viewer: TenantViewer[KueueHistory]) -> list[OwnQueue]:
        return own_queues(self.history, viewer.tenancy)

    @staticmethod
    def preview_type() -> "type[Preview]":
        from .answers.previews import KueuePreview

        return KueuePreview

    def preview(self, viewer: TenantViewer[KueueHistory], manifest: "JobManifest") -> "Preview":
        from .preview import preview

        return preview(viewer, manifest)

    def forecast_at(self, moment: Moment, span: SpanRow, queue: str) -> ForecastFields:
        then = self.history.as_of(moment)
        row = then.workloads.get(span.uid)
        analysis = row and waits.analyse(
            AdminViewer(then), row._replace(phase=span.phase, local_queue=span.local_queue)
        )
        return forecast_of(then, analysis) if analysis else no_forecast("cause-unknown")

    def state(self, moment: Moment) -> tuple[Scheduler, list[QueueState]]:
        return state(self.history.as_of(moment))

    def hopeless(self, rows: list[WorkloadRow]) -> list[WorkloadRow]:
        return list(filter(QuickCheck(self.history).seems_hopeless, rows))

    def cause_of_wait(self, row: WorkloadRow) -> str | None:
        return waits.stated_cause(self.history, row)

    def findings_on_evictions(self, evictions: list[Judged], among: list[Judged]) -> Iterable[Finding]:
        from .audit import evictions as eviction_audit

        return eviction_audit.findings(AdminViewer(self.history), evictions, among)

    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        from .audit import fairness, holders, recording

        return [
            *fairness.findings(AdminViewer(self.history), start, end, measured),
            *holders.findings(AdminViewer(self.history), end),
            *recording.findings(self.history, end),
        ]

    def fragmentation(self, moment: Moment, queue: str | None) -> list[Fragmentation]:
        from .fragmentation import fragmentation

        return list(fragmentation(self.history.snapshot_at(moment), queue))

    def lint(self, override: SchedulerConfigured | None) -> Lint:
        from .lint import lint

        return lint(self.history.setup, override, self.history.workloads.priorities(), self.history.hint)

    def whatif(
        self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
    ) -> "Scenarios":
        from .whatif import scenarios

        return scenarios(self.history, start, end, proposal, checkpoint, progress)

    def fix_search(self, start: int, end: int, checkpoint: int | None) -> "FixSearch":
        from .fixes.search import FixSearch

        return FixSearch(self.history, start, end, checkpoint)

    @staticmethod
    def lint_manifests(specs: Iterable[Configured], override: SchedulerConfigured | None) -> Lint:
        from .lint import lint

        return lint(Setup(specs), override)
