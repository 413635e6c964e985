"""Numbered lines of bounded length, and the records that readers make of them."""

import io
import json
import re
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, cast

from xopen import xopen  # pyright: ignore[reportUnknownVariableType]

from .limits import MAX_RECORD

_BUFFER = 64 * 1024
# What kubectl writes to standard error, which `2>&1` mixes in.
_NOISE = re.compile(r"Warning: |[IWE]\d{4} \d\d:\d\d:\d\d|No resources found")


class Record(NamedTuple):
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
    """Each decompressor that xopen may choose has an error class of its own."""
    return isinstance(error, OSError | EOFError) or bool(re.search("zlib|lzma|zstd", repr(type(error)), re.I))


class Lines:
    """A line past the record limit comes in parts, and `continued` marks all but the first."""

    def __init__(self, stream: BinaryIO) -> None:
        unpacked = io.BufferedReader(cast(io.RawIOBase, xopen(stream, "rb", threads=0)), _BUFFER)
        encoding = json.detect_encoding(unpacked.peek(4)[:4])
        self._read = io.TextIOWrapper(unpacked, encoding, errors="replace").readline
        self._returned: str | None = None
        self._mid_line = False
        self.number = 0
        self.continued = False

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if self._returned is not None:
            line, self._returned = self._returned, None
            return line
        while line := self._read(MAX_RECORD + 1):
            self.continued, self._mid_line = self._mid_line, line[-1] != "\n"
            if self.continued:
                return line
            self.number += 1
            if line[0] == "{" or not _NOISE.match(line):
                return line.lstrip("\ufeff") or "\n"  # Joined files each bring their own mark.
        raise StopIteration

    def put_back(self, line: str) -> None:
        self._returned = line
