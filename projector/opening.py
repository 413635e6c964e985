"""Prepares a database for its readers."""

from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlite_utils import Database

from ..events.database import Busy, format_of, is_writable, open_for_reading, open_unchecked
from ..events.migrations import FORMAT_VERSION
from .schema import projected_position


@contextmanager
def ready_database(path: Path, log: str | None = None) -> Generator[Path]:
    """Gives the file to ask: migrated, projected by this release, and up to the end of the shared `log`.

    That is `path` itself, unless an older release wrote it and it is read-only, as a backup may be. Then a temporary
    copy is migrated in its place.
    """
    if log:
        _follow_shared_log(path, log)
    if _is_ready(path):
        yield path
    elif is_writable(path):
        bring_up_to_date(path)
        yield path
    else:
        from ..events.saving import copy_database

        with TemporaryDirectory(prefix="queuewhy-") as folder:
            copy = Path(folder) / path.name
            with closing(open_for_reading(path)) as db:
                copy_database(db, copy)
            bring_up_to_date(copy)
            yield copy


def open_log(path: Path, log: str | None = None) -> Database:
    """Opens a database to read its events, which every format stores alike.

    It is neither migrated, projected nor searched for damage. So the events can still be examined and saved if the rest
    is damaged, or if an older release is writing.
    """
    if log:
        _follow_shared_log(path, log)
    with closing(open_unchecked(path)) as db:
        has_tables = format_of(db) > 0
    if not has_tables:  # The command that made the file was killed at once.
        bring_up_to_date(path)
    return open_unchecked(path)


def bring_up_to_date(path: Path, log: str | None = None) -> None:
    from .writing import open_writing  # Most questions find their database ready, and load no writer.

    with open_writing(path, log, asks_for_turn=False) as writing:
        writing.follow()


def _follow_shared_log(path: Path, log: str) -> None:
    """Brings a local copy up to date, unless another process is doing so already."""
    from ..events.replica import copied_from, shared_log

    try:
        bring_up_to_date(path, log)
    except Busy:
        with closing(open_for_reading(path)) as db, closing(shared_log(log)) as shared:
            writer_follows_log = format_of(db) == FORMAT_VERSION and copied_from(db) == shared.identity()
        if not writer_follows_log:
            raise


def _is_ready(path: Path) -> bool:
    with closing(open_for_reading(path)) as db:
        return format_of(db) == FORMAT_VERSION and projected_position(db) is not None
