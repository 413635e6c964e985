"""Opens the SQLite file: for any number of readers, and for the one connection that may write and migrate."""

import os
import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from .damage import CheckedFile, connect_for_reading
from .disk import Unusable, naming_a_full_disk
from .errors import QueuewhyError
from .locks import WriterLock, as_only_service
from .migrations import FORMAT_VERSION
from .migrations.sqlite import APPLICATION_ID, migrations

LEAST_SQLITE = 3, 37  # It brought STRICT tables.
_BUSY_SECONDS = 2
_WAL_BYTES = 4 * 1024**2  # Past this, the write-ahead log is moved into the file.


class Busy(QueuewhyError):
    """Another process is writing."""


class _WritingConnection(sqlite3.Connection):
    """It moves the write-ahead log into the file itself, so that it can tell its own changes from any other."""

    def __init__(self, path: Path, **settings: Any) -> None:
        self._file, self._wal = CheckedFile(path), Path(f"{path.resolve()}-wal")
        super().__init__(path, **settings)
        with self._file.changing():
            self.execute("PRAGMA journal_mode = WAL")
        self.execute("PRAGMA wal_autocheckpoint = 0")
        self.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES}")
        self.execute("PRAGMA cache_size = -32768")  # KiB
        self.execute("PRAGMA temp_store = MEMORY")

    def commit(self) -> None:
        self._file.require_intact()
        super().commit()
        if self._wal.exists() and self._wal.stat().st_size > _WAL_BYTES:
            # The commit stands even if this finds no room, and the next one tries again.
            with self._file.changing(), suppress(sqlite3.OperationalError):
                self.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        with self._file.changing():
            super().close()


def open_in_memory() -> Database:
    _check_sqlite()
    db = Database(memory=True, execute_plugins=False)
    migrations.apply(db)
    return db


def open_for_reading(path: Path) -> Database:
    """Opens a file as it is, which may be in an older format. A damaged one is refused."""
    db = open_unchecked(path)
    try:
        CheckedFile(path).require_intact()
    except Exception:
        db.close()
        raise
    return db


def open_unchecked(path: Path) -> Database:
    """For a caller that looks for damage itself."""
    _check_sqlite()
    if not path.is_file():
        raise Unusable(
            f"There is no database at {path}. Make one with `queuewhy ingest FILE`, "
            "or name yours with --db or QUEUEWHY_DB."
        )
    try:
        with naming_a_full_disk(path):
            db = Database(connect_for_reading(path), execute_plugins=False)
            check_format(db, path)
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message may quote damaged bytes.
        raise Unusable(f"{path} cannot be opened as a queuewhy database: {error}.") from None
    return db


@contextmanager
def open_for_writing(path: Path, lock: WriterLock | None = None, patience: float = 0) -> Generator[Database]:
    """Makes the file if there is none, shuts out other writers, and migrates it to the present format.

    With `patience`, a writer that has the file is asked to give way, and is waited for that many seconds.
    """
    lock = lock or WriterLock(path)
    _check_sqlite()
    with naming_a_full_disk(path):
        if not path.exists():
            path.touch(mode=0o600)  # It holds every tenant's history.
        with closing(open_for_reading(path)) as db:  # Refuses a stranger's file before anything is written beside it.
            found_format = format_of(db)
        if not is_writable(path):
            raise Unusable(f"{path} or its folder is read-only. To change it, copy it to where it can be written.")
        asks = patience and found_format in (0, FORMAT_VERSION)  # An older release never gives way.
        if not (lock.take_in_turn(patience) if asks else lock.take_if_free(_BUSY_SECONDS)):
            raise busy(path, found_format)
        with closing(lock), closing(sqlite3.connect(path, factory=_WritingConnection)) as connection:
            db = Database(connection, execute_plugins=False)
            migrations.apply(db)
            yield db


@contextmanager
def only_service(path: Path) -> Generator[None]:
    with naming_a_full_disk(path), as_only_service(path, _BUSY_SECONDS) as is_alone:
        if not is_alone:
            raise Busy(f"Another queuewhy is writing to {path} as a service. Give each service a file of its own.")
        yield


@contextmanager
def transaction(db: Database) -> Generator[None]:
    db.conn.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.conn.commit()
    except BaseException:
        db.conn.rollback()
        raise


def format_of(db: Database) -> int:
    """It is 0 until the log's tables have been made."""
    (version,) = db.conn.execute("PRAGMA user_version").fetchone()
    return version


def is_writable(path: Path) -> bool:
    """A writer also needs the folder, for its lock and its write-ahead log."""
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def path_of(db: Database) -> Path:
    ((file,),) = db.conn.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchall()
    return Path(file)


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < LEAST_SQLITE:
        least = ".".join(map(str, LEAST_SQLITE))
        raise Unusable(f"queuewhy needs SQLite {least} or later, and this Python has SQLite {sqlite3.sqlite_version}.")


def check_format(db: Database, path: Path) -> None:
    query = """
        SELECT application_id, user_version,
            EXISTS (SELECT 1 FROM sqlite_schema WHERE tbl_name != '_sqlite_migrations')
        FROM pragma_application_id, pragma_user_version"""
    application_id, version, has_tables = db.conn.execute(query).fetchone()
    if application_id != APPLICATION_ID and has_tables:
        raise Unusable(f"{path} is another program's database. It was left as it is.")
    if version > FORMAT_VERSION:
        raise Unusable(f"{path} has format {version}, which needs a newer queuewhy.")


def busy(path: Path, found_format: int = FORMAT_VERSION) -> Busy:
    if 0 < found_format < FORMAT_VERSION:
        return Busy(
            f"{path} has format {found_format}, and an older queuewhy is still writing to it, so it cannot be migrated "
            f"to format {FORMAT_VERSION}. It was left as it is. Stop that one first: recording resumes where it was."
        )
    return Busy(f"Another queuewhy is writing to {path}, and a database has one writer at a time. Try again later.")
