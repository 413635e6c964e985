"""Lays a job's story out: what happened, what to do, and then the evidence."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from ...events.cached import cached_property
from ..answers.base import Time
from ..answers.disruptions import AdminDisruption, Disruption
from ..answers.evictions import Explained
from ..answers.explanations import Explanation, TenantExplanation
from ..answers.stops import Cause
from ..formats import TimeUnit
from ..schedulers import explainer_type
from ..wording import Rows, rows, say
from .glossary import terms_in
from .sections import Section

_MOST_PRESSING = 3


class Incident(NamedTuple):
    """The pods that one eviction or one disruption stopped. The first of `ids` is its own, and the rest its pods'."""

    ids: list[str]
    time: Time
    evicted: list[Explained]
    disrupted: list[Disruption]


class Evidence(NamedTuple):
    title: str
    section: Section
    incident: Incident | None = None


class Story:
    """All that was lost is in one `unit`, which a page with several jobs gives."""

    def __init__(self, answer: Explanation, unit: TimeUnit | None = None) -> None:
        self.answer = answer
        self.unit = unit or answer.totals.unit
        self._explainer = explainer_type(answer.scheduler)
        self._incidents = {incident.ids[0]: incident for incident in _incidents(answer)}

    @property
    def summary(self) -> str:
        return say("story.summary", self.answer, self.unit)

    @property
    def lists_causes(self) -> bool:
        """Not if the evidence tells of every stop anyway."""
        return sum(cause.count for cause in self.answer.causes) > 1

    @cached_property
    def present(self) -> list[Evidence]:
        """Where the job stands now, or stood when it left the line."""
        sections = self._explainer.present(self.answer)
        return [
            Evidence(say("story.present_title", self.answer, section.lead), section)
            for section in sections
            if section.rows
        ]

    @cached_property
    def forecast(self) -> list[Evidence]:
        words = say("forecasts.when", self.answer) if self.answer.pending else ""
        return [Evidence(say("forecasts.heading"), Section(words, []))] if words else []

    @cached_property
    def featured(self) -> list[Evidence]:
        """The incident that was asked for. Or else the main cause's latest, and the latest of all."""
        answer, incidents = self.answer, list(self._incidents.values())
        if asked := self.incident(answer.asked_about):
            return [self._evidence("asked", asked)]
        if not incidents:
            return []
        # A disruption that led to an eviction is told with it.
        latest = incidents[-2:] if answer.leads_with_disruption and incidents[-1].evicted else incidents[-1:]
        main = [incident for incident in self.incidents_of(answer.causes[0])[:1] if incident not in latest]
        titles = ["latest" if self.lists_causes else "only", "sequel"]
        return [*(self._evidence("main", incident) for incident in main), *map(self._evidence, titles, latest)]

    @property
    def evidence(self) -> list[Evidence]:
        """A job that waits is asked about for that, and any other for what stopped it."""
        is_waiting = self.answer.pending is not None or self.answer.state == "admitted"
        return self.forecast + self.present + self.featured if is_waiting else self.featured + self.present

    @property
    def context(self) -> Rows:
        return rows("common.context", self.answer)

    @property
    def glossary(self) -> Rows:
        """The scheduler's terms that a tenant meets in this story."""
        sections = [evidence.section for evidence in self.evidence]
        sentences = [text for section in sections for text in (section.lead, *(text for _, text in section.rows))]
        sentences += [self.summary, self.answer.next_step, *self.answer.other_steps]
        return terms_in(self.answer.wording, sentences) if isinstance(self.answer, TenantExplanation) else []

    def shows_lead(self, section: Section) -> bool:
        """The summary of a job that was stopped once has said that already."""
        return self.lists_causes or len(self.featured) != 1 or section != self.featured[0].section

    def incident(self, any_id: str | None) -> Incident | None:
        return next((incident for incident in self._incidents.values() if any_id in incident.ids), None)

    def incidents_of(self, cause: Cause) -> list[Incident]:
        """The latest comes first. Those that lie outside the answer's period are left out."""
        return [self._incidents[key] for key in reversed(cause.incidents) if key in self._incidents]

    def section(self, incident: Incident) -> Section:
        answer = self.answer
        if incident.disrupted:
            return self._disruption(incident.disrupted)
        section = self._explainer.incident(incident.evicted[0], self.unit, incident.evicted)
        is_latest = incident.evicted[-1] is answer.evictions[-1]
        afterwards = rows(f"{answer.wording}.afterwards", answer) if is_latest else []
        return section._replace(rows=section.rows + afterwards)

    def _evidence(self, role: str, incident: Incident) -> Evidence:
        return Evidence(say("story.incident_title", role), self.section(incident), incident)

    def _disruption(self, pods: list[Disruption]) -> Section:
        answer = self.answer
        before = next(reversed(answer.disruptions[: answer.disruptions.index(pods[0])]), None)
        details = rows("disruptions.details", answer, pods, before, self.unit)
        if isinstance(pods[0], AdminDisruption):
            details += rows("disruptions.for_administrators", pods)
        return Section(say("disruptions.headline", answer, pods), details)


def most_pressing(jobs: list[Explanation]) -> list[Explanation]:
    """The few whose next step a list leads with, one for each cause. Those that go nowhere without it come first."""

    def is_stuck(job: Explanation) -> bool:
        return bool(job.pending and job.pending.outlook == "never") or any(not loop.is_over for loop in job.loops)

    by_cause: dict[str, Explanation] = {}
    for job in sorted(jobs, key=lambda job: (not is_stuck(job), job.state in ("finished", "deleted"))):
        if job.needs_action:
            cause = job.causes[0].reason if job.causes else job.next_step
            by_cause.setdefault(job.workload.uid if is_stuck(job) else cause, job)
    return list(by_cause.values())[:_MOST_PRESSING]


def glossary_of(jobs: list[Explanation]) -> Rows:
    return list(dict.fromkeys(term for job in jobs for term in Story(job).glossary))


def _incidents(answer: Explanation) -> list[Incident]:
    """In order of time. Within one second a disruption comes first, since it may have led to the eviction."""
    return sorted([*_disruptions(answer), *_evictions(answer)], key=lambda incident: incident.time)


def _evictions(answer: Explanation) -> Iterator[Incident]:
    for _, group in groupby(answer.evictions, key=lambda eviction: eviction.incident_id):
        pods = list(group)
        yield Incident([pod.id for pod in pods], pods[0].time, pods, [])


def _disruptions(answer: Explanation) -> Iterator[Incident]:
    for key in dict.fromkeys(pod.incident for pod in answer.disruptions):
        pods = [pod for pod in answer.disruptions if pod.incident == key]
        yield Incident([key], pods[0].time, [], pods)
