"""What is due to happen in a replay, in order of time."""

from collections.abc import Callable
from functools import partial
from heapq import heapify, heappop, heappush
from itertools import count
from math import inf

Subject = object  # what an action is about, which is its first argument


class Agenda:
    """Actions of the same time come in the order in which they were planned."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, partial[None]]] = []
        self._serial = count()

    def __bool__(self) -> bool:
        return bool(self._heap)

    def plan(self, time: float, action: Callable[..., None], subject: Subject, *arguments: object) -> None:
        heappush(self._heap, (time, next(self._serial), partial(action, subject, *arguments)))

    def pop(self) -> tuple[float, partial[None]]:
        time, _, action = heappop(self._heap)
        return time, action

    def next_time(self, is_meant: Callable[[partial[None]], bool]) -> float:
        """When the first of some actions is due."""
        earliest = inf
        for time, _, action in self._heap:
            if time < earliest and is_meant(action):
                earliest = time
        return earliest

    def postpone(self, is_meant: Callable[[partial[None]], bool], seconds: float) -> None:
        self._heap = [(time + seconds * is_meant(action), serial, action) for time, serial, action in self._heap]
        heapify(self._heap)
