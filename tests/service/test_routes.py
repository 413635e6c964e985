"""The service on an existing database, with no cluster."""

import json

import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families
from queuewhy.cli.kubectl import why
from queuewhy.service.web.previews import PREVIEWS_PER_MINUTE, RateLimit
from support.cluster import reclaimed
from support.commands import ask, run
from support.manifests import job
from support.recordings import new
from support.renaming import leaked, secrets
from support.service import Service

SOAK = new("soak-classical")
JOB = "namespaces/vfx-studio/workloads/denoise-reel-0220"
THEN = "2026-12-25T17:21:58Z"


@pytest.fixture(scope="module")
def service(recorded):
    with Service(recorded(SOAK), "--no-watch", "--no-auth") as service:
        yield service.ready()


@pytest.mark.parametrize(
    ("path", "command"),
    [
        (f"{JOB}/explanation", "why denoise-reel-0220 -n vfx-studio"),
        ("namespaces/vfx-studio/workloads/job/denoise-reel-0220/explanation", "why denoise-reel-0220 -n vfx-studio"),
        (f"{JOB}/explanation?at={THEN}", f"why denoise-reel-0220 -n vfx-studio --at {THEN}"),
        (f"workloads/denoise-reel-0220/explanation?at={THEN}", f"why denoise-reel-0220 --admin --at {THEN}"),
        ("workloads/denoise-reel-0220/explanation", "why denoise-reel-0220 --admin"),
        ("evictions?queue=vfx-cq&reason=InCohortReclamation", "evictions --queue vfx-cq --reason InCohortReclamation"),
        ("stats?by=queue,reason&preemptingQueue=vfx-cq", "stats --by queue,reason --preempting-queue vfx-cq"),
        ("usage?cohort=applied-org", "stats --usage --cohort applied-org"),
        ("state?at=2026-12-25T17:21:00Z", "state --at 2026-12-25T17:21:00Z"),
        ("audit?until=2026-12-25T17:19:00Z", "audit --until 2026-12-25T17:19:00Z"),
        ("lint", "lint"),
    ],
)
def test_a_route_gives_the_commands_json(service, path, command):
    assert service.api(path) == ask(service.db, *command.split())


def test_the_plugin_and_the_page_show_a_past_moment(service):
    words = ["denoise-reel-0220", "-n", "vfx-studio", "--at", THEN]
    printed = CliRunner().invoke(why, [*words, "--service", service.url, "--token", "any"]).stdout
    assert printed == run("why", *words, "--db", service.db).stdout
    lead = "as it stood at 17:21:58 UTC"
    assert (lead in printed, lead in service.get(f"/{JOB}?at={THEN}").data.decode()) == (True, True)
    assert lead not in service.get(f"/{JOB}?at=").data.decode()
    assert "need the service" in CliRunner().invoke(why, [*words, "--direct"]).stderr


def post(service, namespace, body):
    return service.web.request("POST", f"{service.url}/api/v1/namespaces/{namespace}/preview", body=body)


def test_the_route_and_the_plugin_give_the_commands_preview(service, tmp_path):
    (file := tmp_path / "job.json").write_text(json.dumps(job(queue="speech-queue")))
    words = ["preview", "-f", str(file), "-n", "speech-research"]
    answer = post(service, "speech-research", file.read_bytes()).json()
    assert (answer, answer["workload"]["queue"]) == (ask(service.db, *words), "speech-cq")
    printed = CliRunner().invoke(why, [*words, "--service", service.url, "--token", "any"]).stdout
    assert printed == run(*words, "--db", service.db).stdout
    assert "and so the service" in CliRunner().invoke(why, words).stderr


def test_previews_are_limited_in_size_and_rate(service):
    assert post(service, "vfx-studio", b"#" * 300_000).status == 413
    assert "holds the kind Deployment" in post(service, "vfx-studio", b"kind: Deployment").json()["message"]
    responses = [post(service, "prober", b"") for _ in range(PREVIEWS_PER_MINUTE + 1)]
    assert [response.status for response in responses] == [400] * PREVIEWS_PER_MINUTE + [429]
    assert 0 < int(responses[-1].headers["Retry-After"]) <= 60
    assert post(service, "vfx-studio", b"").status == 400


def test_a_preview_counts_for_one_minute():
    times = iter([0, 10, 20, 60, 61])
    limit = RateLimit(2, lambda: next(times))
    assert [limit.take("team") for _ in range(5)] == [0, 0, 40, 0, 9]


