"""What `why` is asked about: one workload, all those of one story, or a Job that has none."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..projector.cluster.history import RecordedObject
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .answers.base import Note
from .answers.explanations import AdminExplanation, Explanation, TenantExplanation
from .explainer import Explainer
from .lookup import Match, Viewers, clusters_with, find, find_unqueued, only_workload
from .notes import note, with_notes
from .periods import Period
from .viewer import AdminViewer, TenantViewer
from .wording import served

SomeExplanation = TypeVar("SomeExplanation", bound=Explanation)


@dataclass(frozen=True)
class Subject(ABC):
    explainer: Explainer[History]
    namespace: str
    notes: list[Note]  # on how it was found

    def for_tenant(self, viewer: TenantViewer[History], checkpoint: int | None) -> TenantExplanation:
        return with_notes(self._for_tenant(viewer, checkpoint), self.notes)

    def for_administrator(self, checkpoint: int | None) -> AdminExplanation:
        return with_notes(self._for_administrator(AdminViewer(self.explainer.history), checkpoint), self.notes)

    @abstractmethod
    def _for_tenant(self, viewer: TenantViewer[History], checkpoint: int | None) -> TenantExplanation: ...

    @abstractmethod
    def _for_administrator(self, viewer: AdminViewer[History], checkpoint: int | None) -> AdminExplanation: ...


@dataclass(frozen=True)
class _Workload(Subject):
    row: WorkloadRow
    asked_about: str | None  # the id of an eviction or a disruption
    evicted_at: int | None  # if it is an eviction's

    def _for_tenant(self, viewer: TenantViewer[History], checkpoint: int | None) -> TenantExplanation:
        return self._around_incident(lambda period: self.explainer.why(viewer, self.row, checkpoint, period))

    def _for_administrator(self, viewer: AdminViewer[History], checkpoint: int | None) -> AdminExplanation:
        return self._around_incident(lambda period: self.explainer.why(viewer, self.row, checkpoint, period))

    def _around_incident(self, explain: Callable[[Period], SomeExplanation]) -> SomeExplanation:
        """Only the latest evictions are explained in depth, so the list ends with the one that was asked for.

        A served page has the later ones too, since links lead to them.
        """
        answer = explain(Period(until=self.evicted_at and self.evicted_at + 1))
        evictions = answer.evictions
        if answer.evictions_outside_period and served():
            answer = explain(Period())
            evictions = [*evictions, *answer.evictions[len(evictions) :]]
        return answer.model_copy(update={"asked_about": self.asked_about, "evictions": evictions})


@dataclass(frozen=True)
class _Story(Subject):
    rows: list[WorkloadRow]

    def _for_tenant(self, viewer: TenantViewer[History], checkpoint: int | None) -> TenantExplanation:
        return self.explainer.tenant_story(viewer, self.rows, checkpoint)

    def _for_administrator(self, viewer: AdminViewer[History], checkpoint: int | None) -> AdminExplanation:
        return self.explainer.admin_story(viewer, self.rows, checkpoint)


@dataclass(frozen=True)
class _Unqueued(Subject):
    member: RecordedObject

    def _for_tenant(self, viewer: TenantViewer[History], checkpoint: int | None) -> TenantExplanation:
        return self.explainer.tenant_unqueued(viewer, self.member)

    def _for_administrator(self, viewer: AdminViewer[History], checkpoint: int | None) -> AdminExplanation:
        return self.explainer.admin_unqueued(viewer, self.member)


def look_up(explainers: Sequence[Explainer[History]], viewers: Viewers, name: str | None) -> Subject:
    """There is a viewer for each explainer. With no name, the last of them has to see just one job."""
    explainer_of = {explainer.history: explainer for explainer in explainers}
    of_unqueued = [viewer for viewer in viewers if explainer_of[viewer.history].explains_unqueued]
    if name is None:
        match = only_workload(viewers[-1])
    elif unqueued := find_unqueued(viewers, name, of_unqueued):
        return _Unqueued(explainer_of[unqueued.history], unqueued.member.row.namespace, [], unqueued.member)
    else:
        match = find(viewers, name)
    history, row = match.history, match.row
    explainer, notes = explainer_of[history], _notes(viewers, name, match) if name else []
    incident = (name or "").lower()
    evicted_at = next((eviction.time for eviction in history.evictions.of(row.uid) if eviction.id == incident), None)
    if evicted_at or any(item.disruption.incident == incident for item in history.disruptions.of(row.uid)):
        return _Workload(explainer, row.namespace, notes, row, incident, evicted_at)
    if not match.is_whole:
        return _Workload(explainer, row.namespace, notes, row, None, None)
    tenancy = next(viewer.tenancy for viewer in viewers if viewer.history is history)
    return _Story(explainer, row.namespace, notes, history.workloads_in(history.story_of(row), tenancy) or [row])


def _notes(viewers: Viewers, name: str, match: Match) -> list[Note]:
    notes = [note("pod-by-name", name.rpartition("/")[2], match.row.job)] if match.is_guess else []
    cluster = match.history.cluster
    elsewhere = [viewer for viewer in viewers if viewer.history.cluster != cluster]
    if other_clusters := sorted(clusters_with(elsewhere, name)):
        notes.append(note("name-in-other-clusters", cluster, other_clusters))
    return notes
