"""A receiver of webhooks on loopback, and a cluster that preempts in a loop."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple

import yaml

from support.cluster import Cluster

SECRET = "s3cr3t-T0K3N"


class Request(NamedTuple):
    hook: str
    headers: dict
    body: dict
    status: int | None


class Receiver(ThreadingHTTPServer):
    """`answers` has a status and headers for the hooks that do not get 204. With None, it stays silent."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.answers, self.ended = [], {}, Event()

    def __enter__(self):
        Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.ended.set()
        self.shutdown()
        self.server_close()

    def url(self, hook):
        return f"http://127.0.0.1:{self.server_port}/{SECRET}/{hook}"

    def write_hooks(self, path, **hooks):
        entries = [{"name": name, "url": self.url(name), **settings} for name, settings in hooks.items()]
        path.write_text(yaml.safe_dump({"hooks": entries}))
        return path

    def tried(self, hook):
        return [request.body for request in self.requests if request.hook == hook]

    def got(self, hook):
        return [request.body for request in self.requests if (request.hook, request.status) == (hook, 204)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.path.rpartition("/")[2]
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        status, headers = self.server.answers.get(hook, (204, {}))
        self.server.requests.append(Request(hook, dict(self.headers), body, status))
        if status is None:
            return self.server.ended.wait()
        self.send_response(status, f"About {self.path}")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


def two_teams():
    """`llama` of team-a runs on 8 GPUs, half of them borrowed from team-b, whose `owner` waits."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.run("llama", "team-a", gpus=8, priority=500)
    cluster.submit("owner", "team-b", priority=7)
    return cluster


def go_round(cluster, times=1, pause=2):
    """`llama` is preempted, and comes back before `owner` starts."""
    for _ in range(times):
        cluster.wait(pause)
        cluster.preempt("llama", "owner", "InCohortReclamation")
        cluster.release("llama")
        cluster.admit("llama")
