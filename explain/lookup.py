"""Finds the workload that someone means. A tenant's search never leaves its namespace."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ..events.errors import NotFound, QueuewhyError
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .formats import listing, moment
from .viewer import Viewer

WORKLOAD_COMMAND = "kubectl get workloads -n NAMESPACE -o yaml"
_LONGEST_NAME = 253
_MOST_HINTS = 3
Viewers = Sequence[Viewer[History]]  # one for each scheduler and cluster


class Match(NamedTuple):
    history: History
    row: WorkloadRow


def find(viewers: Viewers, name: str) -> Match:
    """Gives the latest of the workloads that have had the name."""
    matches = [Match(viewer.history, row) for viewer in viewers for row in _rows_named(viewer, name)]
    if not matches:
        raise NotFound(_not_found(viewers, name))
    namespaces = sorted({match.row.namespace for match in matches})
    if len(namespaces) > 1:
        raise QueuewhyError(f"{name!r} is a name in {listing(namespaces)}. Choose one with -n.")
    return max(reversed(matches), key=lambda match: match.row.created or 0)


def clusters_with(viewers: Viewers, name: str) -> set[str]:
    return {viewer.history.cluster for viewer in viewers if _rows_named(viewer, name)}


def only_workload(viewer: Viewer[History]) -> Match:
    """Gives the workload of an input that holds just one, so that it need not be named."""
    rows = viewer.history.workloads.all(viewer.tenancy)
    if not rows:
        where = "" if viewer.namespace is None else f" of the namespace {viewer.namespace!r}"
        raise NotFound(f"The input holds no Workload{where}. `{WORKLOAD_COMMAND}` prints them.")
    if len(rows) > 1:
        names = listing((row.job or row.name for row in rows), last="or")
        raise QueuewhyError(f"The input holds {len(rows):,} Workloads. Name one of them: {names}.")
    return Match(viewer.history, rows[0])


def _rows_named(viewer: Viewer[History], reference: str) -> list[WorkloadRow]:
    """`reference` is a UID, a name, KIND/NAME as kubectl takes it, or an eviction's id."""
    history, tenancy = viewer.history, viewer.tenancy
    prefix, _, name = reference.rpartition("/")
    kind = _singular(prefix.partition(".")[0])
    return (
        history.workloads.named(tenancy, "uid", reference)
        or (_of_kind(viewer, kind, name) if kind else _of_any_kind(viewer, name))
        or (history.workloads_of_pod(tenancy, name) if kind in ("", "pod") else [])
        or _known_only_from_an_event(viewer, kind, name)
    )


def _of_any_kind(viewer: Viewer[History], name: str) -> list[WorkloadRow]:
    workloads, tenancy = viewer.history.workloads, viewer.tenancy
    return (
        workloads.named(tenancy, "job", name)
        or workloads.named(tenancy, "name", name)
        or workloads.named(tenancy, "job_uid", name)
        or workloads.evicted_as(tenancy, name)
    )


def _of_kind(viewer: Viewer[History], kind: str, name: str) -> list[WorkloadRow]:
    history = viewer.history
    if kind in ("workload", history.workload_kind.lower(), *history.workload_aliases):
        return history.workloads.named(viewer.tenancy, "name", name)
    job_kind = history.job_aliases.get(kind, kind)
    of_jobs = history.workloads.named(viewer.tenancy, "job", name)
    return [row for row in of_jobs if _singular(row.job_kind or "") == job_kind]


def _known_only_from_an_event(viewer: Viewer[History], kind: str, job: str) -> list[WorkloadRow]:
    """An Event names only the workload, which is usually called KIND-JOB-HASH."""
    pattern = re.compile(rf"{re.escape(kind) or '[a-z]+'}-{re.escape(job)}-[0-9a-f]{{5}}")
    return [row for row in viewer.history.workloads.without_job(viewer.tenancy) if pattern.fullmatch(row.name)]


def _singular(kind: str) -> str:
    return kind.lower().removesuffix("s")


def _not_found(viewers: Viewers, reference: str) -> str:
    name = reference.rpartition("/")[2]
    jobs = sorted({job for viewer in viewers for job in viewer.history.workloads.job_names(viewer.tenancy)})
    containing = [job for job in jobs if name and name in job]
    similar = containing[:_MOST_HINTS] or get_close_matches(name[:_LONGEST_NAME], jobs, _MOST_HINTS, cutoff=0.7)
    namespace = viewers[0].namespace
    where = "" if namespace is None else f" in the namespace {namespace!r}"
    hint = f" Did you mean {listing(similar, last='or')}?" if similar else ""
    if pruned_before := max(viewer.history.pruned_before for viewer in viewers):
        hint += f" Those that had ended before {moment(to_datetime(pruned_before))} were pruned."
    return f"No job or Workload named {reference[:_LONGEST_NAME]!r} was recorded{where}.{hint}"
