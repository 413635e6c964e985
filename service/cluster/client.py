"""Raw requests to the API server."""

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, cast

import msgspec
import urllib3

from ...events.errors import QueuewhyError
from .kubeconfig import Kubeconfig

_CONNECT_SECONDS = 5
_HEADERS = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "queuewhy"}


class ClusterError(QueuewhyError):
    """`status` is None if no answer came. `reason` is the answer's own words."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.retry_after, self.reason = status, retry_after, reason


class Stalled(ClusterError):
    """The connection was open, but nothing came in time."""


class Connection(NamedTuple):
    server: str  # as the user knows it
    root: str  # what goes before a request's path
    pool: urllib3.PoolManager | urllib3.HTTPConnectionPool
    identifying_headers: Callable[[], list[tuple[str, str]]]
    expires: float | None = None


class Client:
    read_seconds: float = 60

    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        """With no kubeconfig named here or in KUBECONFIG, it uses ~/.kube/config, or else a pod's ServiceAccount."""
        self._kubeconfig = Kubeconfig(kubeconfig, context)
        self._connection: Connection | None = self._load()

    def get(self, path: str, **query: str | int) -> bytes:
        with self._request("GET", path, query, None, self.read_seconds) as response:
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
        self, method: str, path: str, query: dict[str, str | int], body: bytes | None, seconds: float
    ) -> Generator[urllib3.HTTPResponse]:
        connection = self._connected()
        headers = urllib3.HTTPHeaderDict([*_HEADERS.items(), *connection.identifying_headers()])
        timeout = urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds)
        options: dict[str, Any] = {"headers": headers, "timeout": timeout, "retries": False, "preload_content": False}
        if body:
            options["body"] = body
        else:
            options["fields"] = {name: str(value) for name, value in query.items()}
        try:
            response = cast(urllib3.HTTPResponse, connection.pool.request(method, connection.root + path, **options))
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
            raise ClusterError(f"The API server at {connection.server} cannot be reached: {cause}") from None

    def _refusal(self, response: urllib3.HTTPResponse, path: str) -> ClusterError:
        if response.status == 401:
            self._connection = None  # The credentials may have been replaced.
        try:
            reason = msgspec.json.decode(response.read(65536), type=Status).message
        except msgspec.MsgspecError:
            reason = response.reason or ""
        retry_after = response.headers.get("Retry-After", "")
        message = f"The API server answered {response.status} for {path}: {reason}"
        return ClusterError(message, response.status, int(retry_after) if retry_after.isdecimal() else 0, reason)

    def _connected(self) -> Connection:
        # Another thread may reset the attribute at any time, so the local is what is returned.
        connection = self._connection
        if connection is None or (connection.expires is not None and connection.expires <= time.time()):
            connection = self._connection = self._load()
        return connection

    def _load(self) -> Connection:
        from .credentials import load  # The official client is slow to import.

        try:
            credentials = load(self._kubeconfig)
            pool = credentials.pool()
        except QueuewhyError as error:
            raise ClusterError(str(error)) from None
        return Connection(credentials.host, credentials.host, pool, credentials.headers, credentials.expires)


class Status(msgspec.Struct):
    """The body of a refusal."""

    code: int = 0
    message: str = ""
