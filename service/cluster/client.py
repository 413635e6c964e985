"""Raw requests to the API server, with the official client's credentials and TLS."""

import os
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import kubernetes
import msgspec
import urllib3

from ...events.errors import QueuewhyError

_kubernetes: Any = kubernetes
_CONNECT_SECONDS = 5
_READ_SECONDS = 60
_CONNECTIONS = 32


class ClusterError(QueuewhyError):
    """`status` is None if no answer came."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Stalled(ClusterError):
    """The connection was open, but nothing came in time."""


class _Connection(NamedTuple):
    configuration: Any  # the official client's
    pool: urllib3.PoolManager


class Client:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        """With no kubeconfig named here or in KUBECONFIG, a pod uses its ServiceAccount, and others ~/.kube/config."""
        self._kubeconfig, self._context = kubeconfig or os.environ.get("KUBECONFIG"), context
        self._is_in_cluster = not (self._kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        self._connection: _Connection | None = self._load()

    def namespace(self) -> str:
        """The one that kubectl would use."""
        if self._is_in_cluster:
            with open("/var/run/secrets/kubernetes.io/serviceaccount/namespace") as file:
                return file.read().strip()
        contexts, current = _kubernetes.config.list_kube_config_contexts(self._kubeconfig)
        chosen = next((context for context in contexts if context["name"] == self._context), current)
        return chosen["context"].get("namespace") or "default"

    def authorization(self) -> str | None:
        """The header's value. None for a client certificate."""
        return _authorization(self._connected().configuration)

    def get(self, path: str, **query: str | int) -> bytes:
        with self._request("GET", path, query) as response:
            return response.read()

    def post(self, path: str, body: object, seconds: float = 10) -> bytes:
        with self._request("POST", path, {}, msgspec.json.encode(body), seconds) as response:
            return response.read()

    @contextmanager
    def lines(self, path: str, seconds: float, **query: str | int) -> Generator[Iterator[bytes]]:
        """Whole lines only: a stream that is cut ends in the middle of one."""
        with self._request("GET", path, query, None, seconds) as response:
            yield (line for line in response if line.endswith(b"\n"))

    @contextmanager
    def _request(
        self,
        method: str,
        path: str,
        query: dict[str, str | int],
        body: bytes | None = None,
        seconds: float = _READ_SECONDS,
    ) -> Generator[urllib3.HTTPResponse]:
        configuration, pool = self._connected()
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "queuewhy"}
        if authorization := _authorization(configuration):
            headers["Authorization"] = authorization
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds)
        options: dict[str, Any] = {"headers": headers, "timeout": timeout, "retries": False, "preload_content": False}
        if body:
            options["body"] = body
        else:
            options["fields"] = {name: str(value) for name, value in query.items()}
        try:
            response = cast(urllib3.HTTPResponse, pool.request(method, configuration.host + path, **options))
            try:
                if response.status >= 300:
                    raise self._refusal(response, path)
                yield response
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.ReadTimeoutError:
            raise Stalled(f"The API server sent nothing for {seconds:.0f} s.") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error
            raise ClusterError(f"The API server at {configuration.host} cannot be reached: {cause}") from None

    def _refusal(self, response: urllib3.HTTPResponse, path: str) -> ClusterError:
        if response.status == 401:
            self._connection = None  # The credentials may have been replaced.
        try:
            reason = msgspec.json.decode(response.read(65536), type=Status).message
        except msgspec.MsgspecError:
            reason = response.reason
        retry_after = response.headers.get("Retry-After", "")
        message = f"The API server answered {response.status} for {path}: {reason}"
        return ClusterError(message, response.status, int(retry_after) if retry_after.isdecimal() else 0)

    def _connected(self) -> _Connection:
        # Another thread may reset the attribute at any time, so the local is what is returned.
        connection = self._connection or self._load()
        self._connection = connection
        return connection

    def _load(self) -> _Connection:
        configuration = _kubernetes.client.Configuration()
        configuration.connection_pool_maxsize = _CONNECTIONS
        try:
            if self._is_in_cluster:
                _kubernetes.config.load_incluster_config(configuration)
            else:
                _kubernetes.config.load_kube_config(
                    self._kubeconfig, self._context, configuration, persist_config=False
                )
            pool = _kubernetes.client.rest.RESTClientObject(configuration).pool_manager
        except Exception as error:  # The loader lets out whatever a bad file makes it raise.
            # A YAML error quotes its line, which may hold a token.
            why = error if isinstance(error, _kubernetes.config.ConfigException | OSError) else "it is malformed"
            raise ClusterError(f"The kubeconfig cannot be used: {why}") from None
        # After a failed exec plugin the client would go on anonymously.
        if not (_authorization(configuration) or configuration.cert_file):
            raise ClusterError("The kubeconfig gives no credentials. If it runs a plugin for them, that has failed.")
        return _Connection(configuration, pool)


class Status(msgspec.Struct):
    """The body of a refusal."""

    code: int = 0
    message: str = ""


def _authorization(configuration: Any) -> str | None:
    return next((setting["value"] for setting in configuration.auth_settings().values()), None)
