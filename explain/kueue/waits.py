"""Finds the wait that an answer explains: the present one, or the last one of a job that never ran."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ...events.facts.kueue.workloads import PreemptionAnnounced, WaitAnnounced
from ...projector.kueue.contests import Overtaking, last_overtaking
from ...projector.kueue.history import KueueHistory
from ...projector.moment import FOREVER, Moment
from ...projector.rows import WorkloadRow
from ...rules.kueue.quota.tree import ResourceNode
from ...rules.kueue.waiting.eligibility import why_not_in_line
from ...rules.kueue.waiting.reported import reported_of
from ..viewer import Viewer
from .pending_analysis import PendingAnalysis

SomeViewer = TypeVar("SomeViewer", bound=Viewer[KueueHistory])
_STARTS = "QuotaReserved", "Admitted"


class EndedWait(NamedTuple):
    since: int
    until: int
    history: KueueHistory  # as of its last moment
    analysis: PendingAnalysis


def open_queue(viewer: Viewer[KueueHistory], row: WorkloadRow) -> ResourceNode | None:
    """The workload's ClusterQueue, if the viewer may look into it."""
    history = viewer.history
    queue = history.queue_of(row)
    if queue is None or (viewer.tenancy and not history.is_open_to(queue, viewer.tenancy)):
        return None
    return history.snapshot.forest.queues.get(queue)


def overtaking(history: KueueHistory, row: WorkloadRow, queue: ResourceNode | None) -> Overtaking | None:
    waits = [span for span in history.spans.of(row.uid) if span.phase == "waiting"]
    if not waits or queue is None or queue.parent is None:
        return None
    cohort = {node.name for node in queue.root.walk() if node.is_queue}
    return last_overtaking(history, waits[-1], queue.name, cohort)


def analyse(viewer: Viewer[KueueHistory], row: WorkloadRow) -> PendingAnalysis | None:
    history = viewer.history
    state, queue = history.state_of(row.uid, history.moment.version or FOREVER), open_queue(viewer, row)
    return state and PendingAnalysis(viewer, row, state, queue, overtaking(history, row, queue))


def stated_cause(history: KueueHistory, row: WorkloadRow) -> str | None:
    """What keeps it out of line, or else what Kueue last said. To `analyse` a long line would take minutes."""
    state = history.state_of(row.uid)
    if state is None or row.phase == "running":
        return None
    setup = history.snapshot.setup
    labels = history.namespace_labels(setup, row.namespace, history.queue_of(row), history.moment)
    if out_of_line := why_not_in_line(setup, state, labels):
        return out_of_line.cause
    reported = reported_of(state)
    return reported.cause if reported.is_reported and not state.pending.is_outdated else "not-stated"


def most_hopeful(
    viewer: Viewer[KueueHistory], rows: Sequence[WorkloadRow]
) -> tuple[WorkloadRow, PendingAnalysis] | None:
    """Any one of these would start the job, so it waits for ever only if they all do."""
    analysed = [(row, analysis) for row in rows if (analysis := analyse(viewer, row))]
    hopeful = [(row, analysis) for row, analysis in analysed if analysis.diagnosis.outlook != "never"]
    return next(iter(hopeful or analysed), None)


def ended_wait(viewer: Viewer[KueueHistory], row: WorkloadRow, of_job: Sequence[WorkloadRow]) -> EndedWait | None:
    """The last wait of a workload that has left the line. None unless its job is known never to have run."""
    history = viewer.history
    if row.phase in ("waiting", "reserved") or any(_may_have_run(history, other) for other in of_job):
        return None
    waits = [span for span in history.spans.of(row.uid) if span.phase in ("waiting", "reserved")]
    if not waits:
        return None
    last = waits[-1]
    waiting = row._replace(phase=last.phase, local_queue=last.local_queue)
    if last.to_version > last.from_version:
        history = history.as_of(Moment.after(last.to_version - 1, last.to_time))
        analysis = analyse(looking_at(viewer, history), waiting)
    else:
        analysis = _as_reported(viewer, waiting)
    return analysis and EndedWait(waits[0].from_time, last.to_time, history, analysis)


def looking_at(viewer: SomeViewer, history: KueueHistory) -> SomeViewer:
    return replace(viewer, history=history)


def announced_waits(history: KueueHistory, row: WorkloadRow) -> list[WaitAnnounced]:
    """Of a workload that only Events show, the attempts that failed since it last got quota or was preempted."""
    waits: list[WaitAnnounced] = []
    for announced in history.announcements_of(row.uid) if row.created is None else ():
        match announced:
            case WaitAnnounced(namespace=row.namespace) if announced.reason not in _STARTS:
                waits.append(announced)
            case WaitAnnounced(namespace=row.namespace) | PreemptionAnnounced(posted_in=row.namespace):
                waits.clear()
            case _:  # Another namespace wrote it.
                pass
    return waits


def _as_reported(viewer: Viewer[KueueHistory], row: WorkloadRow) -> PendingAnalysis | None:
    """A list shows nothing of the cluster at the end of a wait, but it still has Kueue's last message."""
    state = viewer.history.state_of(row.uid)
    analysis = state and PendingAnalysis(viewer, row, state, None, None)
    return analysis if analysis and analysis.diagnosis.is_reported else None


def _may_have_run(history: KueueHistory, row: WorkloadRow) -> bool:
    if row.unseen_evictions or history.evictions.of(row.uid):
        return True
    state = history.state_of(row.uid)
    if state is None or state.admitted or (state.finished and state.finished.reason == "Succeeded"):
        return True
    return any(span.phase in ("running", "draining", "unknown") for span in history.spans.of(row.uid))
