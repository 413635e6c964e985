"""Plain kubectl and `kubectl why` read explanations through a real API server, which passes their requests on."""

import json
import re
import socket
import ssl
import subprocess
from types import SimpleNamespace

import pytest
import urllib3
import yaml
from click.testing import CliRunner
from queuewhy.cli.kubectl import why
from support.aggregation import API_SERVICE, PROXY_NAME, Authority
from support.apiserver import DEPLOY, Player
from support.processes import eventually, free_port
from support.recordings import new
from support.renaming import leaked, secrets
from support.service import Service

RECORDING = new("reclaim-by-lower-priority")
OWN, JOB, OTHER, OTHERS_JOB = "fraud-detection", "merchant-graph-embedding", "genomics-lab", "variant-calling-chr7"
ROOT = "/apis/queuewhy.io/v1alpha1"
LIST, OTHERS_LIST = (f"{ROOT}/namespaces/{namespace}/explanations" for namespace in (OWN, OTHER))
CONFIG_MAP = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
WORKLOADS = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"], "verbs": ["get", "list"]}
EXPLANATIONS = {"apiGroups": ["queuewhy.io"], "resources": ["explanations"], "verbs": ["get", "list"]}
AS_ROOT = {"X-Remote-User": "root", "X-Remote-Group": "system:masters"}
TEAM = "détection, fraude"  # A header must carry it whole.


@pytest.fixture(scope="module")
def live(aggregating_server, tmp_path_factory):
    server = aggregating_server
    server.install()
    kubeconfig, port, (made, key) = server.deploy(), free_port(), server.serving_certificate()
    server.kubectl("delete", "-f", DEPLOY / "base/pods-and-nodes.yaml")
    reader = "--role=extension-apiserver-authentication-reader", "--serviceaccount=queuewhy:queuewhy"
    server.kubectl("create", "rolebinding", "queuewhy", "-n", "kube-system", *reader)
    tokens = {name: server.account(OWN, name) for name in ("token", "no-role", "no-workloads")}
    for rule, names in ((WORKLOADS, ("token", "no-role")), (EXPLANATIONS, ("token",))):
        server.grant(OWN, TEAM, kind="Group", **rule)
        for name in names:
            server.grant(OWN, name, **rule)
    server.grant(OWN, "no-workloads", True, **EXPLANATIONS)
    users = tokens | {"certificate": server.certificate_user(f"/CN=researcher/O={TEAM}"), "root": server.token}
    configs = {name: server.kubeconfig(name, user, OWN) for name, user in users.items()}
    flags = "--kubeconfig", kubeconfig, "--tls-cert", made, "--tls-key", key, "--aggregated-listen", f"127.0.0.1:{port}"
    web = urllib3.PoolManager(ca_certs=str(server.services.certificate), retries=False, timeout=30)
    with Service(tmp_path_factory.mktemp("live") / "live.db", *flags, scheme="https", web=web) as service:
        service.ready()
        Player(server).play(line for line in RECORDING.lines() if '"DELETED"' not in line)
        server.aggregate(port)
        eventually(lambda: service.api("audit", server.token)["verdicts"]["reproduced"])
        yield SimpleNamespace(
            server=server, service=service, port=port, configs=configs, tokens=tokens, certificate=(made, key)
        )


