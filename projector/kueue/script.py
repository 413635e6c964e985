"""Reads a period's arrivals, sizes, priorities and run times as a script for a replay."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import groupby
from statistics import fmean

from msgspec import json

from ...events.event import Event
from ...events.facts.kueue.state import WorkloadState
from ...events.facts.kueue.workloads import PodsReclaimed
from ...rules.kueue.replay.script import JobSpec, PreemptedRun, QueuedRun, ReplayJob, ReplayResult, Script
from ...rules.kueue.setup import Setup
from ...rules.kueue.workloads import PodSetRequest, pod_set_requests
from ...rules.terms import Progress
from ..rows import FOREVER, EvictionRow, SpanRow, unpack
from .history import KueueHistory, state_at

Moment = Callable[[int, int], float]
_Changes = list[tuple[float, JobSpec | None]]
_USUAL_DRAIN = 1.0
_FEWEST_RESUMED = 5


def script_of(history: KueueHistory, start: int, end: int, progress: Progress) -> tuple[Script, ReplayResult]:
    """From the beginning of the second `start` to the end of the second `end`, with what really came of it."""
    spans = [history.spans_of(uid) for uid in sorted({span.uid for span in history.spans("time", start - 1, end)})]
    edits = [(row.time, row.version) for row, _ in history.settings.changes if start <= row.time <= end]
    marks = {(s.from_time, s.from_version) for own in spans for s in own}
    marks |= {(own[-1].to_time, own[-1].to_version) for own in spans}
    moment = _moments(marks | set(edits))
    reader, jobs = _Reader(history, moment, start), list[ReplayJob]()
    for done, own in enumerate(spans):
        jobs += filter(None, [reader.job(own)])
        progress(done / len(spans))
    jobs.sort(key=lambda job: (job.created, job.uid))
    drains = [ended - began for job in jobs for began, ended in job.drains]
    shown = [found for job in jobs if (found := job.has_resumed) is not None]
    later = _setups(history, edits, moment, sorted(moment(*mark) for mark in marks))
    script = Script(
        start,
        end + 1,
        [(start, history.settings.at_time(start - 1)), *later],
        jobs,
        fmean(drains) if drains else _USUAL_DRAIN,
        sum(shown) >= max(_FEWEST_RESUMED, len(shown) / 4),
        history.hint,
        sees_through=end >= history.now,
    )
    queued_runs = [
        each for job in jobs for each in job.recorded if each.queued < end + 1 and (each.ended or start) >= start
    ]
    admissions = sorted((s for s in queued_runs if start <= (s.started or 0) < end + 1), key=lambda s: s.started or 0)
    preemptions = sorted((each for each in reader.preemptions if start <= each.time < end + 1), key=lambda p: p.time)
    return script, ReplayResult(queued_runs, admissions, preemptions)


def _setups(
    history: KueueHistory, edits: list[tuple[int, int]], moment: Moment, busy: list[float]
) -> Iterator[tuple[float, Setup]]:
    """Edits with nothing between them are one."""
    ordered = sorted((moment(time, version), time, version) for time, version in edits)
    for _, run in groupby(ordered, key=lambda edit: bisect_right(busy, edit[0])):
        *_, (at, time, version) = run
        yield at, history.settings.at(version, time)


def _moments(marks: set[tuple[int, int]]) -> Moment:
    """Times have whole seconds, so what happened within one is spread over it, by resourceVersion."""
    seconds = ([*run] for _, run in groupby(sorted(marks), key=lambda mark: mark[0]))
    fraction = {mark: (n + 0.5) / len(run) for run in seconds for n, mark in enumerate(run)}
    return lambda time, version: time + fraction.get((time, version), 0)


class _Reader:
    def __init__(self, history: KueueHistory, moment: Moment, start: int) -> None:
        self._history, self._moment, self._start = history, moment, start
        self._setup = history.settings.at()
        self.preemptions: list[PreemptedRun] = []
        self._parts: dict[bytes, tuple[PodSetRequest, ...]] = {}

    def job(self, spans: list[SpanRow]) -> ReplayJob | None:
        uid, last = spans[0].uid, spans[-1]
        events = self._history.events_of(uid)
        final = state_at(events, FOREVER)
        if final is None or "variant-parent" in final.terms.features:
            return None
        evictions = self._history.evictions("uid = ?", uid) if any(s.phase == "draining" for s in spans) else []
        preempted = {row.version: row for row in evictions if row.reason == "Preempted"}
        changes = self._changes(spans, events, preempted.keys())
        is_complete = bool(final.finished and last.held and last.to_version != FOREVER)
        if last.to_version != FOREVER and not is_complete:
            changes.append((self._to(last), None))
        earlier = [terms for time, terms in changes if time < self._start]
        return ReplayJob(
            uid,
            last.namespace,
            last.created,
            [*((self._start, terms) for terms in earlier[-1:]), *changes[len(earlier) :]],
            self._queued_runs(spans, preempted),
            is_complete,
            tuple(self._stages(spans, events)),
        )

    def _changes(self, spans: list[SpanRow], events: list[Event], preempted: Collection[int]) -> _Changes:
        changes: _Changes = []
        ousted = {s.run for s in spans if s.phase == "draining"} - {s.run for s in spans if s.from_version in preempted}
        for span in spans:
            if span.run in ousted and not span.held:  # It was evicted for a cause that no policy changes.
                ousted.remove(span.run)
                changes.append((self._from(span), None))
            state = state_at(events, span.from_version) if span.held or span.phase == "waiting" else None
            terms = self._terms(state) if state else None
            if not changes or terms != changes[-1][1]:
                changes.append((self._from(span), terms))
        return changes

    def _queued_runs(self, spans: list[SpanRow], preempted: Mapping[int, EvictionRow]) -> list[QueuedRun]:
        queued_runs: list[QueuedRun] = []
        lined_up = (span for span in spans if span.held or span.phase == "waiting")
        for _, group in groupby(lined_up, key=lambda span: span.run + (not span.held)):
            own = list(group)
            first, last = own[0], own[-1]
            queue = last.queue or self._setup.queue_of(last.namespace, last.local_queue) or ""
            queued_run = QueuedRun(first.uid, queue, self._from(first))
            queued_run.uses = [(self._from(span), unpack(span.held)) for span in own if span.held]
            queued_run.started = queued_run.uses[0][0] if queued_run.uses else None
            queued_run.ended = None if last.to_version == FOREVER else self._to(last)
            for span in own:
                if row := preempted.get(span.from_version):
                    reason = row.preemption_reason or row.reason
                    self.preemptions.append(PreemptedRun(self._from(span), queued_run, row.preemptor_uid, reason))
                    queued_run.stopped = None if row.outcome == "erased" else self._from(span)
            queued_runs.append(queued_run)
        return queued_runs

    def _terms(self, state: WorkloadState) -> JobSpec:
        """The size is that of all its pods, since a replay lets them finish in its own time."""
        computed = {} if state.reclaimed.counts else state.computed.totals
        if (key := json.encode((state.size, computed))) not in self._parts:
            self._parts[key] = pod_set_requests(state.size, {}, computed, self._setup.options)
        return JobSpec(state.terms.local_queue, state.priority, self._parts[key], state.terms.allowed_flavors)

    def _stages(self, spans: list[SpanRow], events: list[Event]) -> Iterator[tuple[float, dict[str, int]]]:
        reclaimed = {e.resource_version: e.fact.counts for e in events if isinstance(e.fact, PodsReclaimed)}
        worked = 0.0
        for span in spans if reclaimed else ():
            if span.from_version in reclaimed:
                yield worked, reclaimed[span.from_version]
            worked += self._to(span) - self._from(span) if span.held and span.phase != "draining" else 0

    def _from(self, span: SpanRow) -> float:
        return self._moment(span.from_time, span.from_version)

    def _to(self, span: SpanRow) -> float:
        return self._moment(span.to_time, span.to_version)
