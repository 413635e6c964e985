"""What the chart renders, with no cluster."""

import base64
import json
import re
import subprocess
import tomllib
from uuid import uuid4

import pytest
import yaml
from queuewhy.events.errors import QueuewhyError
from queuewhy.service.hooks.config import Hook, parse_hooks
from support.apiserver import DEPLOY
from support.chart import CHART, RELEASE, by_name, helm

pytestmark = pytest.mark.usefixtures("chart_programs")
ROOT = DEPLOY.parent
# Making a certificate takes most of a rendering's time.
AS_KUSTOMIZE = {"rights": {"volcano": True}, "tls": {"secret": "queuewhy-tls"}, "image": {"tag": "latest"}}
AUTHORITY = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
POSTGRESQL = {"enabled": True, "urlSecret": {"name": "database"}}
ADDRESS = "https://chat.example.org:8443/hooks/a@b?c=d"
HOOK = {"name": "chat", "url": ADDRESS, "findings": True}
EVENTS = {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}


@pytest.fixture
def render(tmp_path):
    def rendered(**values):
        values = {"tls": {"secret": "own"}} | values
        return by_name(helm(tmp_path, "template", *RELEASE, CHART, values=values).stdout)

    return rendered


def kustomized(*folders):
    runs = (subprocess.run(["kubectl", "kustomize", folder], capture_output=True, check=True) for folder in folders)
    return by_name(b"---\n".join(done.stdout for done in runs))


def without(keys, value):
    if isinstance(value, dict):
        return {key: without(keys, inner) for key, inner in value.items() if key not in keys}
    return [without(keys, inner) for inner in value] if isinstance(value, list) else value


def pod_of(workload):
    return workload["spec"]["template"]["spec"]


@pytest.mark.parametrize("has_events", [False, True])
def test_the_chart_and_kustomize_do_not_drift_apart(render, has_events):
    rights = {"volcano": True, "postEvents": has_events, "usersReadEvents": has_events}
    of_chart = render(**AS_KUSTOMIZE | {"rights": rights})
    expected = kustomized(DEPLOY / "post-events", DEPLOY / "user-events") if has_events else kustomized(DEPLOY)
    del expected["Namespace/queuewhy"]  # Helm makes that itself.
    pod_of(expected["Deployment/queuewhy"])["containers"][0]["image"] = "queuewhy:latest"
    expected["Service/queuewhy"]["spec"]["type"] = "ClusterIP"  # the default
    helms_own = {f"app.kubernetes.io/{label}" for label in ("name", "instance", "version", "managed-by", "component")}
    ignored = helms_own | {"annotations", "imagePullPolicy"}
    for found in expected.values():
        found["metadata"].setdefault("labels", {})
    assert without(ignored, of_chart) == without(ignored, expected)


def test_each_right_is_a_switch_of_its_own(render):
    def rules(**rights):
        objects = render(rights={"podsAndNodes": False} | rights)
        bound = [found["roleRef"]["name"] for found in objects.values() if found["kind"] == "ClusterRoleBinding"]
        return [rule for name in bound for rule in objects[f"ClusterRole/{name}"]["rules"]]

    def resources(rules):
        return {resource for rule in rules for resource in rule["resources"]}

    least, with_pods = rules(), rules(podsAndNodes=True)
    assert resources(with_pods) - resources(least) == {"pods", "nodes", "events", "jobs", "priorityclasses"}
    assert resources(rules(podsAndNodes=True, volcano=True)) - resources(with_pods) == {"podgroups", "queues"}
    assert rules(postEvents=True) == [*least, EVENTS]


