"""The shared log in PostgreSQL.

Each cluster's appends take turns on its row in `queuewhy_clusters`. Its events thus commit in the order of their
`sequence`, and a reader that has come to one can never have skipped an earlier one. `migrations/postgres.py` has the
tables.
"""

import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, LiteralString, NamedTuple, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from .chain import GENESIS, ChainCheck, Entry
from .errors import Diverged, Outage, QueuewhyError
from .event import COLUMNS, StoredEvent
from .log import WatchPosition
from .migrations import FORMAT_VERSION, LISTED_AGAIN_IN_FORMAT_2
from .migrations.postgres import Connection, migrate, read_format
from .removal import StoredHash

_PAGE_SIZE = 5000
_PAUSES = 0.2, 1, 3  # seconds before each further try
_CONNECTION_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "tcp_user_timeout": 30_000,
    "application_name": "queuewhy",
}
_SILENCE = "30s"
_SESSION_SETTINGS = {
    # A frozen or unplugged watcher has to lose its lock, for the standby to take over.
    "idle_session_timeout": _SILENCE,
    "idle_in_transaction_session_timeout": "2min",
    # Whoever has waited for a lock must see what its holder committed.
    "default_transaction_isolation": "read committed",
    # The log refuses writers of an older format than its own.
    "queuewhy.format": str(FORMAT_VERSION),
}
_ENTRY_COLUMNS = f"{COLUMNS}, previous, hash"
# A cluster has two advisory locks: that of whoever writes now, and that of the service which records it.
_LOCK_KEY = "hashtextextended(current_schema || '/' || %s, 0)"
_RECORDER_KEY = "hashtextextended(current_schema || '/' || %s, 1)"
_IS_WRITERS_LOCK = f"locktype = 'advisory' AND (classid::bigint << 32 | objid::bigint) = {_LOCK_KEY}"

Result = TypeVar("Result")


class Head(NamedTuple):
    """Where a cluster's chain ends."""

    entry: Entry
    checkpoint_count: int


class SavedPosition(NamedTuple):
    """How far the watch of one kind has come in a cluster."""

    cluster: str
    kind: str
    position: WatchPosition


class Continuation(NamedTuple):
    """The entries that lead a cluster's chain from one head to the next. With none, the chain is only checked."""

    cluster: str
    follows: bytes
    head: bytes
    entries: Callable[[], Iterator[Entry]]  # They are read again if the write is tried again.


