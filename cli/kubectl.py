"""`kubectl why`: asks the service, or else reads the user's own workloads with the user's own rights."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote, urlsplit

import click

from ..events.errors import QueuewhyError
from . import options
from .failures import ErrorReportingCommand
from .output import printable, show

if TYPE_CHECKING:
    from ..service.cluster.client import Client

_TIMEOUT_SECONDS = 30


@click.command("kubectl why", cls=ErrorReportingCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("words", nargs=-1, required=True, metavar="[KIND/]NAME")
@click.option("-n", "--namespace", help="Default: that of the context.")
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
    kubeconfig: str | None,
    context: str | None,
    service: str | None,
    service_ca: str | None,
    token: str | None,
    recorded_cluster: str | None,
    output: str,
) -> None:
    """Explain why a job was preempted, evicted or kept waiting."""
    from ..service.cluster.client import Client

    if len(words) > 2:
        raise click.UsageError("Name one job.")
    name = "/".join(words)
    if token and not service:
        raise click.UsageError("--token is for the service. Name that with --service or QUEUEWHY_SERVICE.")
    if service:
        _check_address(service)
    needs_kubeconfig = not (service and token and namespace)
    client = Client(kubeconfig, context) if needs_kubeconfig else None
    namespace = namespace or (client and client.namespace()) or "default"
    if service:
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/workloads/{quote(name, safe='')}/explanation"
        authorization = f"Bearer {token}" if token else client and client.authorization()
        query = {"output": output}
        if recorded_cluster:
            query["cluster"] = recorded_cluster
        click.echo(printable(_ask_service(service.rstrip("/") + path, query, authorization, service_ca)))
    elif client:
        from ..explain.files import why_from

        show(why_from(_own_workloads(client, namespace, name), name, namespace, False, None), output)


def _check_address(service: str) -> None:
    from ..service.addresses import is_loopback

    try:
        address = urlsplit(service)
    except ValueError:
        raise click.BadParameter("It is not a URL.", param_hint="--service") from None
    if not (address.scheme == "https" or (address.scheme == "http" and is_loopback(address.hostname))):
        raise QueuewhyError(f"A token is sent only over HTTPS or to loopback, and {service} is neither.")


def _ask_service(url: str, query: dict[str, str], authorization: str | None, ca_file: str | None) -> str:
    import msgspec
    import urllib3

    from ..service.cluster.client import Status

    if authorization and not (authorization.isascii() and authorization.isprintable()):
        raise QueuewhyError("The token has characters that no token has.")
    headers = {"Authorization": authorization} if authorization else {}
    try:  # With no retries, a redirect is not followed either.
        pool = urllib3.PoolManager(ca_certs=ca_file, retries=False, timeout=_TIMEOUT_SECONDS)
        response = pool.request("GET", url, fields=query, headers=headers)
    except urllib3.exceptions.HTTPError as error:
        raise QueuewhyError(f"The service cannot be reached: {error.__cause__ or error}") from None
    if response.status == 200:
        return response.data.decode(errors="replace")
    try:
        message = msgspec.json.decode(response.data, type=Status).message
    except msgspec.MsgspecError:
        message = f"The service answered {response.status}."
    if response.status == 401 and not authorization:
        message += " Your context has a certificate, not a token: pass one with --token."
    raise QueuewhyError(message)


def _own_workloads(client: "Client", namespace: str, name: str) -> Iterator[tuple[str, BinaryIO]]:
    from ..service.cluster.own import own_objects

    yield "The cluster's answer", io.BytesIO(b"\n".join(own_objects(client, namespace, name)))


def main() -> None:
    why(prog_name="kubectl why")
