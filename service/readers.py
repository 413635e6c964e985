"""Lets the requests read in turns, after the writer, and a tenant's only for so long.

Python runs one thread at a time, and the writer has to queue for that after each of its statements. Among twenty busy
threads it would hardly move. So one request reads at a time, and SQLite's progress handler ends its turn.
"""

import sqlite3
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager
from threading import Event, Lock
from typing import NamedTuple

from fastapi import HTTPException

# In CPU time. After the first, a list of jobs is cut short. After the second, the request is given up.
ENOUGH_SECONDS, MOST_SECONDS = 5, 15
_TURN_SECONDS = 0.01  # of CPU time, so that turns also work where the process is throttled
_LAPSE_SECONDS = 0.3
_PATIENCE_FACTOR = 9  # Beside a writer that never rests, readers still get a tenth of the time.
_STEPS = 500  # of SQLite's, between two looks at the clock
_TOO_MUCH = (
    f"This takes more than the {MOST_SECONDS} seconds of work that one request may have. Ask about a shorter period or "
    "a single job. An administrator can run the same question as a command, which has no such limit."
)


class _Turn(NamedTuple):
    began: float  # by the monotonic clock
    spent_at: float  # by its thread's CPU time
    is_given_back: Event


class Turns:
    """A turn lapses by itself, so a reader that waits for something else holds the others up only briefly."""

    def __init__(self, wait_for_writer: Callable[[float], object] = lambda _: None) -> None:
        self._wait_for_writer = wait_for_writer
        self._line, self._latest = Lock(), _Turn(0, 0, Event())
        self._last_length = 0.0

    def take(self) -> _Turn:
        with self._line:
            self._latest.is_given_back.wait(max(0, self._latest.began + _LAPSE_SECONDS - time.monotonic()))
            self._wait_for_writer(_PATIENCE_FACTOR * self._last_length)
            self._latest = _Turn(time.monotonic(), time.thread_time() + _TURN_SECONDS, Event())
            return self._latest

    def give_back(self, turn: _Turn) -> None:
        self._last_length = min(time.monotonic() - turn.began, _LAPSE_SECONDS)
        turn.is_given_back.set()


class Reader:
    """One request. It may read several times, always on one thread."""

    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        self._began: float | None = None

    def has_had_enough(self) -> bool:
        return self._seconds() > ENOUGH_SECONDS

    @contextmanager
    def reading(self, connection: sqlite3.Connection, is_limited: bool) -> Generator[None]:
        self._began = time.thread_time() if self._began is None else self._began
        turn = self._turns.take()

        def must_stop() -> bool:
            nonlocal turn
            if time.thread_time() >= turn.spent_at:
                self._turns.give_back(turn)
                turn = self._turns.take()
            return is_limited and self._seconds() > MOST_SECONDS

        connection.set_progress_handler(must_stop, _STEPS)
        try:
            yield
        except sqlite3.OperationalError:
            if is_limited and self._seconds() > MOST_SECONDS:
                raise HTTPException(422, _TOO_MUCH) from None
            raise
        finally:
            self._turns.give_back(turn)

    def _seconds(self) -> float:
        return 0 if self._began is None else time.thread_time() - self._began
