"""One release's life on a real API server. The tests run in order, and its pods run as processes."""

import json
import re
import subprocess
import time
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import pytest
from support.aggregation import API_SERVICE
from support.apiserver import Player
from support.chart import CHART, RELEASE, Pod, ServingPod, by_name, helm, secret_files
from support.cluster import GPU, HOUR, Cluster, at
from support.commands import ask
from support.hooks import Receiver, go_round
from support.processes import eventually, free_port
from support.prometheus import Prometheus

RBAC = "/apis/rbac.authorization.k8s.io/v1"
SERVICE = "/api/v1/namespaces/queuewhy/services/queuewhy"
BATCH_USER = {"rbac.kueue.x-k8s.io/batch-user": "true"}
MONITORING = {name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "dashboard")}


class Release:
    def __init__(self, server):
        self.server, self.node = server, server.folder / "node"
        self.node.mkdir()

    def helm(self, *words, values=None):
        return helm(self.server.folder, *words, f"--kubeconfig={self.server.root}", values=values).stdout

    def apply(self, verb, *flags, **values):
        self.notes = self.helm(verb, *RELEASE, CHART, *flags, values=values)
        self.objects = by_name(self.helm("get", "manifest", *RELEASE))

    def get(self, kind, name):
        return json.loads(self.server.kubectl("get", kind, name, "-n", "queuewhy", "-o", "json").stdout)

    def pod(self, workload, name):
        """The API server is asked to admit it first, at the restricted level."""
        spec = self.objects[workload]["spec"]
        pod = spec.get("jobTemplate", {"spec": spec})["spec"]["template"]["spec"]
        made = {"metadata": {"name": name}, "spec": pod | {"volumes": with_data(pod["volumes"])}}
        self.server.call("POST", "/api/v1/namespaces/queuewhy/pods?dryRun=All&fieldValidation=Strict", made)
        return Pod(self.server, pod, self.node, name)


def with_data(volumes):
    """A StatefulSet would add it."""
    return volumes if any(volume["name"] == "data" for volume in volumes) else [*volumes, {"name": "data"}]


def researcher(server):
    """She has a client certificate, and a role that is put together as Kueue's is."""
    reading = {"apiGroups": ["kueue.x-k8s.io"], "resources": ["workloads"], "verbs": ["get", "list", "watch"]}
    server.call(
        "POST", f"{RBAC}/clusterroles", {"metadata": {"name": "view-work", "labels": BATCH_USER}, "rules": [reading]}
    )
    rule = {"clusterRoleSelectors": [{"matchLabels": BATCH_USER}]}
    server.call("POST", f"{RBAC}/clusterroles", {"metadata": {"name": "batch-user"}, "aggregationRule": rule})
    server.kubectl("create", "rolebinding", "work", "-n", "team-a", "--clusterrole=batch-user", "--user=researcher")
    config = server.kubeconfig("researcher", server.certificate_user("/CN=researcher"), "team-a")

    def kubectl(*words):
        command = ["kubectl", f"--kubeconfig={config}", f"--cache-dir={server.folder / 'hers'}", *words]
        return subprocess.run(command, capture_output=True, text=True)

    return kubectl


