"""The recent past of some queues, as it was known at one moment: what a forecast learns from."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import attrgetter

from ..events.cached import cached_property
from ..rules.forecast.durations import Duration, Durations, Likeness
from ..rules.forecast.intervals import horizon_for
from .history import History
from .moment import FOREVER
from .rows import SpanRow

_MOST_ARRIVALS = 1000
_LONGEST_LOOK_BACK = 30 * 86400
_LOOSER_WAITS = 5  # A wait depends more on the others than on the job, so a few like it prove little.
_NOT_STARTED = "waiting", "reserved"

Life = list[SpanRow]  # One workload's spans. The last ends FOREVER if it had not ended by the moment.


class RecentPast:
    def __init__(self, history: History, queues: Collection[str]) -> None:
        self._history, self._routes = history, history.routes_to(queues)
        self.now = history.time
        # A list has lost the jobs that were short and are gone, so only what was watched counts.
        watched_since = max(history.watched_since or FOREVER, history.pruned_before)
        self._first = min(watched_since, self.now)
        self.horizon = horizon_for(self.now - self._first)

    @cached_property
    def since(self) -> int:
        earliest = max(self._first, self.now - _LONGEST_LOOK_BACK)
        arrivals = self._history.spans.latest_arrivals(self._routes, earliest, self._history.moment, _MOST_ARRIVALS)
        return earliest if len(arrivals) < _MOST_ARRIVALS else min(arrivals)

    @cached_property
    def lives(self) -> dict[str, Life]:
        """By UID, in the order in which they came."""
        spans = self._history.spans.lives(self._routes, self.since, self._history.moment)
        lives = [list(life) for _, life in groupby(spans, attrgetter("uid"))]
        return {life[0].uid: life for life in sorted(lives, key=lambda life: (life[0].from_version, life[0].uid))}

    @cached_property
    def waits(self) -> Durations:
        waits = (
            duration
            for life in self.lives.values()
            for spans, following in _waits_in(life)
            if (duration := self.duration(wait_likeness(spans[0]), spans, following == "running"))
        )
        return Durations(waits, _LOOSER_WAITS)

    def present_wait(self, uid: str) -> tuple[Likeness, int] | None:
        """What the workload's wait is like, and how long it has lasted. None if it does not wait."""
        for spans, _ in _waits_in(self.lives.get(uid, [])):
            if spans[-1].to_time == FOREVER:
                return wait_likeness(spans[0]), self.now - spans[0].from_time
        return None

    def duration(self, likeness: Likeness, spans: Life, has_ended: bool) -> Duration | None:
        """None if it was over before this past begins."""
        start, end = spans[0].from_time, min(spans[-1].to_time, self.now)
        return Duration(likeness, end - start, has_ended, max(0, self.since - start)) if end >= self.since else None


def wait_likeness(span: SpanRow) -> Likeness:
    """All waits that are compared are of one queue."""
    return (span.namespace, span.priority, span.asked), (span.priority,), ()


def _waits_in(life: Life) -> Iterator[tuple[Life, str | None]]:
    """The spans of each wait, and the phase that followed it."""
    first = 0
    for is_waiting, group in groupby(life, lambda span: span.phase in _NOT_STARTED):
        spans = list(group)
        first += len(spans)
        if is_waiting:
            yield spans, life[first].phase if first < len(life) else None
