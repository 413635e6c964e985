"""Rids a SQLite file of the bytes of what was erased. Deleted rows linger in its free pages and its write-ahead log."""

from pathlib import Path

from sqlite_utils import Database

from .damage import CheckedFile
from .database import transaction


def note_purge_due(db: Database) -> None:
    """This joins the transaction that erases. So if the process is killed, the next writer purges."""
    db.conn.execute("CREATE TABLE IF NOT EXISTS purge_due (is_rewritten INTEGER NOT NULL) STRICT")
    db.conn.execute("DELETE FROM purge_due")


def purge_if_due(db: Database) -> bool:
    """Returns False while a reader still has an older moment of the file open, which keeps those bytes."""
    if not db.conn.execute("SELECT 1 FROM sqlite_schema WHERE name = 'purge_due'").fetchone():
        return True
    if not db.conn.execute("SELECT 1 FROM purge_due").fetchone():
        db.conn.execute("PRAGMA temp_store = FILE")  # VACUUM makes a whole temporary copy.
        try:
            db.conn.execute("VACUUM")
        finally:
            db.conn.execute("PRAGMA temp_store = MEMORY")
        with transaction(db):
            db.conn.execute("INSERT INTO purge_due VALUES (TRUE)")
    if not _empty_wal(db):
        return False
    with transaction(db):
        db.conn.execute("DROP TABLE purge_due")
    return True


def _empty_wal(db: Database) -> bool:
    """It waits a few seconds for readers."""
    ((file,),) = db.conn.execute("SELECT file FROM pragma_database_list WHERE name = 'main'").fetchall()
    with CheckedFile(Path(file)).changing():
        ((is_busy, _, _),) = db.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return not is_busy
