"""`kubectl why`: asks the service, or else reads the user's own workloads with the user's own rights."""

import io
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import click

from ..events.errors import NotFound, QueuewhyError
from . import options
from .failures import ErrorReportingCommand
from .output import printable, show, tell
from .preview import job_in

if TYPE_CHECKING:
    from ..explain.answers.base import Answer
    from ..service.cluster.client import Client
    from ..service.cluster.kubeconfig import Kubeconfig
    from .remote import Question

_DIRECTLY = "Reading your workloads directly, which gives a shorter answer."
Result = TypeVar("Result")


@click.command("kubectl why", cls=ErrorReportingCommand, context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("words", nargs=-1, metavar="[[NAMESPACE/][KIND/]NAME]")
@click.option("-n", "--namespace", help="Default: that of the context.")
@click.option("-f", "--file", metavar="FILE", help="Preview this job, and create nothing. It needs --service.")
@options.time("--at", "Answer as at this past moment, such as 2h or 2026-03-01T14:00. It needs the service.")
@options.kubeconfig
@click.option("--direct", is_flag=True, help="Ask no service, and read the workloads with your own rights.")
@click.option(
    "--service",
    envvar="QUEUEWHY_SERVICE",
    metavar="URL",
    help="The service. Default: $QUEUEWHY_SERVICE, or the one that the cluster's API server leads to.",
)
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
    direct: bool,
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
    from .remote import AddressedService, NoService, Question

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
    if direct and (file or at):
        raise click.UsageError("The cluster keeps no history, and shows you no queue, so -f and --at need the service.")
    config, question = Kubeconfig(kubeconfig, context), Question(name, output, at)
    where = _Where(name, namespace, config)
    if service and not direct:
        try:
            addressed = AddressedService(service, service_ca, token, config, recorded_cluster)
            if file:
                job = job_in(file)  # Only the job is sent, and not a Secret that lies beside it.
                own = namespace or job.object.metadata.namespace or config.namespace()
                return _print(addressed.preview(own, question, job.json))
            return _print(where.answer(lambda own: addressed.ask(own, question)))
        except NoService as failure:
            if file or recorded_cluster:  # The context's cluster would answer about other jobs than the one named.
                raise
            tell(f"{failure} Asking the cluster instead.")
    with _client(config) as client:
        if direct:
            return show(where.answer(lambda own: _read(client, own, name)), output)
        _ask_cluster(client, where, question)


def _print(answer: str) -> None:
    click.echo(printable(answer))


def _ask_cluster(client: "Client", where: "_Where", question: "Question") -> None:
    from .remote import AggregatedService, NoService

    def read() -> "Answer":
        return where.answer(lambda own: _read(client, own, question.name))

    try:
        aggregated = AggregatedService(client)
        _print(where.answer(lambda own: aggregated.ask(own, question)))
    except NoService as failure:
        if question.at:
            raise QueuewhyError(f"{failure} The cluster keeps no history, so --at needs the service.") from None
        tell(f"{failure} {_DIRECTLY}")
        show(read(), question.output)
    except NotFound as unknown:  # The job may be seconds old, or of a kind that the service may not watch.
        if question.at:
            raise
        try:
            answer = read()
        except QueuewhyError:
            raise unknown from None
        tell(f"The service has not recorded that. {_DIRECTLY}")
        show(answer, question.output)


class _Where(NamedTuple):
    """All that may say which namespace is meant."""

    name: str
    namespace: str | None
    config: "Kubeconfig"

    def answer(self, ask: Callable[[str], Result]) -> Result:
        """What seems to be a namespace at the start of a name may be a kind that we do not know, so both are tried."""
        from ..explain.references import namespace_in

        in_name = None if self.namespace else namespace_in(self.name)
        if in_name is None:
            return ask(self.namespace or self.config.namespace())
        try:
            return ask(in_name)
        except QueuewhyError:
            with suppress(QueuewhyError):
                return ask(self.config.namespace())
            raise


def _client(config: "Kubeconfig") -> AbstractContextManager["Client"]:
    """The plugin can be run as `kubectl-why` too, where there may be no kubectl."""
    from ..service.cluster.client import Client
    from ..service.cluster.kubectl import through_kubectl

    program, context = shutil.which("kubectl"), config.read()
    if program and context and hasattr(socket, "AF_UNIX"):
        return through_kubectl(program, config, str(context.cluster["server"]))
    return nullcontext(Client(*config))


def _read(client: "Client", namespace: str, name: str) -> "Answer":
    from ..explain.files import overview_from, why_from
    from ..service.cluster.own import own_objects

    lines, forbidden = own_objects(client, namespace, name)
    files = [("The cluster's answer", io.BytesIO(b"\n".join(lines)))]
    now = int(time.time())
    if name:
        return why_from(files, name, namespace, False, None, now, forbidden)
    return overview_from(files, namespace, now, forbidden)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # Then kubectl's proxy is stopped too.
    why(prog_name="kubectl why")
