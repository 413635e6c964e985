"""`kubectl why` against a real API server: it reads a kubeconfig as kubectl does, with kubectl at hand or without."""

import base64
import json
import os
import re
import select
import socket
import socketserver
import ssl
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from queuewhy.cli.kubectl import why
from queuewhy.service.cluster.client import ClusterError
from queuewhy.service.cluster.kubeconfig import Kubeconfig
from queuewhy.service.cluster.kubectl import through_kubectl
from support.apiserver import Player
from support.jobs import one_team
from support.processes import free_port

READ = {"verbs": ["get", "list"], "apiGroups": ["kueue.x-k8s.io", "batch", ""], "resources": ["*"]}
POD_SPEC = {"containers": [{"name": "main", "image": "example.org/work:1"}], "restartPolicy": "Never"}


@pytest.fixture(scope="module")
def live(shared_server):
    server = shared_server
    server.install()
    cluster = one_team()
    cluster.submit("llama", "team-a")
    cluster.submit("gear", "team-a", kind="Widget")
    Player(server).play(cluster.lines)
    tokens = {name: server.account("team-a", name) for name in ("reader", "nobody", "jobs-only")}
    server.grant("team-a", "reader", **READ)
    server.grant("team-a", "jobs-only", **READ | {"apiGroups": ["batch"]})
    job = {"metadata": {"name": "unlabelled"}, "spec": {"suspend": True, "template": {"spec": POD_SPEC}}}
    server.call("POST", "/apis/batch/v1/namespaces/team-a/jobs", job)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "llama", "uid": "llama-uid"}
    pod = {"metadata": {"name": "oddly-named", "ownerReferences": [owner]}, "spec": POD_SPEC}
    server.call("POST", "/api/v1/namespaces/team-a/pods", pod)
    return SimpleNamespace(server=server, tokens=tokens, reader={"token": tokens["reader"]})


@pytest.fixture(params=["with kubectl", "without kubectl"])
def either_way(request, monkeypatch, tmp_path):
    if request.param == "without kubectl":
        monkeypatch.setenv("PATH", str(tmp_path))


def write_config(live, path, user, current=True, namespace="team-a", **cluster):
    """Its context, user and cluster are named after the file."""
    name = path.name
    cluster = {"server": live.server.url, "certificate-authority": str(live.server.certificate), **cluster}
    parts = {"cluster": cluster, "user": user, "context": {"cluster": name, "user": name, "namespace": namespace}}
    config = {f"{kind}s": [{"name": name, kind: part}] for kind, part in parts.items()}
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": name * current, **config}))
    return path


