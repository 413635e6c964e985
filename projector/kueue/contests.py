"""What a workload's history shows beside another's: who went first, and what an eviction bought."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from ...rules.kueue.scheduling.heads import Rule
from ...rules.kueue.topology.pods import Places, leaves_of
from ...rules.kueue.waiting.competitors import overtook
from ..loops import LoopFinder
from ..moment import FOREVER, Moment
from ..rows import EvictionRow, SpanRow, WorkloadRow, unpack
from .history import KueueHistory, places_in
from .lines import RecordedLines

Row = TypeVar("Row", SpanRow, EvictionRow)
_RECENT_RESERVATIONS = 10
_PASSED_HEADS = WeakKeyDictionary[KueueHistory, dict[tuple[SpanRow, str], tuple[str, Rule] | None]]()


class Overtaking(NamedTuple):
    winner: SpanRow
    loser_uid: str
    rule: Rule
    had_preempted: bool  # The winner made the room, by preempting the loser.


def overtaking(history: KueueHistory, winner: SpanRow, loser_uid: str, loser_queue: str) -> Overtaking | None:
    """Whether the reservation that began `winner` took the room that another queue's head could have had."""
    # Many workloads of one line ask about the same reservation, and rebuilding its moment is slow.
    passed_heads = _PASSED_HEADS.setdefault(history, {})
    if (winner, loser_queue) not in passed_heads:
        passed_heads[winner, loser_queue] = _passed_head(history, winner, loser_queue)
    head_uid, rule = passed_heads[winner, loser_queue] or (None, None)
    if rule is None or head_uid != loser_uid:
        return None
    earlier = (eviction for eviction in history.evictions_of(loser_uid) if eviction.version < winner.from_version)
    return Overtaking(winner, loser_uid, rule, any(eviction.preemptor_uid == winner.uid for eviction in earlier))


def _passed_head(history: KueueHistory, winner: SpanRow, loser_queue: str) -> tuple[str, Rule] | None:
    just_before = Moment.after(winner.from_version - 1, winner.from_time)
    snapshot = history.snapshot_at(just_before, around=loser_queue)
    lines, queues = RecordedLines(history, snapshot, just_before), snapshot.forest.queues
    if winner.queue not in queues or loser_queue not in queues or not snapshot.setup.is_active(loser_queue):
        return None
    first, second = lines.demand(winner.uid, queues[winner.queue]), lines.head(queues[loser_queue])
    rule = overtook(snapshot, first, second) if first and second else None
    return (second.uid, rule) if second and rule else None


def last_overtaking(history: KueueHistory, wait: SpanRow, queue: str, cohort: set[str]) -> Overtaking | None:
    """The latest time during a wait that a workload of another queue in the cohort went first."""
    if not (others := cohort - {queue}):
        return None
    latest = history.spans.latest_reservations(others, wait.from_version, wait.to_version, _RECENT_RESERVATIONS)
    return next(filter(None, (overtaking(history, span, wait.uid, queue) for span in latest)), None)


def first_spans(spans: Iterable[SpanRow]) -> list[SpanRow]:
    """The span with which each reservation began."""
    ordered = sorted((span for span in spans if span.from_time == span.reserved_at), key=lambda span: -span.number)
    return list({(span.uid, span.run): span for span in ordered}.values())


class Sequel(NamedTuple):
    preemptor_started: int | None
    victim_came_first: bool
    took_its_place: bool  # The preemptor started on a node that the victim had left.


def sequel(history: KueueHistory, eviction: EvictionRow) -> Sequel | None:
    """What came of a preemption. None if the preemptor's history is not known."""
    of_preemptor = history.spans_of(eviction.preemptor_uid or "")
    if not of_preemptor or eviction.reconstructed or eviction.outcome == "erased":
        return None
    start = next((span for span in _after(of_preemptor, "from_version", eviction.version) if span.queue), None)
    comeback = comeback_of(history, eviction)
    came_first = comeback is not None and (start is None or comeback.from_version < start.from_version)
    left = leaves_of(places_lost(history, eviction))
    took_its_place = start is not None and not left.isdisjoint(leaves_of(places_in(start)))
    if comeback and came_first and left:
        # A victim may restart on other nodes. That costs the preemptor nothing, unless it has to evict it again.
        later = _after(history.evictions_of(eviction.uid), "version", eviction.version)
        again = next((row for row in later if row.preemptor_uid == eviction.preemptor_uid), None)
        is_evicted_again = again is not None and again.version < (start.from_version if start else FOREVER)
        is_elsewhere = took_its_place or left.isdisjoint(leaves_of(places_in(comeback)))
        came_first = is_evicted_again or not is_elsewhere
    return Sequel(start.from_time if start else None, came_first, took_its_place)


def places_lost(history: KueueHistory, eviction: EvictionRow) -> Places:
    span = next(_after(history.spans_of(eviction.uid), "to_version", eviction.version - 1), None)
    return places_in(span) if span and span.from_version <= eviction.version and not eviction.time_is_bound else ()


def comeback_of(history: KueueHistory, eviction: EvictionRow) -> SpanRow | None:
    """The victim's next reservation, unless it is on another flavor, which takes nothing from the preemptor."""
    if (version := eviction.reserved_again_version) is None:
        return None
    span = next(
        (span for span in _after(history.spans_of(eviction.uid), "from_version", version - 1) if span.held), None
    )
    if span and span.from_version == version and span.held and eviction.held:
        return span if unpack(span.held).keys() == unpack(eviction.held).keys() else None
    return None


def _after(rows: Sequence[Row], column: str, version: int) -> Iterator[Row]:
    """The rows have to be in the order of that column."""
    return (rows[index] for index in range(bisect_right(rows, version, key=attrgetter(column)), len(rows)))


class KueueLoopFinder(LoopFinder[KueueHistory]):
    def is_active(self, workload: WorkloadRow) -> bool:
        state = self.history.state_of(workload.uid) if workload.phase in ("held", "draining") else None
        return state is None or state.activation.active

    def preemptor_started(self, row: EvictionRow) -> int | None:
        """A run whose pods never became ready is no start."""
        started = super().preemptor_started(row)
        if started is None or started == FOREVER:
            return started
        end = self.next_eviction(row.preemptor_uid or "", started)
        was_never_ready = end is not None and end.reason == "PodsReadyTimeout" and end.cause != "WaitForRecovery"
        return FOREVER if was_never_ready else started
