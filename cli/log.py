"""The commands that look after the event log."""

from contextlib import closing
from pathlib import Path

import click

from . import options
from .output import CHECK_FAILED, show_result


@click.group()
@options.database
def log(db: object) -> None:
    """Look after the event log."""


@log.command()
@click.option(
    "--head", "heads", multiple=True, metavar="HASH", help="A head printed earlier, which must still be there."
)
@options.database
@options.output()
@click.pass_context
def verify(context: click.Context, heads: tuple[str, ...], db: Path, output: str) -> None:
    """Check the hash chain, and print its head.

    The chain shows an edit. It shows a cut tail or a wholesale rewrite only against a head kept elsewhere.
    """
    from ..events.database import open_for_reading
    from ..events.log import EventLog

    with closing(open_for_reading(db)) as database:
        check = EventLog(database).verify(heads)
    first_bad = None
    if check.first_bad:
        position, (cluster, _, uid, version, *_) = check.first_bad
        first_bad = {"position": position, "cluster": str(cluster), "uid": str(uid), "resourceVersion": str(version)}
        lines = [
            f"The chain breaks at event {position} (cluster {cluster}, object {uid}, resourceVersion {version}).",
            "That event was changed, or one before it was removed.",
        ]
    elif check.missing_heads:
        lines = [f"The head {head} is not in the log: it was cut or rewritten." for head in sorted(check.missing_heads)]
    else:
        lines = [f"All {check.events:,} events are intact. Keep each head elsewhere, to check it with --head later."]
        lines += [f"  {cluster}  {head}" for cluster, head in check.heads.items()]
    fields = {"events": check.events, "heads": check.heads, "missingHeads": sorted(check.missing_heads)}
    show_result(output, "\n".join(lines), ok=check.ok, firstBad=first_bad, **fields)
    context.exit(0 if check.ok else CHECK_FAILED)


@log.command()
@options.database
@options.output()
def rebuild(db: Path, output: str) -> None:
    """Throw the read models away, and project them again from the log."""
    from ..events.database import open_for_reading, open_for_writing, transaction
    from ..events.log import EventLog
    from ..projector import project

    open_for_reading(db).close()  # Opening it for writing would make a new one.
    with open_for_writing(db) as database, transaction(database):
        project.rebuild(database)
        events = EventLog(database).position()
    show_result(output, f"Rebuilt the read models from {events:,} events.", events=events)
