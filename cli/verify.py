"""The command that checks the event log."""

import sys
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .output import CHECK_FAILED, show_result

if TYPE_CHECKING:
    from sqlite_utils import Database

    from ..events.chain import ChainCheck


@contextmanager
def opened_log(db: Path) -> Generator["Database"]:
    """Without projecting, so that a log with a damaged event can still be examined and saved."""
    from ..events.database import migrate, open_for_reading
    from ..projector.writing import refresh

    if address := options.shared_log():
        refresh(db, address)
    migrate(db)
    with closing(open_for_reading(db)) as database:
        database.conn.execute("BEGIN")
        yield database


@click.command()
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
        with opened_log(db) as database:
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
