import os
import random
import socket
import time
from contextlib import suppress
from itertools import cycle

import urllib3

WEB = urllib3.PoolManager(retries=False, timeout=30, maxsize=16)
# Below those that the kernel hands out, or a connection could take one before its server does. Each worker has its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = cycle(random.Random().sample(range(20_000 + _WORKER % 12 * 1000, 21_000 + _WORKER % 12 * 1000), 1000))


def free_port():
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def eventually(check, seconds=60):
    """The first true result."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if found := check():
                return found
            failure = "it never came true"
        except urllib3.exceptions.HTTPError as error:
            failure = error
        assert time.monotonic() < deadline, failure
        time.sleep(0.05)


def stop(process):
    process.kill()
    process.wait()
