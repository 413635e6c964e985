"""Answers `why` as it would have been answered at a past moment."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from sqlite_utils import Database

from ..events.cuts import ends_undated
from ..events.errors import NotFound
from ..events.times import to_datetime
from ..projector.history import History
from ..projector.rewinding import cuts_at, rewound
from .answers.base import Note
from .explainer import Explainer
from .lookup import UnknownName, find, find_unqueued, only_workload
from .notes import note, with_notes
from .sharing import SHARED
from .subjects import SomeExplanation, Subject, look_up
from .viewer import Viewer
from .wording import say

SomeViewer = TypeVar("SomeViewer", bound=Viewer[History])


def explain_at(
    db: Database,
    time: int | None,
    explainers: Sequence[Explainer[History]],
    viewers: Sequence[SomeViewer],
    name: str | None,
    explain: Callable[[Subject, SomeViewer], SomeExplanation],
) -> SomeExplanation:
    """The explainers and their viewers are those of the present. With no time, so is the answer."""
    if time is None:
        subject = look_up(explainers, viewers, name)
        return explain(subject, viewers[explainers.index(subject.explainer)])
    name = name or only_workload(viewers[-1]).row.uid
    histories = [explainer.history for explainer in explainers]
    _refuse_unrecorded(histories, time)
    cuts = cuts_at(db, {history.cluster for history in histories}, time)
    missed = [history.stream for history in histories if _missed_workloads(history, cuts, time)]
    with rewound(db, cuts, time) as past, SHARED.apart():
        then = [_explainer_at(explainer, past, time, cuts) for explainer in explainers]
        viewers_then = [_viewer_of(viewer, explainer.history) for viewer, explainer in zip(viewers, then, strict=True)]
        try:
            subject = look_up(then, viewers_then, name)
        except UnknownName:
            pass
        else:
            history = subject.explainer.history
            answer = explain(subject, viewers_then[then.index(subject.explainer)])
            answer = answer.model_copy(update={"at": to_datetime(time)})
            notes = [note("listed-later")] if history.stream in missed else []
            if (last_watched := history.gaps.unwatched_since(time)) is not None:
                notes.append(note("within-gap", to_datetime(time), to_datetime(last_watched)))
            return with_notes(answer, notes + _notes(past, history, answer.workload.uid, cuts, time))
    raise _not_yet(explainers, viewers, name, time)


def _refuse_unrecorded(histories: list[History], time: int) -> None:
    first = min((history.extent[0] for history in histories if history.extent), default=0)
    if time < first:
        macro = "past.pruned" if any(history.pruned_before == first for history in histories) else "past.too_early"
        raise NotFound(say(macro, to_datetime(time), to_datetime(first)))


def _missed_workloads(history: History, cuts: dict[str, int], time: int) -> bool:
    return history.cluster in cuts and history.workloads.any_listed_later(cuts[history.cluster], time)


def _explainer_at(present: Explainer[History], db: Database, time: int, cuts: dict[str, int]) -> Explainer[History]:
    history = present.history
    is_covered = history.cluster in cuts or time <= history.now
    return type(present)(db, history.stream, time if is_covered else history.watched_until)


def _viewer_of(present: SomeViewer, history: History) -> SomeViewer:
    """A tenant stays the namespace that has the name now, so the past shows it nothing of an earlier one."""
    tenancy = present.tenancy
    if tenancy and tenancy.uid:
        then = history.cluster_objects.tenancy(tenancy.namespace)
        tenancy = tenancy._replace(labels=then.labels if then.uid == tenancy.uid else None)
    return replace(present, history=history, tenancy=tenancy)


def _notes(db: Database, history: History, uid: str, cuts: dict[str, int], time: int) -> list[Note]:
    if history.cluster in cuts:
        return [note("undated-change")] if ends_undated(db, history.stream, uid, cuts[history.cluster]) else []
    return [note("after-recording", to_datetime(time), to_datetime(history.now))] if time > history.now else []


def _not_yet(explainers: Sequence[Explainer[History]], viewers: Sequence[SomeViewer], name: str, time: int) -> NotFound:
    """A name that is unknown even now is refused as usual."""
    searching = [viewer for viewer, explainer in zip(viewers, explainers, strict=True) if explainer.explains_unqueued]
    if unqueued := find_unqueued(viewers, name, searching):
        created = unqueued.member.row.from_time
    else:
        match = find(viewers, name)
        if stopped := _time_of_incident(match.history, match.row.uid, name.lower()):
            return NotFound(say("past.not_yet_stopped", name, to_datetime(time), to_datetime(stopped)))
        created = match.row.known_since
    macro = "past.not_yet_created" if created > time else "past.not_yet_recorded"
    return NotFound(say(macro, name, to_datetime(time), to_datetime(created)))


def _time_of_incident(history: History, uid: str, incident_id: str) -> int | None:
    evicted = (eviction.time for eviction in history.evictions.of(uid) if eviction.id == incident_id)
    disruptions = (item.disruption for item in history.disruptions.of(uid))
    return min([*evicted, *(hit.time for hit in disruptions if hit.incident == incident_id)], default=None)
