"""Reads the present and the recent past of a tree of queues as the outset of a forecast."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from statistics import fmean, median
from typing import NamedTuple

from msgspec import json

from ...events.facts.kueue.workloads import Resized
from ...rules.forecast.arrivals import Arrival
from ...rules.forecast.durations import Duration, Durations, Likeness
from ...rules.kueue.forecast.outset import Holder, Job, JobKind, Outset
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.workloads import Demand, PodSetRequest, pod_set_requests
from ..moment import FOREVER
from ..recent import Life, RecentPast
from ..rows import SpanRow
from .history import KueueHistory

_MOST_READ_IN_FULL = 100  # Of further waiting workloads, the spans say enough.
_DRAIN_IF_NEVER_SEEN = 1.0
_LOOSER_RUNS = 0.5  # A job that is submitted again runs about as long, so even one like it says much.
_INSTANT = 1e-5


class Newcomer(NamedTuple):
    """A workload that is not in line. It has yet to be submitted, or it is backing off."""

    demand: Demand
    size: Resized
    time_limit: int | None = None
    joins_in: int = 0


def queues_in(roots: Sequence[ResourceNode]) -> list[str]:
    return [node.name for root in roots for node in root.walk() if node.is_queue]


def outset_of(history: KueueHistory, roots: Sequence[ResourceNode], newcomer: Newcomer | None = None) -> Outset:
    """Nothing in it reads the database later, so it can outlive the question."""
    return _Reader(history, roots).outset(newcomer)


class _Reader:
    def __init__(self, history: KueueHistory, roots: Sequence[ResourceNode]) -> None:
        self._history, self._roots, self._snapshot = history, roots, history.snapshot
        self._queues = set(queues_in(roots))
        self._past = RecentPast(history, self._queues)
        self._kinds: dict[object, JobKind] = {}
        self._requests: dict[bytes, tuple[PodSetRequest, ...]] = {}  # A line knows equal requests by their identity.
        self._queue_of = cache(self._open_queue)
        self._asked_for = cache(self._requests_in)

    def outset(self, newcomer: Newcomer | None) -> Outset:
        snapshot, past = self._snapshot, self._past
        lives = past.lives.values()
        # Those that wait come first: their requests are read in full, and then stand for the others of their kind.
        waiting = self._waiting(newcomer)
        drains = [span.to_time - span.from_time for life in lives for span in life if _has_ended(span, "draining")]
        if snapshot.setup.topology_flavors:
            _ = snapshot.nodes.recorded
        queues_by_usage = self._queues & snapshot.setup.queues_by_usage
        by_usage = [key for key, spec in snapshot.setup.local_queues.items() if spec.queue in queues_by_usage]
        return Outset(
            now=past.now,
            setup=snapshot.setup,
            behaviour=snapshot.behaviour,
            roots=self._roots,
            nodes=snapshot.nodes,
            consumed={key: readings[0] for key in by_usage if (readings := snapshot.readings(key))},
            holders=list(self._holders()),
            waiting=waiting,
            runs=Durations((run for life in lives for run in self._runs(life)), _LOOSER_RUNS),
            arrivals=sorted(self._arrivals(), key=lambda arrival: arrival.time),
            looked_back=past.now - past.since + 1,
            usual_drain=fmean(drains) if drains else _DRAIN_IF_NEVER_SEEN,
            usual_checks=self._usual_checks(),
            horizon=past.horizon,
            last_turnover=max((_last_change(span) for life in lives for span in life if span.held), default=0),
        )

    def _arrivals(self) -> Iterator[Arrival[JobKind]]:
        for first, *later in self._past.lives.values():
            if first.created >= self._past.since and (kind := self._kind(first)):
                yield Arrival(first.from_time - self._past.now - 0.5, kind, any(span.run for span in later))

    def _waiting(self, newcomer: Newcomer | None) -> list[Job]:
        in_line = [life for life in self._past.lives.values() if life[-1].to_time == FOREVER and life[-1].asked]
        jobs: list[Job] = []
        for place, life in enumerate(sorted(in_line, key=lambda life: life[0].uid)):
            span, demand = life[-1], None
            queue = self._queue_of(span.namespace, span.local_queue)
            if queue and place < _MOST_READ_IN_FULL and not (demand := self._history.lines.demand(span.uid, queue)):
                continue
            if kind := self._kind(span, demand):
                queued_at = (demand.queued_at if demand else span.created) + place * _INSTANT  # Ties go by UID.
                jobs.append(Job(span.uid, kind, queued_at, _worked(life)))
        if newcomer:
            demand, size, time_limit, joins_in = newcomer
            likeness = _likeness(demand.local_queue[0], json.encode(size).decode(), time_limit, demand.priority)
            kind = JobKind(demand, likeness, time_limit)
            jobs.append(Job(demand.uid, kind, demand.queued_at + len(in_line) * _INSTANT, 0, joins_in))
        return sorted(jobs, key=lambda job: job.queued_at)

    def _holders(self) -> Iterator[Holder]:
        holdings = [holding for holding in self._snapshot.holdings.values() if holding.queue.name in self._queues]
        for place, holding in enumerate(sorted(holdings, key=lambda holding: holding.uid)):
            life = self._past.lives.get(holding.uid, [])
            asking = _asking(life)
            kind = self._kind(asking) if asking else None
            returns = kind is not None
            if kind is None:  # Its LocalQueue has gone, or it was never seen to wait.
                demand = Demand(holding.uid, holding.queue, holding.queue.policy, holding.priority, 0, ())
                limit = life[-1].time_limit if life else None
                kind = JobKind(demand, _likeness(holding.local_queue[0], None, limit, holding.priority), limit)
            job = Job(holding.uid, kind, holding.created + (place + 0.5) * _INSTANT, _worked(life))
            since = life[-1].from_time if holding.evicted and life else holding.reserved_at
            yield Holder(job, holding, max(0, self._past.now - since), returns)

    def _runs(self, life: Life) -> Iterator[Duration]:
        """A run that was preempted would have lasted longer. Any other way to end frees the quota for good."""
        asking = _asking(life) or life[0]
        likeness = _likeness(asking.namespace, asking.asked, asking.time_limit, asking.priority)
        last_in_line = next((span.number for span in reversed(life) if span.asked or span.to_time == FOREVER), -1)
        working = (span for span in life if span.held and span.phase != "draining")
        for _, group in groupby(working, key=lambda span: span.run):
            spans = list(group)
            if run := self._past.duration(likeness, spans, has_ended=spans[-1].number > last_in_line):
                yield run

    def _usual_checks(self) -> dict[str, float]:
        lengths: defaultdict[str, list[int]] = defaultdict(list)
        for life in self._past.lives.values():
            for span in life:
                if span.queue and _has_ended(span, "reserved"):
                    lengths[span.queue].append(span.to_time - span.from_time)
        return {queue: median(of_queue) for queue, of_queue in lengths.items()}

    def _kind(self, span: SpanRow, demand: Demand | None = None) -> JobKind | None:
        """That of a span of waiting. None if it stands in no line."""
        queue = self._queue_of(span.namespace, span.local_queue)
        if queue is None or span.asked is None:
            return None
        priority = span.priority + span.boost * self._snapshot.behaviour.priority_boost
        key = span.namespace, span.local_queue, span.asked, span.time_limit, priority
        known = self._kinds.get(key)
        if demand:
            pod_sets = self._requests.setdefault(json.encode(demand.pod_sets), demand.pod_sets)
            demand = demand._replace(pod_sets=pod_sets)
            if known and (known.demand.pod_sets, known.demand.allowed_flavors) != (pod_sets, demand.allowed_flavors):
                known = None
        if known:
            return known
        via = span.namespace, span.local_queue
        demand = demand or Demand(span.uid, queue, queue.policy, priority, 0, self._asked_for(span.asked), (), via)
        kind = JobKind(demand, _likeness(span.namespace, span.asked, span.time_limit, span.priority), span.time_limit)
        self._kinds.setdefault(key, kind)
        return kind

    def _requests_in(self, asked: str) -> tuple[PodSetRequest, ...]:
        requests = pod_set_requests(json.decode(asked, type=Resized), {}, {}, self._snapshot.setup.options)
        return self._requests.setdefault(json.encode(requests), requests)

    def _open_queue(self, namespace: str, local_queue: str) -> ResourceNode | None:
        return self._snapshot.forest.queues.get(self._history.lines.line_of(namespace, local_queue) or "")


def _likeness(namespace: str, asked: str | None, time_limit: int | None, priority: int) -> Likeness:
    """Not by name, though that often tells: a forecast has to stay the same if other tenants rename their jobs."""
    return (namespace, asked, time_limit), (namespace,), ()


def _asking(life: Life) -> SpanRow | None:
    return next((span for span in reversed(life) if span.asked), None)


def _has_ended(span: SpanRow, phase: str) -> bool:
    return span.phase == phase and span.to_time != FOREVER


def _last_change(span: SpanRow) -> int:
    return span.from_time if span.to_time == FOREVER else span.to_time


def _worked(life: Life) -> int:
    """In the runs that are over."""
    present_run = life[-1].run if life and life[-1].held else None
    return sum(span.to_time - span.from_time for span in life if span.phase == "running" and span.run != present_run)