class SharedLog:
    """Whatever it does is safe to do again, so a dropped connection is simply made anew.

    Reading leaves an older format as it is, so that asking a question never shuts out the older recorders. The log is
    migrated when a writer takes the lead of a cluster.
    """

    def __init__(self, address: str) -> None:
        try:
            given = conninfo_to_dict(address)
        except (psycopg.Error, ValueError):  # The error would quote the password.
            raise QueuewhyError("--log is not an address like postgresql://USER@HOST/DATABASE.") from None
        self._parameters: dict[str, Any] = _CONNECTION_DEFAULTS | given | {"client_encoding": "utf8"}
        self._connection: Connection | None = None
        self._led_clusters: set[str] = set()
        self._recorded_clusters: set[str] = set()
        self._is_in_snapshot = False

    def close(self) -> None:
        """Gives up the lead of every cluster. The next use connects again."""
        if self._connection:
            self._connection.close()
        self._connection = None
        self._led_clusters, self._recorded_clusters = set(), set()

    def migrate(self) -> None:
        """Brings the log to the present format, and makes it if the database holds none."""
        self._with_retries(migrate)

    def identity(self) -> str:
        """The id that tells this log from any other. The log is made if the database holds none."""
        if not self._with_retries(read_format):
            self.migrate()
        ((identity,),) = self._rows("SELECT id FROM queuewhy_log")
        return identity

    def is_identified_by(self, identity: str | None) -> bool:
        return bool(self._with_retries(read_format) and self._rows("SELECT FROM queuewhy_log WHERE id = %s", identity))

    def lead(self, cluster: str, patience: float = 0) -> bool:
        """Tries to become the one writer of a cluster. It stays that until it resigns, or its connection ends.

        With `patience` it stands in line for so many seconds, which the present writer can see.
        """

        def take_lead(connection: Connection) -> bool:
            if cluster in self._led_clusters:
                connection.execute("SELECT 1")  # This fails if the connection, and so the lock, was lost.
                return True
            query = f"SELECT pg_try_advisory_lock({_LOCK_KEY})"
            ((has_lock,),) = connection.execute(query, [cluster]).fetchall()
            has_lock = has_lock or (patience > 0 and _wait_for_lock(connection, cluster, patience))
            if has_lock:
                migrate(connection)
                self._led_clusters.add(cluster)
            else:
                _end_silent_leader(connection, cluster)
            return has_lock

        try:
            return self._with_retries(take_lead)
        except QueuewhyError:
            self.close()  # This frees the lock for a process that can migrate.
            raise

    def resign(self, cluster: str) -> None:
        if self._connection and cluster in self._led_clusters:
            self._led_clusters.remove(cluster)
            try:
                self._connection.execute(f"SELECT pg_advisory_unlock({_LOCK_KEY})", [cluster])
            except psycopg.Error:
                self.close()

    def is_wanted(self) -> bool:
        """Whether another process stands in line for a cluster that this one leads."""
        query = f"""
            SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
            WHERE NOT granted AND datname = current_database() AND {_IS_WRITERS_LOCK}"""
        return any(self._rows(query, cluster) for cluster in list(self._led_clusters))

    def become_recorder(self, cluster: str) -> bool:
        """Of a cluster's services, only this one asks for the lead. So a standby never gets in line."""

        def take_lock(connection: Connection) -> bool:
            if cluster in self._recorded_clusters:
                connection.execute("SELECT 1")
                return True
            ((has_lock,),) = connection.execute(f"SELECT pg_try_advisory_lock({_RECORDER_KEY})", [cluster]).fetchall()
            if has_lock:
                self._recorded_clusters.add(cluster)
            else:
                _end_silent_leader(connection, cluster)
            return has_lock

        return self._with_retries(take_lock)

    @contextmanager
    def snapshot(self) -> Generator[None]:
        """All that is read within it is of one moment on one server. Nothing can be written."""
        self._with_retries(lambda connection: connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))
        self._is_in_snapshot = True
        try:
            yield
        finally:
            self._is_in_snapshot = False
            if self._connection:
                with suppress(psycopg.Error):  # The next use finds the connection broken.
                    self._connection.execute("ROLLBACK")

    def holds(self, entry: Entry) -> bool:
        return self._sequence_of(entry) is not None

    def verify(self, saved_heads: Collection[str] = (), cluster: str | None = None) -> ChainCheck:
        if not self._with_retries(read_format):
            raise QueuewhyError("That database holds no shared log.")
        clusters = [name for name in self._clusters() if cluster in (None, name)]
        entries = (numbered for name in clusters for numbered in self.entries(name))
        check = ChainCheck(saved_heads).over(entries)
        check.cut_short = [name for name in self._clusters_cut_short() if cluster in (None, name)]
        return check

    def heads(self) -> list[Head]:
        if cut_short := self._clusters_cut_short():
            raise QueuewhyError(f"The shared log has lost the last events of the cluster {cut_short[0]!r}. Restore it.")
        query = f"""
            SELECT prunings, {_ENTRY_COLUMNS} FROM queuewhy_clusters JOIN queuewhy_events USING (cluster, sequence)"""
        return [Head(_read_entry(columns), checkpoint_count) for checkpoint_count, *columns in self._rows(query)]

    def positions(self) -> list[SavedPosition]:
        """Those that a migration has yet to delete are left out, or a local copy would keep them and push them back."""
        query = """
            SELECT cluster, kind, resource_version, time FROM queuewhy_watch_positions, queuewhy_log
            WHERE format >= 2 OR kind NOT IN (%s, %s)"""
        rows = self._rows(query, *LISTED_AGAIN_IN_FORMAT_2)
        return [SavedPosition(cluster, kind, WatchPosition(version, time)) for cluster, kind, version, time in rows]

    def entries(self, cluster: str, after: Entry | None = None) -> Iterator[tuple[int, Entry]]:
        """A cluster's entries after a given one, each with its `sequence`."""
        sequence = self._sequence_of(after) if after else 0
        if sequence is None:
            raise Diverged(cluster)
        query = f"""
            SELECT sequence, {_ENTRY_COLUMNS} FROM queuewhy_events WHERE cluster = %s AND sequence > %s
            ORDER BY sequence LIMIT %s"""
        while page := self._rows(query, cluster, sequence, _PAGE_SIZE):
            for sequence, *columns in page:
                yield sequence, _read_entry(columns)

    def purge(self, patience: float) -> bool:
        """Writes the table anew, since deleted rows stay in its file, and samples of them in the statistics.

        A transaction that can still see those rows would keep them. Returns False if one outlasts `patience` seconds.
        """
        ((now,),) = self._rows("SELECT pg_current_xact_id()::xid::text")
        older = """
            SELECT FROM pg_stat_activity
            WHERE coalesce(datname = current_database(), true) AND age(backend_xmin) >= age(%s::xid)"""
        deadline = time.monotonic() + patience
        while self._rows(older, now):
            if time.monotonic() > deadline:
                return False
            time.sleep(_PAUSES[0])
        # PostgreSQL passes over the statistics with a warning, unless the role owns the database.
        for statement in ("VACUUM (FULL, ANALYZE) queuewhy_events", "VACUUM FULL pg_catalog.pg_statistic"):
            self._with_retries(lambda connection, statement=statement: connection.execute(statement))
        return True

    def hashes(self, cluster: str) -> Iterator[bytes]:
        """Those of a cluster's entries, in order."""
        query = "SELECT sequence, hash FROM queuewhy_events WHERE cluster = %s AND sequence > %s ORDER BY 1 LIMIT %s"
        sequence = 0
        while page := self._rows(query, cluster, sequence, _PAGE_SIZE):
            yield from (event_hash for _, event_hash in page)
            sequence, _ = page[-1]

    def write(
        self,
        continuations: Sequence[Continuation],
        positions: Sequence[SavedPosition],
        removed_hashes: Callable[[], Iterable[StoredHash]] | None = None,
    ) -> None:
        """Appends entries, removes others, and saves the watches' positions: all of it or nothing."""
        # All writers lock clusters in the same order, so they cannot deadlock.
        in_order = sorted(continuations, key=lambda continuation: continuation.cluster)

        def write_all(connection: Connection) -> None:
            with connection.transaction():
                unwritten = [continuation for continuation in in_order if _lock_chain(connection, continuation)]
                # The removal comes after the check, since the head may be among what goes, and before the append,
                # since a replacement takes the key of a removed event.
                if removed_hashes:
                    _remove(connection, removed_hashes())
                for continuation in unwritten:
                    _append(connection, continuation)
                _save_positions(connection, positions)

        self._with_retries(write_all)

    def _clusters(self) -> list[str]:
        return [cluster for (cluster,) in self._rows("SELECT DISTINCT cluster FROM queuewhy_events ORDER BY cluster")]

    def _clusters_cut_short(self) -> list[str]:
        """The clusters whose last event is gone."""
        query = """
            SELECT cluster FROM queuewhy_clusters LEFT JOIN queuewhy_events USING (cluster, sequence)
            WHERE hash IS NULL AND sequence > 0 ORDER BY cluster"""
        return [cluster for (cluster,) in self._rows(query)]

    def _sequence_of(self, entry: Entry) -> int | None:
        query = """
            SELECT sequence FROM queuewhy_events
            WHERE (cluster, uid, resource_version, ordinal, hash) = (%s, %s, %s, %s, %s)"""
        return next((sequence for (sequence,) in self._rows(query, *entry.key, entry.hash)), None)

    def _rows(self, query: LiteralString, *values: object) -> list[tuple[Any, ...]]:
        return self._with_retries(lambda connection: connection.execute(query, values).fetchall())

    def _with_retries(self, action: Callable[[Connection], Result]) -> Result:
        """Runs an action, and runs it again on a new connection if the connection fails."""
        pauses = [] if self._is_in_snapshot else list(_PAUSES)  # A new connection would see another moment.
        while True:
            try:
                return action(self._connection or self._connect())
            except psycopg.Error as error:
                is_disconnected = self._connection is None or self._connection.broken
                failure = _explained(error, is_disconnected)
                if isinstance(failure, Outage):  # The address may lead to another server next time.
                    self.close()
                if not (is_disconnected and pauses):  # A server that refused it would again.
                    raise failure from None
                time.sleep(pauses.pop(0))

    def _connect(self) -> Connection:
        self._connection = psycopg.connect(autocommit=True, **self._parameters)
        for name, value in _SESSION_SETTINGS.items():
            self._connection.execute("SELECT set_config(%s, %s, false)", [name, value])
        return self._connection


