"""An ingest writes in turns, so that the service, or another ingest, can write in between."""

import logging
import math
import time
from contextlib import ExitStack
from types import TracebackType
from typing import BinaryIO, Self

from ..events.chain import Entry
from ..events.errors import Outage
from ..events.log import EventLog
from ..events.replica import copied_from
from .project import ProjectingAhead
from .writing import Writing

# Each commit of older history has all later evictions judged again, so a file's turns are long. The API server
# commonly remembers a few minutes of changes for the watches that wait.
_FILE_TURN_SECONDS = 60
_RETRY_SECONDS = 1
_log = logging.getLogger("queuewhy")


class Turns:
    """Those of one file. Each is a transaction, and the last one ends with the `with` block."""

    def __init__(self, writing: Writing, cluster: str) -> None:
        self._writing, self._cluster, self._log = writing, cluster, EventLog(writing.db)
        self._changes = ExitStack()
        self._start: int | None = None  # the log's position at the start of the present turn
        self._began = 0.0
        self.appended = 0
        self.has_lost_events = False

    def __enter__(self) -> Self:
        """A log that cannot be written is found before anything is read."""
        self._catch_up(patience=None)
        self._writing.give_way()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error:
            self._changes.__exit__(kind, error, traceback)
        else:
            self._finish()

    @property
    def should_end(self) -> bool:
        return time.monotonic() - self._began > _FILE_TURN_SECONDS and self._writing.is_wanted

    def take(self) -> None:
        if self._start is None:
            self._catch_up(patience=math.inf)
            self._changes.enter_context(self._writing.changes(unsent=self._on_unsent))
            self._start, self._began = self._log.position(), time.monotonic()

    def release(self) -> None:
        if self._start is not None:
            self.appended += self._log.position() - self._start
            self._start = None
            self._changes.close()
            self._writing.give_way()

    def idle(self) -> None:
        """Only a pipe falls silent."""

    def step(self) -> None:
        """One process does best to project all at the turn's end."""

    def _catch_up(self, patience: float | None) -> None:
        self._writing.take_lead(self._cluster, patience=patience)
        self._writing.follow()

    def _on_unsent(self, outage: Outage) -> None:
        raise outage

    def _finish(self) -> None:
        self.release()


class TurnsForReader(Turns):
    """While another process reads the file, this one projects what has come so far."""

    def __init__(self, writing: Writing, cluster: str, stream: BinaryIO) -> None:
        super().__init__(writing, cluster)
        self._stream = stream
        self._ahead: ProjectingAhead | None = None

    def release(self) -> None:
        if self._ahead:
            self._ahead.catch_up()
        self._ahead = None  # What it keeps is outdated once others may write.
        super().release()

    def follow(self, offset: int, has_time: bool) -> None:
        self._stream.seek(offset)  # A progress bar goes by that.
        if has_time:
            self._ahead = self._ahead or ProjectingAhead(self._writing.db)
            self._ahead.step()


class PipeTurns(Turns):
    """A pipe cannot be read again, so what the shared log cannot take yet is committed to the local copy alone.

    The next turn finds the log lacking it, and sends it. After a kill, the next command with this copy does.
    """

    def __init__(self, writing: Writing, cluster: str) -> None:
        super().__init__(writing, cluster)
        self._is_in_outage = False
        self._last_unsent: Entry | None = None

    @property
    def should_end(self) -> bool:
        return True  # What came through the pipe is not safe until then.

    def idle(self) -> None:
        if self._is_in_outage:
            self._catch_up(patience=math.inf)
            self._writing.give_way()

    def _catch_up(self, patience: float | None) -> None:
        try:
            super()._catch_up(patience)
        except Outage as outage:
            if not copied_from(self._writing.db):  # It has never reached that address, which may be wrong.
                raise
            self._note(outage)
            return
        if self._last_unsent and not self._log.holds(self._last_unsent):
            self.has_lost_events = True
        if self._is_in_outage:
            _log.warning("The shared log is back.")
        self._is_in_outage, self._last_unsent = False, None

    def _on_unsent(self, outage: Outage) -> None:
        self._note(outage)
        self._last_unsent = self._log.last_entry(self._cluster)

    def _note(self, outage: Outage) -> None:
        if not self._is_in_outage:
            _log.warning("%s\nWaiting for it. Meanwhile the local copy keeps what is read.", outage)
        self._is_in_outage = True

    def _finish(self) -> None:
        self.release()
        while self._is_in_outage:
            time.sleep(_RETRY_SECONDS)
            self.idle()
