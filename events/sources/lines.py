"""Numbered lines of bounded length, and the records that readers make of them."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from msgspec import Struct
from xopen import xopen  # pyright: ignore[reportUnknownVariableType]

from .limits import MAX_RECORD
from .objects import Object

_BUFFER_BYTES = 64 * 1024
# What kubectl writes to standard error, which `2>&1` mixes in.
_KUBECTL_STDERR = re.compile(r"Warning: |[IWE]\d{4} \d\d:\d\d:\d\d|No resources found")


class Record(Struct, frozen=True, gc=False):
    """One document, or one item of a list, as JSON."""

    line: int
    json: str
    in_list: bool = False
    decoded: Object | None = None  # if that was how it was found to be whole


class Unreadable(NamedTuple):
    line: int
    why: str


class ListEnd(NamedTuple):
    """A list was read to its end."""

    line: int


Piece = Record | Unreadable | ListEnd


def is_damage(error: Exception) -> bool:
    """Whether it means a damaged file. Each decompressor, and each sort of archive, has error classes of its own."""
    is_of_unpacking = re.search("zlib|zip|isal|lzma|zstd|tarfile", repr(type(error)), re.IGNORECASE)
    return isinstance(error, OSError | EOFError) or bool(is_of_unpacking)


class _AsItComes(io.RawIOBase):
    """Hands on what a stream has, and does not wait for a buffer to fill, since a pipe may fall silent.

    It also hides the stream's name from xopen. That may be an archive's, or end in .gz after a browser unpacked it.
    """

    def __init__(self, stream: BinaryIO) -> None:
        self._read = getattr(stream, "read1", stream.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class Lines:
    """A file's lines, decompressed and decoded. `number` is that of the latest one, and `head` its first bytes.

    A line past the record limit comes in parts, and `continued` marks all but the first.
    """

    def __init__(self, stream: BinaryIO) -> None:
        unpacked = xopen(io.BufferedReader(_AsItComes(stream), _BUFFER_BYTES), "rb", threads=0)
        decompressed = io.BufferedReader(_AsItComes(unpacked), _BUFFER_BYTES)
        self.head = decompressed.peek(4)
        encoding = json.detect_encoding(self.head[:4])
        text = io.TextIOWrapper(decompressed, encoding, errors="replace")
        text._CHUNK_SIZE = _BUFFER_BYTES  # pyright: ignore[reportAttributeAccessIssue]
        self._read_line = text.readline
        self._put_back: str | None = None
        self.is_mid_line = False
        self.number = 0
        self.continued = False

    def __iter__(self) -> Iterator[str]:
        return self

    def __next__(self) -> str:
        if self._put_back is not None:
            line, self._put_back = self._put_back, None
            return line
        while line := self._read_line(MAX_RECORD + 1):
            self.continued = self.is_mid_line
            self.is_mid_line = line[-1] != "\n"
            if self.continued:
                return line
            self.number += 1
            if line[0] == "{" or not _KUBECTL_STDERR.match(line):
                return line.lstrip("\ufeff") or "\n"  # Joined files each bring their own byte order mark.
        raise StopIteration

    def put_back(self, line: str) -> None:
        self._put_back = line
