"""The command that runs the service."""

import signal
import sys
from typing import Any

import click

from . import options

_FILE = click.Path(exists=True, dir_okay=False)


def _address(context: click.Context, parameter: click.Parameter, text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (colon and port.isascii() and port.isdecimal() and int(port) < 65536):
        raise click.BadParameter("Write it like 127.0.0.1:8080.")
    return host.strip("[]") or "0.0.0.0", int(port)


def _optional_address(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    return None if text is None else _address(context, parameter, text)


def _peers(context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    kubeconfigs: dict[str, str] = {}
    for pair in pairs:
        name, _, kubeconfig = pair.partition("=")
        if not name or not kubeconfig:
            raise click.BadParameter("Write it like NAME=KUBECONFIG.")
        kubeconfigs[name] = kubeconfig
    return kubeconfigs


def _seconds(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    from ..events.errors import QueuewhyError
    from ..explain.periods import read_length

    try:
        seconds = None if text is None else read_length(text)
    except QueuewhyError as error:
        raise click.BadParameter(str(error)) from None
    if seconds == 0:
        raise click.BadParameter("It has to be longer than nothing.")
    return seconds


@click.command()
@click.option("--listen", default="127.0.0.1:8080", metavar="HOST:PORT", callback=_address, show_default=True)
@click.option(
    "--aggregated-listen",
    metavar="HOST:PORT",
    callback=_optional_address,
    help="Also serve `kubectl get explanations` here, to the API server alone. It needs --tls-cert.",
)
@click.option("--watch/--no-watch", default=True, help="Record the cluster, or only serve what the database has.")
@click.option("--auth/--no-auth", default=True, help="Without it, everyone is an administrator. Only on loopback.")
@click.option(
    "--token-audience",
    "token_audiences",
    multiple=True,
    metavar="AUDIENCE",
    help="Take only tokens that are meant for one of these. Default: those for the API server.",
)
@click.option("--sign-out-url", metavar="URL", help="Where a proxy in front signs users in: its address to sign out.")
@options.database
@click.option("--cluster", help="The name that this cluster is recorded under. Default: default.")
@options.kubeconfig
@click.option(
    "--peer",
    "peers",
    multiple=True,
    metavar="NAME=KUBECONFIG",
    callback=_peers,
    help="Also serve this recorded cluster, to those whom its own API server allows.",
)
@options.scheduler
@options.feature_gates
@options.record_labels
@click.option(
    "--retain",
    metavar="LENGTH",
    callback=_seconds,
    help="Prune what ended longer ago than this, such as 90d, and keep daily totals. Default: keep everything.",
)
@click.option("--scheduler-namespace", metavar="NAME", help="Where the scheduler is deployed, if not as usual.")
@click.option("--post-events", is_flag=True, help="Explain each stop, and a wait with no end, in an Event on the job.")
@click.option("--webhooks", type=_FILE, help="Send what happens to the hooks in this YAML file.")
@click.option("--tls-cert", type=_FILE, help="Serve HTTPS with this certificate, in PEM.")
@click.option("--tls-key", type=_FILE, help="Its private key.")
@options.checkpoint
@options.prices
@click.option(
    "--access-cache",
    type=click.IntRange(0, 300),
    default=5,
    metavar="SECONDS",
    show_default=True,
    help="How long a review of a token or a permission is remembered.",
)
@click.option(
    "--watch-timeout",
    type=click.IntRange(1, 3600),
    default=60,
    metavar="SECONDS",
    show_default=True,
    help="How often each watch is renewed. One that is silent for longer has stalled.",
)
def serve(listen: tuple[str, int], scheduler_config: str | None, scheduler_version: str | None, **flags: Any) -> None:
    """Watch a cluster, record it, and answer over HTTP."""
    from ..projector.ingestion import read_scheduler
    from ..service import run
    from ..service.addresses import is_loopback
    from .logs import set_up_logging

    host, port = listen
    if not flags["auth"] and not is_loopback(host):
        raise click.UsageError("--no-auth shows every tenant's history to anyone, so it needs a loopback address.")
    if bool(flags["tls_cert"]) != bool(flags["tls_key"]):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    if flags["aggregated_listen"] and not flags["tls_cert"]:
        raise click.UsageError("--aggregated-listen needs --tls-cert and --tls-key: the API server asks only over TLS.")
    if not flags["auth"] and (flags["aggregated_listen"] or flags["token_audiences"]):
        raise click.UsageError("--aggregated-listen and --token-audience do not go with --no-auth.")
    if flags["sign_out_url"] and not flags["sign_out_url"].startswith(("/", "https://")):
        raise click.UsageError("--sign-out-url begins with / or https://, such as /oauth2/sign_out.")
    if not all(flags["token_audiences"]):
        raise click.UsageError("--token-audience cannot be empty.")
    if flags["post_events"] and not flags["watch"]:
        raise click.UsageError("--post-events needs the watch.")
    if flags["webhooks"] and not flags["watch"]:
        raise click.UsageError("--webhooks needs the watch. With a shared log, give it to the recorders.")
    if flags["retain"] and not flags["watch"]:
        raise click.UsageError("--retain needs the watch. A copy of a shared log follows its recorder's retention.")
    set_up_logging()
    for signal_number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again once it has stopped.
        signal.signal(signal_number, lambda _number, _frame: sys.exit(0))
    scheduler = read_scheduler(scheduler_config, scheduler_version, flags.pop("feature_gates"))
    run.serve(run.Options(log=options.shared_log(), host=host, port=port, given_scheduler=scheduler, **flags))
