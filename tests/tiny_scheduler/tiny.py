"""A whole scheduler in one file. Its Tasks wait in Lanes, take one slot each, and can be bumped for another Task."""

import json
from pathlib import Path
from typing import NamedTuple

from queuewhy.events.descriptor import Reason, SchedulerDescriptor
from queuewhy.events.facts.base import Deleted, Facet, Value
from queuewhy.events.facts.configuration import Configured, Options, SchedulerConfigured
from queuewhy.events.facts.values import Identity, Quota
from queuewhy.events.sources.kinds import Kind
from queuewhy.events.sources.objects import Shape
from queuewhy.events.sources.observation import identity_of, observed_facets, observed_setting
from queuewhy.events.sources.source import SchedulerSource
from queuewhy.explain.answers.queues import Scheduler
from queuewhy.explain.explainer import Explainer
from queuewhy.projector.history import History
from queuewhy.projector.layout import Allotment, Layout
from queuewhy.projector.moment import FOREVER, Moment
from queuewhy.projector.projection import Projection
from queuewhy.projector.rows import EvictionRow, SpanRow, WorkloadRow, WorkloadRows, eviction_id, pack
from queuewhy.projector.settings import Settings
from queuewhy.projector.tables import Table

SLOT = "default", "example.com/slot"

# Facts: what is stored.


class LaneConfigured(Configured, frozen=True):
    type = "tiny.lane-configured"
    is_queue = True
    slots: int


class TaskSubmitted(Facet, frozen=True):
    type = "tiny.task-submitted"
    begins = once = True
    identity: Identity
    lane: str


class TaskMoved(Facet, frozen=True):
    type = "tiny.task-moved"
    is_running: bool
    bumped_for: str | None = None


class TinyOptions(Value, Options, frozen=True, tag="tiny"):
    is_polite: bool


# The source: which fields of which objects are read.


class Spec(Shape, frozen=True):
    lane: str = ""
    slots: int = 0


class Status(Shape, frozen=True):
    running: bool = False
    bumped_for: str | None = None


def observe(sighting):
    obj = sighting.object
    spec, status = obj.spec_as(Spec), obj.status_as(Status)
    if obj.kind == "Lane":
        return observed_setting(sighting, LaneConfigured(obj.metadata.name, spec.slots))
    facets = TaskSubmitted(identity_of(obj), spec.lane), TaskMoved(status.running, status.bumped_for)
    return observed_facets(sighting, facets)


def read_options(text):
    configuration = json.loads(text)
    return TinyOptions(configuration["polite"]) if configuration.get("kind") == "TinyConfiguration" else None


SOURCE = SchedulerSource(
    kinds=(
        Kind("Task", "tasks", "tiny.example.com", ("v1",), (TaskSubmitted, TaskMoved), is_tenants=True),
        Kind("Lane", "lanes", "tiny.example.com", ("v1",), (LaneConfigured,)),
    ),
    observe=observe,
    read_options=read_options,
    dump_command="kubectl get lanes,tasks -A -o json > tiny.json",
)

# The projection: the rows that every question is answered from.


class BumpsRow(NamedTuple):
    uid: str
    bumps: int


BUMPS = Table("model_tiny_bumps", BumpsRow, key=("uid",))


class TinyProjection(Projection):
    def fold(self, key):
        first, *later = self.events_of(key)
        lane = first.fact.lane
        workload = WorkloadRow.of(key, first.fact.identity)._replace(local_queue=lane, queue=lane)
        spans, evictions = [], []
        for event in later:
            if spans:
                spans[-1] = spans[-1]._replace(to_version=event.resource_version, to_time=event.time)
            if isinstance(event.fact, Deleted):
                workload = workload._replace(phase="deleted", since=event.time, deleted_version=event.resource_version)
                break
            if event.fact.bumped_for and spans:
                evictions.append(eviction(spans[-1], event, evictions))
            spans.append(span(workload, event, spans))
            workload = workload._replace(phase=spans[-1].phase, since=event.time)
        self.write(WorkloadRows(workload, spans, evictions))
        self.tables.insert(BUMPS, [BumpsRow(key, len(evictions))])


def span(workload, event, earlier):
    is_running = event.fact.is_running
    return SpanRow(
        uid=workload.uid,
        number=len(earlier),
        from_version=event.resource_version,
        to_version=FOREVER,
        from_time=event.time,
        to_time=FOREVER,
        phase="running" if is_running else "waiting",
        namespace=workload.namespace,
        local_queue=workload.local_queue,
        created=workload.created,
        priority=0,
        boost=0,
        run=sum(before.phase == "running" for before in earlier) + is_running,
        queue=workload.queue if is_running else None,
        reserved_at=event.time if is_running else None,
        held=pack({SLOT: 1}) if is_running else None,
        asked="1",
    )


def eviction(run, event, earlier):
    return EvictionRow(
        id=eviction_id(run.uid, event.time, earlier),
        uid=run.uid,
        version=event.resource_version,
        time=event.time,
        reason="Preempted",
        preemption_reason="BumpedInLane",
        preemptor_uid=event.fact.bumped_for,
        queue=run.queue,
        held=run.held,
        lost_seconds=event.time - run.from_time,
    )


class TinyHistory(History):
    workload_kind = "Task"
    watched_facts = TaskSubmitted, TaskMoved

    @property
    def settings(self):
        return Settings(self.setting_rows, lambda specs, _: list(specs))

    def specs(self, of_type, moment):
        return [spec for spec in self.settings.at(moment) if isinstance(spec, of_type)]

    def layout(self, time=FOREVER):
        lanes = self.specs(LaneConfigured, Moment.at(time))
        return Layout(
            queues={lane.name: Allotment(None, None, {SLOT: Quota(lane.slots)}, {}) for lane in lanes},
            parents={},
            unowned=[],
            route=lambda namespace, lane: lane,
            asks=lambda lane, asked: [({"example.com/slot": int(asked)}, ("default",))],
        )

    def edits(self):
        return self.settings.edits


# The explainer: whatever it does not override is answered from the shared rows.


class TinyExplainer(Explainer):
    def __init__(self, db, stream, watched_until=None):
        self.history = TinyHistory(db, stream, watched_until)

    def describe(self):
        for given in self.history.specs(SchedulerConfigured, self.history.moment):
            summary = f"Tiny {given.version}{', polite' if given.options and given.options.is_polite else ''}"
            return Scheduler(name="tiny", summary=summary, version=given.version, fair_sharing=False, inferred=False)
        return super().describe()


TINY = SchedulerDescriptor(
    name="tiny",
    title="Tiny",
    major_versions=(0,),
    facts=(LaneConfigured, TaskSubmitted, TaskMoved),
    options=TinyOptions,
    reasons=(Reason("Bumped", "own", is_family=True), Reason("BumpedInLane", "own", "for a task of the same lane")),
    source=lambda: SOURCE,
    projection=lambda: TinyProjection,
    tables=lambda: [BUMPS],
    explainer=lambda: TinyExplainer,
    wording=Path(__file__).parent,
)
