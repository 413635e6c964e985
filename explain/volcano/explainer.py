"""Volcano's answers to what is asked of every scheduler."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from sqlite_utils import Database

from ...events.event import Stream
from ...events.facts.configuration import Configured, SchedulerConfigured
from ...projector.history import Judged
from ...projector.rows import WorkloadRow
from ...projector.usage import QueueUsage
from ...projector.volcano.history import VolcanoHistory
from ...rules.terms import Progress
from ...rules.volcano.setup import Setup
from ..answers.evictions import Explained
from ..answers.explanations import Explanation
from ..answers.findings import Finding, Lint
from ..answers.queues import QueueState, Scheduler
from ..explainer import Explainer
from ..periods import Period
from ..whatif.proposal import Proposal
from . import findings, queues
from .answers import AdminGroupExplanation, TenantGroupExplanation
from .incidents import Incident, incidents
from .sections import incident, sections, tree_table
from .why import why

if TYPE_CHECKING:
    from ..whatif.comparison import Trial


class VolcanoExplainer(Explainer[VolcanoHistory]):
    explanations = TenantGroupExplanation, AdminGroupExplanation
    sections = staticmethod(sections)
    incident = staticmethod(incident)
    tree_table = staticmethod(tree_table)

    def __init__(self, db: Database, stream: Stream, watched_until: int | None = None) -> None:
        self.history = VolcanoHistory(db, stream, watched_until)

    def why(self, row: WorkloadRow, namespace: str | None, checkpoint: int | None, period: Period) -> Explanation:
        return why(self.viewer(namespace), row, checkpoint, period)

    def explained(
        self, chosen: list[Judged], among: list[Judged], namespace: str | None, checkpoint: int | None
    ) -> Sequence[Explained]:
        incident_of = {each.eviction.id: pods for pods in incidents(among) for each in pods}
        once = {(pods := incident_of[each.eviction.id])[0].eviction.id: pods for each in chosen}
        found = (Incident(self.viewer(namespace), pods, checkpoint, True) for pods in once.values())
        return [(each.for_admin() if namespace is None else each.for_tenant())[0].as_a_whole() for each in found]

    def state(self, at: int | None) -> tuple[Scheduler, list[QueueState]]:
        snapshot = self.history.present if at is None else self.history.snapshot_at(at)
        return queues.scheduler(snapshot.setup), queues.tree(snapshot) if snapshot.setup.queues else []

    def findings_on_evictions(self, judged: list[Judged]) -> Iterable[Finding]:
        return findings.on_evictions(self.viewer(None), judged)

    def findings_on_queues(self, start: int, end: int, measured: dict[str, QueueUsage]) -> Iterable[Finding]:
        return findings.on_queues(self.viewer(None), end)

    def lint(self, told: SchedulerConfigured | None) -> Lint:
        return findings.lint(self.history.settings.at(), told)

    def whatif(self, start: int, end: int, proposal: Proposal, checkpoint: int | None, progress: Progress) -> "Trial":
        from .whatif import trial

        return trial(self.history, start, end, proposal, progress)

    @staticmethod
    def lint_manifests(specs: Iterable[Configured], told: SchedulerConfigured | None) -> Lint:
        return findings.lint(Setup(specs), told)


EXPLAINER = VolcanoExplainer
