"""The commands that ask what happened."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from . import options
from .output import show

_GROUPINGS = "reason, family, queue, preempting-queue, cohort, namespace, day, cluster, scheduler"
_SHOWBACK_GROUPINGS = "namespace, queue, flavor, cluster, label:KEY"


@click.command()
@click.argument("name", required=False)
@click.option("-n", "--namespace", help="The job's namespace. The answer holds nothing of any other.")
@click.option("--admin", is_flag=True, help="Add the preemptor, the other victims and the cohort's numbers.")
@click.option(
    "-f", "--file", "files", metavar="FILE", multiple=True, help="Use this file (- is standard input), not a database."
)
@options.time("--at", "Answer as at this past moment, from nothing later: 2h, 2026-03-01T14:00 or RFC 3339.")
@options.records
@options.checkpoint
@options.output("html")
def why(
    name: str | None,
    namespace: str | None,
    admin: bool,
    files: tuple[str, ...],
    at: str | None,
    db: Path,
    cluster: str | None,
    checkpoint_interval: str | None,
    output: str,
) -> None:
    """Explain why a job was preempted, evicted or kept waiting.

    NAME is that of a job, its pod or its Workload, perhaps as KIND/NAME or NAMESPACE/NAME. A UID or an eviction's id
    will do too. With -n and no NAME, it lists the namespace's jobs that wait or were stopped.
    """
    from ..explain import connect
    from ..explain.references import namespace_in

    if files:
        from ..explain.files import why_from
        from ..explain.periods import read_length, read_time
        from .inputs import files_and_folders

        checkpoint = None if checkpoint_interval is None else read_length(checkpoint_interval)
        time = None if at is None else read_time(at)
        return show(why_from(files_and_folders(files), name, namespace, admin, checkpoint, at=time), output)
    if name and namespace is None and not admin:
        namespace = namespace_in(name)
    if (name is None) if admin else (namespace is None):
        raise click.UsageError("Give a job's NAME and its namespace with -n, or a Workload with -f.")
    if at and name is None:
        raise click.UsageError("--at is for one job. Give its NAME.")
    with connect(db, log=options.shared_log(), cluster=cluster, checkpoint_interval=checkpoint_interval) as records:
        tenant = records.tenant(namespace or "")
        if name is None:
            answer = tenant.overview()
        else:
            answer = records.administrator().why(name, namespace, at=at) if admin else tenant.why(name, at=at)
    show(answer, output)


@click.command()
@options.filters
@click.option("--id", help="Only the eviction with this id.")
@click.option("--last", type=click.IntRange(min=0), metavar="N", help="Only the latest N.")
@options.records
@options.checkpoint
@options.output("csv")
def evictions(db: Path, cluster: str | None, checkpoint_interval: str | None, output: str, **filters: Any) -> None:
    """List evictions, oldest first."""
    from ..explain import connect

    with connect(db, log=options.shared_log(), cluster=cluster, checkpoint_interval=checkpoint_interval) as records:
        show(records.administrator().evictions(**filters), output)


@click.command()
@click.option("--by", multiple=True, metavar="KEY,...", help=f"Group by some of: {_GROUPINGS}. Default: reason.")
@click.option("--usage", is_flag=True, help="Show each queue's resource-hours and waits instead.")
@click.option(
    "--showback",
    is_flag=True,
    help="Show use and loss for each flavor instead, --by namespace, queue or label:KEY. Default: namespace,queue.",
)
@options.prices
@click.option("--disruptions", is_flag=True, help="With -o csv, list the disruptions in place of the evictions.")
@options.filters
@options.records
@options.checkpoint
@options.output("csv")
def stats(
    by: tuple[str, ...],
    usage: bool,
    showback: bool,
    prices: dict[str, float],
    disruptions: bool,
    db: Path,
    cluster: str | None,
    checkpoint_interval: str | None,
    output: str,
    **filters: Any,
) -> None:
    """Count evictions and disruptions and what they cost, or sum up the queues' usage, or who used what."""
    from ..explain import connect
    from ..explain.api import Scope
    from ..explain.evictions import GROUPINGS, groupings
    from ..explain.showback import USUAL, is_grouping

    given = {name: value for name, value in filters.items() if value is not None}
    names = groupings(by) if by else []
    showback = showback or any(is_grouping(name) and name not in GROUPINGS for name in names)
    if disruptions and output != "csv":
        raise click.UsageError("--disruptions is for -o csv. The other formats have both.")
    if usage and (by or showback or disruptions or given.keys() - Scope.__annotations__):
        raise click.UsageError(
            "--usage takes only --since, --until, --queue and --cohort. To group use, see --showback."
        )
    if showback and (disruptions or given.keys() - {"namespace", *Scope.__annotations__}):
        raise click.UsageError("Showback is narrowed only by --since, --until, --queue, --cohort and --namespace.")
    if (
        prices
        and not showback
        and click.get_current_context().get_parameter_source("prices") == ParameterSource.COMMANDLINE
    ):
        raise click.UsageError("--price is for --showback.")
    if unknown := [name for name in names if not (is_grouping(name) if showback else name in GROUPINGS)]:
        known = _SHOWBACK_GROUPINGS if showback else _GROUPINGS
        raise click.BadParameter(f"{unknown[0]!r} is not one of {known}.", param_hint="--by")
    with connect(
        db, log=options.shared_log(), cluster=cluster, checkpoint_interval=checkpoint_interval, prices=prices
    ) as records:
        administrator = records.administrator()
        if showback:
            return show(administrator.showback(names or USUAL, **given), output)
        if usage:
            return show(administrator.usage(**given), output)
        counted = administrator.stats(by or "reason", **given)
        show(counted.model_copy(update={"rows": counted.disruptions}) if disruptions else counted, output)


@click.command()
@options.time("--at", "A past moment. Default: the end of the recording.")
@options.records
@options.output()
def state(at: str | None, db: Path, cluster: str | None, output: str) -> None:
    """Draw the tree of queues, with each queue's quota and use."""
    from ..explain import connect

    with connect(db, log=options.shared_log(), cluster=cluster) as records:
        show(records.administrator().state(at), output)


@click.command()
@click.argument(
    "answer",
    type=click.Choice(
        ["why", "preview", "evictions", "stats", "usage", "showback", "state", "audit", "lint", "whatif", "backtest"]
    ),
)
def schema(answer: str) -> None:
    """Print the JSON Schema of an answer."""
    from ..explain.render import schemas

    click.echo(schemas.schema(answer))
