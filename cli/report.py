"""The command that writes a report."""

from pathlib import Path
from typing import Any

import click

from . import options
from .output import progress_bar, tell


@click.command()
@click.option("--out", required=True, type=click.Path(dir_okay=False, allow_dash=True), help="The page to write, or -.")
@click.option("-n", "--namespace", help="Write this tenant's report, which holds nothing of any other.")
@options.fixes
@options.one_scheduler
@options.scope
@options.records
@options.checkpoint
@options.prices
def report(
    out: str,
    namespace: str | None,
    fixes: bool,
    db: Path,
    cluster: str | None,
    scheduler: str | None,
    checkpoint_interval: str | None,
    prices: dict[str, float],
    **scope: Any,
) -> None:
    """Write a period's report as one self-contained HTML page."""
    from ..explain import connect
    from ..explain.render.html import as_html

    if namespace is not None and (scope["queue"] is not None or scope["cohort"] is not None):
        raise click.UsageError("A tenant's report covers its whole namespace. Leave out --queue and --cohort.")
    if namespace is not None and fixes:
        raise click.UsageError("Fixes change other tenants' queues, so only the administrator's report has them.")
    if Path(out).exists() and db.exists() and db.samefile(out):
        raise click.UsageError("--out names the database.")
    with connect(
        db,
        log=options.shared_log(),
        cluster=cluster,
        scheduler=scheduler,
        checkpoint_interval=checkpoint_interval,
        prices=prices,
    ) as records:
        if namespace is None:
            with progress_bar("Trying fixes", fixes) as progress:
                answer = records.administrator().report(fixes=fixes, progress=progress, **scope)
        else:
            answer = records.tenant(namespace).report(since=scope["since"], until=scope["until"])
    page = as_html(answer).encode()
    with click.open_file(out, "wb") as file:
        file.write(page)
    if out != "-":
        tell(f"Wrote {out}.")
