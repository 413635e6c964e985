"""Disruptions against a real API server: what the service and `kubectl why` see, with their rights and without."""

import pytest
from click.testing import CliRunner
from queuewhy.cli.kubectl import why
from support.apiserver import KUEUE, VOLCANO_CRDS, Player
from support.jobs import one_team
from support.processes import eventually
from support.service import Service
from support.volcano import VolcanoCluster

PODS = "/api/v1/namespaces/team-a/pods"
PREEMPTOR = {"kind": "Pod", "namespace": "shop", "name": "basket", "uid": "c7de325e-28f6-432a-8162-520edf69b919"}


@pytest.fixture(scope="module")
def server(shared_server):
    shared_server.install()
    shared_server.install(*VOLCANO_CRDS)
    cluster = one_team()
    for job in ("drained", "displaced", "gone"):
        cluster.run(job, "team-a", gpus=1)
    Player(shared_server).play(cluster.lines)
    return shared_server


def start_pod(server, job):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": f"{job}-uid"}
    spec = {"nodeName": "gpu-1", "containers": [{"name": "main", "image": "example.org/work:1"}]}
    pod = server.call("POST", PODS, {"metadata": {"name": f"{job}-bcdfg", "ownerReferences": [owner]}, "spec": spec})
    return server.call("PUT", f"{PODS}/{job}-bcdfg/status", pod | {"status": pod["status"] | {"phase": "Running"}})


def post_event(server, kind, subject, reason, message, **more):
    about = {"kind": kind, **{key: subject["metadata"][key] for key in ("namespace", "name", "uid")}}
    event = {"metadata": {"generateName": "event-"}, "involvedObject": about, "reason": reason, "message": message}
    server.call("POST", f"/api/v1/namespaces/{about['namespace']}/events", event | more)


def preempt(server, pod):
    """As kube-scheduler does."""
    path = f"{PODS}/{pod['metadata']['name']}"
    target = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    server.call("PUT", f"{path}/status", pod | {"status": pod["status"] | {"conditions": [target]}})
    server.call("DELETE", f"{path}?gracePeriodSeconds=0")
    post_event(server, "Pod", pod, "Preempted", f"Preempted by pod {PREEMPTOR['uid']} on node gpu-1", related=PREEMPTOR)


def test_the_deployed_service_sees_disruptions_and_the_events_that_it_needs(server, db):
    volcano = VolcanoCluster()
    volcano.queue("research")
    volcano.group("folding", "research", cores=4)
    Player(server).play(volcano.lines)
    group = server.call("GET", "/apis/scheduling.volcano.sh/v1beta1/namespaces/lab/podgroups/folding")
    with Service(db, "--kubeconfig", server.deploy(), "--no-auth") as service:
        service.ready()
        start_pod(server, "drained")
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "drained-bcdfg"}}
        server.call("POST", f"{PODS}/drained-bcdfg/eviction", eviction)
        preempt(server, start_pod(server, "displaced"))
        post_event(server, "PodGroup", group, "Unschedulable", "resource in cluster is overused")

        def explained(job):
            return service.api(f"workloads/{job}/explanation")

        def displacers():  # The Event that names one may come after the pod's deletion.
            return [(item["displacedBy"] or {}).get("name") for item in explained("displaced")["disruptions"]]

        eventually(lambda: displacers() == ["basket"])
        eventually(lambda: "overcommit" in str(explained("folding")["pending"]))
        assert [item["cause"] for item in explained("drained")["disruptions"]] == ["node-drain"]
        assert "basket" not in str(service.api("namespaces/team-a/workloads/displaced/explanation"))
        assert (
            'queuewhy_disruptions_total{cause="node-drain",queue="team-a"} 1.0' in service.get("/metrics").data.decode()
        )
        assert service.get("/readyz").json()["lacks"] == {}
        assert "kinds-unseen" not in [note["code"] for note in explained("drained")["notes"]]


def test_without_those_rights_it_is_ready_and_says_what_it_cannot_see(server, db):
    kubeconfig = server.kubeconfig("modest", server.account("default", "modest"))
    server.grant(
        "default", "modest", True, apiGroups=[KUEUE, VOLCANO_CRDS[0]], resources=["*"], verbs=["list", "watch"]
    )
    with Service(db, "--kubeconfig", kubeconfig, "--no-auth") as service:
        service.ready()
        said = "The right to read pods, nodes, jobs and events is missing, so what happens below quota may not show"
        eventually(lambda: said in str(service.api("namespaces/team-a/workloads/drained/explanation")["notes"]))


@pytest.mark.parametrize(
    ("resources", "said"),
    [(["pods", "events"], "kube-scheduler preempted it"), (["pods"], "The right to read events is missing")],
)
def test_the_plugin_uses_the_events_that_a_researcher_can_read(server, resources, said):
    name = "-".join(resources)
    kubeconfig = server.kubeconfig(name, server.account("team-a", name), "team-a")
    server.grant("team-a", name, apiGroups=[KUEUE, ""], resources=["workloads", *resources], verbs=["list"])
    preempt(server, start_pod(server, "gone"))
    result = CliRunner().invoke(why, ["gone", "--kubeconfig", str(kubeconfig)], catch_exceptions=False)
    assert said in " ".join(result.output.split())
    assert "basket" not in result.output
