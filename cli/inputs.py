"""Opens the files that a command names, with a progress bar on a terminal."""

import os
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from ..projector.ingestion import open_input
from .output import printable


def streams(names: Iterable[str], progress: bool = False) -> Iterator[tuple[str, BinaryIO]]:
    for name in names:
        if name == "-":
            yield "standard input", sys.stdin.buffer
            continue
        with open_input(name) as stream, _with_bar(stream, name, progress and sys.stderr.isatty()) as watched:
            yield name, watched


@contextmanager
def _with_bar(stream: BinaryIO, name: str, wanted: bool) -> Generator[BinaryIO]:
    if not wanted or not stream.seekable():
        yield stream
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import wrap_file

    size, title = os.fstat(stream.fileno()).st_size, escape(printable(os.path.basename(name)))
    with wrap_file(stream, size, description=title, console=Console(stderr=True), transient=True) as watched:
        yield watched