def test_the_schema_names_each_value_that_it_refuses(tmp_path):
    values = {
        "retension": "90d",
        "retention": "3 months",
        "image": {"repository": "example.org/queuewhy:1"},
        "backup": {"keep": 0},
        "aggregatedApi": {"port": 8443},
    }
    said = helm(tmp_path, "template", CHART, values=values, code=1).stderr
    places = "retension", "retention", "image.repository", "backup.keep", "aggregatedApi.port"
    assert [place for place in places if not re.search(place, said)] == []


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"rights": {"volcano": True, "podsAndNodes": False}}, "needs rights.podsAndNodes"),
        ({"postgresql": {"enabled": True}}, "needs postgresql.urlSecret.name"),
        ({"postgresql": {"replicas": 2}}, "served by one pod"),
        ({"postgresql": POSTGRESQL, "storage": {"existingClaim": "old"}}, "is for SQLite"),
        ({"tls": {"secret": "own", "certManager": {"enabled": True}}}, "not both"),
        ({"tls": {"caBundle": AUTHORITY}}, "tls.caBundle goes with"),
        ({"aggregatedApi": {"enabled": True}}, "--set-file tls.caBundle"),
        ({"ingress": {"enabled": True}}, "needs ingress.host"),
        ({"webhooks": {"existingSecret": "hooks", "hooks": [{"name": "a", "url": ADDRESS}]}}, "existingSecret or"),
    ],
)
def test_values_that_cannot_work_are_refused(tmp_path, values, complaint):
    values = {"tls": {"secret": "own"}} | values
    assert complaint in helm(tmp_path, "template", CHART, values=values, code=1).stderr


@pytest.mark.parametrize(
    ("hooks", "complaint"),
    [
        ([HOOK | {"formats": "slack"}], "formats"),
        ([HOOK | {"url": "URL"}], "url"),
        ([HOOK, HOOK], "have the name chat"),
        ([HOOK | {"findings": False}], "needs either"),
        ([HOOK | {"findings": False, "namespace": "team", "severity": "info"}], "goes with"),
        ([HOOK | {"headers": {"Host": "a"}}], "sets that itself"),
    ],
)
def test_hooks_that_would_keep_the_service_from_starting_are_refused(tmp_path, hooks, complaint):
    with pytest.raises(QueuewhyError):
        parse_hooks(json.dumps({"hooks": hooks}).encode(), tmp_path)
    values = {"tls": {"secret": "own"}, "webhooks": {"hooks": hooks}}
    assert complaint in helm(tmp_path, "template", CHART, values=values, code=1).stderr


def test_every_setting_of_a_hook_reaches_the_service(render, tmp_path):
    of_team = {
        "name": "007",
        "url": "http://[::1]",
        "namespace": "team",
        "namespaceUid": str(uuid4()),
        "waitSeconds": 0,
    }
    hooks = [HOOK | {"format": "slack", "severity": "info", "headers": {"Authorization": "Bearer a"}}, of_team]
    assert {*hooks[0], *hooks[1]} == {field.alias for field in Hook.model_fields.values()}
    file = base64.b64decode(render(webhooks={"hooks": hooks})["Secret/queuewhy-webhooks"]["data"]["webhooks.yaml"])
    assert parse_hooks(file, tmp_path) == list(map(Hook.model_validate, hooks))


def test_the_api_server_and_prometheus_are_told_whom_to_trust(render):
    wanted = {"aggregatedApi": {"enabled": True}, "monitoring": {"serviceMonitor": {"enabled": True}}}
    issued = render(tls={"certManager": {"enabled": True}, "extraNames": ["why.example.org"]}, **wanted)
    service, certificate = issued["APIService/v1alpha1.queuewhy.io"], issued["Certificate/queuewhy"]["spec"]
    assert service["metadata"]["annotations"] == {"cert-manager.io/inject-ca-from": "queuewhy/queuewhy"}
    assert "caBundle" not in service["spec"]
    assert certificate["dnsNames"] == ["queuewhy.queuewhy.svc", "why.example.org"]
    mounted = {"name": "tls", "secret": {"secretName": certificate["secretName"]}}
    assert mounted in pod_of(issued["Deployment/queuewhy"])["volumes"]
    authority = issued["Certificate/queuewhy-ca"]["spec"]
    assert issued[f"Issuer/{certificate['issuerRef']['name']}"]["spec"]["ca"]["secretName"] == authority["secretName"]
    assert issued[f"Issuer/{authority['issuerRef']['name']}"]["spec"] == {"selfSigned": {}}

    own = render(tls={"secret": "own", "caBundle": AUTHORITY}, **wanted)
    assert (
        yaml.safe_load(f"!!binary {own['APIService/v1alpha1.queuewhy.io']['spec']['caBundle']}").decode() == AUTHORITY
    )
    source = own["ServiceMonitor/queuewhy"]["spec"]["endpoints"][0]["tlsConfig"]["ca"]["configMap"]
    assert own[f"ConfigMap/{source['name']}"]["data"][source["key"]] == AUTHORITY


