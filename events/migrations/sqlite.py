"""The steps that make the log's tables in a SQLite file, and bring them to the present format.

sqlite-utils runs each in a transaction of its own, and remembers it by its function's name. A step sets the file's
`user_version` to its format, which thus commits with it. The read models are not migrated: they are rebuilt.
"""

from sqlite_utils import Database, Migrations

from . import IS_INDEXED_SPEC, LISTED_AGAIN_IN_FORMAT_2

APPLICATION_ID = 0x71776879  # "qwhy"

migrations = Migrations("queuewhy")


@migrations()
def create_log(db: Database) -> None:
    """Format 1."""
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
    # For an event that follows removed ones, the hash of the last of those.
    db.conn.execute("CREATE TABLE holes (position INTEGER PRIMARY KEY, previous BLOB NOT NULL) STRICT")
    # It has a row if this database is the local copy of a shared log.
    db.conn.execute("CREATE TABLE shared_log (id TEXT NOT NULL) STRICT")
    db.conn.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.conn.execute("PRAGMA user_version = 1")


@migrations()
def list_pods_and_nodes_again(db: Database) -> None:
    """Format 2."""
    db.conn.execute("DELETE FROM watch_positions WHERE kind IN (?, ?)", LISTED_AGAIN_IN_FORMAT_2)
    db.conn.execute("PRAGMA user_version = 2")


@migrations()
def note_unwatched_writes(db: Database) -> None:
    """Format 2. In the copy of a shared log, the position of the last event that a command sent there from here."""
    db.conn.execute("CREATE TABLE unwatched_writes (cluster TEXT PRIMARY KEY, position INTEGER NOT NULL) STRICT")


@migrations()
def index_for_lists(db: Database) -> None:
    """Format 2. With these, a list of a cluster is compared with the log without reading all its history."""
    db.conn.execute(f"CREATE INDEX events_of_specs ON events (cluster, uid) WHERE {IS_INDEXED_SPEC}")
    db.conn.execute("""
        CREATE TABLE undeleted (cluster TEXT, uid TEXT, type TEXT, PRIMARY KEY (cluster, uid, type))
        STRICT, WITHOUT ROWID""")
    db.conn.execute("CREATE TABLE undeleted_until (position INTEGER NOT NULL) STRICT")
    db.conn.execute("INSERT INTO undeleted_until VALUES (0)")
