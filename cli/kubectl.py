"""`kubectl why`: asks the service, or else reads the user's own workloads with the user's own rights."""

import io
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode, urlsplit

import click

from ..events.errors import QueuewhyError
from . import options
from .failures import ErrorReportingCommand
from .output import printable, show
from .preview import job_in

if TYPE_CHECKING:
    from ..service.cluster.client import Client
    from ..service.cluster.kubeconfig import Kubeconfig

_TIMEOUT_SECONDS = 30


@click.command("kubectl why", cls=ErrorReportingCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("words", nargs=-1, metavar="[[NAMESPACE/][KIND/]NAME]")
@click.option("-n", "--namespace", help="Default: that of the context.")
@click.option("-f", "--file", metavar="FILE", help="Preview this job, and create nothing. It needs the service.")
@options.time("--at", "Answer as at this past moment, such as 2h or 2026-03-01T14:00. It needs the service.")
@options.kubeconfig
@click.option("--service", envvar="QUEUEWHY_SERVICE", metavar="URL", help="The service. Default: $QUEUEWHY_SERVICE.")
@click.option(
    "--service-ca",
    envvar="QUEUEWHY_SERVICE_CA",
    type=click.Path(exists=True, dir_okay=False),
    help="Who signed its certificate. Default: $QUEUEWHY_SERVICE_CA, or the system's authorities.",
)
@click.option("--token", envvar="QUEUEWHY_TOKEN", help="For the service. Default: $QUEUEWHY_TOKEN, or the context's.")
@click.option("--recorded-cluster", metavar="NAME", help="One of several clusters that the service has.")
@options.output("html")
def why(
    words: tuple[str, ...],
    namespace: str | None,
    file: str | None,
    at: str | None,
    kubeconfig: str | None,
    context: str | None,
    service: str | None,
    service_ca: str | None,
    token: str | None,
    recorded_cluster: str | None,
    output: str,
) -> None:
    """Explain why a job was preempted, evicted or kept waiting.

    With no name, list your jobs that wait or were stopped, and what your queue has left.
    `kubectl why preview -f FILE` says whether a job would start, preempt, wait or never fit.
    """
    from ..service.cluster.kubeconfig import Kubeconfig

    if len(words) > 2:
        raise click.UsageError("Name one job.")
    name = "/".join(words)
    if token and not service:
        raise click.UsageError("--token is for the service. Name that with --service or QUEUEWHY_SERVICE.")
    if file and (name not in ("", "preview") or at or output == "html"):
        raise click.UsageError("A preview takes -f FILE, and no name, --at or -o html.")
    if file and not service:
        raise click.UsageError("A preview needs the queues' numbers, and so the service. Name it with --service.")
    if at and not name:
        raise click.UsageError("--at is for one job. Give its name.")
    if at and not service:
        raise click.UsageError("The cluster keeps no history, so --at needs the service. Name it with --service.")
    config = Kubeconfig(kubeconfig, context)
    if not service:
        with _client(config) as client:
            return _in_its_namespace(name, namespace, config, lambda where: _read(client, where, name, output))
    _check_address(service)
    authorization = f"Bearer {token}" if token else _authorization(config)
    query = {key: value for key, value in {"output": output, "cluster": recorded_cluster, "at": at}.items() if value}

    def ask(where: str, question: str, body: bytes | None = None) -> None:
        url = f"{service.rstrip('/')}/api/v1/namespaces/{quote(where, safe='')}/{question}?{urlencode(query)}"
        click.echo(printable(_ask_service(url, body, authorization, service_ca)))

    if file:
        job = job_in(file)  # Only the job is sent, and not a Secret that lies beside it.
        return ask(namespace or job.object.metadata.namespace or config.namespace(), "preview", job.json)
    question = f"workloads/{quote(name, safe='')}/explanation" if name else "overview"
    _in_its_namespace(name, namespace, config, lambda where: ask(where, question))


def _in_its_namespace(name: str, namespace: str | None, config: "Kubeconfig", answer: Callable[[str], None]) -> None:
    """What seems to be a namespace at the start of a name may be a kind that we do not know, so both are tried."""
    from ..explain.references import namespace_in

    in_name = None if namespace else namespace_in(name)
    if in_name is None:
        return answer(namespace or config.namespace())
    try:
        answer(in_name)
    except QueuewhyError:
        with suppress(QueuewhyError):
            return answer(config.namespace())
        raise


def _client(config: "Kubeconfig") -> AbstractContextManager["Client"]:
    """The plugin can be run as `kubectl-why` too, where there may be no kubectl."""
    from ..service.cluster.client import Client
    from ..service.cluster.kubectl import through_kubectl

    program, context = shutil.which("kubectl"), config.read()
    if program and context and hasattr(socket, "AF_UNIX"):
        return through_kubectl(program, config, str(context.cluster["server"]))
    return nullcontext(Client(*config))


def _read(client: "Client", namespace: str, name: str, output: str) -> None:
    from ..explain.files import overview_from, why_from
    from ..service.cluster.own import own_objects

    lines, forbidden = own_objects(client, namespace, name)
    files = [("The cluster's answer", io.BytesIO(b"\n".join(lines)))]
    now = int(time.time())
    answer = (
        why_from(files, name, namespace, False, None, now, forbidden)
        if name
        else overview_from(files, namespace, now, forbidden)
    )
    show(answer, output)


def _authorization(config: "Kubeconfig") -> str | None:
    from ..service.cluster.credentials import load

    credentials = load(config)
    if credentials.impersonation:
        raise QueuewhyError(
            "The context acts as another user (`as`), but the service would take its token for the token's own user. "
            "Pass that other user's with --token, or read the cluster directly with --service=''."
        )
    return credentials.authorization()


def _check_address(service: str) -> None:
    from ..service.addresses import is_loopback

    try:
        address = urlsplit(service)
    except ValueError:
        raise click.BadParameter("It is not a URL.", param_hint="--service") from None
    if not (address.scheme == "https" or (address.scheme == "http" and is_loopback(address.hostname))):
        raise QueuewhyError(f"A token is sent only over HTTPS or to loopback, and {service} is neither.")


def _ask_service(url: str, body: bytes | None, authorization: str | None, ca_file: str | None) -> str:
    import msgspec
    import urllib3

    from ..service.cluster.client import Status

    if authorization and not (authorization.isascii() and authorization.isprintable()):
        raise QueuewhyError("The token has characters that no token has.")
    headers = {"Authorization": authorization} if authorization else {}
    try:  # With no retries, a redirect is not followed either.
        pool = urllib3.PoolManager(ca_certs=ca_file, retries=False, timeout=_TIMEOUT_SECONDS)
        response = pool.request("GET" if body is None else "POST", url, body=body, headers=headers)
    except urllib3.exceptions.HTTPError as error:
        raise QueuewhyError(f"The service cannot be reached: {error.__cause__ or error}") from None
    if response.status == 200:
        return response.data.decode(errors="replace")
    try:
        message = msgspec.json.decode(response.data, type=Status).message
    except msgspec.MsgspecError:
        message = f"The service answered {response.status}."
    if response.status == 401 and not authorization:
        message += " Your context has no token: pass one with --token."
    raise QueuewhyError(message)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Then kubectl's proxy is stopped too.
    why(prog_name="kubectl why")