def play_a_bad_hour(server):
    """`llama` runs on 8 GPUs for an hour, and is then preempted three times for `owner`, which never starts."""
    cluster = Cluster()
    cluster.now = int(time.time() - datetime.fromisoformat(at(0)).timestamp()) - HOUR
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.team("team-c", cohort=None)
    cluster.run("llama", "team-a", gpus=8, priority=500)
    cluster.run("drained", "team-c", gpus=1)
    cluster.wait(HOUR)
    cluster.submit("owner", "team-b", priority=7)
    go_round(cluster, 3, pause=0)
    lacking = f"insufficient unused quota for {GPU} in flavor h100, 4 more needed"
    cluster.set("owner", "QuotaReserved", False, "Pending", f"couldn't assign flavors to pod set main: {lacking}")
    cluster.write(cluster.workload("owner"))
    Player(server).play(cluster.lines)

    pods = "/api/v1/namespaces/team-c/pods"
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "drained", "uid": "drained-uid"}
    container = {"name": "main", "image": "none", "resources": {"limits": {GPU: "1"}}}
    spec = {"nodeName": "gpu-1", "containers": [container]}
    pod = server.call("POST", pods, {"metadata": {"name": "drained-0", "ownerReferences": [owner]}, "spec": spec})
    running = {"name": "main", "state": {"running": {"startedAt": at(cluster.now - HOUR)}}}
    status = {"phase": "Running", "startTime": at(cluster.now - HOUR), "containerStatuses": [running]}
    server.call("PUT", f"{pods}/drained-0/status", pod | {"status": pod["status"] | status})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "drained-0"}}
    server.call("POST", f"{pods}/drained-0/eviction", eviction)


@pytest.fixture(scope="module")
def live(chart_programs, aggregating_server):
    """The README's installation, and then an upgrade that switches on all that goes with SQLite."""
    server, release = aggregating_server, Release(aggregating_server)
    server.start_controllers("clusterrole-aggregation", "serviceaccount-token")
    server.install()
    server.install(
        "monitoring.coreos.com", "v1", {"ServiceMonitor": "servicemonitors", "PrometheusRule": "prometheusrules"}
    )
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    server.call("POST", "/api/v1/namespaces", {"metadata": {"name": "queuewhy", "labels": restricted}})
    readme = (CHART.parents[1] / "README.md").read_text().replace("\\\n", "")
    release.apply(
        "install", *re.search(r"^helm install .*?(--create-namespace[^#\n]*)", readme, re.MULTILINE)[1].split()
    )
    first_certificate = secret_files(server, "queuewhy-tls")
    with Receiver() as receiver, ExitStack() as running:
        release.apply(
            "upgrade",
            "--reset-then-reuse-values",
            aggregatedApi={"port": free_port()},
            cluster="east",
            retention="90d",
            tokenAudiences=[server.url, "queuewhy"],
            rights={"postEvents": True, "usersReadEvents": True},
            webhooks={"hooks": [{"name": "admin", "url": receiver.url("admin"), "findings": True, "waitSeconds": 0}]},
            backup={"enabled": True, "keep": 2},
            ingress={"enabled": True, "host": "why.example.org"},
            networkPolicy={"enabled": True},
            monitoring=MONITORING,
        )
        service = ServingPod(release.pod("Deployment/queuewhy", "recorder"), keeps_aggregated_port=True)
        running.enter_context(service).ready()
        play_a_bad_hour(server)
        eventually(lambda: service.api("stats", server.token)["disruptions"])
        eventually(lambda: service.api("stats", server.token)["total"]["count"] == 3)
        eventually(lambda: secret_files(server, "queuewhy-scraper"))
        monitor, rules = (release.objects[f"{kind}/queuewhy"]["spec"] for kind in ("ServiceMonitor", "PrometheusRule"))
        # As two targets, it stands for the pods of a shared log, whose figures must not be added up.
        targets = [service.address, service.address.replace("127.0.0.1", "localhost")]
        prometheus = Prometheus(release.node, monitor, rules, targets, lambda name: secret_files(server, name))
        running.enter_context(prometheus)
        yield SimpleNamespace(
            server=server,
            release=release,
            service=service,
            prometheus=prometheus,
            receiver=receiver,
            notes=release.notes,
            first_certificate=first_certificate,
            stop_pods=running.close,
        )


def test_an_upgrade_keeps_the_certificate_and_no_value_holds_its_key(live):
    assert secret_files(live.server, "queuewhy-tls") == live.first_certificate
    assert "tls.key" not in live.release.helm("get", "values", *RELEASE, "--all")


