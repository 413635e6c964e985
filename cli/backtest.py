"""The command that scores forecasts on recorded history."""

from pathlib import Path
from typing import Any

import click

from . import options
from .output import progress_bar, show


@click.command()
@click.option("--samples", type=click.IntRange(1, 100_000), default=100, help="How many to make. Default: 100.")
@options.scope
@options.one_scheduler
@options.records
@options.output()
def backtest(samples: int, db: Path, cluster: str | None, scheduler: str | None, output: str, **scope: Any) -> None:
    """Score start-time forecasts against what happened in the recording.

    Each forecast is made at a past moment, from nothing later, and takes up to half a second.
    """
    from ..explain import connect

    with (
        connect(db, log=options.shared_log(), cluster=cluster, scheduler=scheduler) as records,
        progress_bar("Forecasting") as progress,
    ):
        answer = records.administrator().backtest(samples=samples, progress=progress, **scope)
    show(answer, output)
