"""What is worth one message. A loop, or a finding that lasts, is one topic for as long as it goes on."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from ..projector.history import History
from ..rules.loops import repeats
from .answers.findings import Finding
from .notices import Occasion

_STEP_SECONDS = 300  # The time of what lasts is rounded down to this, so that it seldom has to be saved again.


class Topic(NamedTuple):
    """Telling it notes each of its `keys` with the time `until`, and that is kept up while it goes on.

    It has been told if one of those keys is noted with a time from `since` on, or the one that it is `part_of` with a
    time from when it `happened` on.
    """

    keys: tuple[str, ...]
    since: int
    until: int
    happened: int
    about: Sequence[Occasion] | Finding
    part_of: str | None = None

    @property
    def is_open_error(self) -> bool:
        return isinstance(self.about, Finding) and self.about.severity == "error" and not self.about.is_over


def of_stops(history: History, stops: Sequence[Occasion]) -> Iterator[Topic]:
    """Three or more like stops of a job, with pauses under an hour, are one topic. One that fails it is its own."""
    stops = [stop for stop in stops if not stop.was_called_off]
    series = {stop.id: _series_of(history, stop) for stop in stops if not stop.failed_job}
    streaks = repeats((series[stop.id], stop.time, stop) for stop in stops if stop.id in series)
    for streak in streaks:
        first, last = streak[0], streak[-1]
        yield Topic((series[first.id],), first.time, last.time, first.time, streak)
    in_streaks = {stop.id for streak in streaks for stop in streak}
    for stop in stops:
        if stop.id not in in_streaks:
            # Its time may yet be revised, and it stays the same incident. Its streak may have begun before `stops`.
            key = _key(stop.kind, stop.id, stop.failed_job)
            yield Topic((key,), 0, stop.time, stop.time, [stop], series.get(stop.id))


def of_wait(wait: Occasion, now: int) -> Topic:
    return Topic((_key(wait.kind, wait.id),), 0, rounded(now), wait.time, [wait])


def of_finding(history: History, finding: Finding, since: int, now: int) -> Topic:
    """A loop is known by its victims. Any other finding of the audit that began at `since` is known by its queue."""
    evidence = finding.evidence
    last = int(evidence.last.timestamp()) if evidence.last else now
    if finding.loop and evidence.first:
        victims = filter(None, (history.workloads.get(pair.victim.uid) for pair in finding.loop.pairs))
        keys = tuple(_key(finding.code, *history.story_of(victim)) for victim in victims)
        return Topic(keys, int(evidence.first.timestamp()), last, last, finding)
    key = _key(history.stream.scheduler, finding.code, finding.severity, *evidence.queues[:1])
    return Topic((key,), since, rounded(now), last, finding)


def rounded(time: int) -> int:
    return time - time % _STEP_SECONDS


def _series_of(history: History, stop: Occasion) -> str:
    """The rounds of a preemption loop may differ in their reasons."""
    return _key(*history.story_of(stop.workload), stop.kind, "" if stop.kind == "preempted" else stop.reason)


def _key(*parts: Hashable) -> str:
    return repr(parts)
