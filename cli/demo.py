"""A tour of a real recording that ships with the package."""

import shutil
import sys
from pathlib import Path

import click

from .output import show, tell

_DB = Path("queuewhy-demo.db")
_REPORT = Path("queuewhy-demo.html")
_KUEUE = "v0.19.2"


@click.command()
def demo() -> None:
    """Record a real Kueue run in queuewhy-demo.db, explain some of it, and write a report."""
    from importlib.resources import as_file, files

    from ..explain import connect
    from ..explain.render.html import as_html
    from ..projector import ingest

    tell(f"Recording a run of Kueue {_KUEUE} in {_DB} ...")
    with as_file(files("queuewhy.cli") / "recordings") as folder:
        ingest(_DB, folder / "watch.jsonl.xz", scheduler_config=folder / "config.yaml", scheduler_version=_KUEUE)
    with connect(_DB) as records:
        administrator = records.administrator()
        by_victim = {each.workload.uid: each for each in administrator.evictions().items}
        longest_last = sorted(by_victim.values(), key=lambda each: each.ran_seconds or 0)
        examples = [each.workload for each in {e.preemption_reason: e for e in longest_last}.values()]
        for workload in examples:
            _heading(f"why {workload.job} -n {workload.namespace}")
            show(records.tenant(workload.namespace).why(workload.uid), "text")
        _heading("stats --by reason")
        show(administrator.stats("reason"), "text")
        _REPORT.write_text(as_html(administrator.report()), "utf-8")
    _heading(f"report --out {_REPORT}")
    click.echo(f"Open {_REPORT.resolve()} in a browser.")
    click.secho("\nTry next:\n", bold=True)
    click.echo(f"  export QUEUEWHY_DB={_DB}")
    for command in (f"why {examples[0].job} --admin", "state", "stats --by queue,preempting-queue", "audit"):
        click.echo(f"  {'queuewhy' if shutil.which('queuewhy') else sys.argv[0]} {command}")


def _heading(command: str) -> None:
    click.secho(f"\n$ queuewhy {command}\n", bold=True)