def test_the_service_has_all_the_rights_that_it_asks_for(live):
    assert live.service.passes_its_probes()
    assert live.service.get("/readyz").json() == {"ok": True, "problems": {}, "lacks": {}}


def test_a_researcher_with_a_certificate_and_kueues_role_reads_why_with_plain_kubectl(live):
    server, kubectl = live.server, researcher(live.server)
    installed = server.call("GET", SERVICE)
    # The APIService stays as it was rendered. No pod has an address, so its Service stands for the loopback one.
    on_loopback = {"type": "ExternalName", "externalName": "127.0.0.1", "ports": installed["spec"]["ports"]}
    server.call("PUT", SERVICE, installed | {"spec": on_loopback})
    try:
        eventually(lambda: server.request("GET", "/apis/queuewhy.io/v1alpha1").status == 200)
        eventually(lambda: "llama" in kubectl("get", "explanations").stdout)
        eventually(
            lambda: "preempted 3 times" in " ".join(kubectl("get", "explanation", "llama", "-oyaml").stdout.split())
        )
        assert "Forbidden" in kubectl("get", "explanations", "-n", "team-b").stderr
        eventually(lambda: "PreemptionExplained" in kubectl("get", "events").stdout)
    finally:
        server.call("DELETE", SERVICE)


def test_a_token_for_the_second_audience_is_taken(live):
    def status(audience):
        path = "/api/v1/namespaces/queuewhy/serviceaccounts/queuewhy-scraper/token"
        token = live.server.call("POST", path, {"spec": {"audiences": [audience]}})["status"]["token"]
        return live.service.get("/metrics", token).status

    assert [status("queuewhy"), status("another")] == [200, 401]


def test_the_webhook_and_the_alert_fire_for_the_loop(live):
    eventually(lambda: any(event["subject"] == "preemption-loop" for event in live.receiver.got("admin")))
    live.prometheus.ready()
    (alert,) = eventually(lambda: [one for one in live.prometheus.api("alerts")["alerts"] if one["state"] == "firing"])
    assert alert["labels"]["alertname"] == "PreemptionLoop"
    assert "queue team-b kept preempting a job in team-a" in alert["annotations"]["summary"]


def test_the_notes_say_how_to_follow_an_alert_up_and_what_may_keep_it_from_firing(live):
    command = re.search(r"kubectl exec -n queuewhy deployment/queuewhy -- queuewhy (.*)", live.notes)[1]
    assert "preemption-loop" in [
        finding["code"] for finding in ask(live.service.db, *command.split(), code=3)["findings"]
    ]
    assert re.findall(r"monitoring\.(\w+)\.labels lacks", live.notes) == ["serviceMonitor", "prometheusRule"]


def test_the_alerts_name_only_metrics_that_the_service_has(live):
    text = live.service.get("/metrics", live.server.token).data.decode()
    named = set(re.findall(r"queuewhy_\w+", json.dumps(live.release.objects["PrometheusRule/queuewhy"])))
    assert named
    assert [name for name in named if f"# TYPE {name} " not in text] == []


def test_every_panel_of_the_dashboard_shows_what_happened(live):
    prometheus = live.prometheus
    (text,) = live.release.objects["ConfigMap/queuewhy-dashboard"]["data"].values()
    variables = {variable["name"]: variable for variable in json.loads(text)["templating"]["list"]}
    chosen = {name: variable["current"]["value"] for name, variable in variables.items() if "current" in variable}
    panels = json.loads(re.sub(rf"\$({'|'.join(chosen)})", lambda name: chosen[name[1]], text))["panels"]
    queries = {panel["title"]: target["expr"] for panel in panels for target in panel.get("targets", [])}

    prometheus.ready()
    eventually(lambda: prometheus.query("count(queuewhy_preemption_loops)") == {(): 2})
    values = {title: prometheus.query(query) for title, query in queries.items()}
    assert [title for title, series in values.items() if not series] == []
    expected = {
        "Who lost to whom": {("team-b", "team-a"): 8},
        "Hours lost, by queue": {("team-a",): 8},
        "Hours lost for the sake of a queue": {("team-b",): 8},
        "Hours lost to preemptions": {(): 8},
        "Evictions by reason": {("InCohortReclamation",): 3},
        "Disruptions by cause": {("node-drain",): 1},
        "Hours lost to disruptions": {(): pytest.approx(1, abs=0.05)},
        "Waiting now": {(): 1},
        "Waiting, by cause": {("insufficient-quota",): 1},
        "Loops going on": {(): 1},
        "Preemption loops": {("team-b", "ongoing", "team-a"): 1},
        "Recording": {(): 1},
        "Gaps in the recording": {(): 0},
    }
    assert {title: values[title] for title in expected} == expected
    for name, variable in variables.items():
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert chosen[name] in prometheus.api(f"label/{label}/values", **{"match[]": selector})