def _explained(error: psycopg.Error, is_disconnected: bool) -> QueuewhyError:
    reason, *_ = str(error).strip().splitlines()
    # A replica that has yet to be promoted is read-only.
    may_pass = is_disconnected or isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction)
    return (Outage if may_pass else QueuewhyError)(f"The shared log cannot be used: {reason}")


def _wait_for_lock(connection: Connection, cluster: str, seconds: float) -> bool:
    try:
        with connection.transaction():
            connection.execute("SELECT set_config('lock_timeout', %s, true)", [f"{seconds}s"])
            connection.execute(f"SELECT pg_advisory_lock({_LOCK_KEY})", [cluster])
    except psycopg.errors.LockNotAvailable:
        connection.execute(f"SELECT pg_advisory_unlock({_LOCK_KEY})", [cluster])  # It may have come at the last moment.
        return False
    return True


def _end_silent_leader(connection: Connection, cluster: str) -> None:
    """PostgreSQL ends a leader that falls silent between transactions. Within a COPY it would wait for ever."""
    query = f"""
        SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE {_IS_WRITERS_LOCK} AND granted AND datname = current_database() AND usename = current_user
            AND wait_event = 'ClientRead' AND state_change < now() - %s::interval"""
    connection.execute(query, [cluster, _SILENCE])