def ask(files, *words, code=0):
    """The answer or the error, and after an answer whatever was said beside it."""
    environment = {"KUBECONFIG": os.pathsep.join(map(str, files))}
    result = CliRunner().invoke(why, words, env=environment, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return " ".join((result.stdout + result.stderr).split())


@contextmanager
def serving(server):
    with server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def answering(respond):
    """A server that answers each request with the JSON that `respond` gives for it."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = json.dumps(respond(self)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    return HTTPServer(("127.0.0.1", 0), Handler)


@pytest.fixture
def echo():
    """The flag for a service that answers with the path and the token that it was sent."""
    with serving(answering(lambda request: [request.path, request.headers["Authorization"]])) as port:
        yield f"--service=http://127.0.0.1:{port}"


def test_the_first_current_context_counts(live, either_way, tmp_path, echo):
    (empty := tmp_path / "empty").touch()
    files = [
        tmp_path / "missing",
        empty,
        write_config(live, tmp_path / "unchosen", {"token": "unchosen"}, current=False),
        write_config(live, tmp_path / "first", live.reader),
        write_config(live, tmp_path / "last", {"token": live.tokens["nobody"]}, namespace="team-b"),
    ]
    assert ask(files, "llama").startswith("llama is waiting")
    path, authorization = json.loads(ask(files, "llama", echo))
    assert ("/team-a/" in path, authorization) == (True, f"Bearer {live.tokens['reader']}")
    assert "forbidden" in ask(files, "llama", "--context", "last", code=1)


def test_with_no_name_it_lists_the_jobs_that_wait(live, tmp_path):
    text = ask([write_config(live, tmp_path / "config", live.reader)])
    assert text.startswith("In team-a, 2 jobs wait")
    assert "- llama is waiting" in text


def test_with_no_service_it_says_that_it_reads_directly(live, either_way, tmp_path):
    files = [write_config(live, tmp_path / "config", live.reader)]
    said = ask(files, "llama", f"--service=http://127.0.0.1:{free_port()}")
    assert said.startswith("llama is waiting")
    assert re.search("service cannot be reached.* does not serve queuewhy's API. Reading your workloads directly", said)
    assert "--at needs the service" in ask(files, "llama", "--at", "2h", code=1)


def test_another_recorded_cluster_is_not_answered_for_by_this_one(live, tmp_path):
    files, service = [write_config(live, tmp_path / "config", live.reader)], f"--service=http://127.0.0.1:{free_port()}"
    assert "llama is" not in ask(files, "llama", service, "--recorded-cluster", "west", code=1)


def test_with_no_current_context_one_has_to_be_named(live, either_way, tmp_path):
    files = [write_config(live, tmp_path / "only", live.reader, current=False)]
    assert "no current context" in ask(files, "llama", code=1)
    assert "no context named 'other'" in ask(files, "llama", "--context", "other", code=1)
    assert ask(files, "llama", "--context", "only").startswith("llama is waiting")


def test_paths_start_from_their_own_file(live, either_way, tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "token").write_text(live.tokens["reader"])
    (folder / "ca").write_bytes(live.server.certificate.read_bytes())
    config = write_config(live, folder / "config", {"tokenFile": "token"}, **{"certificate-authority": "ca"})
    assert ask([write_config(live, tmp_path / "first", {}, current=False), config], "llama").startswith("llama is")


def test_it_acts_as_the_user_that_the_context_names(live, either_way, tmp_path, echo):
    def acting_as(account):
        user = {"token": live.server.token, "as": f"system:serviceaccount:team-a:{account}"}
        return [write_config(live, tmp_path / account, user)]

    assert ask(acting_as("reader"), "llama").startswith("llama is waiting")
    assert "team-a:nobody" in ask(acting_as("nobody"), "llama", code=1)
    said = ask(acting_as("reader"), "llama", echo)
    assert (said.startswith("llama is waiting"), "acts as another user" in said) == (True, True)


def test_a_context_needs_no_credentials(live, either_way, tmp_path):
    """As behind a proxy that signs in for the user."""

    def pass_on(request):
        response = live.server.request("GET", request.path.partition("/clusters/one")[2])
        return response.json() if response.status == 200 else {}

    with serving(answering(pass_on)) as port:
        config = write_config(live, tmp_path / "config", {}, server=f"http://127.0.0.1:{port}/clusters/one")
        assert "llama is waiting" in ask([config], "workload/wl-llama")


def test_a_plugin_runs_once(live, either_way, tmp_path, echo):
    expires = f"{datetime.now(UTC) + timedelta(minutes=4):%Y-%m-%dT%H:%M:%SZ}"
    api = "client.authentication.k8s.io/v1beta1"
    said = {"apiVersion": api, "kind": "ExecCredential", "status": live.reader | {"expirationTimestamp": expires}}
    runs = tmp_path / "runs"
    script = f"open({str(runs)!r}, 'a').write('x'); print({json.dumps(said)!r})"
    plugin = {"apiVersion": api, "command": sys.executable, "args": ["-c", script]}
    files = [write_config(live, tmp_path / "config", {"exec": plugin})]
    assert (ask(files, "llama").startswith("llama is waiting"), runs.read_text()) == (True, "x")
    assert (live.tokens["reader"] in ask(files, "llama", echo), runs.read_text()) == (True, "xx")


def test_a_plugin_that_fails_is_named_as_the_cause(live, either_way, tmp_path):
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": sys.executable, "args": ["-c", "1/0"]}
    assert "credentials" in ask([write_config(live, tmp_path / "config", {"exec": plugin})], "llama", code=1)


def test_a_server_that_is_down_is_named(live, either_way, tmp_path):
    server = f"https://127.0.0.1:{free_port()}"
    config = write_config(live, tmp_path / "config", live.reader, server=server)
    assert f"{server} cannot be reached" in ask([config], "llama", code=1)


def test_the_proxy_only_reads_and_ends_with_the_command(live):
    with through_kubectl("kubectl", Kubeconfig(str(live.server.root)), live.server.url) as client:
        assert b"team-a" in client.get("/api/v1/namespaces")
        with pytest.raises(ClusterError, match="403"):
            client.post("/api/v1/namespaces", {"metadata": {"name": "made"}})
    with pytest.raises(ClusterError, match="cannot be reached"):
        client.get("/api/v1/namespaces")


def test_a_socks_proxy_is_used(live, tmp_path):
    relayed = []

    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(64)
            self.request.sendall(b"\x05\x00")
            relayed.append(int.from_bytes(self.request.recv(64)[-2:]))
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(("127.0.0.1", live.server.port)) as upstream:
                other = {upstream: self.request, self.request: upstream}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks)) as port:
        config = write_config(live, tmp_path / "config", live.reader, **{"proxy-url": f"socks5://127.0.0.1:{port}"})
        assert ask([config], "llama").startswith("llama is waiting")
    assert set(relayed) == {live.server.port}


@pytest.fixture
def expired(live, tmp_path):
    """A kubeconfig whose OIDC token has expired, and a list of the renewals that its issuer has made."""
    renewals = []

    def issue(request):
        if request.command == "GET":
            return {"token_endpoint": f"{issuer}/token"}
        renewals.append(request.path)
        return {"access_token": "a", "token_type": "bearer", "id_token": live.tokens["reader"], "refresh_token": "next"}

    server, tls = answering(issue), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(live.server.certificate, live.server.key)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    with serving(server) as port:
        issuer = f"https://127.0.0.1:{port}"
        settings = {
            "idp-issuer-url": issuer,
            "idp-certificate-authority": str(live.server.certificate),
            "client-id": "kubectl",
            "client-secret": "secret",
            "id-token": "e30." + base64.urlsafe_b64encode(b'{"exp": 100}').decode() + ".c2ln",
            "refresh-token": "once",
        }
        yield write_config(live, tmp_path / "config", {"auth-provider": {"name": "oidc", "config": settings}}), renewals


@pytest.mark.parametrize("asks_a_service", [False, True])
def test_the_next_refresh_token_is_saved(live, expired, echo, asks_a_service):
    config, renewals = expired
    for _ in range(2):
        said = ask([config], "llama", *[echo] * asks_a_service)
        assert (live.tokens["reader"] if asks_a_service else "llama is waiting") in said
    assert (len(renewals), "refresh-token: next" in config.read_text()) == (1, True)


def test_without_kubectl_a_refresh_token_is_left_unused(expired, monkeypatch, tmp_path):
    config, renewals = expired
    monkeypatch.setenv("PATH", str(tmp_path))
    assert ("has expired" in ask([config], "llama", code=1), renewals) == (True, [])


def test_now_is_the_present(live, tmp_path, monkeypatch):
    later = int(time.time()) + 120
    monkeypatch.setattr("queuewhy.cli.kubectl.time", SimpleNamespace(time=lambda: later))
    files = [write_config(live, tmp_path / "config", live.reader)]
    assert (
        datetime.fromisoformat(json.loads(ask(files, "llama", "-o", "json", "--direct"))["asOf"]).timestamp() == later
    )
    assert ask(files, "llama", "--direct").endswith("when the cluster was read")


def test_any_name_will_do(live, tmp_path):
    files = [write_config(live, tmp_path / "config", live.reader)]
    assert ask(files, "oddly-named").startswith("llama is waiting")
    assert ask(files, "widget/gear").startswith("gear is waiting")
    assert ask(files, "job", "Unlabelled").startswith("unlabelled has no label kueue.x-k8s.io/queue-name")
    elsewhere = [write_config(live, tmp_path / "elsewhere", live.reader, namespace="default")]
    assert ask(elsewhere, "team-a/llama").startswith("llama is waiting")


def test_a_job_does_not_seem_to_lack_a_workload_that_is_only_hidden(live, tmp_path):
    files = [write_config(live, tmp_path / "config", {"token": live.tokens["jobs-only"]})]
    assert "forbidden" in ask(files, "unlabelled", code=1)
