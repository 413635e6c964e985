"""Builds the answers about the pods of one incident, for a tenant or for an administrator."""

from typing import NotRequired, TypedDict

from ...events.cached import cached_property
from ...events.facts.values import Amounts
from ...events.facts.volcano import GroupSpecified
from ...projector.volcano.evidence import Evidence
from ...projector.volcano.history import VolcanoHistory
from ...projector.volcano.loops import VolcanoLoopFinder
from ...rules.volcano.evicting import (
    PREEMPT,
    RECLAIM,
    Chooser,
    PodGroupRef,
    Standing,
    below_guarantee,
    chooser,
    standing,
)
from ...rules.volcano.groups import summed
from ..amounts import lost_hours
from ..answers.queues import QueueAccount, QueueState
from ..answers.stops import PriorityClass
from ..eviction_fields import (
    PriorityComparison,
    admin_eviction_fields,
    candidate_uids,
    compare_priorities,
    eviction_fields,
)
from ..incidents import Incident
from ..viewer import AdminViewer, TenantViewer, Viewer
from .answers import AdminPodExplained, PodIncident, TenantPodExplained
from .queues import accounts, tree

_MOST_NAMED = 20


class _IncidentFields(TypedDict):
    incident: PodIncident
    loop_length: int
    preemptor_was: NotRequired[PriorityComparison | None]
    quota: NotRequired[list[QueueAccount]]
    standing: NotRequired[Standing]
    below_guarantee: NotRequired[list[str]]
    chosen_by: NotRequired[Chooser | None]
    saving_class: NotRequired[PriorityClass | None]


def tenant_pods(
    viewer: TenantViewer[VolcanoHistory], incident: Incident, checkpoint: int | None, in_depth: bool
) -> list[TenantPodExplained]:
    """Gives an answer for each pod."""
    fields = _IncidentAnalysis(viewer, incident, in_depth).fields(checkpoint)
    return [TenantPodExplained(**eviction_fields(viewer, judged, checkpoint), **fields) for judged in incident]


def admin_pods(
    viewer: AdminViewer[VolcanoHistory], incident: Incident, checkpoint: int | None, in_depth: bool
) -> list[AdminPodExplained]:
    """Gives an answer for each pod."""
    analysis = _IncidentAnalysis(viewer, incident, in_depth)
    fields = analysis.fields(checkpoint)
    queues = _queues_of_both_sides(analysis)
    return [
        AdminPodExplained(**admin_eviction_fields(viewer, judged, checkpoint), **fields, queues=queues)
        for judged in incident
    ]


def tenant_incident(
    viewer: TenantViewer[VolcanoHistory], incident: Incident, checkpoint: int | None
) -> TenantPodExplained:
    """Gives one answer for the whole incident: its first pod's, with what all of its pods lost."""
    fields = _IncidentAnalysis(viewer, incident, in_depth=True).fields(checkpoint)
    first_pod = eviction_fields(viewer, incident[0], checkpoint)
    first_pod["lost"] = fields["incident"].lost
    return TenantPodExplained(**first_pod, **fields)


def admin_incident(
    viewer: AdminViewer[VolcanoHistory], incident: Incident, checkpoint: int | None
) -> AdminPodExplained:
    """Gives one answer for the whole incident: its first pod's, with what all of its pods lost."""
    analysis = _IncidentAnalysis(viewer, incident, in_depth=True)
    fields = analysis.fields(checkpoint)
    first_pod = admin_eviction_fields(viewer, incident[0], checkpoint)
    first_pod["lost"] = fields["incident"].lost
    return AdminPodExplained(**first_pod, **fields, queues=_queues_of_both_sides(analysis))


