"""Chooses, among the Workloads of one job, those that show where it stands."""

from collections.abc import Sequence
from typing import NamedTuple

from ...events.facts.kueue.state import WorkloadState
from ...projector.kueue.history import KueueHistory
from ...projector.rows import Phase, WorkloadRow
from ..amounts import totals
from ..explanation_fields import public_state
from ..viewer import Viewer
from .answers.standing import PartOf, ScaleUp, Size, Variant

WAITS = "waiting", "held", "reserved"
# Someone who asks about a whole Deployment wants to know what is wrong with it, so the last of these goes first.
_BY_INTEREST: tuple[Phase, ...] = "unknown", "running", "draining", "reserved", "held", "waiting"


class Focus(NamedTuple):
    """For most jobs, one Workload has all these parts."""

    row: WorkloadRow  # the one that the answer is about
    covered: Sequence[WorkloadRow]  # those whose evictions it tells
    waiting: Sequence[WorkloadRow]  # those that stand in line for it. Any one of them would start it.
    holder: WorkloadRow  # the one that holds its quota, if any does


def on_workload(viewer: Viewer[KueueHistory], row: WorkloadRow) -> Focus:
    """A parent only mirrors its variants, so it has no story without them."""
    if row.role == "parent":
        return _on_parent(row, _whole_story(viewer, row))
    return Focus(row, [row], [row] if row.phase in WAITS else [], row)


def on_story(history: KueueHistory, rows: list[WorkloadRow]) -> Focus:
    alive = [row for row in rows if not row.has_ended and not is_pod_deleted(history, row)]
    leading = [row for row in alive if row.role != "variant"] or alive
    running = [row for row in leading if row.role == "slice" and row.phase == "running"]
    if running:
        growing = [row for row in leading if row.phase in WAITS]
        return Focus(running[-1], rows, growing[-1:], running[-1])

    def interest(row: WorkloadRow) -> tuple[int, int]:
        last_eviction = max((eviction.version for eviction in history.evictions.of(row.uid)), default=0)
        return _BY_INTEREST.index(row.phase), last_eviction

    latest = ([row for row in rows if row.role != "variant"] or rows)[-1]
    row = max(reversed(leading), key=interest, default=latest)
    if row.role == "parent":
        return _on_parent(row, rows)
    return Focus(row, rows, [row] if row.phase in WAITS else [], row)


def in_line_for(focus: Focus) -> WorkloadRow:
    """The Workload that stood in line for a job. A parent never does."""
    return next(iter(_variants_of(focus.row, focus.covered)), focus.row)


def is_pod_deleted(history: KueueHistory, row: WorkloadRow) -> bool:
    """Kueue cannot suspend a pod that it has let run, so it deletes it, whatever the Workload then reports.

    See `Stop` in pkg/controller/jobs/pod/pod_controller.go.
    """
    evictions = history.evictions.of(row.uid) if row.job_kind == "Pod" else []
    return any(
        eviction.was_admitted or (eviction.was_admitted is None and eviction.reserved_again_at is None)
        for eviction in evictions
        if eviction.outcome != "erased"
    )


def part_of(viewer: Viewer[KueueHistory], focus: Focus) -> PartOf | None:
    history, row = viewer.history, focus.row
    story = history.story_of(row)
    if story.kind == "Workload" or row.role == "slice" or (row.role and story.name == row.job):
        return None
    members = focus.covered if focus.covered[1:] else _whole_story(viewer, row)
    phases = [member.phase for member in members if not is_pod_deleted(history, member)]
    return PartOf(
        kind=story.kind,
        name=story.name,
        is_inferred=row.job_kind == "Pod" and history.cluster_objects.identity_of(row.job_uid or "") is None,
        running=phases.count("running"),
        waiting=sum(phase in WAITS for phase in phases),
        other_evictions=sum(len(history.evictions.of(other.uid)) for other in members if other not in focus.covered),
    )


def scale_up(history: KueueHistory, focus: Focus) -> ScaleUp | None:
    if focus.row.role != "slice" or focus.row.phase != "running" or not focus.waiting:
        return None
    running, wanted = history.state_of(focus.row.uid), history.state_of(focus.waiting[0].uid)
    return ScaleUp(running=_size(running), wanted=_size(wanted)) if running and wanted else None


def variants(history: KueueHistory, focus: Focus, explained: WorkloadRow | None) -> list[Variant]:
    """Those that are in play. `explained` is the one whose wait the answer gives."""
    in_play = [row for row in _variants_of(focus.row, focus.covered) if not row.has_ended and row.phase != "held"]
    states = ((row, history.state_of(row.uid)) for row in in_play)
    return [
        Variant(flavors=list(state.terms.allowed_flavors), state=public_state(row.phase), is_explained=row == explained)
        for row, state in states
        if state
    ]


def _on_parent(parent: WorkloadRow, rows: list[WorkloadRow]) -> Focus:
    own = _variants_of(parent, rows)
    holder = next((row for row in own if row.phase in ("running", "reserved")), parent)
    if parent.phase not in WAITS:
        return Focus(parent, rows, [], holder)
    if holder.phase == "running":  # The parent shows that a moment later.
        return Focus(parent._replace(phase="running", since=holder.since), rows, [], holder)
    in_line = [row for row in own if row.phase == "reserved"] or [row for row in own if row.phase == "waiting"]
    return Focus(parent, rows, in_line or [parent], holder)


def _variants_of(parent: WorkloadRow, rows: Sequence[WorkloadRow]) -> list[WorkloadRow]:
    return [row for row in rows if parent.role == "parent" and row.role == "variant"]


def _whole_story(viewer: Viewer[KueueHistory], row: WorkloadRow) -> list[WorkloadRow]:
    history = viewer.history
    return history.workloads_in(history.story_of(row), viewer.tenancy) or [row]


def _size(state: WorkloadState) -> Size:
    requests: dict[str, int] = {}
    for pod_set in state.size.pod_sets:
        for resource, amount in pod_set.requests.items():
            requests[resource] = requests.get(resource, 0) + amount * pod_set.count
    return Size(pods=sum(pod_set.count for pod_set in state.size.pod_sets), requests=totals(requests))
