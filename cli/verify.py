"""The command that checks the event log."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import options
from .output import CHECK_FAILED, show_result

if TYPE_CHECKING:
    from ..events.chain import BadEvent, ChainCheck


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
    check = _check_log(db, cluster, heads)
    bad_archives = [name for name in archives if not _check_archive(check, name)]
    ok = check.ok and not bad_archives
    lines = _describe_intact(check, archives) if ok else _describe_faults(check, bad_archives)
    show_result(
        output,
        "\n".join(lines),
        ok=ok,
        firstBad=_as_json(check.first_bad) if check.first_bad else None,
        badArchives=bad_archives,
        cutShort=check.cut_short,
        events=check.events,
        heads=check.heads,
        missingHeads=sorted(check.missing_heads),
        removedHeads=sorted(check.removed_heads),
    )
    sys.exit(0 if ok else CHECK_FAILED)


def _check_log(db: Path, cluster: str | None, heads: tuple[str, ...]) -> "ChainCheck":
    from ..events.damage import CheckedFile
    from ..events.entry_store import EntryStore
    from ..events.errors import NotFound
    from ..events.replica import shared_log
    from ..projector.opening import open_log

    if address := options.shared_log():
        with closing(shared_log(address)) as shared:
            check = shared.verify(heads, cluster)
    else:
        with closing(open_log(db)) as database:
            CheckedFile(db).search()
            check = EntryStore(database).verify(heads, cluster)
    if cluster is not None and check.ok and not check.events:
        raise NotFound(f"No cluster named {cluster!r} was recorded.")
    return check


def _check_archive(log_check: "ChainCheck", name: str) -> bool:
    from ..events.archives import check_archive
    from ..projector.ingestion import open_input

    with open_input(name) as file:
        return check_archive(log_check, file, name)


def _describe_intact(check: "ChainCheck", archives: tuple[str, ...]) -> list[str]:
    lines = [f"All {check.events:,} events are intact. Keep each head elsewhere, to check it with --head later."]
    lines += [f"  {cluster}  {head}" for cluster, head in check.heads.items()]
    lines += [f"{name} is an intact archive of this log." for name in archives]
    for head in sorted(check.removed_heads):
        lines.append(f"The event of the head {head} was removed, and a checkpoint in the log lists it.")
    return lines


def _describe_faults(check: "ChainCheck", bad_archives: list[str]) -> list[str]:
    lines = [f"{name} is not an intact archive of this log." for name in bad_archives]
    if check.first_bad:
        position, event = check.first_bad
        origin = f"cluster {event.cluster}, object {event.uid}, resourceVersion {event.resource_version}"
        lines.append(f"The chain breaks at event {position} ({origin}).")
        lines.append("That event was changed, or one before it was removed.")
    elif check.cut_short:
        lines += [f"The last events of the cluster {cluster} were removed." for cluster in check.cut_short]
    elif check.missing_heads:
        for head in sorted(check.missing_heads):
            lines.append(f"The head {head} is not in the log: it was cut or rewritten.")
        if check.checkpoints:
            lines.append("Or it was pruned: name the archives, if there are any, with --archive.")
    return lines


def _as_json(bad: "BadEvent") -> dict[str, object]:
    return {
        "position": bad.position,
        # A damaged event may hold anything in any column.
        "cluster": str(bad.event.cluster),
        "uid": str(bad.event.uid),
        "resourceVersion": str(bad.event.resource_version),
    }
