"""Kueue's answers to what is asked of every scheduler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...projector.history import Judged
from ...projector.kueue.contests import loops
from ...projector.kueue.history import KueueHistory
from ...projector.rows import WorkloadRow
from ...projector.usage import QueueUsage
from ...rules.kueue.setup import Setup
from ...rules.terms import Progress
from ..answers.evictions import Explained
from ..answers.explanations import Explanation
from ..answers.findings import Finding, Lint
from ..answers.queues import QueueState, Scheduler
from ..explainer import Explainer
from ..periods import Period
from ..whatif.proposal import Proposal
from .answers import AdminExplanation, TenantExplanation
from .audit import evictions, fairness, recording
from .lint import lint
from .preemptions import Incident
from .queues import state
from .sections import incident, sections, tree_table
from .why import Inquiry

if TYPE_CHECKING:
    from ..whatif.comparison import Trial


class KueueExplainer(Explainer[KueueHistory]):
    explanations = TenantExplanation, AdminExplanation
    sections = staticmethod(sections)
    incident = staticmethod(incident)
    tree_table = staticmethod(tree_table)

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None:
        self.history = KueueHistory(db, stream, watched_until)

    def why(self, row: WorkloadRow, namespace: str | None, checkpoint: int | None, period: Period) -> Explanation:
        inquiry = Inquiry(self.viewer(namespace), row, checkpoint, period)
        return inquiry.for_admin() if namespace is None else inquiry.for_tenant()

    def explained(
        self, chosen: list[Judged], among: list[Judged], namespace: str | None, checkpoint: int | None
    ) -> Sequence[Explained]:
        loop_of = {row.id: len(run) for run in loops([each.eviction for each in among]) for row in run}
        found = (Incident(self.viewer(namespace), e, checkpoint, loop_of.get(e.eviction.id, 0), True) for e in chosen)
        return [each.for_admin() if namespace is None else each.for_tenant() for each in found]

    def state(self, at: int | None) -> tuple[Scheduler, list[QueueState]]:
        return state(self.history, at)

    def findings_on_evictions(self, judged: list[Judged]) -> Iterable[Finding]:
        return evictions.findings(self.viewer(None), judged)

    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        return [*fairness.findings(self.viewer(None), start, end, measured), *recording.usage(self.history, end)]

    def lint(self, told: SchedulerConfigured | None) -> Lint:
        return lint(self.history.settings.at(), told, self.history.priorities(), self.history.hint)

    def whatif(self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress) -> "Trial":
        from .whatif import trial

        return trial(self.history, start, end, proposal, checkpoint, progress)

    @staticmethod
    def lint_manifests(specs: Iterable[Configured], told: SchedulerConfigured | None) -> Lint:
        return lint(Setup(specs), told)


EXPLAINER = KueueExplainer