def test_the_network_policy_opens_only_what_is_switched_on(render):
    def ports(policy, direction):
        return {port["port"] for rule in policy["spec"].get(direction, []) for port in rule["ports"]}

    control_plane = [{"ipBlock": {"cidr": "192.0.2.0/28"}}]
    policy = {"enabled": True, "apiServer": {"from": control_plane, "ports": [6443]}}
    plain = render(networkPolicy=policy, backup={"enabled": True})
    assert [ports(plain["NetworkPolicy/queuewhy"], way) for way in ("ingress", "egress")] == [{8443}, {53, 6443}]
    assert [ports(plain["NetworkPolicy/queuewhy-backup"], way) for way in ("ingress", "egress")] == [set(), set()]
    full = render(
        networkPolicy=policy,
        backup={"enabled": True},
        postgresql=POSTGRESQL,
        webhooks={"existingSecret": "hooks"},
        aggregatedApi={"enabled": True},
        tls={"certManager": {"enabled": True}},
    )
    assert ports(full["NetworkPolicy/queuewhy"], "egress") == {53, 6443, 5432, 443}
    assert ports(full["NetworkPolicy/queuewhy-backup"], "egress") == {53, 5432}
    aggregated = {"ports": [{"port": 8444, "protocol": "TCP"}], "from": control_plane}
    assert full["NetworkPolicy/queuewhy"]["spec"]["ingress"][1:] == [aggregated]

    def selected(selector):
        recorder = full["StatefulSet/queuewhy-recorder"]["spec"]["template"]
        backup = full["CronJob/queuewhy-backup"]["spec"]["jobTemplate"]["spec"]["template"]
        return [selector.items() <= pod["metadata"]["labels"].items() for pod in (recorder, backup)]

    assert selected(full["Service/queuewhy"]["spec"]["selector"]) == [True, False]
    assert selected(full["NetworkPolicy/queuewhy"]["spec"]["podSelector"]["matchLabels"]) == [True, False]
    assert selected(full["NetworkPolicy/queuewhy-backup"]["spec"]["podSelector"]["matchLabels"]) == [False, True]


def test_the_chart_is_of_this_release_and_passes_lint(tmp_path):
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert (chart["version"], chart["appVersion"]) == (version, version)
    helm(tmp_path, "lint", "--strict", CHART, values=AS_KUSTOMIZE)


def test_every_value_is_documented_and_the_docs_samples_render(render):
    docs = "".join((ROOT / "docs" / page).read_text() for page in ("install.md", "monitoring.md"))
    assert [key for key in yaml.safe_load((CHART / "values.yaml").read_text()) if f"`{key}" not in docs] == []
    samples = re.findall(r"```yaml\n(.*?)```", docs, re.DOTALL)
    assert samples
    assert all(render(**yaml.safe_load(sample) | {"tls": {"certManager": {"enabled": True}}}) for sample in samples)


def test_promtool_accepts_the_alerts_and_they_fire_when_they_should():
    for words in (("check", "rules", DEPLOY / "alerts.yaml"), ("test", "rules", ROOT / "tests/deploy/alerts.yaml")):
        done = subprocess.run(["promtool", *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_dashboards_panels_do_not_overlap():
    panels = json.loads((CHART / "files/queuewhy-dashboard.json").read_text())["panels"]
    places = [panel["gridPos"] for panel in panels]
    cells = [(at["x"] + x, at["y"] + y) for at in places for x in range(at["w"]) for y in range(at["h"])]
    assert (len(set(cells)), max(x for x, _ in cells)) == (len(cells), 23)