def kubectl(live, user, *words, code=0):
    command = ["kubectl", f"--kubeconfig={live.configs[user]}", f"--cache-dir={live.server.folder / 'cache'}", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done.stderr if code else done.stdout


def plugin(live, user, *words, code=0):
    result = CliRunner().invoke(why, [*words, "--kubeconfig", str(live.configs[user])], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return " ".join(result.stdout.split()), result.stderr


def status_at_its_port(live, certificate, headers=AS_ROOT, path=OTHERS_LIST):
    """As one who goes around the API server. None stands for a refused handshake."""
    identity = dict(zip(("cert_file", "key_file"), map(str, certificate), strict=False))
    with urllib3.PoolManager(ca_certs=str(live.server.services.certificate), retries=False, **identity) as web:
        try:
            return web.request("GET", f"https://127.0.0.1:{live.port}{path}", headers=headers).status
        except (urllib3.exceptions.SSLError, urllib3.exceptions.ProtocolError):
            return None


def connected(live, certificate):
    tls = ssl.create_default_context(cafile=live.server.services.certificate)
    tls.load_cert_chain(*certificate)
    return tls.wrap_socket(socket.create_connection(("127.0.0.1", live.port)), server_hostname="127.0.0.1")


def jobs_of(namespace):
    objects = (json.loads(line)["object"] for line in RECORDING.lines())
    own = (
        obj["metadata"] for obj in objects if obj["kind"] == "Workload" and obj["metadata"]["namespace"] == namespace
    )
    return sorted({metadata["ownerReferences"][0]["name"] for metadata in own})


@pytest.mark.parametrize("user", ["token", "certificate"])
def test_a_researcher_reads_a_table_and_the_whole_answer_with_plain_kubectl(live, user):
    table = kubectl(live, user, "get", "explanations")
    head, *lines = (re.split(r"\s{3,}", line) for line in table.splitlines())
    rows = {cells[0]: dict(zip(head, cells, strict=True)) for cells in lines}
    assert (head, list(rows)) == (["NAME", "STATE", "STOPS", "LOST", "AGE", "WHY"], jobs_of(OWN))
    assert (rows[JOB]["STOPS"], "another queue took back GPUs" in rows[JOB]["WHY"]) == ("1", True)

    printed = kubectl(live, user, "get", "explanation", JOB, "-o", "yaml")
    assert (printed.startswith(f"answer: |\n  {JOB} "), "\ntext: |\n" in printed) == (True, True)
    (eviction,) = yaml.safe_load(printed)["details"]["evictions"]
    assert (eviction["preemptionReason"], eviction["verification"]["verdict"]) == ("InCohortReclamation", "reproduced")
    assert not leaked(table + printed + kubectl(live, user, "get", "why", "-o", "yaml"), secrets(RECORDING)[OWN])


def test_it_takes_any_name_that_why_does_and_suggests_one(live):
    def details(name):
        return live.server.call("GET", f"{LIST}/{name}")["details"]

    answer = details(JOB)
    names = f"job:{JOB}", answer["workload"]["name"], answer["evictions"][0]["id"]
    assert [details(name)["workload"] for name in names] == [answer["workload"]] * 3
    said = kubectl(live, "token", "get", "explanation", JOB[:-1], code=1)
    assert ("(NotFound)" in said, f"Did you mean {JOB}?" in said) == (True, True)
    assert live.server.request("GET", f"{LIST}/{OTHER}:{OTHERS_JOB}").status == 404


def test_it_takes_the_right_to_the_workloads_too(live):
    assert 'cannot list resource "explanations"' in kubectl(live, "no-role", "get", "explanations", code=1)
    assert 'cannot list resource "explanations"' in kubectl(live, "certificate", "get", "why", "-n", OTHER, code=1)
    asked = [(), (OTHERS_JOB,), ("no-such-job",)]
    refusals = {kubectl(live, "no-workloads", "get", "explanations", *words, "-n", OTHER, code=1) for words in asked}
    assert refusals == {"Error from server (Forbidden): You may not get the workloads of this namespace.\n"}
    assert "workloads of all namespaces" in kubectl(live, "no-workloads", "get", "explanations", "-A", code=1)


def test_all_namespaces_come_in_parts_each_in_its_tenants_view(live):
    listed = json.loads(kubectl(live, "root", "get", "explanations", "-A", "--chunk-size=2", "-o", "json"))["items"]
    expected = [(namespace, job) for namespace in sorted(secrets(RECORDING)) for job in jobs_of(namespace)]
    assert [(item["metadata"]["namespace"], item["metadata"]["name"]) for item in listed] == expected
    assert {item["details"]["viewer"] for item in listed} == {"tenant"}
    assert len(live.server.call("GET", f"{ROOT}/explanations?limit=2")["items"]) == 2 < len(expected)
    by_stops = kubectl(live, "root", "get", "explanations", "-A", "--sort-by=.details.totals.evictions", "-o", "wide")
    assert by_stops.splitlines()[-1].split()[:2] == [OWN, JOB]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        (f"fieldSelector=metadata.name={JOB}", [JOB]),
        (f"fieldSelector=metadata.namespace={OTHER}", []),
        ("labelSelector=team=fraud", []),
        ("labelSelector=!team,tier notin (a,b)", jobs_of(OWN)),
        ("resourceVersion=0&cluster=west", jobs_of(OWN)),
        ("fieldSelector=status.phase=Running", "BadRequest"),
        ("continue=nonsense", "BadRequest"),
        ("limit=-1", "BadRequest"),
        ("watch=1", "MethodNotAllowed"),
    ],
)
def test_the_options_of_a_list(live, query, expected):
    answer = live.server.request("GET", f"{LIST}?{query}").json()
    assert (answer.get("reason") or [item["metadata"]["name"] for item in answer["items"]]) == expected


