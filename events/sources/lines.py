"""Numbered lines of bounded length, and the records that readers make of them."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

from xopen import xopen  # pyright: ignore[reportUnknownVariableType]

from .limits import MAX_RECORD

_BUFFER_BYTES = 64 * 1024
# What kubectl writes to standard error, which `2>&1` mixes in.
_KUBECTL_STDERR = re.compile(r"Warning: |[IWE]\d{4} \d\d:\d\d:\d\d|No resources found")


class Record(NamedTuple):
    """One document, or one item of a list, as JSON."""

    line: int
    json: str
    in_list: bool = False


class Unreadable(NamedTuple):
    line: int
    why: str


class ListEnd(NamedTuple):
    """A list was read to its end."""

    line: int


Piece = Record | Unreadable | ListEnd


def is_damage(error: Exception) -> bool:
    """Whether it means a damaged file. Each decompressor that xopen may choose has an error class of its own."""
    return isinstance(error, OSError | EOFError) or bool(re.search("zlib|lzma|zstd", repr(type(error)), re.I))


class Lines:
    """A file's lines, decompressed and decoded. `number` is that of the latest one.

    A line past the record limit comes in parts, and `continued` marks all but the first.
    """

    def __init__(self, stream: BinaryIO) -> None:
        decompressed = io.BufferedReader(cast(io.RawIOBase, xopen(stream, "rb", threads=0)), _BUFFER_BYTES)
        encoding = json.detect_encoding(decompressed.peek(4)[:4])
        self._read_line = io.TextIOWrapper(decompressed, encoding, errors="replace").readline
        self._put_back: str | None = None
        self._mid_line = False
        self.number = 0
        self.continued = False

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if self._put_back is not None:
            line, self._put_back = self._put_back, None
            return line
        while line := self._read_line(MAX_RECORD + 1):
            self.continued = self._mid_line
            self._mid_line = line[-1] != "\n"
            if self.continued:
                return line
            self.number += 1
            if line[0] == "{" or not _KUBECTL_STDERR.match(line):
                return line.lstrip("\ufeff") or "\n"  # Joined files each bring their own byte order mark.
        raise StopIteration

    def put_back(self, line: str) -> None:
        self._put_back = line
