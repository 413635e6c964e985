"""A tour of a real recording that ships with the package."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .output import show, tell

if TYPE_CHECKING:
    from ..explain.answers.evictions import AdminEviction, Workload

_DB = Path("queuewhy-demo.db")
_REPORT = Path("queuewhy-demo.html")
_KUEUE_VERSION = "v0.19.2"


@click.command()
def demo() -> None:
    """Record a real Kueue run in queuewhy-demo.db, explain some of it, and write a report."""
    from importlib.resources import as_file, files

    from ..explain import connect
    from ..explain.render.html import as_html
    from ..projector import ingest

    tell(f"Recording a run of Kueue {_KUEUE_VERSION} in {_DB} ...")
    with as_file(files("queuewhy.cli") / "recordings") as folder:
        ingest(
            _DB, folder / "watch.jsonl.xz", scheduler_config=folder / "config.yaml", scheduler_version=_KUEUE_VERSION
        )
    with connect(_DB) as records:
        administrator = records.administrator()
        examples = _examples(administrator.evictions().items)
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
    program = "queuewhy" if shutil.which("queuewhy") else sys.argv[0]
    for command in (f"why {examples[0].job} --admin", "state", "stats --by queue,preempting-queue", "audit"):
        click.echo(f"  {program} {command}")


def _examples(evictions: Iterable["AdminEviction"]) -> list["Workload"]:
    """For each preemption reason, the victim that had run the longest before its latest eviction."""
    latest_by_victim = {eviction.workload.uid: eviction for eviction in evictions}
    shortest_first = sorted(latest_by_victim.values(), key=lambda eviction: eviction.ran_seconds or 0)
    longest_by_reason = {eviction.preemption_reason: eviction for eviction in shortest_first}
    return [eviction.workload for eviction in longest_by_reason.values()]


def _heading(command: str) -> None:
    click.secho(f"\n$ queuewhy {command}\n", bold=True)
