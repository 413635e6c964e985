"""Reads a pipe, which cannot be read again, and may fall silent for hours."""

import io
import os
import queue
import select
from collections.abc import Iterator
from threading import Thread
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_PAUSE_SECONDS = 0.3  # A silence of this length ends a burst.
_READ_AHEAD = 500  # items
_MOST_IN_A_PIPE = 1024**2  # bytes

Item = TypeVar("Item")


class _RawPipe(io.RawIOBase):
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._rest: io.BytesIO | None = None
        self.is_ending = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        while not self.is_ending:
            if self._has_bytes(_PAUSE_SECONDS):
                return os.readv(self._descriptor, [buffer])
        if self._rest is None:  # Whatever has been sent by now is still read.
            self._rest = io.BytesIO(os.read(self._descriptor, _MOST_IN_A_PIPE) if self._has_bytes(0) else b"")
        return self._rest.readinto(buffer)

    def _has_bytes(self, within_seconds: float) -> bool:
        readable, _, _ = select.select([self._descriptor], [], [], within_seconds)
        return bool(readable)


class Pipe(io.BufferedReader):
    """A pipe whose reading can be ended from outside, with nothing lost."""

    def __init__(self, descriptor: int) -> None:
        self._pipe = _RawPipe(descriptor)
        super().__init__(self._pipe)

    def end(self) -> None:
        """The reader finds the end of the file once it has read what was sent. A signal handler may call this."""
        self._pipe.is_ending = True


class Bursts(Generic[Item]):
    """The items of a pipe. A thread reads them, so that their consumer can tell when they pause."""

    def __init__(self, items: Iterator[Item]) -> None:
        self._queue = queue.Queue[tuple[Item] | BaseException | None](_READ_AHEAD)
        self._taken: list[tuple[Item] | BaseException | None] = []
        self.is_over = False
        Thread(target=self._read, args=[items], name="pipe", daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Whether the next burst begins within this time, or the pipe ends."""
        if not (self._taken or self.is_over):
            try:
                self._taken.append(self._queue.get(timeout=seconds))
            except queue.Empty:
                return False
        return True

    def burst(self) -> Iterator[Item]:
        """The items until the next pause."""
        while not self.is_over:
            try:
                taken = self._taken.pop() if self._taken else self._queue.get(timeout=_PAUSE_SECONDS)
            except queue.Empty:
                return
            if isinstance(taken, tuple):
                yield from taken
            else:
                self.is_over = True
                if taken:
                    raise taken

    def _read(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                self._queue.put((item,))
        except Exception as error:
            self._queue.put(error)
        else:
            self._queue.put(None)