def _read_entry(columns: Sequence[Any]) -> Entry:
    *event_columns, previous, event_hash = columns
    return Entry(StoredEvent._make(event_columns), previous, event_hash)


def _lock_chain(connection: Connection, continuation: Continuation) -> bool:
    """Locks a cluster's row, and checks that its chain ends where the continuation begins.

    Returns False if the continuation is there already: an earlier try committed, and the server's answer was lost.
    """
    cluster = continuation.cluster
    lock = """
        INSERT INTO queuewhy_clusters VALUES (%s, 0, 0)
        ON CONFLICT (cluster) DO UPDATE SET cluster = excluded.cluster RETURNING sequence"""
    ((last_sequence,),) = connection.execute(lock, [cluster]).fetchall()
    query = "SELECT hash FROM queuewhy_events WHERE cluster = %s AND sequence = %s"
    (stored_head,) = connection.execute(query, [cluster, last_sequence]).fetchone() or (None,)
    if last_sequence == 0:
        stored_head = GENESIS
    if stored_head == continuation.head:
        return False
    if stored_head != continuation.follows:
        raise Diverged(cluster)
    return True


def _append(connection: Connection, continuation: Continuation) -> None:
    query = "SELECT sequence, prunings FROM queuewhy_clusters WHERE cluster = %s"
    ((sequence, checkpoint_count),) = connection.execute(query, [continuation.cluster]).fetchall()
    entries = continuation.entries()
    while page := list(islice(entries, _PAGE_SIZE)):  # One long COPY would look like silence.
        with connection.cursor().copy(f"COPY queuewhy_events (sequence, {_ENTRY_COLUMNS}) FROM STDIN") as copy:
            for entry in page:
                sequence += 1
                if entry.checkpoint:
                    checkpoint_count += 1
                copy.write_row((sequence, *entry.event, entry.previous, entry.hash))
    update = "UPDATE queuewhy_clusters SET sequence = %s, prunings = %s WHERE cluster = %s"
    connection.execute(update, [sequence, checkpoint_count, continuation.cluster])


def _remove(connection: Connection, hashes: Iterable[StoredHash]) -> None:
    connection.execute(
        "CREATE TEMP TABLE removed (cluster text, uid text, resource_version bigint, hash bytea) ON COMMIT DROP"
    )
    with connection.cursor().copy("COPY removed FROM STDIN") as copy:
        for stored_hash in hashes:
            copy.write_row(stored_hash)
    connection.execute("ANALYZE removed")  # A few are then found in the index.
    # Only the table's owner can disable the trigger, and no other session sees it disabled.
    connection.execute("ALTER TABLE queuewhy_events DISABLE TRIGGER append_only")
    connection.execute("DELETE FROM queuewhy_events WHERE (cluster, uid, resource_version, hash) IN (TABLE removed)")
    connection.execute("ALTER TABLE queuewhy_events ENABLE TRIGGER append_only")


def _save_positions(connection: Connection, positions: Sequence[SavedPosition]) -> None:
    """A position never moves back."""
    upsert = """
        INSERT INTO queuewhy_watch_positions VALUES (%s, %s, %s, %s) ON CONFLICT (cluster, kind)
        DO UPDATE SET resource_version = excluded.resource_version, time = excluded.time
        WHERE excluded.resource_version >= queuewhy_watch_positions.resource_version"""
    rows = [(cluster, kind, position.version, position.time) for cluster, kind, position in positions]
    connection.cursor().executemany(upsert, rows)