def paged(service, path):
    items, offset = [], 0
    while offset is not None:
        page = service.api(f"{path}?limit=17&offset={offset}")
        items, offset = items + page["items"], page["nextOffset"]
    return items


def test_pages_add_up_to_the_whole(service):
    assert paged(service, "evictions") == ask(service.db, "evictions")["items"]
    jobs = [each["workload"]["job"] for each in paged(service, "namespaces/vfx-studio/workloads")]
    assert sorted(jobs) == sorted(SOAK.expected["tenants"]["vfx-studio"]["jobs"])


def test_no_page_or_list_of_a_tenant_holds_another(service):
    for namespace, hidden in secrets(SOAK).items():
        for path in (
            f"/api/v1/namespaces/{namespace}/workloads",
            f"/namespaces/{namespace}",
            f"/?namespace={namespace}",
        ):
            assert not leaked(service.get(path).data.decode(), hidden)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("evictions?limit=1001", 400),
        ("evictions?offset=-1", 400),
        ("stats?by=colour", 400),
        ("stats?since=lately", 400),
        ("stats?since=1d&until=2d", 400),
        ("namespaces/Not_One/workloads", 400),
        ("namespaces/vfx-studio/workloads/%00/explanation", 404),
        (f"{JOB}/explanation?at=lately", 400),
        (f"{JOB}/explanation?at=2001-01-01", 404),
        ("state?cluster=other", 404),
        ("nothing", 404),
        ("state?at=" + "x" * 5000, 414),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_request_gets_a_message(service, path, status):
    response = service.get(f"/api/v1/{path}")
    assert (response.status, bool(response.json()["message"])) == (status, True)
    assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_markup_in_a_request_stays_text(service):
    for path in ("/?q=%22%3E%3Cscript%3E", "/workloads/%3Cscript%3E", "/overview?queue=%3Cscript%3E"):
        text = service.get(path).data.decode()
        assert ("<script" in text, "&lt;script" in text) == (False, True)


def test_metrics_agree_with_kueue(service):
    text = service.get("/metrics").data.decode()
    families = {family.name: family.samples for family in text_string_to_metric_families(text)}
    assert sum(sample.value for sample in families["queuewhy_preemptions"]) == len(SOAK.expected["preemptions"])
    assert 'queuewhy_findings{code="wasted-eviction",severity="warning"}' in text


def test_openapi_describes_the_contracts_route(service):
    assert "/api/v1/namespaces/{namespace}/workloads/{name}/explanation" in service.api("openapi.json")["paths"]


def test_without_authentication_only_loopback_is_served(service, db):
    assert service.get("/api/v1/state", Host="rebound.invalid").status == 421
    assert "needs a loopback address" in run("serve", "--no-auth", "--listen", "0.0.0.0:0", "--db", db, code=2).stderr


def test_ingest_works_beside_a_service_that_does_not_watch(db):
    cluster = reclaimed()
    run("ingest", "--db", db, stdin=cluster.lines[0])
    with Service(db, "--no-watch", "--no-auth") as service:
        assert service.ready().api("evictions")["total"] == 0
        cluster.ingest(db)
        assert service.api("evictions")["total"] == 1


@pytest.mark.parametrize(
    ("user", "words"),
    [("{exec: {command: 'false', apiVersion: v1}}", "no credentials"), ("{token: [hunter2", "it is malformed")],
)
def test_a_kubeconfig_that_gives_no_credentials_is_refused(service, db, user, words):
    (kubeconfig := db.with_name("config")).write_text(f"""
        current-context: a
        contexts: [{{name: a, context: {{cluster: a, user: a}}}}]
        clusters: [{{name: a, cluster: {{server: "{service.url}"}}}}]
        users: [{{name: a, user: {user}}}]""")
    said = CliRunner().invoke(why, ["llama", "--kubeconfig", str(kubeconfig)]).stderr
    assert (words in said, "hunter2" in said) == (True, False)


def test_a_token_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setattr("queuewhy.cli.remote.AddressedService._request", pytest.fail)
    result = CliRunner().invoke(why, ["llama", "-n", "a", "--token", "t", "--service", "http://queuewhy.invalid"])
    assert (result.exit_code, "only over HTTPS or to loopback" in result.stderr) == (1, True)
