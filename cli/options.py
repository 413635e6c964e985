"""Options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

import click
from click.core import ParameterSource

from ..events.errors import QueuewhyError

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Makes one decorator of several."""

    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _innermost_value(context: click.Context, parameter: click.Parameter, value: object) -> object:
    """`--db` and `--log` may stand before the command or after it. The last one on the command line counts."""
    key = f"queuewhy.{parameter.name}"
    is_on_command_line = context.get_parameter_source(parameter.name or "") == ParameterSource.COMMANDLINE
    if is_on_command_line or key not in context.meta:
        context.meta[key] = value
    return context.meta[key]


def shared_log() -> str | None:
    """The address that `--log` gave."""
    return click.get_current_context().meta.get("queuewhy.log") or None


def _checked(kind: Literal["time", "length"]) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """A callback that makes a bad value a usage error. A good one is passed on as text."""

    def check(context: click.Context, parameter: click.Parameter, value: str | None) -> str | None:
        from ..explain.periods import read_length, read_time

        read = read_time if kind == "time" else read_length
        try:
            if value is not None:
                read(value)
        except QueuewhyError as error:
            raise click.BadParameter(str(error)) from None
        return value

    return check


def _label_keys(context: click.Context, parameter: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(key.strip() for keys in lists for key in keys.split(","))


def _prices(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    from ..explain.prices import read_prices

    try:
        return read_prices(texts)
    except QueuewhyError as error:
        raise click.BadParameter(str(error)) from None


class _SchedulerName(click.Choice[str]):
    """The schedulers are looked up only when the option is used, so that other commands need not load them."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @property
    def choices(self) -> Sequence[str]:  # pyright: ignore[reportIncompatibleVariableOverride]
        from ..events.schedulers import SCHEDULERS

        return tuple(SCHEDULERS)


def output(*formats: str) -> Callable[[Command], Command]:
    choices = click.Choice(["text", "json", *formats])
    return click.option("-o", "--output", type=choices, default="text", help="The format of the answer.")


def time(name: str, help: str, required: bool = False) -> Callable[[Command], Command]:
    return click.option(name, metavar="TIME", callback=_checked("time"), help=help, required=required)


_db = click.option(
    "--db",
    type=click.Path(dir_okay=False, readable=False, path_type=Path),
    envvar="QUEUEWHY_DB",
    default="queuewhy.db",
    callback=_innermost_value,
    help="The database. Default: $QUEUEWHY_DB, or else queuewhy.db.",
)
_log = click.option(
    "--log",
    metavar="URL",
    envvar="QUEUEWHY_LOG",
    callback=_innermost_value,
    expose_value=False,
    help="A shared log at postgresql://..., of which --db is then a local copy. Default: $QUEUEWHY_LOG.",
)
database = together(_db, _log)
records = together(database, click.option("--cluster", help="Look only at this recorded cluster."))
checkpoint = click.option(
    "--checkpoint-interval",
    metavar="LENGTH",
    callback=_checked("length"),
    help="Jobs save their work this often, such as 30m, so no eviction loses more.",
)
fixes = click.option(
    "--fixes",
    is_flag=True,
    help="Try changes against loops, wasted preemptions and starved queues in a replay. This can take minutes.",
)
scheduler = together(
    click.option("--scheduler-config", metavar="FILE", help="Its configuration, or the ConfigMap that holds it."),
    click.option("--scheduler-version", metavar="VERSION", help="The scheduler's version: v0.19.2, or kueue=v0.19.2."),
)
feature_gates = click.option(
    "--feature-gates",
    metavar="LIST",
    help="As on Kueue's command line, such as PriorityBoost=true. Give '' if it sets none.",
)
record_labels = click.option(
    "--record-label",
    "record_labels",
    multiple=True,
    metavar="KEY",
    envvar="QUEUEWHY_RECORD_LABELS",
    callback=_label_keys,
    help="Record this label of each job, such as project, for showback. Default: $QUEUEWHY_RECORD_LABELS.",
)
prices = click.option(
    "--price",
    "prices",
    multiple=True,
    metavar="[FLAVOR:]RESOURCE=PRICE",
    envvar="QUEUEWHY_PRICES",
    callback=_prices,
    help="For showback, of an hour of one GPU, core or GiB: h100:nvidia.com/gpu=4. Default: $QUEUEWHY_PRICES.",
)
kubeconfig = together(
    click.option("--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, ~/.kube/config, or a pod's own account."),
    click.option("--context", metavar="NAME", help="The kubeconfig's context to use."),
)
one_scheduler = click.option("--scheduler", type=_SchedulerName(), help="Which one, where several are run.")
period = together(
    time("--since", "From this time on: 7d, yesterday, 2026-03-01 or RFC 3339."),
    time("--until", "Before this time."),
)
scope = together(
    period,
    click.option("--queue", help="Only this ClusterQueue, or Volcano queue."),
    click.option("--cohort", help="Only the queues under this cohort, or parent queue."),
)
filters = together(
    scope,
    click.option("-n", "--namespace", help="Only victims in this namespace."),
    click.option("--preempting-queue", help="Only preemptions for this queue."),
    click.option("--reason", help="Only this reason, or this family of reasons."),
    click.option(
        "--verdict",
        type=click.Choice(["reproduced", "consistent", "unverifiable", "contradicted"]),
        help="Only preemptions with this verdict.",
    ),
)
