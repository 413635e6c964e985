"""The reader's process, which `events/reader.py` starts. It records files as usual, in a log that is the writer's."""

import gc
import io
import os
import pickle
import sqlite3
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from multiprocessing.connection import Connection
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..damage import connect_for_reading
from ..event import Event, StoredEvent
from ..log import EventLog
from ..reader import Message
from .files import FileReport, Terms
from .inputs import record_input
from .routing import Router

_MOST_UNSENT = 60  # messages. The reader waits when it is so far ahead, which bounds its memory.
_PROGRESS_PARTS = 100
_CLUSTER = StoredEvent._fields.index("cluster")
_OBJECT = itemgetter(_CLUSTER, StoredEvent._fields.index("uid"))


class _Line:
    """To the writer, which listens only between two pieces of its own work."""

    def __init__(self, connection: Connection) -> None:
        self.receive = connection.recv
        self._send = connection.send_bytes
        self._sender = ThreadPoolExecutor(1)
        self._unsent = deque[Future[None]]()

    def tell(self, message: Message) -> None:
        self._unsent.append(self._sender.submit(self._send, pickle.dumps(message)))
        while self._unsent and (self._unsent[0].done() or len(self._unsent) > _MOST_UNSENT):
            self._unsent.popleft().result()

    def ask(self, message: Message) -> Any:
        self.tell(message)
        return self.receive()


class _Rows(list[Any]):
    """As much of a cursor as the log uses."""

    def fetchone(self) -> Any:
        return self[0] if self else None


class _WritersLog(EventLog):
    """Sends its rows to the writer. What that has committed is read from the file, with no need to wait for it.

    Nearly all questions are about one object, and the file has the answer unless that has events in the present turn.
    """

    def __init__(self, line: _Line, file: sqlite3.Connection) -> None:
        super().__init__(_database_of(SimpleNamespace(execute=self._execute)))
        self._line, self._file, self._committed = line, file, EventLog(_database_of(file))
        self._new_objects: set[tuple[str, str]] = set()
        self._new_heads: dict[str, bytes] = {}

    def insert(self, rows: list[tuple[Any, ...]]) -> None:
        self._new_objects.update(map(_OBJECT, rows))
        self._new_heads |= {row[_CLUSTER]: row[-1] for row in rows}
        self._line.tell(("insert", rows))

    def note_commit(self) -> None:
        self._new_objects, self._new_heads = set(), {}

    def head(self, cluster: str, until: int = 0) -> bytes:
        return self._new_heads.get(cluster) or self._committed.head(cluster)

    def knows(self, cluster: str, uid: str) -> bool:
        return (cluster, uid) in self._new_objects or self._committed.knows(cluster, uid)

    def shaping(self, cluster: str, uid: str, version: int) -> list[Event]:
        return (super() if (cluster, uid) in self._new_objects else self._committed).shaping(cluster, uid, version)

    def _execute(self, statement: str, values: Sequence[object] = ()) -> _Rows:
        if self._new_objects:
            return _Rows(self._line.ask(("query", (statement, values))))
        return _Rows(self._file.execute(statement, values))


def _database_of(connection: object) -> Any:
    """As much of one as the log uses. The real one is slow to load."""
    return SimpleNamespace(conn=connection)


class _ReportingFile(io.FileIO):
    """Tells how far it has been read until the steps do. A list has none, nor has the sorting of an audit log."""

    def __init__(self, name: str, line: _Line) -> None:
        super().__init__(name)
        self._line, self._part = line, os.fstat(self.fileno()).st_size // _PROGRESS_PARTS
        self._untold = 0
        self.has_steps = False

    def readinto(self, buffer: Any, /) -> int | None:
        count = super().readinto(buffer)
        self._untold += count or 0
        if self._untold > self._part and not self.has_steps:
            self._untold = 0
            self._line.tell(("read", self.tell()))
        return count


class _WritersTurns:
    def __init__(self, line: _Line, log: _WritersLog, source: _ReportingFile) -> None:
        self._line, self._log, self._source = line, log, source

    @property
    def should_end(self) -> bool:
        return self._line.ask(("should-end", None))

    def take(self) -> None:
        self._line.ask(("take", None))

    def release(self) -> None:
        self._line.ask(("release", None))
        self._log.note_commit()

    def idle(self) -> None:
        """Only a pipe falls silent."""

    def step(self) -> None:
        self._source.has_steps = True
        self._line.tell(("step", self._source.tell()))


def _record(line: _Line, db: Path, name: str, terms: Terms) -> list[FileReport]:
    with closing(connect_for_reading(db)) as file, io.BufferedReader(source := _ReportingFile(name, line)) as stream:
        log = _WritersLog(line, file)
        return record_input(log, name, stream, terms, _WritersTurns(line, log, source))


def _serve(line: _Line) -> None:
    while True:
        task = line.receive()
        try:
            line.tell(("done", _record(line, *task)))
        except Exception as error:
            line.tell(("failed", error))


if __name__ == "__main__":
    gc.set_threshold(200_000)  # It makes many objects, and hardly a cycle.
    Router()  # The sources load while the writer is getting ready.
    try:
        _serve(_Line(Connection(int(sys.argv[1]))))
    except (EOFError, OSError):  # The writer has gone.
        os._exit(0)