def test_it_offers_nothing_that_a_controller_would_act_on(live):
    (line,) = kubectl(
        live, "token", "api-resources", "--api-group=queuewhy.io", "-o", "wide", "--no-headers"
    ).splitlines()
    assert line.split() == ["explanations", "why", "queuewhy.io/v1alpha1", "true", "Explanation", "get,list"]
    tries = ("DELETE", LIST), ("DELETE", f"{LIST}/{JOB}"), ("POST", LIST), ("PUT", f"{LIST}/{JOB}")
    assert {live.server.request(*request).json()["reason"] for request in tries} == {"MethodNotAllowed"}


def test_the_clusters_openapi_takes_it_in(live):
    eventually(lambda: "apis/queuewhy.io/v1alpha1" in live.server.call("GET", "/openapi/v3")["paths"])
    assert "the one thing to do" in kubectl(live, "token", "explain", "explanation.answer")


def test_forged_headers_count_for_nothing_through_the_api_server(live):
    headers = AS_ROOT | {"Authorization": f"Bearer {live.tokens['no-workloads']}"}
    refusal = live.server.web.request("GET", live.server.url + OTHERS_LIST, headers=headers).json()
    assert refusal["message"] == "You may not get the workloads of this namespace."


def test_its_port_believes_the_api_servers_certificate_alone(live):
    server = live.server
    assert status_at_its_port(live, server.proxy_certificate) == 200
    forgers = [
        (),
        server.users.sign(f"/CN={PROXY_NAME}/O=system:masters"),
        Authority(server.folder, "unknown").sign(f"/CN={PROXY_NAME}"),
        server.proxies.sign(f"/CN={PROXY_NAME}", "extendedKeyUsage=serverAuth"),
    ]
    assert [status_at_its_port(live, certificate) for certificate in forgers] == [None] * 4
    assert status_at_its_port(live, server.proxies.sign(f"/CN=other/O={PROXY_NAME}")) == 401
    assert status_at_its_port(live, server.proxy_certificate, {"Authorization": f"Bearer {server.token}"}) == 401
    assert status_at_its_port(live, server.proxy_certificate, {"X-Remote-User": "nobody"}) == 403
    assert live.service.get(f"/api/v1/namespaces/{OTHER}/workloads", **AS_ROOT).status == 401


