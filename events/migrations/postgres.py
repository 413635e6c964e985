"""The steps that make the shared log's tables in PostgreSQL, and bring them to the present format."""

from collections.abc import Callable
from typing import Any

import psycopg

from ..errors import QueuewhyError
from . import FORMAT_VERSION, LISTED_AGAIN_IN_FORMAT_2

Connection = psycopg.Connection[tuple[Any, ...]]


def _create_log(connection: Connection) -> None:
    """Format 1. In `queuewhy_clusters`, `sequence` is that of the last event, and `prunings` counts checkpoints."""
    connection.execute("""
        CREATE TABLE queuewhy_log (format integer NOT NULL, id text NOT NULL DEFAULT gen_random_uuid());
        INSERT INTO queuewhy_log VALUES (1);
        CREATE TABLE queuewhy_clusters (cluster text PRIMARY KEY, sequence bigint NOT NULL, prunings integer NOT NULL);
        CREATE TABLE queuewhy_watch_positions (
            cluster text, kind text, resource_version bigint NOT NULL, time bigint NOT NULL,
            PRIMARY KEY (cluster, kind));
        CREATE TABLE queuewhy_events (
            sequence bigint NOT NULL, cluster text NOT NULL, scheduler text NOT NULL, uid text NOT NULL,
            resource_version bigint NOT NULL, ordinal integer NOT NULL,
            time bigint NOT NULL, time_source text NOT NULL, reconstructed integer NOT NULL,
            type text NOT NULL, version integer NOT NULL, data text NOT NULL,
            previous bytea NOT NULL, hash bytea NOT NULL,
            PRIMARY KEY (cluster, sequence), UNIQUE (cluster, uid, resource_version, ordinal));
        CREATE FUNCTION queuewhy_refuse() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN RAISE integrity_constraint_violation USING message = ''the event log is append-only''; END';
        CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON queuewhy_events
            EXECUTE FUNCTION queuewhy_refuse()""")


def _refuse_older_writers_and_list_again(connection: Connection) -> None:
    """Format 2.

    A process reads the format only when it starts. One of format 1 that still runs would put the deleted positions
    back, so the database refuses it: every write begins in one of these two tables, and a session must have declared
    its format in `queuewhy.format`. Making a trigger waits for the writes that are under way, so none slips through.
    """
    connection.execute("""
        CREATE FUNCTION queuewhy_refuse_older_writer() RETURNS trigger LANGUAGE plpgsql AS $$
            DECLARE
                log_format integer := (SELECT format FROM queuewhy_log);
                writer_format integer := nullif(current_setting('queuewhy.format', true), '');
            BEGIN
                IF writer_format IS NULL OR writer_format < log_format THEN
                    RAISE 'it was migrated to format %, which needs a newer queuewhy.', log_format;
                END IF;
                RETURN NULL;
            END $$;
        CREATE TRIGGER no_older_writer BEFORE INSERT ON queuewhy_clusters
            EXECUTE FUNCTION queuewhy_refuse_older_writer();
        CREATE TRIGGER no_older_writer BEFORE INSERT ON queuewhy_watch_positions
            EXECUTE FUNCTION queuewhy_refuse_older_writer()""")
    connection.execute("DELETE FROM queuewhy_watch_positions WHERE kind IN (%s, %s)", LISTED_AGAIN_IN_FORMAT_2)


def _create_deliveries(connection: Connection) -> None:
    """Format 2. What each webhook has been told, for whichever recorder leads."""
    connection.execute(
        "CREATE TABLE queuewhy_deliveries (hook text, key text, time bigint NOT NULL, PRIMARY KEY (hook, key))"
    )


# The steps, by the format that they lead to.
_STEPS: dict[int, list[Callable[[Connection], None]]] = {
    1: [_create_log],
    2: [_refuse_older_writers_and_list_again, _create_deliveries],
}


def read_format(connection: Connection) -> int:
    """The format of the log, or 0 if the database holds none. A newer one than ours is refused."""
    # to_regclass would answer from a cache, and miss a table that was made while this session waited for its turn.
    query = "SELECT 1 FROM pg_class WHERE relname = 'queuewhy_log' AND pg_table_is_visible(oid)"
    if not connection.execute(query).fetchone():
        return 0
    ((log_format,),) = connection.execute("SELECT format FROM queuewhy_log").fetchall()
    if log_format > FORMAT_VERSION:
        raise QueuewhyError(f"The shared log has format {log_format}, which needs a newer queuewhy.")
    return log_format


def migrate(connection: Connection) -> None:
    """Takes the steps that the log lacks. Each commits together with its format, so a kill leaves a whole format."""
    for step_format, steps in _STEPS.items():
        with connection.transaction():
            # Processes take turns here, so the second one sees that the step has been taken.
            connection.execute("SELECT pg_advisory_xact_lock(hashtext('queuewhy'))")
            log_format = read_format(connection)
            if log_format >= step_format:
                continue
            try:
                for step in steps:
                    step(connection)
                connection.execute("UPDATE queuewhy_log SET format = %s", [step_format])
            except psycopg.errors.InsufficientPrivilege as error:
                raise _not_permitted(log_format, error) from None


def _not_permitted(log_format: int, error: psycopg.Error) -> QueuewhyError:
    task = f"migrate the shared log from format {log_format}" if log_format else "make the shared log's tables"
    return QueuewhyError(
        f"This role may not {task}: {error.diag.message_primary}. Nothing was written. "
        "Run `queuewhy log migrate` once as the role that owns the tables, which must be able to create in the schema."
    )
