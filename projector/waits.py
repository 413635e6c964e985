"""Adds up the waits of a period. One runs from joining the line to leaving it, and counts if any of it lies within."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .rows import SpanRow

_Run = tuple[str, int]  # a workload's UID, and how many reservations it had had


class Wait(NamedTuple):
    queue: str
    seconds: int
    goes_on: bool


class Waits:
    """It is given the spans in order of time. Of a wait that is over it keeps only the length."""

    def __init__(self, end: int) -> None:
        self._end = end
        self._open: dict[_Run, tuple[int, SpanRow]] = {}  # the seconds so far, and the last span
        self._queues: dict[_Run, str | None] = {}
        self._ending: list[_Run] = []
        self._over: list[Wait] = []

    def follow(self, span: SpanRow) -> None:
        if span.phase == "waiting":
            seconds, last = self._open.get((span.uid, span.run), (0, span))
            seconds += min(span.to_time, self._end) - span.from_time
            self._open[span.uid, span.run] = seconds, span if span.number > last.number else last
        self._ending.append((span.uid, span.run - 1))

    def note_queue(self, span: SpanRow, queue: str | None) -> None:
        """A wait counts for the last queue that it was in."""
        self._queues[span.uid, span.run] = queue

    def end_second(self) -> None:
        """Only now, since the spans of one second come in any order."""
        for run in self._ending:
            if (queue := self._queues.pop(run, None)) and run in self._open:
                seconds, _ = self._open.pop(run)
                self._over.append(Wait(queue, seconds, goes_on=False))
        self._ending.clear()

    def finish(self, route: Callable[[str, str], str | None]) -> Iterator[Wait]:
        """`route` gives the queue of a namespace's LocalQueue, for a wait that was too short to be in any."""
        yield from self._over
        for run, (seconds, last) in self._open.items():
            if queue := self._queues.get(run) or route(last.namespace, last.local_queue):
                yield Wait(queue, seconds, last.to_time > self._end)
