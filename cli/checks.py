"""The commands that look for faults. They exit 3 on an error, so that CI can use them."""

from pathlib import Path
from typing import Any

import click

from . import options
from .output import CHECK_FAILED, progress_bar, show


@click.command()
@options.fixes
@options.scope
@options.records
@options.output()
@click.pass_context
def audit(context: click.Context, db: Path, cluster: str | None, fixes: bool, output: str, **scope: Any) -> None:
    """Check each preemption, and look for loops, waste, starvation and gaps."""
    from ..explain import connect

    with (
        connect(db, log=options.shared_log(), cluster=cluster) as records,
        progress_bar("Trying fixes", fixes) as progress,
    ):
        answer = records.administrator().audit(fixes=fixes, progress=progress, **scope)
    show(answer, output)
    context.exit(CHECK_FAILED if answer.has_errors else 0)


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@options.scheduler
@options.feature_gates
@options.records
@options.output()
@click.pass_context
def lint(
    context: click.Context,
    files: tuple[str, ...],
    scheduler_config: str | None,
    scheduler_version: str | None,
    feature_gates: str | None,
    db: Path,
    cluster: str | None,
    output: str,
) -> None:
    """Check the recorded queues, or manifests, and show who may preempt whom.

    FILE may also be a folder, a tar or zip archive, or - for standard input.
    """
    from ..explain import connect
    from ..explain.files import lint_from
    from ..projector.ingestion import read_scheduler
    from .inputs import files_and_folders

    if files:
        given = read_scheduler(scheduler_config, scheduler_version, feature_gates)
        answer = lint_from(files_and_folders(files), given)
    else:
        with connect(db, log=options.shared_log(), cluster=cluster) as records:
            answer = records.administrator().lint(
                scheduler_config=scheduler_config, scheduler_version=scheduler_version, feature_gates=feature_gates
            )
    show(answer, output)
    context.exit(CHECK_FAILED if answer.has_errors else 0)
