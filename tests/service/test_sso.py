"""Chromium signs in through oauth2-proxy, run as `deploy/sso` has it, and the API server judges the ID token."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import urllib3
import yaml
from queuewhy.service.cluster.client import Client
from queuewhy.service.cluster.reviews import Reviewer
from support.apiserver import DEPLOY, certificate
from support.identity import CLIENT, SECRET
from support.processes import WEB, eventually, free_port, stop
from support.recordings import new
from support.renaming import leaked
from support.renaming import secrets as hidden_from
from support.service import Service

SSO = DEPLOY / "sso"
RECORDING = new("preemption-cycle")
OWN, JOB, OTHER = "robotics-sim", "dexterous-hand-rl", "logistics-routing"
RESEARCHER = {"email": "researcher@example.org", "groups": ["everyone", "robotics"]}
AUDIENCE = "queuewhy"


@contextmanager
def oauth2_proxy(program, provider, service, service_certificate, folder, *overrides):
    """Only the addresses, the secrets and the folder of authorities differ from those in the manifests."""
    deployment, _ = yaml.safe_load_all((SSO / "oauth2-proxy.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    site = [line.partition("=")[0] for line in (SSO / "site.env").read_text().splitlines() if line[0] != "#"]
    (authorities := folder / "authorities").mkdir()
    for name, path in {"provider.crt": provider.certificate, "ca.crt": service_certificate}.items():
        shutil.copy(path, authorities / name)
    address = f"127.0.0.1:{free_port()}"
    settings = {
        "OAUTH2_PROXY_HTTP_ADDRESS": address,
        "OAUTH2_PROXY_UPSTREAMS": service.url,
        "SSL_CERT_DIR": str(authorities),
        "OAUTH2_PROXY_OIDC_ISSUER_URL": provider.url,
        "OAUTH2_PROXY_CLIENT_ID": CLIENT,
        "OAUTH2_PROXY_REDIRECT_URL": f"http://{address}/oauth2/callback",
    }
    assert set(settings) == {*site, *(variable["name"] for variable in container["env"])}
    settings |= {"OAUTH2_PROXY_CLIENT_SECRET": SECRET, "OAUTH2_PROXY_COOKIE_SECRET": secrets.token_hex(16)}
    process = subprocess.Popen([program, *container["args"], *overrides], env=os.environ | settings)
    try:
        ready = f"http://{address}{container['readinessProbe']['httpGet']['path']}"
        eventually(lambda: process.poll() is not None or WEB.request("GET", ready).status == 200)
        assert process.poll() is None
        yield f"http://{address}"
    finally:
        stop(process)


@pytest.fixture(scope="module")
def site(oauth2_proxy_program, identity_provider, oidc_server, recorded, tmp_path_factory):
    """The service may not read namespaces. Those here are newer than the recording, and so would be other teams'."""
    server, folder = oidc_server, tmp_path_factory.mktemp("sso")
    kubeconfig = server.kubeconfig("service", server.account(OWN, "service"))
    reviews = ["tokenreviews", "subjectaccessreviews"]
    server.grant(OWN, "service", True, apiGroups=["*"], resources=reviews, verbs=["create"])
    server.grant(OWN, "robotics", kind="Group", apiGroups=["kueue.x-k8s.io"], resources=["workloads"], verbs=["get"])
    made, key = certificate(folder)
    flags = "--no-watch", "--kubeconfig", kubeconfig, "--tls-cert", made, "--tls-key", key
    audiences = "--token-audience", AUDIENCE, "--token-audience", server.url
    of_chart = yaml.safe_load((SSO / "values.yaml").read_text())["extraArgs"]
    web = urllib3.PoolManager(ca_certs=str(made), retries=False)
    with (
        Service(recorded(RECORDING), *flags, *audiences, *of_chart, scheme="https", web=web) as service,
        oauth2_proxy(oauth2_proxy_program, identity_provider, service, made, folder) as url,
    ):
        token = identity_provider.id_token(**RESEARCHER)
        eventually(lambda: Reviewer(Client(str(server.root)), 0).user(token))  # It fetches the provider's keys first.
        yield SimpleNamespace(
            url=url, service=service.ready(), server=server, provider=identity_provider, token=token, certificate=made
        )


@pytest.fixture
def page(browser):
    with browser.new_context(java_script_enabled=False, ignore_https_errors=True) as context:
        yield context.new_page()