class _IncidentAnalysis:
    """Works out what either viewer is told. Without `in_depth`, it uses only the evictions' own rows."""

    def __init__(self, viewer: Viewer[VolcanoHistory], incident: Incident, in_depth: bool) -> None:
        self._viewer = viewer
        self._history = history = viewer.history
        self._incident = incident
        self._rows = [judged.eviction for judged in incident]
        self._first = first = self._rows[0]
        is_incomplete = first.time < history.pruned_before or incident[0].verdict.obstacle == "namespace-erased"
        is_state_known = not first.reconstructed and not is_incomplete
        self.evidence = Evidence(history, first) if in_depth and is_state_known else None
        self.is_preemption = first.reason == "Preempted"

    @cached_property
    def held(self) -> Amounts:
        """What the evicted pods held together."""
        return summed(Evidence(self._history, row).held for row in self._rows)

    def claimants(self, evidence: Evidence) -> list[PodGroupRef]:
        """The jobs that the pods were evicted for, or may have been."""
        uids = {uid for judged in self._incident for uid in (judged.eviction.preemptor_uid, *candidate_uids(judged))}
        return [side for uid in sorted(filter(None, uids)) if (side := evidence.side(uid))]

    def fields(self, checkpoint: int | None) -> _IncidentFields:
        fields = _IncidentFields(incident=self._describe(checkpoint), loop_length=self._loop_length())
        evidence = self.evidence
        if evidence is None or not self.is_preemption:
            return fields
        victim = evidence.victim
        comparisons: set[PriorityComparison | None] = {
            compare_priorities(claimant.priority, victim.priority) for claimant in self.claimants(evidence)
        }
        fields["preemptor_was"] = comparisons.pop() if len(comparisons) == 1 else None
        if self._first.preemption_reason == PREEMPT and fields["preemptor_was"] == "higher":
            fields["saving_class"] = self._class_reaching(max(side.priority or 0 for side in self.claimants(evidence)))
        account = evidence.snapshot.accounts.get(victim.queue)
        if account is None:
            return fields
        fields["quota"] = accounts(account, self.held)
        fields["standing"] = standing(account, self.held)
        if self._first.preemption_reason == RECLAIM:
            fields["below_guarantee"] = below_guarantee(account, self.held)
            fields["chosen_by"] = evidence.group and chooser(evidence.snapshot.setup, evidence.group, len(self._rows))
        return fields

    def _class_reaching(self, priority: int) -> PriorityClass | None:
        """The lowest such class that the namespace has used."""
        examples = self._viewer.priority_examples(self._incident[0].victim, priority)
        specs = (self._history.latest_of(example.uid, GroupSpecified) for example in examples)
        name = next((spec.priority_class for spec in specs if spec and spec.priority_class), None)
        return PriorityClass(name=name, is_for_pods=True) if name else None

    def _loop_length(self) -> int:
        if self.evidence is None:
            return 0
        loops = VolcanoLoopFinder(self._history).of_job(self._first.uid)
        ids = {row.id for row in self._rows}
        return max((len(loop) for loop in loops if any(row.id in ids for row in loop)), default=0)

    def _describe(self, checkpoint: int | None) -> PodIncident:
        group = self.evidence.group if self.evidence else None
        return PodIncident(
            id=self._first.id,
            pod_count=len(self._rows),
            pods=sorted(row.pod_name or "" for row in self._rows)[:_MOST_NAMED],
            lost=lost_hours(self._rows, checkpoint),
            ran_seconds=max((row.ran_seconds for row in self._rows if row.ran_seconds is not None), default=None),
            ready_before=group.ready if group else None,
            min_member=group.min_member if group else None,
        )


def _queues_of_both_sides(analysis: _IncidentAnalysis) -> list[QueueState]:
    evidence = analysis.evidence
    if evidence is None or not analysis.is_preemption or evidence.victim.queue not in evidence.snapshot.accounts:
        return []
    snapshot = evidence.snapshot
    sides = [evidence.victim, *analysis.claimants(evidence)]
    queues = [snapshot.accounts[side.queue] for side in sides if side.queue in snapshot.accounts]
    return tree(snapshot, queues, analysis.held)
