"""What the questions, reports and renderers need of a scheduler."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, overload

from sqlite_utils import Database

from ..events.errors import QueuewhyError
from ..events.event import Stream
from ..events.facts.configuration import Configured, SchedulerConfigured
from ..projector.cluster.history import RecordedObject
from ..projector.loops import LoopFinder
from ..projector.moment import FOREVER, LATEST, Moment
from ..projector.queries.evictions import Judged
from ..projector.rows import SpanRow, WorkloadRow
from ..projector.usage import QueueUsage
from ..rules.terms import Progress
from .answers.evictions import AdminExplained, Explained, TenantExplained
from .answers.explanations import AdminExplanation, Explanation, TenantExplanation
from .answers.findings import Finding, Lint
from .answers.fixes import Fix
from .answers.pending import AdminPending, TenantPending
from .answers.queues import OwnQueue, QueueState, Scheduler
from .answers.reports import Fragmentation
from .disruptions import admin_disruptions, tenant_disruptions
from .eviction_fields import admin_eviction_fields, eviction_fields
from .explanation_fields import PendingFields, explanation_fields, public_state
from .forecasts import ForecastFields, by_past_waits
from .formats import TimeUnit
from .periods import Period
from .render import generic
from .render.sections import Section
from .render.tables import Table
from .stops import story_fields
from .viewer import AdminViewer, OwnHistory, TenantViewer, Viewer
from .whatif.proposal import Proposal
from .workloads import is_waiting

if TYPE_CHECKING:  # Other questions should not pay for loading this.
    from ..events.sources.job_files import JobManifest
    from .answers.previews import Preview
    from .whatif.outcomes import Scenarios


class Explainer(ABC, Generic[OwnHistory]):
    """Answers questions about one scheduler in one cluster.

    A scheduler has to open its history. Everything else has a default that answers from the shared rows with the
    shared types, and a scheduler overrides what its own rules can say more about.
    """

    tenant_explanation_type: ClassVar[type[TenantExplanation]] = TenantExplanation
    admin_explanation_type: ClassVar[type[AdminExplanation]] = AdminExplanation
    explains_unqueued: ClassVar[bool] = False
    history: OwnHistory

    @abstractmethod
    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None: ...

    @property
    def scheduler(self) -> str:
        return self.history.stream.scheduler

    # Explaining one workload, or some evictions. The viewer's type decides which builder runs.

    @overload
    def why(
        self, viewer: TenantViewer[OwnHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> TenantExplanation: ...

    @overload
    def why(
        self, viewer: AdminViewer[OwnHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> AdminExplanation: ...

    def why(
        self,
        viewer: TenantViewer[OwnHistory] | AdminViewer[OwnHistory],
        row: WorkloadRow,
        checkpoint: int | None,
        period: Period,
    ) -> Explanation:
        """Explains a workload, with those of its evictions that lie in the `period`."""
        if isinstance(viewer, AdminViewer):
            return self.admin_explanation(viewer, row, checkpoint, period)
        return self.tenant_explanation(viewer, row, checkpoint, period)

    @overload
    def explained(
        self, viewer: TenantViewer[OwnHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> Sequence[TenantExplained]: ...

    @overload
    def explained(
        self, viewer: AdminViewer[OwnHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> Sequence[AdminExplained]: ...

    def explained(
        self,
        viewer: TenantViewer[OwnHistory] | AdminViewer[OwnHistory],
        chosen: list[Judged],
        among: list[Judged],
        checkpoint: int | None,
    ) -> Sequence[Explained]:
        """Explains the `chosen` evictions, each incident once. Loops and incidents are looked for `among` others."""
        if isinstance(viewer, AdminViewer):
            return self.admin_evictions(viewer, chosen, among, checkpoint)
        return self.tenant_evictions(viewer, chosen, among, checkpoint)

    def tenant_explanation(
        self, viewer: TenantViewer[OwnHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> TenantExplanation:
        evictions = self.history.evictions.judged_of(row.uid)
        in_period = [judged for judged in evictions if period.includes(judged.eviction.time)]
        is_pending = public_state(row.phase) == "pending"
        return TenantExplanation(
            **explanation_fields(viewer, row),
            **story_fields(LoopFinder(self.history), [row], checkpoint),
            namespace=viewer.namespace,
            evictions=list(self.tenant_evictions(viewer, in_period, evictions, checkpoint)),
            evictions_outside_period=len(evictions) - len(in_period),
            disruptions=tenant_disruptions(viewer, [row], checkpoint, period),
            pending=TenantPending(**self.pending_fields(viewer, row)) if is_pending else None,
        )

    def admin_explanation(
        self, viewer: AdminViewer[OwnHistory], row: WorkloadRow, checkpoint: int | None, period: Period
    ) -> AdminExplanation:
        evictions = self.history.evictions.judged_of(row.uid)
        in_period = [judged for judged in evictions if period.includes(judged.eviction.time)]
        is_pending = public_state(row.phase) == "pending"
        return AdminExplanation(
            **explanation_fields(viewer, row),
            **story_fields(LoopFinder(self.history), [row], checkpoint),
            evictions=list(self.admin_evictions(viewer, in_period, evictions, checkpoint)),
            evictions_outside_period=len(evictions) - len(in_period),
            disruptions=admin_disruptions(viewer, [row], checkpoint, period),
            pending=AdminPending(**self.pending_fields(viewer, row)) if is_pending else None,
        )

    def tenant_story(
        self, viewer: TenantViewer[OwnHistory], rows: list[WorkloadRow], checkpoint: int | None
    ) -> TenantExplanation:
        """Explains the workloads that have one story, given oldest first. By default the latest stands for all."""
        return self.tenant_explanation(viewer, rows[-1], checkpoint, Period())

    def admin_story(
        self, viewer: AdminViewer[OwnHistory], rows: list[WorkloadRow], checkpoint: int | None
    ) -> AdminExplanation:
        return self.admin_explanation(viewer, rows[-1], checkpoint, Period())

    def tenant_unqueued(self, viewer: TenantViewer[OwnHistory], member: RecordedObject) -> TenantExplanation:
        """Explains a Job or a pod that has no workload. Only a scheduler that `explains_unqueued` is asked."""
        raise NotImplementedError

    def admin_unqueued(self, viewer: AdminViewer[OwnHistory], member: RecordedObject) -> AdminExplanation:
        raise NotImplementedError

    def tenant_evictions(
        self, viewer: TenantViewer[OwnHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> Sequence[TenantExplained]:
        return [TenantExplained(**eviction_fields(viewer, judged, checkpoint)) for judged in chosen]

    def admin_evictions(
        self, viewer: AdminViewer[OwnHistory], chosen: list[Judged], among: list[Judged], checkpoint: int | None
    ) -> Sequence[AdminExplained]:
        return [AdminExplained(**admin_eviction_fields(viewer, judged, checkpoint)) for judged in chosen]

    def covered(self, viewer: Viewer[OwnHistory], row: WorkloadRow) -> Sequence[WorkloadRow]:
        """The workloads whose stops the explanation of this one tells, itself included."""
        return [row]

    def own_queues(self, viewer: TenantViewer[OwnHistory]) -> list[OwnQueue]:
        """The queues that the tenant may look into, as they stand."""
        return []

    def pending_fields(self, viewer: Viewer[OwnHistory], row: WorkloadRow) -> PendingFields:
        """Says why a workload waits, for a scheduler that answers with the shared types."""
        return PendingFields(cause="unknown", outlook="unknown", source="derived", shortfalls=[])

    @staticmethod
    def preview_type() -> "type[Preview] | None":
        """Only a scheduler that has one is asked for a `preview`."""
        return None

    def preview(self, viewer: TenantViewer[OwnHistory], manifest: "JobManifest") -> "Preview":
        raise NotImplementedError

    def forecast_at(self, moment: Moment, span: SpanRow, queue: str) -> ForecastFields:
        """The forecast that a workload would have got at a past moment in this span of waiting."""
        return by_past_waits(self.history.as_of(moment), queue, span.uid)

    # The administrator's questions.

    def describe(self) -> Scheduler:
        """Describes a scheduler of which only the name is known."""
        return Scheduler(name=self.scheduler, summary=self.scheduler, version=None, fair_sharing=False, inferred=True)

    def state(self, moment: Moment) -> tuple[Scheduler, list[QueueState]]:
        """Gives the scheduler and its queues, depth first."""
        layout = self.history.layout(FOREVER if moment == LATEST else moment.time)
        reserving = Counter(span.queue for span in self.history.spans.at(moment, "reserving"))
        waiting = self.history.spans.at(moment, "waiting")
        pending = Counter(layout.route(span.namespace, span.local_queue) for span in waiting)
        queues = [
            QueueState(
                name=name,
                scheduler=self.scheduler,
                kind="Queue",
                parent=queue.parent,
                reserving=reserving[name],
                pending=pending[name],
                resources=[],
            )
            for name, queue in sorted(layout.queues.items())
        ]
        return self.describe(), queues

    def waiting(self) -> list[WorkloadRow]:
        """The workloads that wait now, wholly or in part."""
        alive = self.history.workloads.alive(None, self.history.now, FOREVER)
        return [row for row in alive if is_waiting(self.history, row) and row.role != "variant"]

    def hopeless(self, rows: list[WorkloadRow]) -> list[WorkloadRow]:
        """Those of the waiting workloads that seem unable ever to start. It is given thousands, and has to be quick."""
        return []

    def cause_of_wait(self, row: WorkloadRow) -> str | None:
        """A `pending.cause` for one of those that are `waiting`, or None to leave it uncounted. It has to be quick."""
        return self.pending_fields(AdminViewer(self.history), row)["cause"]

    def findings_on_evictions(self, evictions: list[Judged], among: list[Judged]) -> Iterable[Finding]:
        """The rest of a loop is looked for `among` the others of the period."""
        return []

    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        """The first queue in each finding's evidence is the one that it is about."""
        return []

    def fragmentation(self, moment: Moment, queue: str | None) -> list[Fragmentation]:
        """On the nodes that this queue, or any, can use. For a scheduler that places pods by a topology."""
        return []

    def lint(self, override: SchedulerConfigured | None) -> Lint:
        """Checks the recorded queues. `override` replaces the recorded version or configuration."""
        return Lint(scheduler=self.describe(), schedulers=[self.describe()], findings=[], queues=[])

    @staticmethod
    def lint_manifests(specs: Iterable[Configured], override: SchedulerConfigured | None) -> Lint:
        raise QueuewhyError("queuewhy has no checks for the manifests of this scheduler.")

    def whatif(
        self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress
    ) -> "Scenarios":
        """Tries a proposal on the seconds from `start` to `end`, both included."""
        raise QueuewhyError(f"queuewhy has no what-if for the scheduler {self.scheduler}.")

    def fix_search(self, start: int, end: int, checkpoint: int | None) -> Callable[[Finding, Progress], Fix] | None:
        """What tries changes against a finding of that period. None if this scheduler has no replay."""
        return None

    # Laying answers out. Each takes the scheduler's own answer types.

    @staticmethod
    def present(answer: Any) -> list[Section]:
        """Lays out the evidence on where a job stands."""
        return generic.present(answer)

    @staticmethod
    def incident(eviction: Any, unit: TimeUnit | None = None, pods: Sequence[Any] = ()) -> Section:
        """`unit` is the page's, for what was lost. `pods` are the evictions of the whole incident."""
        return generic.incident(eviction, unit)

    @staticmethod
    def tree_table(queues: Sequence[QueueState], counts: bool = True) -> Table:
        """With `counts`, the table also says how many workloads run and wait."""
        return generic.tree_table(queues, counts)
