"""Finds the workload that someone means. A tenant's search never leaves its namespace."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ..events.errors import NotFound, QueuewhyError
from ..events.times import to_datetime
from ..projector.cluster.history import RecordedObject
from ..projector.history import History
from ..projector.rows import WorkloadRow
from ..projector.tenancy import Tenancy
from .formats import listing, moment
from .names import Names
from .references import namespace_in, readings
from .viewer import Viewer
from .wording import served

WORKLOAD_COMMAND = "kubectl get workloads -n NAMESPACE -o yaml"
_LONGEST_NAME = 253
_MOST_HINTS = 3
Viewers = Sequence[Viewer[History]]  # one for each scheduler and cluster


class UnknownName(NotFound):
    def __init__(self, message: str, similar: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.similar = similar


class AmbiguousName(QueuewhyError):
    """Jobs of several namespaces have the name."""


class Match(NamedTuple):
    history: History
    row: WorkloadRow
    is_whole: bool = False  # The name is that of all the workloads that have one story with it.
    is_guess: bool = False  # The name is only like those of the job's pods.


class Unqueued(NamedTuple):
    """A Job or a pod for which no workload was recorded."""

    history: History
    member: RecordedObject


def find(viewers: Viewers, name: str) -> Match:
    """Gives the latest of the workloads that have had the name."""
    matches = matches_of(viewers, name)
    if not matches:
        raise _unknown(viewers, name)
    _refuse_ambiguity(name, {match.row.namespace for match in matches})
    return max(reversed(matches), key=lambda match: match.row.created or 0)


def find_unqueued(viewers: Viewers, name: str, searching: Viewers) -> Unqueued | None:
    """Only some of the viewers are `searching` for one, but any of them may know the name as a workload's.

    That counts instead, unless it has ended and is older than the Job or pod.
    """
    unqueued = [
        Unqueued(names.history, member)
        for viewer in searching
        for names in _searches(viewer, name)
        for member in names.members()[-1:]
        if not names.workloads_of(member)
    ]
    latest = max(unqueued, key=lambda candidate: candidate.member.row.from_time, default=None)
    if latest is None:
        return None
    rows = [match.row for match in matches_of(viewers, name) if not match.is_guess]
    if any(not row.has_ended or row.known_since >= latest.member.row.from_time for row in rows):
        return None
    _refuse_ambiguity(name, {candidate.member.row.namespace for candidate in unqueued})
    return latest


def clusters_with(viewers: Viewers, name: str) -> set[str]:
    return {match.history.cluster for match in matches_of(viewers, name)}


def only_workload(viewer: Viewer[History]) -> Match:
    """Gives the workload of an input that holds just one job, so that it need not be named."""
    rows = viewer.history.workloads.all(viewer.tenancy)
    if not rows:
        where = "" if viewer.namespace is None else f" of the namespace {viewer.namespace!r}"
        raise NotFound(f"The input holds no Workload{where}. `{WORKLOAD_COMMAND}` prints them.")
    if len(set(map(viewer.history.story_of, rows))) > 1:
        names = listing(dict.fromkeys(row.job or row.name for row in rows), last="or")
        raise QueuewhyError(f"The input holds {len(rows):,} Workloads. Name one of them: {names}.")
    return Match(viewer.history, rows[-1], is_whole=True)


def matches_of(viewers: Viewers, text: str) -> list[Match]:
    """`text` is a name in any form, a UID, or an eviction's id."""
    return [match for viewer in viewers for match in _known(viewer, text)] or [
        Match(names.history, row, is_whole=True, is_guess=True)
        for viewer in viewers
        for names in _searches(viewer, text)
        for row in names.guessed()
    ]


def _known(viewer: Viewer[History], text: str) -> list[Match]:
    for names in _searches(viewer, text):
        if rows := names.known():
            return [Match(viewer.history, row, _is_whole(names.reference.name, row)) for row in rows]
    return []


def _is_whole(name: str, row: WorkloadRow) -> bool:
    """An elastic job's pods outlive its slices, so a pod's name stands for the job there."""
    if name in (row.name, row.uid):
        return False
    if row.job_kind == "Pod":
        return name not in (row.job, row.job_uid)
    return bool(row.role) or name in (row.job, row.job_uid)


def _searches(viewer: Viewer[History], text: str) -> Iterator[Names]:
    for reference in readings(text):
        if viewer.tenancy is None:
            yield Names(viewer.history, Tenancy(reference.namespace) if reference.namespace else None, reference)
        elif reference.namespace in ("", viewer.namespace):
            yield Names(viewer.history, viewer.tenancy, reference)


def _refuse_ambiguity(name: str, namespaces: set[str]) -> None:
    if len(namespaces) > 1:
        raise AmbiguousName(f"{name!r} is a name in {listing(sorted(namespaces))}. Choose one with -n.")


def _unknown(viewers: Viewers, reference: str) -> UnknownName:
    name = reference.rpartition("/")[2].lower()
    jobs = sorted({job for viewer in viewers for job in viewer.history.workloads.job_names(viewer.tenancy)})
    containing = [job for job in jobs if name and name in job]
    similar = containing[:_MOST_HINTS] or get_close_matches(name[:_LONGEST_NAME], jobs, _MOST_HINTS, cutoff=0.7)
    namespace = viewers[0].namespace
    where = "" if namespace is None else f" in the namespace {namespace!r}"
    hint = f" Did you mean {listing(similar, last='or')}?" if similar else ""
    if namespace is not None and namespace_in(reference) not in (None, namespace) and not served():
        hint += " If the name begins with another namespace, give that one with -n."
    if pruned_before := max(viewer.history.pruned_before for viewer in viewers):
        hint += f" Those that had ended before {moment(to_datetime(pruned_before))} were pruned."
    return UnknownName(f"No job or Workload named {reference[:_LONGEST_NAME]!r} was recorded{where}.{hint}", similar)
