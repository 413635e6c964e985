"""A second process that reads and compares large files, so that the writer is free to store and judge.

This is the writer's end, and `sources/apart.py` is the reader's. The reader never writes: it sends its rows here.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any, Literal, Protocol

from .cores import usable_cores
from .errors import QueuewhyError
from .turn_taking import TurnTaking

if TYPE_CHECKING:  # The process is started before that is loaded.
    from .log import EventLog

LEAST_BYTES = 1024**2  # A smaller file is recorded before a process has started.
Message = tuple[Literal["insert", "query", "read", "step", "take", "release", "should-end", "done", "failed"], Any]


class Following(TurnTaking, Protocol):
    def follow(self, offset: int, has_time: bool) -> None:
        """It is told how many bytes have been read, and whether this is a step after which nothing was sent."""


class Reader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def takes(self, name: str) -> bool:
        return _is_large(name)

    def record(self, task: object, log: "EventLog", turns: Following) -> Any:
        """Does what the reader asks until it is done, and gives its reports."""
        self._send(task)
        while True:
            match self._receive():
                case "insert", rows:
                    log.insert(rows)
                case "query", (statement, values):
                    self._send(log.db.conn.execute(statement, values).fetchall())
                case "read", offset:
                    turns.follow(offset, has_time=False)
                case "step", offset:
                    turns.follow(offset, has_time=not self._connection.poll())
                case "take", _:
                    self._send(turns.take())
                case "release", _:
                    self._send(turns.release())
                case "should-end", _:
                    self._send(turns.should_end)
                case "failed", error:
                    raise error
                case _, reports:
                    return reports

    def _send(self, message: object) -> None:
        with _noticing_its_end():
            self._connection.send(message)

    def _receive(self) -> Message:
        with _noticing_its_end():
            return self._connection.recv()


@contextmanager
def reader_for(names: Iterable[str]) -> Generator[Reader | None]:
    """None without a large file or a second core. Start it early: it loads its modules while the caller does."""
    if usable_cores() < 2 or not any(map(_is_large, names)):
        yield None
        return
    ours, theirs = socket.socketpair()
    command = [sys.executable, "-P", "-m", f"{__package__}.sources.apart", str(theirs.fileno())]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with theirs:  # In a group of its own it is spared Ctrl-C, which is this process's to handle.
        process = subprocess.Popen(command, pass_fds=[theirs.fileno()], env=environment, process_group=0)
    with process, Connection(ours.detach()) as connection:
        try:
            yield Reader(connection)
        finally:
            process.kill()


def _is_large(name: str) -> bool:
    """A name under /dev stands for one of this process's own files, which another cannot open."""
    is_own = name == "-" or name.startswith(("/dev/", "/proc/"))
    return not is_own and os.path.isfile(name) and os.path.getsize(name) >= LEAST_BYTES


@contextmanager
def _noticing_its_end() -> Generator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise QueuewhyError(
            "The process that read the file was stopped, perhaps for want of memory. Run this again: "
            "nothing is recorded twice."
        ) from None
