"""Finds the workload that someone means. A tenant's search never leaves its namespace."""

import re
from difflib import get_close_matches

from ..events.errors import NotFound, QueuewhyError
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rows import WorkloadRow
from .formats import listing, moment

WORKLOAD_COMMAND = "kubectl get workloads -n NAMESPACE -o yaml"
_WORKLOAD_KINDS = ("workload", "kwl", "wl", "podgroup", "pg")
_SHORT = {"vcjob": "job", "vj": "job"}
Found = tuple[History, WorkloadRow]


def find(histories: list[History], name: str, namespace: str | None) -> Found:
    """Of several that have had the name, the latest."""
    found = [(history, row) for history in histories for row in _matches(history, name, namespace)]
    if not found:
        raise NotFound(_not_found(histories, name, namespace))
    if len(namespaces := sorted({row.namespace for _, row in found})) > 1:
        raise QueuewhyError(f"{name!r} is a name in {listing(namespaces)}. Choose one with -n.")
    return max(reversed(found), key=lambda each: each[1].created or 0)


def clusters_with(histories: list[History], name: str, namespace: str | None) -> set[str]:
    return {history.cluster for history in histories if _matches(history, name, namespace)}


def only_workload(history: History, namespace: str | None) -> Found:
    rows = history.workloads("coalesce(?, namespace) = namespace", namespace)
    if not rows:
        where = "" if namespace is None else f" of the namespace {namespace!r}"
        raise NotFound(f"The input holds no Workload{where}. `{WORKLOAD_COMMAND}` prints them.")
    if len(rows) > 1:
        names = listing((row.job or row.name for row in rows), last="or")
        raise QueuewhyError(f"The input holds {len(rows):,} Workloads. Name one of them: {names}.")
    return history, rows[0]


def _matches(history: History, text: str, namespace: str | None) -> list[WorkloadRow]:
    prefix, _, name = text.rpartition("/")
    kind = prefix.lower().partition(".")[0].removesuffix("s")
    scope, scoped = ("1", ()) if namespace is None else ("namespace = ?", (namespace,))
    by_eviction = "uid IN (SELECT uid FROM model_evictions WHERE stream = ?1 AND id = ?)"
    searches = ["uid = ?", "job = ?", "name = ?", "job_uid = ?", by_eviction]
    if kind:
        searches = ["name = ?"] if kind in _WORKLOAD_KINDS else ["job = ?"]
    for search in searches:
        rows = history.workloads(f"{scope} AND {search}", *scoped, name)
        if kind and kind not in _WORKLOAD_KINDS:
            rows = [row for row in rows if (row.job_kind or "").lower().removesuffix("s") == _SHORT.get(kind, kind)]
        if rows:
            return rows
    by_pod = "uid IN (SELECT group_uid FROM model_pods WHERE stream = ?1 AND (name = ? OR uid = ?))"
    if kind in ("", "pod") and (rows := history.workloads(f"{scope} AND {by_pod}", *scoped, name, name)):
        return rows
    # An Event names only the Workload, which Kueue calls KIND-JOB-HASH.
    pattern = re.compile(rf"{re.escape(kind) or '[a-z]+'}-{re.escape(name)}-[0-9a-f]{{5}}")
    return [row for row in history.workloads(f"{scope} AND job IS NULL", *scoped) if pattern.fullmatch(row.name)]


def _not_found(histories: list[History], text: str, namespace: str | None) -> str:
    name = text.rpartition("/")[2]
    known = sorted({each for history in histories for each in history.job_names(namespace)})
    near = [each for each in known if name and name in each][:3] or get_close_matches(name[:253], known, 3, 0.7)
    where = "" if namespace is None else f" in the namespace {namespace!r}"
    hint = f" Did you mean {listing(near, last='or')}?" if near else ""
    if pruned := max(history.pruned_before for history in histories):
        hint += f" Those that had ended before {moment(to_datetime(pruned))} were pruned."
    return f"No job or Workload named {text[:253]!r} was recorded{where}.{hint}"
