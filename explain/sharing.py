"""Keeps the latest replays, so that the jobs of one tree of queues share a forecast. One is worked on at a time."""

import time
from collections.abc import Callable, Collection, Generator, Hashable
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from ..projector.history import History, once_per_history
from ..projector.moment import FOREVER
from ..projector.rows import SpanRow

Replay = TypeVar("Replay")
_MOST_KEPT = 8
_FRESH_SECONDS = 10
_PATIENCE_SECONDS = 5
_PAUSE_SECONDS = 0.005
_IS_APART = ContextVar("is_apart", default=False)


class RecordingGoesFirst(Exception):
    """There was so much to record that the forecast was given up."""


class _Kept(NamedTuple):
    time: int
    replay: Any


class SharedReplays:
    def __init__(self) -> None:
        self._lock = Lock()
        self._kept: dict[Hashable, _Kept] = {}
        self._is_recording: Callable[[], bool] = lambda: False
        self._deadline = 0.0

    def yield_to(self, is_recording: Callable[[], bool]) -> None:
        """Python runs one thread at a time, so a replay stands still whenever a service has something to record."""
        self._is_recording = is_recording

    @contextmanager
    def turn(self) -> Generator[None]:
        """A replay is not for two threads at once, and many at once would crowd everything else out."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._lock:
            self._deadline = deadline
            self.pause()
            yield

    def pause(self) -> None:
        """For a replay to call between its steps."""
        while self._is_recording():
            if time.monotonic() > self._deadline:
                raise RecordingGoesFirst
            time.sleep(_PAUSE_SECONDS)

    @contextmanager
    def apart(self) -> Generator[None]:
        """An answer about the past neither takes a replay that was made for another moment, nor leaves one."""
        token = _IS_APART.set(True)
        try:
            yield
        finally:
            _IS_APART.reset(token)

    def get(self, history: History, queues: Collection[str], make: Callable[[], Replay]) -> Replay:
        """While a cluster is watched, its log and its time move on constantly.

        There a replay serves for a few seconds, unless something in its own queues changes.
        """
        if _IS_APART.get():
            return make()
        if history.watched_until:
            state = len(history.setting_rows), _open_spans(history, frozenset(queues))
        else:
            state = history.time, history.log.head(history.cluster)
        key = history.stream, history.moment, frozenset(queues), state
        kept = self._kept.pop(key, None)
        if kept is None or not 0 <= history.time - kept.time <= _FRESH_SECONDS:
            kept = _Kept(history.time, make())
        self._kept = dict([*self._kept.items(), (key, kept)][-_MOST_KEPT:])
        return kept.replay


@once_per_history
def _open_spans(history: History, queues: frozenset[str]) -> frozenset[SpanRow]:
    alive = history.spans.lives(history.routes_to(queues), history.time, history.moment)
    return frozenset(span for span in alive if span.to_time == FOREVER)


SHARED = SharedReplays()
