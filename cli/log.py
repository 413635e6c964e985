"""The commands that look after the event log."""

import sys
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .output import CHECK_FAILED, show_result, tell

if TYPE_CHECKING:
    from sqlite_utils import Database

    from ..events.chain import ChainCheck

_FILE = click.Path(dir_okay=False, readable=False, allow_dash=True, path_type=Path)
_target = options.together(
    click.argument("file", type=_FILE, required=False), click.option("--out", type=_FILE, help="The same as FILE.")
)


@click.group()
@options.database
def log(db: object) -> None:
    """Look after the event log."""


@contextmanager
def _opened(db: Path) -> Generator["Database"]:
    """Without projecting, so that a log with a damaged event can still be examined and saved."""
    from ..events.database import migrate, open_for_reading
    from ..projector.writing import refresh

    if address := options.shared_log():
        refresh(db, address)
    migrate(db)
    with closing(open_for_reading(db)) as database:
        database.conn.execute("BEGIN")
        yield database


@log.command()
@click.option(
    "--head", "heads", multiple=True, metavar="HASH", help="A head printed earlier, which must still be there."
)
@click.option("--archive", "archives", multiple=True, metavar="FILE", help="Also check this archive of a pruning.")
@options.records
@options.output()
def verify(heads: tuple[str, ...], archives: tuple[str, ...], db: Path, cluster: str | None, output: str) -> None:
    """Check the hash chain, and print its head.

    The chain shows an edit. It shows a cut tail or a wholesale rewrite only against a head kept elsewhere.
    """
    check = _check(db, cluster, heads)
    bad_archives = [name for name in archives if not _is_archive_of(check, name)]
    lines, first_bad = [f"{name} is not an intact archive of this log." for name in bad_archives], None
    if check.first_bad:
        position, (name, _, uid, version, *_) = check.first_bad
        first_bad = {"position": position, "cluster": str(name), "uid": str(uid), "resourceVersion": str(version)}
        lines.append(f"The chain breaks at event {position} (cluster {name}, object {uid}, resourceVersion {version}).")
        lines.append("That event was changed, or one before it was removed.")
    elif check.cut_short:
        lines += [f"The last events of the cluster {name} were removed." for name in check.cut_short]
    elif check.missing_heads:
        lines += [
            f"The head {head} is not in the log: it was cut or rewritten." for head in sorted(check.missing_heads)
        ]
        lines += ["Or it was pruned: name the archives with --archive."] * bool(check.checkpoints)
    elif not bad_archives:
        lines = [f"All {check.events:,} events are intact. Keep each head elsewhere, to check it with --head later."]
        lines += [f"  {name}  {head}" for name, head in check.heads.items()]
        lines += [f"{name} is an intact archive of this log." for name in archives]
    ok = check.ok and not bad_archives
    fields = {"events": check.events, "heads": check.heads, "missingHeads": sorted(check.missing_heads)}
    show_result(
        output,
        "\n".join(lines),
        ok=ok,
        firstBad=first_bad,
        badArchives=bad_archives,
        cutShort=check.cut_short,
        **fields,
    )
    sys.exit(0 if ok else CHECK_FAILED)


def _check(db: Path, cluster: str | None, heads: tuple[str, ...]) -> "ChainCheck":
    from ..events.chain import ChainCheck
    from ..events.database import check_file
    from ..events.errors import NotFound
    from ..events.log import EventLog
    from ..events.replica import shared_log

    if address := options.shared_log():
        with closing(shared_log(address)) as shared:
            shared.identity(may_create=False)
            names = [name for name in shared.clusters() if cluster in (None, name)]
            check = ChainCheck(heads).over(each for name in names for each in shared.entries(name))
            check.cut_short = [name for name in shared.cut_short() if cluster in (None, name)]
    else:
        with _opened(db) as database:
            check_file(database, db)
            check = EventLog(database).verify(heads, cluster)
    if cluster is not None and check.ok and not check.events:
        raise NotFound(f"No cluster named {cluster!r} was recorded.")
    return check


def _is_archive_of(check: "ChainCheck", name: str) -> bool:
    """Any saved head that it holds then counts as found."""
    from ..events.chain import ChainCheck
    from ..events.cloudevents import read_entries
    from ..projector.ingestion import open_input

    with open_input(name) as stream:
        archive = ChainCheck(check.missing_heads).over(read_entries(stream, name))
    heads = {head for cluster, head in archive.heads.items() if cluster in check.heads}
    naming = [each for each in check.checkpoints if each.archive in heads]
    is_whole = all(set(each.clusters) == set(archive.heads) for each in naming)
    if archive.first_bad or not heads or heads != {each.archive for each in naming} or not is_whole:
        return False
    check.missing_heads = archive.missing_heads
    return True


@log.command()
@options.database
@options.output()
def rebuild(db: Path, output: str) -> None:
    """Throw the read models away, and project them again from the log."""
    from ..events.database import transaction
    from ..events.log import EventLog
    from ..projector import project
    from ..projector.writing import open_writing

    with _opened(db):  # Opening it for writing would make a new one.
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
    with _opened(db) as database:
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

    with _opened(db) as database:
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
    with _opened(db) as database:
        stored = EventLog(database)
        number = 1 + sum(map(stored.prunings, dict(stored.streams())))
    archive = archive or db.with_name(f"{db.stem}-{number}-before-{to_datetime(time):%Y%m%dT%H%M%SZ}.jsonl.gz")
    with open_writing(db, options.shared_log()) as writing:
        removed, heads = pruning.prune(writing, time, archive, cluster)
    said = f"Moved {removed:,} events to {archive}." if removed else "Nothing had ended by then, so nothing was pruned."
    show_result(output, said, removed=removed, archive=str(archive) if removed else None, archiveHeads=heads)
