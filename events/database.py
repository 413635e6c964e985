"""Opens the SQLite file: for any number of readers, and for the one connection that may write and migrate."""

import os
import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from .errors import QueuewhyError
from .migrations import FORMAT_VERSION
from .migrations.sqlite import APPLICATION_ID, migrations

_CHECKED_BYTES = 32 * 1024**2  # A larger file takes too long to check before every write.


class Unusable(QueuewhyError):
    """The file is missing, damaged, or not ours."""


class Busy(QueuewhyError):
    """Another process is writing."""


def open_in_memory() -> Database:
    db = Database(memory=True, execute_plugins=False)
    migrations.apply(db)
    return db


def open_for_reading(path: Path) -> Database:
    """Opens a file as it is, which may be in an older format."""
    if not path.is_file():
        raise Unusable(
            f"There is no database at {path}. Make one with `queuewhy ingest FILE`, "
            "or name yours with --db or QUEUEWHY_DB."
        )
    path = path.resolve()
    # A reader makes files beside the database. Where it may not, and no writer has left any, the file cannot change.
    is_immutable = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    mode = "immutable=1" if is_immutable else "mode=ro"
    db = Database(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True), execute_plugins=False)
    _check_format(db, path)
    return db


@contextmanager
def open_for_writing(path: Path) -> Generator[Database]:
    """Makes the file if there is none, shuts out other writers, and migrates it to the present format."""
    found_format = 0
    if path.exists():
        with closing(open_for_reading(path)) as db:  # Refuses a stranger's file before anything is written beside it.
            found_format = format_of(db)
            if path.stat().st_size <= _CHECKED_BYTES:
                check_file(db, path)
        if not is_writable(path):
            raise Unusable(f"{path} or its folder is read-only. To change it, copy it to where it can be written.")
    else:
        path.touch(mode=0o600)  # It holds every tenant's history.
    with _only_writer(path, found_format), closing(Database(path, execute_plugins=False)) as db:
        db.enable_wal()
        db.conn.execute("PRAGMA cache_size = -131072")  # KiB
        db.conn.execute("PRAGMA temp_store = MEMORY")
        migrations.apply(db)
        yield db


@contextmanager
def transaction(db: Database) -> Generator[None]:
    db.conn.execute("BEGIN IMMEDIATE")
    with db.conn:
        yield


def commit_and_continue(db: Database) -> None:
    """Within `transaction`, commits what was written so far and begins another."""
    db.conn.commit()
    db.conn.execute("BEGIN IMMEDIATE")


def format_of(db: Database) -> int:
    """It is 0 until the log's tables have been made."""
    (version,) = db.conn.execute("PRAGMA user_version").fetchone()
    return version


def is_writable(path: Path) -> bool:
    """A writer also needs the folder, for its lock and its write-ahead log."""
    return os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)


def check_file(db: Database, path: Path) -> None:
    """Refuses a file whose pages are damaged."""
    try:
        (verdict,) = db.conn.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        damage = verdict.splitlines()[-1]
        raise Unusable(f"{path} is damaged ({damage}). It was left as it is: restore a backup.")


def _check_format(db: Database, path: Path) -> None:
    query = """
        SELECT application_id, user_version,
            EXISTS (SELECT 1 FROM sqlite_schema WHERE tbl_name != '_sqlite_migrations')
        FROM pragma_application_id, pragma_user_version"""
    try:
        application_id, version, has_tables = db.conn.execute(query).fetchone()
    except sqlite3.DatabaseError as error:
        raise Unusable(f"{path} cannot be opened as a queuewhy database: {error}.") from None
    if application_id != APPLICATION_ID and has_tables:
        raise Unusable(f"{path} is another program's database. It was left as it is.")
    if version > FORMAT_VERSION:
        raise Unusable(f"{path} has format {version}, which needs a newer queuewhy.")


@contextmanager
def _only_writer(path: Path, found_format: int) -> Generator[None]:
    # SQLite's own locking, on a file of its own, is portable and dies with the process.
    with closing(sqlite3.connect(f"{path.resolve()}.lock", timeout=2)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise _busy(path, found_format) from None
        yield


def _busy(path: Path, found_format: int) -> Busy:
    if 0 < found_format < FORMAT_VERSION:
        return Busy(
            f"{path} has format {found_format}, and an older queuewhy is still writing to it, so it cannot be migrated "
            f"to format {FORMAT_VERSION}. It was left as it is. Stop that one first: recording resumes where it was."
        )
    return Busy(
        f"Another queuewhy is writing to {path}, and a database has one writer at a time. "
        "Wait for it to end or, if it is `queuewhy serve`, stop it first: it resumes where it was."
    )
