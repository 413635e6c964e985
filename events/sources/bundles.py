"""Opens the files of a folder, a tar archive or a zip archive, one after the other. Nothing is unpacked to disk."""

import os
import re
import tarfile
import zipfile
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from ..errors import QueuewhyError
from ..text import plain
from .limits import FREELY_UNPACKED, MAX_FILES, MAX_UNPACKING_RATIO, TOO_MANY_FILES, UNPACKS_TOO_FAR
from .lines import is_damage

Files = Iterator[tuple[str, BinaryIO]]  # each with its name
_JSON_OR_YAML = re.compile(r"\.(?:(?:nd)?jsonl?|ya?ml)(?:\.(?:gz|xz|bz2|zst))?$", re.IGNORECASE)


class UnreadableBundle(QueuewhyError):
    """What follows in it cannot be read, or is past a limit."""


def files_in(name: str, source: BinaryIO | Path, leaving_out: Collection[str] = ()) -> Files | None:
    """None if the source is neither a folder nor an archive. `leaving_out` has real paths."""
    return _in_folder(name, source, leaving_out) if isinstance(source, Path) else _in_archive(name, source)


def is_named_json_or_yaml(name: str) -> bool:
    return bool(_JSON_OR_YAML.search(name))


def _in_folder(name: str, folder: Path, leaving_out: Collection[str]) -> Files:
    with _reading(name):
        paths = sorted(path for path in _paths_below(name, folder) if os.path.realpath(path) not in leaving_out)
    for path in paths:
        with _reading(plain(path)), path.open("rb") as stream:
            yield from _in_archive(plain(path), stream) or [(plain(path), stream)]


def _paths_below(name: str, folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    limits = _Limits(name)
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = [child for child in folders if not _is_hidden(child)]
        for file in files:
            limits.count()
            if not _is_hidden(file) and (path := Path(parent, file)).is_file():
                yield path


def _in_archive(name: str, stream: BinaryIO) -> Files | None:
    if not stream.seekable():
        return None
    start = stream.tell()
    size = stream.seek(0, os.SEEK_END)
    for is_such, read in ((_is_tar, _in_tar), (zipfile.is_zipfile, _in_zip)):
        stream.seek(start)
        is_archive = is_such(stream)
        stream.seek(start)
        if is_archive:
            return read(name, stream, _Limits(name, size))
    return None


def _is_tar(stream: BinaryIO) -> bool:
    try:
        with _reading(""), tarfile.open(fileobj=stream) as archive:
            return archive.next() is not None
    except UnreadableBundle:  # If it is damaged, it is reported when it is read as a plain file.
        return False


def _in_tar(name: str, stream: BinaryIO, limits: "_Limits") -> Files:
    with _reading(name), tarfile.open(fileobj=stream) as archive:
        for member in archive:
            limits.count(member.size)
            if member.isfile() and not _is_hidden(member.name):
                yield _name_within(name, member.name), cast(BinaryIO, archive.extractfile(member))
        # The reader stops at a header that is cut or damaged as it does at the end, which is a block of zeros.
        unpacked = cast(BinaryIO, archive.fileobj)
        unpacked.seek(archive.offset)
        if unpacked.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or damaged")
        unpacked.read(tarfile.RECORDSIZE * 2)  # Only at its end does a decompressor compare the checksum.


def _in_zip(name: str, stream: BinaryIO, limits: "_Limits") -> Files:
    with _reading(name), zipfile.ZipFile(stream) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        for member in members:
            limits.count(member.file_size)
        for member in members:
            if not member.is_dir() and not _is_hidden(member.filename):
                with archive.open(member.filename) as file:
                    yield _name_within(name, member.filename), cast(BinaryIO, file)


def _name_within(archive: str, member: str) -> str:
    return f"{archive}/{plain(member.removeprefix('./'))}"


def _is_hidden(path: str) -> bool:
    """Such as .git, and what macOS adds to an archive."""
    return any(part == "__MACOSX" or (part[0] == "." and part != "..") for part in PurePosixPath(path).parts)


class _Limits:
    def __init__(self, name: str, packed_size: int = 0) -> None:
        self._name = name
        self._files_left = MAX_FILES
        self._bytes_left = max(FREELY_UNPACKED, MAX_UNPACKING_RATIO * packed_size)

    def count(self, size: int = 0) -> None:
        self._files_left -= 1
        self._bytes_left -= size
        if self._files_left < 0 or self._bytes_left < 0:
            raise UnreadableBundle(f"{self._name} {TOO_MANY_FILES if self._files_left < 0 else UNPACKS_TOO_FAR}.")


@contextmanager
def _reading(name: str) -> Generator[None]:
    try:
        yield
    except Exception as error:
        # A zip archive that is encrypted, or packed in an unknown way, raises RuntimeError.
        if not (is_damage(error) or isinstance(error, RuntimeError | ValueError)):
            raise
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise UnreadableBundle(f"{name} cannot be read to its end: {plain(cause)}.") from None
