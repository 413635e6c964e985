"""Opens the files that a command names."""

import os
import signal
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from ..events.errors import QueuewhyError
from ..events.pipes import Pipe
from ..projector.ingestion import Input, open_input
from .output import printable


def check_readable(names: Iterable[str]) -> None:
    """So that a mistyped name stops a command before anything is written."""
    for name in names:
        if name != "-" and not (Path(name).is_fifo() or Path(name).is_dir()):
            with open_input(name):
                pass


def files_and_folders(names: Iterable[str], recording: bool = False) -> Iterator[Input]:
    for name in names:
        yield from [(name, Path(name))] if name != "-" and os.path.isdir(name) else streams([name], recording)


def streams(names: Iterable[str], recording: bool = False) -> Iterator[tuple[str, BinaryIO]]:
    """Opens each file in turn, and yields its title and its stream.

    For `recording`, a terminal shows the progress, and a pipe can be interrupted with nothing lost.
    """
    for name in names:
        if name == "-" and sys.stdin is None:
            raise QueuewhyError("Standard input is closed.")
        title = "standard input" if name == "-" else name
        with ExitStack() as stack:
            stream = _standard_input() if name == "-" else stack.enter_context(open_input(name))
            if recording and isinstance(stream, Pipe):
                stack.enter_context(_ending_on_signal(stream))
            if recording and sys.stderr.isatty():
                stream = stack.enter_context(_with_progress(stream, title))
            yield title, stream


def _standard_input() -> BinaryIO:
    return sys.stdin.buffer if sys.stdin.buffer.seekable() else Pipe(sys.stdin.fileno())


@contextmanager
def _ending_on_signal(pipe: Pipe) -> Generator[None]:
    """A pipe cannot be read again, so a signal only ends it, and what it held is recorded. A second one stops that."""
    numbers = signal.SIGINT, signal.SIGTERM, signal.SIGHUP
    old_handlers = {number: signal.getsignal(number) for number in numbers}
    if old_handlers[signal.SIGHUP] == signal.SIG_IGN:  # It was started with nohup.
        del old_handlers[signal.SIGHUP]

    def end(number: int, _frame: object) -> None:
        pipe.end()
        if number != signal.SIGHUP:  # A closing terminal and its shell each send one of these.
            signal.signal(number, old_handlers[signal.Signals(number)])

    for number in old_handlers:
        signal.signal(number, end)
    try:
        yield
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)


@contextmanager
def _with_progress(stream: BinaryIO, name: str) -> Generator[BinaryIO]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import wrap_file

    console = Console(stderr=True)
    title = escape(printable(os.path.basename(name)))
    if stream.seekable():
        size = os.fstat(stream.fileno()).st_size
        with wrap_file(stream, size, description=title, console=console, transient=True) as wrapped:
            yield wrapped
    else:
        with console.status(f"Recording {title}"):
            yield stream
