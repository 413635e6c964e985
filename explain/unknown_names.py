"""Notes on what a question names and nobody knows. A mistyped filter would otherwise pass for "nothing happened"."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches

from ..projector.history import History
from ..projector.layout import Layout
from .answers.base import Note
from .selection import Selection
from .wording import say

_LONGEST_NAME = 253
_MOST_HINTS = 3
_MOST_PARAMETERS = 5


def filter_notes(histories: Sequence[History], selection: Selection) -> list[Note]:
    """For an administrator only: they name queues and namespaces."""
    histories = [history for history in histories if history.extent]
    asked = [
        ("queue", selection.queue),
        ("queue", selection.preempting_queue),
        ("cohort", selection.cohort),
        ("namespace", selection.namespace),
    ]
    notes = (_unless_recorded(histories, sort, name) for sort, name in dict.fromkeys(asked) if name and histories)
    return [note for note in notes if note]


def parameter_notes(given: Iterable[str], known: Collection[str]) -> list[Note]:
    unknown = [name[:_LONGEST_NAME] for name in dict.fromkeys(given) if name not in known]
    return [
        Note(code="unknown-parameter", message=say("unknown.parameter", name, _near(name, known)[:1], sorted(known)))
        for name in unknown[:_MOST_PARAMETERS]
    ]


def _unless_recorded(histories: Sequence[History], sort: str, name: str) -> Note | None:
    recorded: dict[str, set[str]] = {"queue": set(), "cohort": set(), "namespace": set()}
    for sort_found, names in _recorded_names(histories):
        recorded[sort_found].update(names)
        if name in recorded[sort]:
            return None
    is_instead = next((other for other, names in recorded.items() if name in names), None)
    name = name[:_LONGEST_NAME]
    return Note(
        code=f"unknown-{sort}", message=say("unknown.name", sort, name, _near(name, recorded[sort]), is_instead)
    )


def _recorded_names(histories: Sequence[History]) -> Iterator[tuple[str, Iterable[str]]]:
    """Those that are gone come last, since they take longer to find."""
    for history in histories:
        yield from _names_in(history.layout())
        yield "queue", history.workloads.distinct("queue")
        yield "namespace", history.workloads.distinct("namespace")
        yield "namespace", (row.name for row in history.cluster_objects.namespaces())
    for history in histories:
        for time in {edit.time for edit in history.edits()}:
            yield from _names_in(history.layout(time))


def _names_in(layout: Layout) -> Iterator[tuple[str, Iterable[str]]]:
    yield "queue", layout.queues
    yield "cohort", [*layout.parents, *(queue.parent for queue in layout.queues.values() if queue.parent)]


def _near(name: str, known: Collection[str]) -> list[str]:
    by_lower_case = {other.lower(): other for other in sorted(known)}
    wanted = name.lower()
    close = get_close_matches(wanted, by_lower_case, _MOST_HINTS, cutoff=0.7)
    containing = [other for other in by_lower_case if wanted and wanted in other]
    return [by_lower_case[other] for other in dict.fromkeys([*close, *containing])][:_MOST_HINTS]
