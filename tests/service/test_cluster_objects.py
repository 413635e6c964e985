"""The service and the cluster's own objects: which namespace has a name now, and what it may not watch."""

from contextlib import closing
from pathlib import Path

import pytest
from queuewhy.events.database import open_for_reading
from queuewhy.events.facts.cluster import NodeConfigured, NodeRestricted, PodBound, PodJoined
from queuewhy.projector.cluster.history import ClusterHistory
from queuewhy.projector.moment import LATEST
from support.apiserver import KUEUE, Player
from support.cluster import Cluster, reclaimed
from support.commands import run
from support.processes import eventually
from support.recordings import new, unpacked
from support.service import Service

FORMAT_1 = Path(__file__).parents[1] / "formats/1/log.db.xz"
SECRET = "the-password-of-the-job"


@pytest.fixture(scope="module")
def server(shared_server):
    shared_server.install()
    return shared_server


def member_of(server, namespace):
    """A token that may read the namespace's workloads."""
    token = server.account(namespace, "member")
    server.grant(namespace, "member", apiGroups=[KUEUE], resources=["workloads"], verbs=["get", "list"])
    return token


def tenants_pages(service, namespace, token):
    paths = f"/api/v1/namespaces/{namespace}/workloads", f"/namespaces/{namespace}", f"/?namespace={namespace}"
    responses = [service.get(path, token) for path in paths]
    assert [response.status for response in responses] == [200] * len(paths)
    return [response.data.decode() for response in responses]


def test_a_namespace_that_is_made_again_shows_its_new_team_nothing_of_the_former(server, db):
    explanation = "/api/v1/namespaces/team-a/workloads/llama/explanation"
    with Service(db, "--kubeconfig", server.deploy(), "--access-cache", "1") as service:
        service.ready()
        former = member_of(server, "team-a")
        Player(server).play(reclaimed().lines)
        eventually(lambda: service.get(explanation, former).json().get("evictions"))
        assert all("llama" in page for page in tenants_pages(service, "team-a", former))

        server.delete_namespace("team-a")
        successor, cluster = member_of(server, "team-a"), Cluster()
        cluster.submit("bert", "team-a")
        Player(server).play(cluster.lines[-1:])
        eventually(lambda: service.get(explanation.replace("llama", "bert"), successor).status == 200)
        assert service.get(explanation, successor).status == 404
        assert [page for page in tenants_pages(service, "team-a", successor) if "llama" in page] == []
        assert [item["workload"]["job"] for item in service.api("evictions", server.token)["items"]] == ["llama"]


def test_a_database_of_format_1_is_kept_from_a_younger_namespace(server, db):
    victim = new("multi-victim").expected["preemptions"][0]["victim"]
    explanation = f"/api/v1/namespaces/{victim['namespace']}/workloads/{victim['job']}/explanation"
    db.write_bytes(unpacked(FORMAT_1))
    run("log", "migrate", "--db", db)
    successor = member_of(server, victim["namespace"])
    reviewer = server.kubeconfig("reviewer", server.account("default", "reviewer"))
    groups, reviews = ["authentication.k8s.io", "authorization.k8s.io"], ["tokenreviews", "subjectaccessreviews"]
    server.grant("default", "reviewer", True, apiGroups=groups, resources=reviews, verbs=["create"])
    with Service(db, "--no-watch", "--cluster", "east", "--kubeconfig", reviewer) as service:
        # With only the rights of the first release it goes by the name, as that did, and says so.
        assert service.ready().get(explanation, successor).status == 200
        assert "get namespaces" in service.get("/readyz").json()["lacks"]["tenants of east"]

        server.grant("default", "reviewer", True, apiGroups=[""], resources=["namespaces"], verbs=["get"])
        eventually(lambda: service.get(explanation, successor).status == 404)
        assert [page for page in tenants_pages(service, victim["namespace"], successor) if victim["job"] in page] == []
        assert service.get("/readyz").json()["lacks"] == {}
        assert victim["uid"] in [item["workload"]["uid"] for item in service.api("evictions", server.token)["items"]]


def test_it_is_ready_without_pods_and_nodes_and_records_them_once_it_may(server, db):
    server.call("POST", "/api/v1/nodes", {"metadata": {"name": "gpu-1"}, "spec": {"unschedulable": True}})
    container = {"name": "main", "image": SECRET, "command": [SECRET], "env": [{"name": "KEY", "value": SECRET}]}
    metadata = {"name": "web", "annotations": {"note": SECRET}, "labels": {"note": SECRET}}
    pod = {"metadata": metadata, "spec": {"nodeName": "gpu-1", "containers": [container]}}
    server.call("POST", "/api/v1/namespaces/default/pods", pod)
    kubeconfig = server.kubeconfig("modest", server.account("default", "modest"))
    server.grant("default", "modest", True, apiGroups=[KUEUE], resources=["*"], verbs=["list", "watch"])
    with Service(db, "--kubeconfig", kubeconfig, "--no-auth") as service:
        service.ready()
        eventually(lambda: "list and watch pods" in service.get("/readyz").json()["lacks"].get("pods", ""))
        assert {"Node", "Pod"} <= set(service.api("state")["unrecordedKinds"])

        server.grant("default", "modest", True, apiGroups=[""], resources=["pods", "nodes"], verbs=["list", "watch"])
        eventually(lambda: not {"Node", "Pod"} & set(service.api("state")["unrecordedKinds"]))
        eventually(lambda: not {"nodes", "pods"} & set(service.get("/readyz").json()["lacks"]))
    with closing(open_for_reading(db)) as database:
        cluster = ClusterHistory(database, "default")
        (recorded_node,) = cluster.objects(NodeConfigured, LATEST)
        (recorded_pod,) = cluster.objects(PodJoined, LATEST)
    assert (recorded_node.state.get(NodeRestricted).cordoned, recorded_pod.state.get(PodBound).node) == (True, "gpu-1")
    assert SECRET not in run("log", "export", "--db", db).stdout
