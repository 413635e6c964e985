"""Tells when a Workload's phase says little of its job: the job is gone, or it runs in another cluster."""

import re

from ...events.facts.kueue.state import WorkloadState
from ...projector.kueue.history import KueueHistory
from ...projector.rows import WorkloadRow
from ...rules.kueue.workloads import counts_against_quota, use_of
from ..amounts import amounts
from .answers.standing import AdmittedPods, Leftover, Worker

_STUCK_SECONDS = 300  # Kueue removes its finalizer as soon as it has stopped the job.
# Before v0.13 only the message of MultiKueue's check names the worker cluster.
_ON_A_WORKER = re.compile(r'The workload (?:got reservation|was admitted) on "([^" ]+)"')


def leftover(state: WorkloadState, now: int) -> Leftover | None:
    if state.deleted or state.finished or not (state.deletion or state.owners.is_orphan):
        return None
    holds = amounts(use_of(state)) if counts_against_quota(state) else []
    if deletion := state.deletion:
        is_stuck = now - deletion.at >= _STUCK_SECONDS
        return Leftover(kind="deleted", finalizers=list(deletion.finalizers), holds=holds, is_stuck=is_stuck)
    return Leftover(kind="orphan", finalizers=[], holds=holds, is_stuck=True)


def worker(state: WorkloadState) -> Worker | None:
    named = (match[1] for message in state.checks.messages.values() if (match := _ON_A_WORKER.match(message)))
    cluster = state.dispatch.cluster or next(named, None)
    is_dispatched = cluster or state.dispatch.nominated or any("multikueue" in check for check in state.checks.states)
    return Worker(cluster=cluster) if is_dispatched else None


def admitted_pods(state: WorkloadState) -> AdmittedPods | None:
    """None unless it got fewer than it asked for. Pods that had finished before this run were not asked for."""
    if state.reservation is None or all(pod_set.min_count is None for pod_set in state.size.pod_sets):
        return None
    asked = {pod_set.name: pod_set.count for pod_set in state.size.pod_sets}
    given = asked | {part.name: part.count for part in state.reservation.assignments if part.count is not None}
    pods, wanted = sum(given.values()), sum(asked.values())
    return AdmittedPods(pods=pods, wanted=wanted) if pods + sum(state.reclaimed.counts.values()) < wanted else None


def finished_as(history: KueueHistory, row: WorkloadRow, state: WorkloadState | None) -> str | None:
    """Kueue also finishes the Workload of a job that is gone, whether or not the job had ended just before."""
    if state and state.finished and row.ending != "deleted":
        return state.finished.reason
    ending = history.pods.ending_of_job(row) if row.phase == "deleted" else None
    return {"succeeded": "Succeeded", "failed": "Failed"}.get(ending.kind) if ending else None


def was_deleted_running(history: KueueHistory, row: WorkloadRow) -> bool:
    """One that was gone after a gap in the recording may have finished first."""
    spans = history.spans.of(row.uid) if row.phase == "deleted" else []
    return bool(spans) and spans[-1].phase == "running" and not history.events_of(row.uid)[-1].reconstructed
