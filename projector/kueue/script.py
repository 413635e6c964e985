"""Reads a period's arrivals, sizes, priorities and run times as a script for a replay."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from itertools import groupby
from operator import attrgetter

from msgspec import json

from ...events.event import Event
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import LeftPending, PodsReclaimed, ReadinessChanged
from ...rules.kueue.recent_usage import Consumed, LocalQueueKey
from ...rules.kueue.replay.delays import measured
from ...rules.kueue.replay.script import JobSpec, PreemptedRun, QueuedRun, ReplayJob, ReplayResult, Script
from ...rules.kueue.setup import Setup
from ...rules.kueue.topology.domains import Nodes
from ...rules.kueue.workloads import PodSetRequest, pod_set_requests
from ...rules.terms import Progress
from ..moment import FOREVER, Moment
from ..rows import EvictionRow, SpanRow, unpack
from .history import KueueHistory, places_in
from .nodes import recorded_nodes
from .workload_history import WorkloadHistory

_Write = tuple[int, int]  # its time and resourceVersion
_Changes = list[tuple[float, JobSpec | None]]
_FEWEST_RESUMED = 5
_MOST_NODE_CHANGES = 200


def script_of(history: KueueHistory, start: int, end: int, progress: Progress) -> tuple[Script, ReplayResult]:
    """From the beginning of the second `start` to the end of the second `end`, with what really came of it."""
    uids = sorted({span.uid for span in history.spans.during("time", start - 1, end)})
    lives = [history.spans.of(uid) for uid in uids]
    edits = [(row.time, row.version) for row, _ in history.settings.changes if start <= row.time <= end]
    writes = {(span.from_time, span.from_version) for spans in lives for span in spans}
    writes |= {(spans[-1].to_time, spans[-1].to_version) for spans in lives}
    clock = _FineClock(writes | set(edits))

    reader = _JobReader(history, clock, start)
    jobs: list[ReplayJob] = []
    for done, spans in enumerate(lives):
        if job := reader.job(spans):
            jobs.append(job)
        progress(done / len(lives))
    jobs.sort(key=lambda job: (job.created, job.uid))

    recorded = _as_recorded(jobs, reader.preemptions, start, end + 1)
    script = Script(
        start=start,
        end=end + 1,
        setups=[(start, history.settings.at(Moment.at(start - 1))), *_edited_setups(history, edits, clock, writes)],
        jobs=jobs,
        delays=measured(recorded),
        resumes=_jobs_resume(jobs),
        hint=history.hint,
        sees_through=end >= history.now,
        consumed=_consumed(history, start, end),
        nodes=_nodes_over_time(history, start, end),
    )
    return script, recorded


def _nodes_over_time(history: KueueHistory, start: int, end: int) -> list[tuple[float, Nodes]]:
    """Where they change more often than a replay can afford to read them, changes take effect somewhat late."""
    if not history.settings.with_deleted(end).topology_flavors:
        return []
    step = 1 + (end - start) // _MOST_NODE_CHANGES
    changes = history.cluster_objects.room_changes(start, end)
    times = sorted({start, *(time + (start - time) % step for time in changes)})
    return [(time, recorded_nodes(history, Moment.at(time))) for time in times]


def _consumed(history: KueueHistory, start: int, end: int) -> dict[LocalQueueKey, Consumed]:
    """What each LocalQueue that Kueue kept track of had consumed when the period began."""
    at_start, at_end = history.readings_at(Moment.at(start)), history.readings_at(Moment.at(end))
    tracked = (key for key in history.settings.with_deleted(end).local_queues if at_start(key) or at_end(key))
    return {key: readings[0] if (readings := at_start(key)) else {} for key in tracked}


class _FineClock:
    """Times have whole seconds, so the writes within one are spread over it, in the order of their resourceVersions."""

    def __init__(self, writes: Collection[_Write]) -> None:
        self._fractions: dict[_Write, float] = {}
        for _, group in groupby(sorted(writes), key=lambda write: write[0]):
            of_one_second = list(group)
            for place, write in enumerate(of_one_second):
                self._fractions[write] = (place + 0.5) / len(of_one_second)

    def at(self, time: int, version: int) -> float:
        return time + self._fractions.get((time, version), 0)

    def start_of(self, span: SpanRow) -> float:
        return self.at(span.from_time, span.from_version)

    def end_of(self, span: SpanRow) -> float:
        return self.at(span.to_time, span.to_version)


def _edited_setups(
    history: KueueHistory, edits: list[_Write], clock: _FineClock, workload_writes: Collection[_Write]
) -> Iterator[tuple[float, Setup]]:
    """Edits with no workload's write between them count as one."""
    busy_times = sorted(clock.at(*write) for write in workload_writes)
    for _, together in groupby(sorted(edits), key=lambda edit: bisect_right(busy_times, clock.at(*edit))):
        time, version = max(together)
        yield clock.at(time, version), history.settings.at(Moment.after(version, time))


def _jobs_resume(jobs: list[ReplayJob]) -> bool:
    """Whether enough preempted jobs show that they went on where they had stopped."""
    evidence = [job.has_resumed for job in jobs if job.has_resumed is not None]
    return sum(evidence) >= max(_FEWEST_RESUMED, len(evidence) / 4)


def _as_recorded(jobs: list[ReplayJob], preemptions: list[PreemptedRun], start: int, end: int) -> ReplayResult:
    runs = [run for job in jobs for run in job.recorded if run.queued < end and (run.ended or start) >= start]
    admitted = [run for run in runs if start <= (run.started or 0) < end]
    preempted = [preemption for preemption in preemptions if start <= preemption.time < end]
    return ReplayResult(
        runs,
        admissions=sorted(admitted, key=lambda run: run.started or 0),
        preemptions=sorted(preempted, key=lambda preemption: preemption.time),
    )


