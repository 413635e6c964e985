"""Real ServiceAccounts and real kubectl, against a service that has one recording."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import urllib3
from queuewhy.service.web import api, pages
from queuewhy.service.web.previews import PREVIEWS_PER_MINUTE
from support.apiserver import DEPLOY, Player, certificate
from support.commands import run
from support.manifests import job
from support.processes import WEB, eventually
from support.recordings import new
from support.renaming import leaked, secrets
from support.service import Service

RECORDING = new("reclaim-by-lower-priority")
OWN, JOB, OTHER = "fraud-detection", "merchant-graph-embedding", "genomics-lab"
WORKLOADS = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"]}
ROUTES = [route.path for route in (*api.router.routes, *pages.router.routes) if route.path != "/page.css"]
JOB_PAGE = "/namespaces/{namespace}/workloads/{name:path}"
PASSED_ON = "/workloads/{name:path}"
TENANTS = [path for path in ROUTES if "{namespace}" in path] + ["/?namespace={namespace}"]
ADMINISTRATORS = [path for path in ROUTES if path not in (*TENANTS, PASSED_ON, "/")]


def filled(path, namespace=OWN, name=JOB):
    return path.replace("{namespace}", namespace).replace("{name:path}", name)


@pytest.fixture(scope="module")
def live(shared_server, tmp_path_factory):
    server = shared_server
    server.install()
    flags = "--kubeconfig", server.deploy(), "--access-cache", "1"
    tokens = {name: server.account(OWN, name) for name in ("tenant", "admin", "scraper", "nobody")}
    server.grant(OWN, "tenant", verbs=["get", "list"], **WORKLOADS)
    server.grant(OWN, "admin", True, verbs=["get", "list"], **WORKLOADS)
    server.grant(OWN, "scraper", True, verbs=["get"], nonResourceURLs=["/metrics"])
    with Service(tmp_path_factory.mktemp("live") / "live.db", *flags) as service:
        service.ready()
        Player(server).play(line for line in RECORDING.lines() if '"DELETED"' not in line)
        eventually(lambda: service.api("audit", tokens["admin"])["verdicts"]["reproduced"])
        yield SimpleNamespace(server=server, service=service, **tokens)
        assert [token for token in tokens.values() if token in service.log] == []


@pytest.mark.parametrize("path", TENANTS)
def test_a_tenant_reads_its_own_namespace_and_no_other(live, path):
    own = live.service.get(filled(path), live.tenant)
    assert (own.status, JOB in own.data.decode()) == (200, True)
    assert not leaked(own.data.decode(), secrets(RECORDING)[OWN])
    elsewhere = [(OTHER, "variant-calling-chr7"), (OTHER, "no-such-job"), ("no-such-namespace", JOB)]
    refusals = [live.service.get(filled(path, *each), live.tenant) for each in elsewhere]
    assert {(each.status, each.data) for each in refusals} == {(403, refusals[0].data)}


def test_a_tenant_previews_in_its_own_namespace_and_uses_up_no_others_turns(live):
    def status(namespace, token):
        url, headers = f"{live.service.url}/api/v1/namespaces/{namespace}/preview", {"Authorization": f"Bearer {token}"}
        return WEB.request("POST", url, json=job(), headers=headers).status

    assert [status(OWN, token) for token in (live.tenant, live.nobody, "forged")] == [200, 403, 401]
    assert {status(OTHER, live.tenant) for _ in range(PREVIEWS_PER_MINUTE + 1)} == {403}
    assert status(OTHER, live.admin) == 200


@pytest.mark.parametrize("path", ADMINISTRATORS)
def test_only_an_administrator_reads_the_rest(live, path):
    statuses = [live.service.get(filled(path), token).status for token in (live.admin, live.tenant, live.scraper)]
    assert statuses == [200, 403, 403]


def test_an_administrators_address_of_a_job_shows_its_owner_the_tenants_view_and_others_nothing(live):
    at = "?at=" + live.service.api(f"workloads/{JOB}/explanation", live.admin)["asOf"]  # The present moves on.
    as_owner = live.service.get(filled(PASSED_ON) + at, live.tenant)
    assert (as_owner.status, as_owner.data) == (200, live.service.get(filled(JOB_PAGE) + at, live.tenant).data)
    assert OTHER in live.service.get(filled(PASSED_ON), live.admin).data.decode()
    names = "variant-calling-chr7", "no-such-job", f"variant-calling-chr7?namespace={OTHER}", f"{JOB}?namespace={OTHER}"
    refusals = [live.service.get(filled(PASSED_ON, name=name), live.tenant) for name in names]
    assert {(refusal.status, refusal.data) for refusal in refusals} == {(403, refusals[0].data)}
    assert live.service.get(filled(PASSED_ON), live.scraper).status == 403


def test_a_tenants_search_of_all_namespaces_finds_nothing(live):
    found = {name: live.service.get("/?q=variant", getattr(live, name)).data for name in ("admin", "tenant")}
    assert (OTHER.encode() in found["admin"], OTHER.encode() in found["tenant"]) == (True, False)


def test_metrics_need_their_own_permission(live):
    assert [live.service.get("/metrics", token).status for token in (live.tenant, live.admin)] == [403, 403]
    text = live.service.get("/metrics", live.scraper).data.decode()
    labels = 'preempting_queue="genomics-cq",reason="InCohortReclamation",victim_queue="fraud-cq"'
    assert f"queuewhy_preemptions_total{{{labels}}} 1.0" in text


@pytest.mark.parametrize("path", [*ROUTES, "/metrics"])
def test_no_token_a_bad_token_and_a_named_user_are_refused(live, path):
    claims = dict.fromkeys(("X-Remote-User", "X-Forwarded-User", "Impersonate-User"), "root")
    tries = [{}, {"Authorization": "Bearer wrong"}, {"Cookie": "queuewhy-token=wrong"}, claims]
    assert {live.service.get(filled(path), **headers).status for headers in tries} == {401}


def test_a_proxy_may_forward_a_token(live):
    assert live.service.get(filled(TENANTS[0]), **{"X-Forwarded-Access-Token": live.tenant}).status == 200


def test_a_revoked_binding_is_refused_on_every_route(live):
    binding = live.server.grant(OWN, "nobody", True, verbs=["get", "list"], **WORKLOADS)

    def statuses():
        return {live.service.get(filled(path), live.nobody).status for path in (*TENANTS, PASSED_ON, *ADMINISTRATORS)}

    eventually(lambda: statuses() == {200})
    live.server.call("DELETE", binding)
    eventually(lambda: statuses() == {403}, 10)


def test_it_fails_closed(live, db):
    shutil.copy(live.service.db, db)
    config = json.loads(live.server.root.read_text())
    config["clusters"][0]["cluster"]["server"] = live.service.url.replace("http:", "https:")  # It speaks no TLS.
    (broken := db.with_name("broken")).write_text(json.dumps(config))
    weak = live.server.kubeconfig("weak", live.tenant)
    for kubeconfig in (broken, weak):
        with Service(db, "--no-watch", "--kubeconfig", kubeconfig) as service:
            eventually(lambda: re.search("cannot be reached|is missing", service.problems()))
            assert {service.get(filled(path), live.admin).status for path in ROUTES} == {503}
    assert "A permission is missing: create tokenreviews" in service.log
    assert live.admin not in service.log


def kubectl_why(live, *words, code=0, **variables):
    kubeconfig = live.server.kubeconfig("tenant", live.tenant, OWN)
    environment = os.environ | variables | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = ["kubectl", "why", *words, "--kubeconfig", kubeconfig]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return " ".join((done.stdout + done.stderr).split())


def test_kubectl_why_asks_the_service(live):
    text = kubectl_why(live, f"job/{JOB}", QUEUEWHY_SERVICE=live.service.url)
    assert "another queue took back GPUs" in text
    assert "checked reproduced" in text
    answer = json.loads(kubectl_why(live, "job", JOB, "-o", "json", "--context", "test", "--service", live.service.url))
    assert answer["evictions"][0]["preemptionReason"] == "InCohortReclamation"
    assert "You may not get" in kubectl_why(live, JOB, "-n", OTHER, code=1, QUEUEWHY_SERVICE=live.service.url)


def test_kubectl_why_with_no_service_uses_the_users_own_rights(live):
    text = kubectl_why(live, f"job/{JOB}")
    assert "InCohortReclamation (reported by Kueue) checked unverifiable" in text
    assert not leaked(text, secrets(RECORDING)[OWN])
    assert "forbidden" in kubectl_why(live, "variant-calling-chr7", "-n", OTHER, code=1)


def test_tls(live, db):
    run("log", "backup", db, "--db", live.service.db)
    made, key = certificate(db.parent)
    web = urllib3.PoolManager(ca_certs=str(made), retries=False)
    flags = "--no-watch", "--kubeconfig", live.server.root, "--tls-cert", made, "--tls-key", key
    with Service(db, *flags, scheme="https", web=web) as service:
        eventually(lambda: service.get("/healthz").status == 200)  # A backup's heartbeat is soon too old for /readyz.
        assert "reproduced" in kubectl_why(live, JOB, "--service", service.url, "--service-ca", made)
        unverified = kubectl_why(live, JOB, "--service", service.url)
        assert ("certificate verify failed" in unverified, "checked unverifiable" in unverified) == (True, True)
        signed_in = web.request("POST", f"{service.url}/sign-in", body=f"token={live.tenant}")
        assert "Secure" in signed_in.headers["set-cookie"]


def test_signing_in_stays_on_this_site(live):
    def sign_in(body, **headers):
        return WEB.request("POST", f"{live.service.url}/sign-in", body=body, headers=headers)

    assert sign_in(f"token={live.tenant}&next=//elsewhere.invalid").headers["location"] == "/"
    form = live.service.get("/sign-in", Referer="http://elsewhere.invalid/overview")
    assert (form.status, b'name="next" value="/"' in form.data) == (200, True)
    assert sign_in(f"token={live.tenant}", Origin="http://elsewhere.invalid").status == 403
    assert [sign_in(body).status for body in ("token=wrong", "token=" + "x" * 20_000)] == [401, 413]


@pytest.mark.parametrize("folder", [DEPLOY, DEPLOY / "post-events"], ids=lambda folder: folder.name)
def test_the_manifests_pass_a_server_side_dry_run(live, folder):
    done = live.server.kubectl("apply", "-k", folder, "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    assert "deployment.apps/queuewhy" in done.stdout
