"""The two ways in which `kubectl why` reaches the service: at an address of its own, or through the API server."""

from typing import NamedTuple
from urllib.parse import quote, urlencode, urlsplit

import click
import msgspec
import urllib3

from ..events.errors import NotFound, QueuewhyError
from ..service.addresses import is_loopback
from ..service.aggregated import RESOURCE, ROOT, SEPARATOR
from ..service.cluster.client import Client, ClusterError, Status
from ..service.cluster.kubeconfig import Kubeconfig

_TIMEOUT_SECONDS = 30
_DISCOVERY_SECONDS = 10


class NoService(QueuewhyError):
    """None can be reached, or it takes no such credentials. Another way may still lead to an answer."""


class Question(NamedTuple):
    name: str  # With none, it is about all the namespace's jobs.
    output: str
    at: str | None

    @property
    def query(self) -> dict[str, str]:
        return {"output": self.output} | ({"at": self.at} if self.at else {})


class AddressedService:
    def __init__(
        self, url: str, ca_file: str | None, token: str | None, config: Kubeconfig, cluster: str | None
    ) -> None:
        _check_address(url)
        self._url, self._ca_file, self._cluster = url.rstrip("/"), ca_file, cluster
        self._authorization = f"Bearer {token}" if token else _authorization(config)
        if self._authorization and not (self._authorization.isascii() and self._authorization.isprintable()):
            raise QueuewhyError("The token has characters that no token has.")

    def ask(self, namespace: str, question: Question) -> str:
        route = f"workloads/{quote(question.name, safe='')}/explanation" if question.name else "overview"
        return self._request(namespace, route, question, None)

    def preview(self, namespace: str, question: Question, manifest: bytes) -> str:
        return self._request(namespace, "preview", question, manifest)

    def _request(self, namespace: str, route: str, question: Question, body: bytes | None) -> str:
        query = question.query | ({"cluster": self._cluster} if self._cluster else {})
        url = f"{self._url}/api/v1/namespaces/{quote(namespace, safe='')}/{route}?{urlencode(query)}"
        headers = {"Authorization": self._authorization} if self._authorization else {}
        try:  # With no retries, a redirect is not followed either.
            pool = urllib3.PoolManager(ca_certs=self._ca_file, retries=False, timeout=_TIMEOUT_SECONDS)
            response = pool.request("GET" if body is None else "POST", url, body=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise NoService(f"The service cannot be reached: {error.__cause__ or error}.") from None
        if response.status == 200:
            return response.data.decode(errors="replace")
        raise self._refusal(response)

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> QueuewhyError:
        try:
            message = msgspec.json.decode(response.data, type=Status).message
        except msgspec.MsgspecError:
            message = ""
        if not message:  # It is from a proxy that has no service behind it, or that wants a browser to sign in.
            return NoService(f"The service answered {response.status}.")
        if response.status == 401 and not self._authorization:
            message += " Your context has no token: pass one with --token."
        if response.status == 401:
            return NoService(f"The service refused your credentials. {message}")
        return NoService(f"The service cannot answer. {message}") if response.status >= 500 else QueuewhyError(message)


def _authorization(config: Kubeconfig) -> str | None:
    from ..service.cluster.credentials import load  # The official client is slow to import.

    credentials = load(config)
    if credentials.impersonation:
        raise NoService(
            "The context acts as another user (`as`), but the service would take its token for the token's own user. "
            "It needs that other user's, with --token."
        )
    return credentials.authorization()


def _check_address(url: str) -> None:
    try:
        address = urlsplit(url)
    except ValueError:
        raise click.BadParameter("It is not a URL.", param_hint="--service") from None
    if not (address.scheme == "https" or (address.scheme == "http" and is_loopback(address.hostname))):
        raise QueuewhyError(f"A token is sent only over HTTPS or to loopback, and {url} is neither.")


class AggregatedService:
    def __init__(self, client: Client) -> None:
        """Discovery comes first, since a user is refused a resource alike whether or not it exists."""
        self._client = client
        try:
            is_served = f'"{RESOURCE}"'.encode() in client.get(ROOT, timeout=f"{_DISCOVERY_SECONDS}s")
        except ClusterError as error:
            if error.status != 404:
                raise _unanswered(error) from None
            is_served = False
        if not is_served:
            raise NoService("This cluster does not serve queuewhy's API.")

    def ask(self, namespace: str, question: Question) -> str:
        path = f"{ROOT}/namespaces/{quote(namespace, safe='')}/{RESOURCE}"
        if question.name:
            path += "/" + quote(question.name.replace("/", SEPARATOR), safe="")
        try:
            return self._client.get(path, timeout=f"{_TIMEOUT_SECONDS}s", **question.query).decode(errors="replace")
        except ClusterError as error:
            if error.status in (400, 404):
                raise (NotFound if error.status == 404 else QueuewhyError)(error.reason) from None
            raise _unanswered(error) from None


def _unanswered(error: ClusterError) -> QueuewhyError:
    if error.status is None:  # The API server itself is out of reach, so nothing else would do.
        return error
    problem = "refused you" if error.status in (401, 403) else "does not answer"
    return NoService(f"queuewhy's API in this cluster {problem}: {error.reason.rstrip('.')}.")