def _between(events: list[Event], first_version: int, end_version: int) -> list[Event]:
    version = attrgetter("resource_version")
    return events[bisect_left(events, first_version, key=version) : bisect_left(events, end_version, key=version)]


class _JobReader:
    def __init__(self, history: KueueHistory, clock: _FineClock, start: int) -> None:
        self._history, self._clock, self._start = history, clock, start
        self._setup = history.settings.with_deleted(FOREVER)
        self._requests: dict[bytes, tuple[PodSetRequest, ...]] = {}  # Jobs of one size share theirs.
        self._namespaces_named = cache(history.cluster_objects.namespaces_named)
        self.preemptions: list[PreemptedRun] = []

    def job(self, spans: list[SpanRow]) -> ReplayJob | None:
        uid, last = spans[0].uid, spans[-1]
        workload = self._history.of_workload(uid)
        events, final = workload.events, workload.state_at(FOREVER)
        if final is None or "variant-parent" in final.terms.features:
            return None
        was_evicted = any(span.phase == "draining" for span in spans)
        evictions = self._history.evictions.of(uid) if was_evicted else []
        preemptions = {row.version: row for row in evictions if row.reason == "Preempted"}
        changes = self._changes(spans, workload, preemptions.keys())
        has_ended = last.to_version != FOREVER
        is_complete = bool(final.finished and last.held and has_ended)
        if has_ended and not is_complete:
            changes.append((self._clock.end_of(last), None))
        return ReplayJob(
            uid,
            last.namespace,
            last.created,
            self._from_the_start(changes),
            self._queued_runs(spans, events, preemptions),
            is_complete,
            tuple(self._stages(spans, events)),
            family=(last.namespace, json.encode(final.size)),
        )

    def _from_the_start(self, changes: _Changes) -> _Changes:
        """Of the changes before the period, the last one holds when it begins."""
        earlier = [spec for time, spec in changes if time < self._start]
        return [*((self._start, spec) for spec in earlier[-1:]), *changes[len(earlier) :]]

    def _changes(
        self, spans: list[SpanRow], workload: WorkloadHistory, preempted_versions: Collection[int]
    ) -> _Changes:
        evicted_runs = {span.run for span in spans if span.phase == "draining"}
        # No policy changes an eviction that was no preemption, so it is replayed as it happened.
        ousted_runs = evicted_runs - {span.run for span in spans if span.from_version in preempted_versions}
        changes: _Changes = []
        for span in spans:
            if span.run in ousted_runs and not span.held:
                ousted_runs.remove(span.run)
                changes.append((self._clock.start_of(span), None))
            state = workload.state_at(span.from_version) if span.held or span.phase == "waiting" else None
            spec = self._spec(state, span) if state else None
            if not changes or spec != changes[-1][1]:
                changes.append((self._clock.start_of(span), spec))
        return changes

    def _queued_runs(
        self, spans: list[SpanRow], events: list[Event], preemptions: Mapping[int, EvictionRow]
    ) -> list[QueuedRun]:
        """`preemptions` are by their resourceVersions."""
        runs: list[QueuedRun] = []
        in_queue = (span for span in spans if span.held or span.phase == "waiting")
        # A wait belongs to the run that follows it.
        for _, group in groupby(in_queue, key=lambda span: span.run if span.held else span.run + 1):
            of_run = list(group)
            first, last = of_run[0], of_run[-1]
            queue = last.queue or self._setup.queue_of(last.namespace, last.local_queue) or ""
            run = QueuedRun(first.uid, queue, self._clock.start_of(first))
            run.uses = [(self._clock.start_of(span), unpack(span.held)) for span in of_run if span.held]
            run.places = next((places_in(span) for span in of_run if span.placed), ())
            run.started = run.uses[0][0] if run.uses else None
            run.ended = None if last.to_version == FOREVER else self._clock.end_of(last)
            for event in _between(events, first.from_version, last.to_version):
                if isinstance(event.fact, ReadinessChanged) and event.fact.ready:
                    run.ready = run.ready or event.time
                run.was_refused |= isinstance(event.fact, LeftPending) and bool(event.fact.message)
            for span in of_run:
                if row := preemptions.get(span.from_version):
                    time, reason = self._clock.start_of(span), row.preemption_reason or row.reason
                    self.preemptions.append(PreemptedRun(time, run, row.preemptor_uid, reason))
                    run.stopped = None if row.outcome == "erased" else time
            runs.append(run)
        return runs

    def _spec(self, state: WorkloadState, span: SpanRow) -> JobSpec:
        """The size is that of all its pods, since a replay lets them finish in its own time."""
        computed = {} if state.reclaimed.counts else state.computed.totals
        size = json.encode((state.size, computed))
        if size not in self._requests:
            self._requests[size] = pod_set_requests(state.size, {}, computed, self._setup.options)
        labels = None
        if self._namespaces_named(span.namespace):
            moment = Moment.after(span.from_version, span.from_time)
            labels = self._history.cluster_objects.namespace_labels(span.namespace, moment)
        terms = state.terms
        return JobSpec(terms.local_queue, state.priority, self._requests[size], terms.allowed_flavors, labels)

    def _stages(self, spans: list[SpanRow], events: list[Event]) -> Iterator[tuple[float, dict[str, int]]]:
        """After how much work how many pods of each set were done."""
        finished_pods = {
            event.resource_version: event.fact.counts for event in events if isinstance(event.fact, PodsReclaimed)
        }
        worked = 0.0
        for span in spans if finished_pods else ():
            if span.from_version in finished_pods:
                yield worked, finished_pods[span.from_version]
            if span.held and span.phase != "draining":
                worked += self._clock.end_of(span) - self._clock.start_of(span)