def sign_in(site, page, path, **claims):
    site.provider.at_the_keyboard = claims
    assert page.goto(site.url + path).status == 403
    with page.expect_navigation() as navigation:
        page.get_by_role("button", name="Sign in with").click()
    return navigation.value.status


def test_a_researcher_signs_in_once_and_reads_what_their_group_may(site, page):
    path = f"/namespaces/{OWN}/workloads/{JOB}"
    assert (sign_in(site, page, path, **RESEARCHER), page.url) == (200, site.url + path)
    text = page.inner_text("body")
    assert ("Signed in as researcher@example.org" in text, "was preempted 3 times" in text) == (True, True)
    assert not leaked(page.content(), hidden_from(RECORDING)[OWN])
    assert [page.goto(site.url + other).status for other in (f"/namespaces/{OTHER}", "/overview")] == [403, 403]

    page.get_by_role("link", name="Sign out").click()
    assert sign_in(site, page, path, email="stranger@example.org", groups=["everyone"]) == 403
    assert "You are signed in as stranger@example.org" in page.inner_text("body")


def test_a_sign_in_that_the_cluster_refuses_is_explained_and_no_token_is_asked_for(site, page):
    assert sign_in(site, page, "/", **RESEARCHER, hd="elsewhere.example.org") == 401
    assert "The cluster did not accept your sign-in" in page.inner_text("body")
    assert page.locator("form").count() == 0


def test_a_session_is_renewed_with_the_groups_that_the_user_has_by_then(site, page, oauth2_proxy_program, tmp_path):
    soon = "--cookie-refresh=1s"
    with oauth2_proxy(oauth2_proxy_program, site.provider, site.service, site.certificate, tmp_path, soon) as url:
        path = f"/namespaces/{OWN}/workloads/{JOB}"
        assert (
            sign_in(SimpleNamespace(url=url, provider=site.provider), page, path, **RESEARCHER | {"groups": []}) == 403
        )
        site.provider.at_the_keyboard = RESEARCHER
        eventually(lambda: page.reload().status == 200, 20)


def test_a_program_brings_an_id_token_and_no_header_stands_in_for_one(site):
    def status(root, **headers):
        return site.service.web.request("GET", f"{root}/api/v1/namespaces/{OWN}/workloads", headers=headers).status

    named = {"X-Forwarded-User": RESEARCHER["email"], "X-Forwarded-Groups": "robotics"}
    for_another_client = site.provider.id_token(**RESEARCHER, aud="wiki")
    for root in (site.url, site.service.url):
        assert status(root, Authorization=f"Bearer {site.token}") == 200
        assert [status(root, **named), status(root, Authorization=f"Bearer {for_another_client}")] == [401, 401]


def test_a_token_has_to_be_meant_for_one_of_the_audiences(site):
    def token_for(*audiences):
        path = f"/api/v1/namespaces/{OWN}/serviceaccounts/service/token"
        return site.server.call("POST", path, {"spec": {"audiences": audiences}})["status"]["token"]

    tokens = {"ours": token_for(AUDIENCE), "other": token_for("vault"), "usual": token_for(), "oidc": site.token}

    def taken_with(*audiences):
        reviewer = Reviewer(Client(str(site.server.root)), 0, audiences)
        return {name for name, token in tokens.items() if reviewer.user(token)}

    assert (taken_with(), taken_with(AUDIENCE)) == ({"usual", "oidc"}, {"ours"})
    served = {name for name, token in tokens.items() if site.service.get("/", token).status == 200}
    assert served == {"ours", "usual", "oidc"}


def test_a_review_that_ignored_the_audiences_does_not_count():
    client = SimpleNamespace(post=lambda *_: b'{"status": {"authenticated": true, "user": {"username": "someone"}}}')
    assert (Reviewer(client, 0).user("token").username, Reviewer(client, 0, [AUDIENCE]).user("token")) == (
        "someone",
        None,
    )


def test_the_manifests_pass_a_dry_run_under_the_restricted_level(site):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    site.server.call("POST", "/api/v1/namespaces", {"metadata": {"name": "queuewhy", "labels": labels}})
    done = site.server.kubectl("apply", "-k", SSO, "--dry-run=server", "--validate=strict", "--warnings-as-errors")
    assert "deployment.apps/queuewhy-sso" in done.stdout
