"""Lets kubectl make the requests, so that credentials, plugins and proxies work just as they do for it."""

import socket
import subprocess
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection

from .client import Client, ClusterError, Connection
from .kubeconfig import Kubeconfig


@contextmanager
def through_kubectl(program: str, kubeconfig: Kubeconfig, server: str) -> Generator[Client]:
    """One `kubectl proxy` serves all requests, so a plugin runs once.

    It acts with the user's rights, so it only reads, and listens on a socket in a folder that nobody else may enter.
    """
    with TemporaryDirectory(prefix="queuewhy-") as folder:
        path = Path(folder, "api")
        flags = f"--unix-socket={path}", "--append-server-path", "--reject-methods=^(POST|PUT|PATCH|DELETE)$"
        # It keeps the terminal's input and errors, since a plugin may ask the user to sign in.
        with subprocess.Popen([program, *kubeconfig.flags, "proxy", *flags], stdout=subprocess.PIPE) as proxy:
            try:
                if not (proxy.stdout and proxy.stdout.readline()):  # It prints one line once it listens.
                    raise ClusterError("kubectl ended with the error above: no credentials, or no connection.")
                yield _ProxyClient(Connection(server, "", _SocketPool("localhost", socket_path=path), list))
            finally:
                proxy.terminate()


class _ProxyClient(Client):
    read_seconds = 600  # The first request waits while the user signs in.

    def __init__(self, connection: Connection) -> None:
        self._to_proxy = self._connection = connection

    def _load(self) -> Connection:
        return self._to_proxy

    def _refusal(self, response: urllib3.HTTPResponse, path: str) -> ClusterError:
        """The proxy itself says in plain text why it could not pass a request on. A 503 is the API server's."""
        if response.status != 500 or "json" in response.headers.get("Content-Type", ""):
            return super()._refusal(response, path)
        cause = response.read(500).decode(errors="replace").strip()
        return ClusterError(f"The API server at {self._to_proxy.server} cannot be reached: {cause}")


class _SocketConnection(HTTPConnection):
    def __init__(self, *, socket_path: Path, **options: Any) -> None:
        super().__init__(**options)
        self._socket_path = socket_path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(str(self._socket_path))


class _SocketPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _SocketConnection  # pyright: ignore[reportAssignmentType]
