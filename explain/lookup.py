"""Finds the workload that someone means. A tenant's search never leaves its namespace."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from ..events.errors import NotFound, QueuewhyError
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .formats import listing, moment

WORKLOAD_COMMAND = "kubectl get workloads -n NAMESPACE -o yaml"
_WORKLOAD_KINDS = ("workload", "kwl", "wl", "podgroup", "pg")
_JOB_KIND_ALIASES = {"vcjob": "job", "vj": "job"}
_LONGEST_NAME = 253
_MOST_HINTS = 3


class Match(NamedTuple):
    history: History
    row: WorkloadRow


def find(histories: list[History], name: str, namespace: str | None) -> Match:
    """Gives the latest of the workloads that have had the name."""
    matches = [Match(history, row) for history in histories for row in _rows_named(history, name, namespace)]
    if not matches:
        raise NotFound(_not_found(histories, name, namespace))
    namespaces = sorted({match.row.namespace for match in matches})
    if len(namespaces) > 1:
        raise QueuewhyError(f"{name!r} is a name in {listing(namespaces)}. Choose one with -n.")
    return max(reversed(matches), key=lambda match: match.row.created or 0)


def clusters_with(histories: list[History], name: str, namespace: str | None) -> set[str]:
    return {history.cluster for history in histories if _rows_named(history, name, namespace)}


def only_workload(history: History, namespace: str | None) -> Match:
    """Gives the workload of an input that holds just one, so that it need not be named."""
    rows = history.workloads("coalesce(?, namespace) = namespace", namespace)
    if not rows:
        where = "" if namespace is None else f" of the namespace {namespace!r}"
        raise NotFound(f"The input holds no Workload{where}. `{WORKLOAD_COMMAND}` prints them.")
    if len(rows) > 1:
        names = listing((row.job or row.name for row in rows), last="or")
        raise QueuewhyError(f"The input holds {len(rows):,} Workloads. Name one of them: {names}.")
    return Match(history, rows[0])


def _rows_named(history: History, reference: str, namespace: str | None) -> list[WorkloadRow]:
    """`reference` is a name, KIND/NAME as kubectl takes it, a UID, or an eviction's id."""
    prefix, _, name = reference.rpartition("/")
    kind = _singular(prefix.partition(".")[0])
    scope, scope_values = ("1", ()) if namespace is None else ("namespace = ?", (namespace,))
    by_eviction = "uid IN (SELECT uid FROM model_evictions WHERE stream = ?1 AND id = ?)"
    searches = ["uid = ?", "job = ?", "name = ?", "job_uid = ?", by_eviction]
    if kind:
        searches = ["name = ?"] if kind in _WORKLOAD_KINDS else ["job = ?"]
    for search in searches:
        rows = history.workloads(f"{scope} AND {search}", *scope_values, name)
        if kind and kind not in _WORKLOAD_KINDS:
            rows = [row for row in rows if _singular(row.job_kind or "") == _JOB_KIND_ALIASES.get(kind, kind)]
        if rows:
            return rows
    by_pod = "uid IN (SELECT group_uid FROM model_pods WHERE stream = ?1 AND (name = ? OR uid = ?))"
    if kind in ("", "pod") and (rows := history.workloads(f"{scope} AND {by_pod}", *scope_values, name, name)):
        return rows
    # An Event names only the Workload, which Kueue calls KIND-JOB-HASH.
    pattern = re.compile(rf"{re.escape(kind) or '[a-z]+'}-{re.escape(name)}-[0-9a-f]{{5}}")
    without_job = history.workloads(f"{scope} AND job IS NULL", *scope_values)
    return [row for row in without_job if pattern.fullmatch(row.name)]


def _singular(kind: str) -> str:
    return kind.lower().removesuffix("s")


def _not_found(histories: list[History], reference: str, namespace: str | None) -> str:
    name = reference.rpartition("/")[2]
    jobs = sorted({job for history in histories for job in history.job_names(namespace)})
    containing = [job for job in jobs if name and name in job]
    similar = containing[:_MOST_HINTS] or get_close_matches(name[:_LONGEST_NAME], jobs, _MOST_HINTS, cutoff=0.7)
    where = "" if namespace is None else f" in the namespace {namespace!r}"
    hint = f" Did you mean {listing(similar, last='or')}?" if similar else ""
    if pruned_before := max(history.pruned_before for history in histories):
        hint += f" Those that had ended before {moment(to_datetime(pruned_before))} were pruned."
    return f"No job or Workload named {reference[:_LONGEST_NAME]!r} was recorded{where}.{hint}"
