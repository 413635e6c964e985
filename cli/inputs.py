"""Opens the files that a command names."""

import os
import signal
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from ..events.errors import QueuewhyError
from ..projector.ingestion import open_input
from .output import printable


def check_readable(names: Iterable[str]) -> None:
    """So that a mistyped name stops a command before anything is written."""
    for name in names:
        if name != "-" and not Path(name).is_fifo():
            with open_input(name):
                pass


def streams(names: Iterable[str], recording: bool = False) -> Iterator[tuple[str, BinaryIO]]:
    """For `recording`, a terminal shows the progress, and a pipe can be interrupted with nothing lost."""
    for name in names:
        if name == "-" and sys.stdin is None:
            raise QueuewhyError("Standard input is closed.")
        title = "standard input" if name == "-" else name
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open_input(name) as stream,
            _ending_on_signal(stream) if recording and not stream.seekable() else nullcontext(),
            _with_progress(stream, title) if recording and sys.stderr.isatty() else nullcontext(stream) as watched,
        ):
            yield title, watched


@contextmanager
def _ending_on_signal(pipe: BinaryIO) -> Generator[None]:
    """A pipe cannot be read again, so the first interrupt only ends it."""
    before = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def end(*_: object) -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), pipe.fileno())
        restore()

    for number in before:
        signal.signal(number, end)
    try:
        yield
    finally:
        restore()


@contextmanager
def _with_progress(stream: BinaryIO, name: str) -> Generator[BinaryIO]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import wrap_file

    console, title = Console(stderr=True), escape(printable(os.path.basename(name)))
    if stream.seekable():
        size = os.fstat(stream.fileno()).st_size
        with wrap_file(stream, size, description=title, console=console, transient=True) as watched:
            yield watched
    else:
        with console.status(f"Recording {title}"):
            yield stream
