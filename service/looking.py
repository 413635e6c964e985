"""Looks at the read models again and again, for what is sent without being asked for. Recording goes first."""

import logging
import sqlite3
import time
from collections.abc import Callable, Generator, Hashable, Iterable
from contextlib import closing, contextmanager
from pathlib import Path

from ..events.database import open_for_reading
from ..events.errors import QueuewhyError
from ..explain.explainer import Explainer
from ..explain.schedulers import explainer_type
from ..projector.history import History
from ..projector.queries.streams import recorded_streams
from .term import Term

Explainers = list[Explainer[History]]
_PAUSE_SECONDS = 1
_REST_FACTOR = 9  # All threads share one core, and looking gets at most a tenth of it.
_LONGEST_LAG_SECONDS = 2
_RETRY_SECONDS = 15
_log = logging.getLogger("queuewhy")


def keep_looking(term: Term, task: str, look: Callable[[int], None]) -> None:
    """Until the term ends. While the recording is behind, what it shows may be only half of the story."""
    rest = 0.0
    while not term.ended.wait(max(_PAUSE_SECONDS, rest)):
        start = time.thread_time()
        try:
            if term.is_current and term.lag[1] < _LONGEST_LAG_SECONDS:
                look(int(time.time()))
            rest = _REST_FACTOR * (time.thread_time() - start)
        except (QueuewhyError, sqlite3.Error, OSError) as error:
            _log.warning("%s cannot be sent: %s", task, error)
            rest = _RETRY_SECONDS
        except Exception:  # A thread that ended would have the service restarted, and so stop the recording.
            _log.exception("%s cannot be sent.", task)
            rest = _RETRY_SECONDS


@contextmanager
def explainers_of(db: Path, cluster: str, now: int | None) -> Generator[Explainers]:
    """One for each scheduler that was recorded there, within one transaction."""
    with closing(open_for_reading(db)) as database:
        database.conn.execute("BEGIN")
        streams = [stream for stream in recorded_streams(database) if stream.cluster == cluster]
        yield [explainer_type(stream.scheduler)(database, stream, now) for stream in streams]


class Ages:
    """For how long each thing has been in sight. What explains it, or undoes it, may be recorded a moment later."""

    def __init__(self) -> None:
        self._first_seen: dict[Hashable, int] = {}

    def see(self, things: Iterable[Hashable], now: int) -> None:
        """Whatever is not among them starts afresh."""
        self._first_seen = {thing: self._first_seen.get(thing, now) for thing in things}

    def of(self, thing: Hashable, now: int) -> int:
        return now - self._first_seen[thing]
