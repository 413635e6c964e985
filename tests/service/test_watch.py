"""What a real API server is hard to provoke into, from a small stand-in on loopback."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

from queuewhy.events.log import WatchPosition
from queuewhy.events.sources.schedulers import scheduler_sources
from queuewhy.service.cluster.client import Client
from queuewhy.service.cluster.watch import Watch
from queuewhy.service.health import Health
from support.cluster import reclaimed


class Pauses(list):
    """Stands in for the signal to stop, and notes each pause instead of making it."""

    def __init__(self, rounds):
        self.rounds = rounds

    def is_set(self):
        return len(self) == self.rounds

    wait = list.append


def watched(tmp_path, *answers):
    """The resourceVersion and token of each request, the pauses after them, and what was passed on."""
    asked, news, pauses, left, kubeconfig = [], [], Pauses(len(answers)), list(answers), tmp_path / "config"

    def write_kubeconfig(token):
        named = {"cluster": {"server": f"http://127.0.0.1:{server.server_port}"}, "user": {"token": token}}
        named["context"] = {"cluster": "a", "user": "a"}
        lists = {f"{key}s": [{"name": "a", key: value}] for key, value in named.items()}
        kubeconfig.write_text(json.dumps({"current-context": "a", **lists}))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = 200, {}, '{"metadata": {"resourceVersion": "100"}}'
            if version := parse_qs(urlsplit(self.path).query).get("resourceVersion"):
                asked.append((version[0], self.headers["Authorization"]))
                write_kubeconfig("renewed")
                status, headers, body = left.pop(0)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        write_kubeconfig("first")
        watch = Watch(
            Client(str(kubeconfig)), "kueue", scheduler_sources()["kueue"].kinds[0], news.append, Health(), 60
        )
        watch.path, watch.position = "/workloads", WatchPosition(1, 0)
        watch.run(pauses)
        server.shutdown()
    return asked, pauses, news


def test_a_cut_stream_resumes_after_its_last_whole_line_or_bookmark(tmp_path):
    first, second = reclaimed().lines[5:7]
    bookmark = json.dumps({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "40"}}})
    asked, _, news = watched(tmp_path, (200, {}, f"{first}\n{second[:-9]}"), (200, {}, f"{bookmark}\n"), (200, {}, ""))
    assert [version for version, _ in asked] == ["1", "6", "40"]
    assert [each.version for each in news] == [6, 40]


def test_it_backs_off_and_respects_429(tmp_path):
    _, pauses, _ = watched(tmp_path, (429, {"Retry-After": "20"}, ""), *[(500, {}, "")] * 9)
    assert pauses[0] == 20
    assert pauses[1] < pauses[3] < pauses[5] < pauses[8] <= 15
    assert pauses[8] != pauses[9]


def test_credentials_are_read_again_after_a_401(tmp_path):
    asked, _, _ = watched(tmp_path, (500, {}, ""), (401, {}, ""), (200, {}, ""))
    assert [token for _, token in asked] == ["Bearer first", "Bearer first", "Bearer renewed"]
