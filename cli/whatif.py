"""The command that tries a change on recorded history."""

from pathlib import Path

import click

from . import options
from .output import progress_bar, show


@click.command()
@click.option("-f", "--filename", "files", multiple=True, metavar="FILE", help="Manifests, to replace their namesakes.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="FIELD=VALUE",
    help="Such as team-a.nominalQuota.nvidia.com/gpu=16, '*.reclaimWithinCohort=Any' or fairSharing=true.",
)
@options.scheduler
@options.feature_gates
@options.period
@options.one_scheduler
@options.records
@options.checkpoint
@options.output("html")
def whatif(
    files: tuple[str, ...],
    settings: tuple[str, ...],
    db: Path,
    cluster: str | None,
    scheduler: str | None,
    checkpoint_interval: str | None,
    output: str,
    **others: str | None,
) -> None:
    """Replay recorded history under a changed policy, and show the difference.

    Nothing is written to the database, and no cluster is needed.
    """
    from ..explain import connect

    with (
        connect(
            db, log=options.shared_log(), cluster=cluster, scheduler=scheduler, checkpoint_interval=checkpoint_interval
        ) as records,
        progress_bar("Replaying") as progress,
    ):
        answer = records.administrator().whatif(manifests=files, settings=settings, progress=progress, **others)
    show(answer, output)