def test_it_follows_the_config_map(live):
    def change(data):
        live.server.kubectl(
            "patch", "-n", "kube-system", "cm", CONFIG_MAP.rpartition("/")[2], "-p", json.dumps({"data": data})
        )

    before, authority = live.server.call("GET", CONFIG_MAP)["data"], Authority(live.server.folder, "next")
    certificate, headers = authority.sign("/CN=next-proxy"), {"X-Who": "root", "X-Remote-Group": "system:masters"}
    added = {
        "requestheader-client-ca-file": before["requestheader-client-ca-file"] + authority.certificate.read_text(),
        "requestheader-allowed-names": json.dumps([PROXY_NAME, "next-proxy"]),
        "requestheader-username-headers": json.dumps(["X-Remote-User", "X-Who"]),
    }
    change(added)
    eventually(lambda: status_at_its_port(live, certificate, headers) == 200, 20)
    with connected(live, certificate) as kept:
        change(added | {"requestheader-client-ca-file": before["requestheader-client-ca-file"]})
        eventually(lambda: status_at_its_port(live, certificate, headers) is None, 20)
        kept.sendall(f"GET {OTHERS_LIST} HTTP/1.1\r\nHost: a\r\nX-Who: root\r\n\r\n".encode())
        assert kept.recv(12) == b"HTTP/1.1 401"
    change(before)
    assert live.server.request("GET", LIST).status == 200


def test_kubectl_why_uses_it_with_no_setting(live):
    text, beside = plugin(live, "certificate", f"job/{JOB}")
    assert ("checked reproduced" in text, beside) == (True, "")
    assert not leaked(text, secrets(RECORDING)[OWN])
    assert "What your queue has left" in plugin(live, "certificate")[0]
    assert json.loads(plugin(live, "token", JOB, "--at", "0s", "-o", "json")[0])["at"]
    assert plugin(live, "token", JOB, "-o", "html")[0].lower().startswith("<!doctype html>")
    assert f"Did you mean {JOB}?" in plugin(live, "token", JOB[:-1], code=1)[1]


def test_kubectl_why_takes_a_certificate_that_the_services_address_does_not(live):
    flags = "--service", live.service.url, "--service-ca", str(live.server.services.certificate)
    text, beside = plugin(live, "certificate", JOB, *flags)
    assert ("checked reproduced" in text, "The service refused your credentials" in beside) == (True, True)


def test_kubectl_why_reads_a_job_that_the_service_has_not_recorded(live):
    """This service may not watch Jobs."""
    pod = {"containers": [{"name": "main", "image": "example.org/work:1"}], "restartPolicy": "Never"}
    job = {"metadata": {"name": "unlabelled"}, "spec": {"suspend": True, "template": {"spec": pod}}}
    live.server.call("POST", f"/apis/batch/v1/namespaces/{OWN}/jobs", job)
    text, beside = plugin(live, "root", "unlabelled")
    assert (text.startswith("unlabelled has no label"), "The service has not recorded that" in beside) == (True, True)


def test_a_renewed_certificate_is_served_on_its_port_too(live):
    renewed = live.server.serving_certificate()
    for new_file, in_use in zip(renewed, live.certificate, strict=True):
        in_use.write_bytes(new_file.read_bytes())
    with connected(live, live.server.proxy_certificate) as connection:
        assert connection.getpeercert(binary_form=True) == ssl.PEM_cert_to_DER_cert(renewed[0].read_text())
    assert (status_at_its_port(live, ()), live.server.request("GET", LIST).status) == (None, 200)


def test_kubectl_why_reads_directly_and_says_why(live):
    def reason_given(user):
        text, beside = plugin(live, user, JOB)
        assert ("checked unverifiable" in text, "Reading your workloads directly" in beside) == (True, True)
        return beside

    assert "refused you" in reason_given("no-role")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        live.server.call("DELETE", API_SERVICE)
        live.server.register(closed.getsockname()[1])
        try:
            eventually(lambda: live.server.request("GET", ROOT).status == 503)
            assert "does not answer" in reason_given("certificate")
        finally:
            live.server.call("DELETE", API_SERVICE)
            live.server.aggregate(live.port)
