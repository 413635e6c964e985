import socket
import time

import urllib3

WEB = urllib3.PoolManager(retries=False, timeout=30, maxsize=16)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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
