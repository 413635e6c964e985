"""Works out why a workload waits, from the present state."""

from collections.abc import Mapping

from ...events.facts.kueue.state import WorkloadState
from ...projector.kueue.contests import Overtaking
from ...projector.kueue.history import KueueHistory
from ...projector.kueue.lines import RecordedLines
from ...projector.rows import EvictionRow, WorkloadRow
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.scheduling.decision import decide
from ...rules.kueue.scheduling.flavors import Mode
from ...rules.kueue.setup import Setup
from ...rules.kueue.waiting.diagnosis import Diagnosis
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.in_line import diagnose
from ...rules.kueue.waiting.messages import from_message
from ...rules.kueue.workloads import Demand, demand_of
from ...rules.terms import FlavorResource
from ..viewer import Viewer


class PendingAnalysis:
    """The material from which either viewer's answer is built.

    `queue` is None if it was not recorded, or is not the viewer's own. The cause then rests on what Kueue reported.
    """

    def __init__(
        self,
        viewer: Viewer[KueueHistory],
        row: WorkloadRow,
        state: WorkloadState,
        queue: ResourceNode | None,
        overtaking: Overtaking | None,
    ) -> None:
        history, uid = viewer.history, row.uid
        self.state = state
        self.snapshot = snapshot = history.snapshot
        self.lines = RecordedLines(history, snapshot, history.moment)
        self.demand: Demand | None = None  # set only while the workload is in line in its queue
        self.evictions_for_it: list[EvictionRow] = []
        visible_setup = snapshot.setup if queue else Setup(snapshot.setup.local_queues.values())
        labels = _namespace_labels(viewer, row)
        diagnosis = why_not_in_line(visible_setup, state, labels) or _refused_by_selector(snapshot.setup, state, labels)
        if diagnosis is None and queue:
            self.demand = demand_of(uid, state, queue, snapshot.behaviour, snapshot.setup.options)
            self.evictions_for_it = history.evictions.made_for(uid)
            diagnosis = self._diagnose_in_line(self.demand, overtaking)
        self.diagnosis = diagnosis or from_message(state)

    def short_quotas(self, queue: ResourceNode) -> list[FlavorResource]:
        """The queue's quotas of which the workload is short."""
        return [shortfall.key for shortfall in self.diagnosis.shortfalls if shortfall.key in queue.quotas]

    def _diagnose_in_line(self, demand: Demand, overtaking: Overtaking | None) -> Diagnosis:
        draining = [row.uid for row in self.evictions_for_it if row.outcome == "draining"]
        diagnosis = diagnose(self.snapshot, self.state, demand, self.lines, draining)
        if diagnosis.cause != "insufficient-quota" or overtaking is None or overtaking.had_preempted:
            return diagnosis
        winner = self.snapshot.holdings.get(overtaking.winner.uid)
        if winner and decide(self.snapshot.without([winner]), demand).mode == Mode.FIT:
            return diagnosis._replace(cause="another-went-first")
        return diagnosis


def _refused_by_selector(setup: Setup, state: WorkloadState, labels: Mapping[str, str] | None) -> Diagnosis | None:
    """Of a stranger's queue a tenant may learn this much, which Kueue's own message would tell it too."""
    namespace = state.identity.namespace
    queue = setup.queue_of(namespace, state.terms.local_queue)
    if queue and setup.selects(queue, namespace, labels) is False:
        return Diagnosis("namespace-not-selected", (queue,))
    return None


def _namespace_labels(viewer: Viewer[KueueHistory], row: WorkloadRow) -> Mapping[str, str] | None:
    """A tenant's may come from the API server, and so be known without being recorded."""
    if viewer.tenancy:
        return viewer.tenancy.labels
    return viewer.history.cluster_objects.namespace_labels(row.namespace, viewer.history.moment)
