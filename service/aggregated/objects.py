"""A tenant's explanations as Kubernetes objects, lists and tables. They hold nothing but what those answers do."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from ...explain.answers.explanations import TenantExplanation
from ...explain.formats import duration, plain
from ...explain.render.text import WIDTH, as_text
from ...explain.wording import say
from . import API_VERSION, KIND

Document = dict[str, object]
Included = Literal["None", "Metadata", "Object"]  # what each row of a table has of its object
_META = "meta.k8s.io/v1"


class Named(NamedTuple):
    """`name` is the one that was asked for, which may be a pod's, or an eviction's id."""

    name: str
    answer: TenantExplanation
    now: float

    @property
    def created(self) -> datetime | None:
        return self.answer.history[0].since if self.answer.history else self.answer.since


@dataclass(frozen=True)
class _Column:
    name: str
    description: str
    cell: Callable[[Named], str | int]
    type: str = "string"
    priority: int = 0  # Above 0, it shows only with `-o wide`.


def _age(job: Named) -> str:
    return duration(max(0, job.now - job.created.timestamp())).replace(" ", "") if job.created else "<unknown>"


def _stops(job: Named) -> int:
    return sum(cause.count for cause in job.answer.causes)


_COLUMNS = (
    _Column("Name", "The job's name.", lambda job: job.name),
    _Column("State", "Where the job stands.", lambda job: say("story.outcome", job.answer)),
    _Column("Stops", "How often it was preempted, evicted or disrupted.", _stops, "integer"),
    _Column("Lost", "The most work that those stops cost.", lambda job: say("table.lost", job.answer)),
    _Column("Age", "How long ago its workload was created.", _age),
    _Column("Kind", "The job's kind.", lambda job: job.answer.workload.job_kind or "<none>", priority=1),
    _Column("Queue", "The scheduler's queue.", lambda job: job.answer.workload.queue or "<none>", priority=1),
    _Column("Why", "Why it waits, or was stopped.", lambda job: say("table.why", job.answer)),
    _Column("What to do", "The one thing to do next.", lambda job: job.answer.next_step, priority=1),
)


def as_object(job: Named) -> Document:
    """kubectl sorts the keys. So plain words stand both at the top, and at the end, where a terminal stops."""
    paragraphs = job.answer.summary, f"What to do: {job.answer.next_step}"
    wrapped = (textwrap.fill(text, WIDTH - 2, break_long_words=False, break_on_hyphens=False) for text in paragraphs)
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": _metadata(job),
        "answer": "\n\n".join(wrapped) + "\n",
        "details": job.answer.model_dump(mode="json"),
        "text": as_text(job.answer) + "\n",
    }


def as_list(jobs: Sequence[Named], metadata: Document) -> Document:
    return {"apiVersion": API_VERSION, "kind": f"{KIND}List", "metadata": metadata, "items": list(map(as_object, jobs))}


def as_table(jobs: Sequence[Named], metadata: Document, included: Included) -> Document:
    columns = [
        {
            "name": column.name,
            "type": column.type,
            "format": "name" if column.name == "Name" else "",
            "description": column.description,
            "priority": column.priority,
        }
        for column in _COLUMNS
    ]
    rows = [_row(job, included) for job in jobs]
    return {"apiVersion": _META, "kind": "Table", "metadata": metadata, "columnDefinitions": columns, "rows": rows}


def _row(job: Named, included: Included) -> Document:
    cells = (column.cell(job) for column in _COLUMNS)
    row: Document = {"cells": [plain(cell) if isinstance(cell, str) else cell for cell in cells]}
    if included == "Metadata":
        row["object"] = {"apiVersion": _META, "kind": "PartialObjectMetadata", "metadata": _metadata(job)}
    elif included == "Object":
        row["object"] = as_object(job)
    return row


def _metadata(job: Named) -> Document:
    """It has no UID: that of the workload would make two objects of one."""
    created = job.created and f"{job.created:%Y-%m-%dT%H:%M:%SZ}"
    return {"name": job.name, "namespace": job.answer.namespace, "creationTimestamp": created}
