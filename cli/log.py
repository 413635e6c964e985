"""The commands that look after the event log."""

import sys
from contextlib import closing
from pathlib import Path

import click

from . import options
from .output import show_result, tell
from .verify import verify

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_file_to_write = options.together(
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
def migrate(db: Path, output: str) -> None:
    """Bring the database, or with --log the shared log, to this release's format.

    Any command that writes does the same. An older release cannot use it afterwards.
    """
    from ..events.migrations import FORMAT_VERSION
    from ..events.replica import shared_log
    from ..projector.opening import bring_up_to_date, open_log

    if address := options.shared_log():
        with closing(shared_log(address)) as shared:
            shared.migrate()
    else:
        open_log(db).close()  # This refuses a missing file, which a writer would make.
        bring_up_to_date(db)
    subject = "The shared log" if address else db
    show_result(output, f"{subject} has format {FORMAT_VERSION}.", format=FORMAT_VERSION)


@log.command()
@options.database
@options.output()
def rebuild(db: Path, output: str) -> None:
    """Throw the read models away, and project them again from the log."""
    from ..events.database import transaction
    from ..events.log import EventLog
    from ..projector import project
    from ..projector.opening import open_log
    from ..projector.writing import open_writing

    open_log(db, options.shared_log()).close()  # This refuses a missing file, which a writer would make.
    with open_writing(db) as writing, transaction(writing.db):
        project.rebuild(writing.db)
        events = EventLog(writing.db).count()
    show_result(output, f"Rebuilt the read models from {events:,} events.", events=events)


@log.command()
@_file_to_write
@options.database
@options.output()
def backup(file: Path | None, out: Path | None, db: Path, output: str) -> None:
    """Copy the database to FILE, which must be new. This is safe while it is being written.

    The database and the copy are both searched for damage.
    """
    from ..events.damage import CheckedFile
    from ..events.saving import back_up
    from ..projector.opening import open_log

    file = file or out
    if file is None or file.name == "-":
        raise click.UsageError("Name the FILE to write.")
    with closing(open_log(db, options.shared_log())) as database:
        CheckedFile(db).search()
        back_up(database, file)
    show_result(output, f"Wrote {file}. Use it like any database, with --db.", file=str(file))


@log.command()
@_file_to_write
@options.records
def export(file: Path | None, out: Path | None, db: Path, cluster: str | None) -> None:
    """Write the log as CloudEvents JSON lines, to a new FILE or to standard output.

    A FILE that ends in .gz, .xz or .bz2 is compressed. The chain is checked first, and a FILE is read back.
    """
    from ..events import saving
    from ..events.cloudevents import as_line
    from ..events.damage import check_tables
    from ..events.entry_store import EntryStore
    from ..events.errors import NotFound
    from ..projector.opening import open_log

    file = file or out
    with closing(open_log(db, options.shared_log())) as database:
        check_tables(db, ["events", "holes"])  # Damage in the read models does no harm to an export.
        database.conn.execute("BEGIN")
        store = EntryStore(database)
        if cluster is not None and store.last_entry(cluster) is None:
            raise NotFound(f"No cluster named {cluster!r} was recorded.")
        if file is None or file.name == "-":
            saving.intact_heads(store, cluster)
            sys.stdout.buffer.writelines(as_line(entry) for _, entry in store.entries(cluster))
            return
        saving.export(store, cluster, file)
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
    from ..explain.periods import read_time
    from ..projector import pruning
    from ..projector.opening import open_log
    from ..projector.writing import open_writing

    if archive and archive.name == "-":
        raise click.UsageError("The archive has to be a file.")
    cutoff = read_time(before)
    open_log(db, options.shared_log()).close()  # A database that is missing is refused, and not made.
    with open_writing(db, options.shared_log()) as writing:
        archive = archive or db.with_name(pruning.archive_name(writing.db, db.stem, cutoff))
        removed, archive_heads = pruning.prune(writing, cutoff, archive, cluster)
    if removed:
        sentence = f"Moved {removed:,} events to {archive}."
    else:
        sentence = "Nothing had ended by then, so nothing was pruned."
    show_result(
        output, sentence, removed=removed, archive=str(archive) if removed else None, archiveHeads=archive_heads
    )


@log.command()
@click.option("--namespace", "-n", required=True, metavar="NAME", help="The tenant's namespace.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@options.records
@options.output()
def erase(namespace: str, yes: bool, db: Path, cluster: str | None, output: str) -> None:
    """Remove a namespace's names and facts for good, in every recorded cluster.

    The evictions of others stay, with an anonymous preemptor. Backups, exports and archives are not touched.
    """
    from ..projector import erasing
    from ..projector.opening import open_log
    from ..projector.writing import open_writing

    untouched = "Backups, exports and archives are not touched."
    open_log(db, options.shared_log()).close()  # A database that is missing is refused, and not made.
    if not yes:
        where = "the shared log and its copies" if options.shared_log() else str(db)
        tell(f"This erases all that is recorded of the namespace {namespace} from {where}. It cannot be undone.")
        tell(untouched)
        click.confirm("Erase it?", abort=True, err=True)
    with open_writing(db, options.shared_log()) as writing:
        erased, anonymized, unfinished, is_name_left = erasing.erase(writing, namespace, cluster)
    lines = [f"Erased {erased:,} events of {namespace}, and took it out of {anonymized:,} events of others."]
    if not erased and not anonymized:
        lines = [f"{namespace} was erased before, and nothing of it has been recorded since."]
    if unfinished:
        lines.append(f"Of its workloads, {unfinished:,} had not ended. What they hold is no longer counted.")
    if is_name_left:
        lines.append("The name is still a part of something that is not the namespace's own, such as a queue's name.")
    show_result(output, "\n".join([*lines, untouched]), erased=erased, anonymized=anonymized, unfinished=unfinished)
    if output == "json":
        tell(untouched)
