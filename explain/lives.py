"""What is said of any scheduler's workload: who it is, where it stands, and where it has stood."""

from itertools import groupby
from typing import Any

from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import FOREVER, Phase, SpanRow, WorkloadRow
from .amounts import maybe_time
from .answers.explanations import Namesake, Stretch, WorkloadState
from .viewer import as_workload

_MOST_NAMESAKES = 10


def public_state(phase: Phase) -> WorkloadState:
    return "pending" if phase == "waiting" or phase == "held" else phase


def life_fields(history: History, row: WorkloadRow, told_with: list[WorkloadRow] | None = None) -> dict[str, Any]:
    """The answer may cover the earlier workloads of the same job too."""
    lives = told_with or [row]
    return {
        "cluster": history.cluster,
        "scheduler": history.stream.scheduler,
        "workload": as_workload(row, history.queue_of(row)),
        "state": public_state(row.phase),
        "since": maybe_time(row.since),
        "as_of": maybe_time(history.now or None),
        "history": [stretch for each in lives for stretch in _stretches(history.spans_of(each.uid))],
        "namesakes": _namesakes(history, row, lives),
    }


def _stretches(spans: list[SpanRow]) -> list[Stretch]:
    alike = [list(run) for _, run in groupby(spans, key=lambda span: (public_state(span.phase), span.run))]
    return [
        Stretch(
            state=public_state(run[0].phase),
            since=to_datetime(run[0].from_time),
            until=None if run[-1].to_version == FOREVER else to_datetime(run[-1].to_time),
        )
        for run in alike
    ]


def _namesakes(history: History, row: WorkloadRow, lives: list[WorkloadRow]) -> list[Namesake]:
    same = history.workloads(
        f"namespace = ? AND {'job' if row.job else 'name'} = ?", row.namespace, row.job or row.name
    )
    return [
        Namesake(
            workload=as_workload(each, history.queue_of(each)),
            created=maybe_time(each.created),
            state=public_state(each.phase),
            same_job=bool(row.job_uid) and each.job_uid == row.job_uid,
            evictions=len(history.evictions("uid = ?", each.uid)),
        )
        for each in [each for each in same if each not in lives][-_MOST_NAMESAKES:]
    ]
