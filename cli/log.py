"""The commands that look after the event log."""

import sys
from pathlib import Path

import click

from . import options
from .output import show_result, tell
from .verify import opened_log, verify

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_target = options.together(
    click.argument("file", type=_FILE, required=False), click.option("--out", type=_FILE, help="The same as FILE.")
)


@click.group()
@options.database
def log(db: object) -> None:
    """Look after the event log."""


log.add_command(verify)


@log.command()
@options.database
@options.output()
def rebuild(db: Path, output: str) -> None:
    """Throw the read models away, and project them again from the log."""
    from ..events.database import transaction
    from ..events.log import EventLog
    from ..projector import project
    from ..projector.writing import open_writing

    with opened_log(db):  # Opening it for writing would make a new one.
        pass
    with open_writing(db) as writing, transaction(writing.db):
        project.rebuild(writing.db)
        events = EventLog(writing.db).count()
    show_result(output, f"Rebuilt the read models from {events:,} events.", events=events)


@log.command()
@_target
@options.database
@options.output()
def backup(file: Path | None, out: Path | None, db: Path, output: str) -> None:
    """Copy the database to FILE, which must be new. This is safe while it is being written."""
    from ..events.saving import back_up

    if (file := file or out) is None or file.name == "-":
        raise click.UsageError("Name the FILE to write.")
    with opened_log(db) as database:
        database.conn.rollback()
        back_up(database, file)
    show_result(output, f"Wrote {file}. Use it like any database, with --db.", file=str(file))


@log.command()
@_target
@options.records
def export(file: Path | None, out: Path | None, db: Path, cluster: str | None) -> None:
    """Write the log as CloudEvents JSON lines, to a new FILE or to standard output.

    A FILE that ends in .gz, .xz or .bz2 is compressed.
    """
    from ..events.cloudevents import as_line
    from ..events.errors import NotFound
    from ..events.log import EventLog
    from ..events.saving import save_entries, whole_file

    with opened_log(db) as database:
        if cluster is not None and EventLog(database).last(cluster) is None:
            raise NotFound(f"No cluster named {cluster!r} was recorded.")
        entries = (entry for _, entry in EventLog(database).entries(cluster))
        if (file := file or out) is None or file.name == "-":
            sys.stdout.buffer.writelines(map(as_line, entries))
            return
        with whole_file(file) as part:
            save_entries(entries, part)
    tell(f"Wrote {file}.")


@log.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@options.database
@options.output()
def load(files: tuple[str, ...], db: Path, output: str) -> None:
    """Load an export or an archive, or standard input, with its hashes as they were."""
    from ..projector import loading
    from ..projector.writing import open_writing
    from .inputs import check_readable, streams

    check_readable(files)
    with open_writing(db, options.shared_log()) as writing:
        appended = loading.load(writing, streams(files or ["-"], recording=True))
    show_result(output, f"Loaded {appended:,} events.", appended=appended)


@log.command()
@options.time("--before", "What had ended before this time goes: 365d, 2026-03-01 or RFC 3339.", required=True)
@click.option("--archive", type=_FILE, help="Where it goes. Default: a new file beside the database.")
@options.records
@options.output()
def prune(before: str, archive: Path | None, db: Path, cluster: str | None, output: str) -> None:
    """Move old events to an archive, and leave a checkpoint. Live workloads keep their story."""
    from ..events.log import EventLog
    from ..events.times import to_datetime
    from ..explain.periods import read_time
    from ..projector import pruning
    from ..projector.writing import open_writing

    if archive and archive.name == "-":
        raise click.UsageError("The archive has to be a file.")
    time = read_time(before)
    with opened_log(db) as database:
        stored = EventLog(database)
        number = 1 + sum(map(stored.prunings, dict(stored.streams())))
    archive = archive or db.with_name(f"{db.stem}-{number}-before-{to_datetime(time):%Y%m%dT%H%M%SZ}.jsonl.gz")
    with open_writing(db, options.shared_log()) as writing:
        removed, heads = pruning.prune(writing, time, archive, cluster)
    said = f"Moved {removed:,} events to {archive}." if removed else "Nothing had ended by then, so nothing was pruned."
    show_result(output, said, removed=removed, archive=str(archive) if removed else None, archiveHeads=heads)