def test_the_backup_keeps_the_newest_and_removes_nothing_if_it_fails(live):
    pod = live.release.pod("CronJob/queuewhy-backup", "backup")
    folder, others = pod.mounts["/backups"], ["queuewhy-20200102T000000Z.db", "queuewhy-before-the-upgrade.db"]
    for name in ("queuewhy-20200101T000000Z.db", "queuewhy-20191231T000000Z.db", *others):
        (folder / name).touch()
    pod.env["QUEUEWHY_DB"] += ".missing"
    assert (pod.run().returncode, len(list(folder.iterdir()))) == (1, 4)
    pod.env["QUEUEWHY_DB"] = str(pod.db)
    assert pod.run().returncode == 0
    (made,) = {path.name for path in folder.iterdir()} ^ set(others)
    assert ask(folder / made, "evictions")["total"] == 3


def test_with_postgresql_a_replica_answers_what_the_recorder_wrote(live, shared):
    live.stop_pods()
    release, server = live.release, live.server
    secret = {"metadata": {"name": "database"}, "stringData": {"uri": shared}}
    server.call("POST", "/api/v1/namespaces/queuewhy/secrets", secret)
    postgresql = {"enabled": True, "urlSecret": {"name": "database"}, "replicas": 3}
    release.apply(
        "upgrade", "--reset-then-reuse-values", postgresql=postgresql, tls={"extraNames": ["why.example.org"]}
    )
    assert secret_files(server, "queuewhy-tls") != live.first_certificate  # It has another name now.
    counts = [release.get("statefulset", f"queuewhy-{part}")["spec"]["replicas"] for part in ("recorder", "replica")]
    assert counts == [2, 3]
    with (
        ServingPod(release.pod("StatefulSet/queuewhy-recorder", "recorder-0")) as recorder,
        ServingPod(release.pod("StatefulSet/queuewhy-replica", "replica-0")) as replica,
    ):
        recorder.ready()
        path = "/api/v1/namespaces/team-b/workloads/owner/explanation"
        eventually(lambda: replica.get(path, server.token).json().get("state") == "pending")
        assert replica.passes_its_probes()
    backup = release.pod("CronJob/queuewhy-backup", "backup-of-shared")
    assert backup.run().returncode == 0
    newest = max(backup.mounts["/backups"].glob("queuewhy-2*.db"))
    assert ask(newest, "log", "verify")["heads"] == ask(recorder.db, "log", "verify")["heads"]


def test_uninstalling_leaves_the_volumes_and_nothing_else(live):
    live.stop_pods()
    live.release.helm("uninstall", *RELEASE)
    assert live.server.request("GET", API_SERVICE).status == 404
    kinds = {name.partition("/")[0] for name in live.release.objects} | {"Deployment"}
    left = live.server.kubectl("get", ",".join(kinds), "-A", "-l", "app.kubernetes.io/instance=queuewhy", "-o", "name")
    assert left.stdout.split() == ["persistentvolumeclaim/queuewhy", "persistentvolumeclaim/queuewhy-backups"]
