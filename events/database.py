"""Opens the SQLite file: its format and migrations, and the one connection that may write."""

import os
import sqlite3
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database, Migrations

from .errors import QueuewhyError

APPLICATION_ID = 0x71776879  # "qwhy"
FORMAT_VERSION = 1
_CHECKED_BYTES = 32 * 1024**2  # A larger file takes too long to check before every write.

migrations = Migrations("queuewhy")


@migrations()
def create_log(db: Database) -> None:
    db.conn.execute("""
        CREATE TABLE events (
            position INTEGER PRIMARY KEY,
            cluster TEXT NOT NULL, scheduler TEXT NOT NULL, uid TEXT NOT NULL,
            resource_version INTEGER NOT NULL, ordinal INTEGER NOT NULL,
            time INTEGER NOT NULL, time_source TEXT NOT NULL, reconstructed INTEGER NOT NULL,
            type TEXT NOT NULL, version INTEGER NOT NULL, data TEXT NOT NULL,
            hash BLOB NOT NULL
        ) STRICT""")
    db.conn.execute("CREATE UNIQUE INDEX events_by_key ON events (cluster, uid, resource_version, ordinal)")
    db.conn.execute("CREATE INDEX events_in_source_order ON events (cluster, scheduler, resource_version)")
    refuse = "BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END"
    db.conn.execute(f"CREATE TRIGGER events_no_update BEFORE UPDATE ON events {refuse}")
    db.conn.execute(f"CREATE TRIGGER events_no_delete BEFORE DELETE ON events {refuse}")
    # INSERT OR REPLACE removes a row without firing the delete trigger.
    db.conn.execute(f"""
        CREATE TRIGGER events_no_replace BEFORE INSERT ON events
        WHEN EXISTS (SELECT 1 FROM events WHERE position = NEW.position)
          OR EXISTS (SELECT 1 FROM events WHERE cluster = NEW.cluster AND uid = NEW.uid
                     AND resource_version = NEW.resource_version AND ordinal = NEW.ordinal)
        {refuse}""")
    db.conn.execute("""
        CREATE TABLE watch_positions (
            cluster TEXT, kind TEXT, resource_version INTEGER NOT NULL, time INTEGER NOT NULL,
            PRIMARY KEY (cluster, kind)
        ) STRICT""")
    # For an event that follows pruned ones, the hash of the last of those.
    db.conn.execute("CREATE TABLE holes (position INTEGER PRIMARY KEY, previous BLOB NOT NULL) STRICT")
    # It has a row if this database is the local copy of a shared log.
    db.conn.execute("CREATE TABLE shared_log (id TEXT NOT NULL) STRICT")
    db.conn.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.conn.execute("PRAGMA user_version = 1")


class Unusable(QueuewhyError):
    """The file is missing, damaged, or not ours."""


class Busy(QueuewhyError):
    """Another process is writing."""


def open_in_memory() -> Database:
    db = Database(memory=True, execute_plugins=False)
    migrations.apply(db)
    return db


def open_for_reading(path: Path) -> Database:
    if not path.is_file():
        raise Unusable(
            f"There is no database at {path}. Make one with `queuewhy ingest FILE`, "
            "or name yours with --db or QUEUEWHY_DB."
        )
    path = path.resolve()
    # A reader makes files beside the database. Where it may not, and no writer has left any, it is an archive.
    is_archive = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?{'immutable=1' if is_archive else 'mode=ro'}"
    db = Database(sqlite3.connect(address, uri=True), execute_plugins=False)
    _check_format(db, path)
    return db


@contextmanager
def open_for_writing(path: Path) -> Generator[Database]:
    if path.exists():
        with closing(open_for_reading(path)) as db:  # Refuses a stranger's file before anything is written beside it.
            if path.stat().st_size <= _CHECKED_BYTES:
                check_file(db, path)
    else:
        path.touch(mode=0o600)  # It holds every tenant's history.
    with _only_writer(path), closing(Database(path, execute_plugins=False)) as db:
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


def is_current(db: Database) -> bool:
    return db.conn.execute("PRAGMA user_version").fetchone()[0] == FORMAT_VERSION


def migrate(path: Path) -> None:
    with closing(open_for_reading(path)) as db:
        if is_current(db):
            return
    with open_for_writing(path):
        pass


def check_file(db: Database, path: Path) -> None:
    try:
        (verdict,) = db.conn.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        raise Unusable(f"{path} is damaged ({verdict.splitlines()[-1]}). It was left as it is: restore a backup.")


def _check_format(db: Database, path: Path) -> None:
    try:
        application, version, tables = db.conn.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_schema WHERE tbl_name != '_sqlite_migrations') "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.DatabaseError as error:
        raise Unusable(f"{path} cannot be opened as a queuewhy database: {error}.") from None
    if application != APPLICATION_ID and tables:
        raise Unusable(f"{path} is another program's database. It was left as it is.")
    if version > FORMAT_VERSION:
        raise Unusable(f"{path} has format {version}, which needs a newer queuewhy.")


@contextmanager
def _only_writer(path: Path) -> Generator[None]:
    # SQLite's own locking, on a file of its own, is portable and dies with the process.
    with closing(sqlite3.connect(f"{path.resolve()}.lock", timeout=2)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise Busy(
                f"Another queuewhy is writing to {path}, and a database has one writer at a time. "
                "Wait for it to end or, if it is `queuewhy serve`, stop it first: it resumes where it was."
            ) from None
        yield
