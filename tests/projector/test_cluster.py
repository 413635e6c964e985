"""The cluster's own objects, held against what was done to them in real runs."""

import json
import sqlite3
from contextlib import closing, contextmanager

import pytest
from queuewhy.events.database import open_for_reading
from queuewhy.events.facts import cluster as facts
from queuewhy.events.times import parse_time
from queuewhy.projector import ingest
from queuewhy.projector.cluster.history import ClusterHistory
from queuewhy.projector.moment import LATEST, Moment
from support.cluster import GPU, HOUR, Cluster, at, reclaimed
from support.commands import ask, read, run
from support.recordings import WITH_PODS, edited, new, volcano, with_pods
from support.volcano import TREE, VolcanoCluster


@contextmanager
def objects_of(db):
    with closing(open_for_reading(db)) as database:
        yield ClusterHistory(database, "default")


def exported(db):
    return [json.loads(line) for line in run("log", "export", "--db", db).stdout.splitlines()]


def last_state(db, recording, pod):
    """Just before its deletion."""
    objects = [json.loads(line)["object"] for line in recording.lines() if '"DELETED"' not in line]
    versions = [int(o["metadata"]["resourceVersion"]) for o in objects if o["metadata"]["name"] == pod]
    with objects_of(db) as cluster:
        (found,) = cluster.objects(facts.PodJoined, Moment.after(max(versions)), name=pod)
    return found.state


@pytest.mark.parametrize("recording", [*WITH_PODS, volcano("04")], ids=str)
def test_every_object_is_recorded_once_and_under_no_scheduler(recording, recorded):
    kinds = "Node", "Namespace", "Pod", "Topology", "PriorityClass"
    objects = (json.loads(line)["object"] for line in recording.lines())
    uids = {o["metadata"]["uid"] for o in objects if o["kind"] in kinds or o["apiVersion"] == "batch/v1"}
    streams = {(event["subject"], event["scheduler"]) for event in exported(recorded(recording))}
    assert {stream for stream in streams if stream[0] in uids} == {(uid, "kubernetes") for uid in uids}
    assert [each["name"] for each in ask(recorded(recording), "state")["schedulers"]] == [recording.scheduler]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("node-drained", "EvictionByEvictionAPI"),
        ("node-tainted", "DeletionByTaintManager"),
        ("node-deleted", "DeletionByPodGC"),
        ("kubelet-pressure-eviction", "TerminationByKubelet"),
        ("pod-preempted-by-scheduler", "PreemptionByScheduler"),
    ],
)
def test_a_disrupted_pod_keeps_its_job_its_node_and_the_reason(name, reason, recorded):
    recording = with_pods(name)
    for hit in recording.expected["disruptions"]:
        pod = last_state(recorded(recording), recording, hit["pod"])
        assert (pod.get(facts.PodJoined).identity.owner.name, pod.get(facts.PodBound).node) == (hit["job"], hit["node"])
        assert pod.get(facts.PodTargeted).reason == reason
        assert pod.get(facts.PodSpecified).scheduler_name == "default-scheduler"


@pytest.mark.parametrize(("name", "ending"), [("pod-oom-killed", (137, "OOMKilled")), ("pod-crashed", (1, "Error"))])
def test_how_a_container_ended(name, ending, recorded):
    recording = with_pods(name)
    for hit in recording.expected["disruptions"]:
        pod = last_state(recorded(recording), recording, hit["pod"])
        assert [(each.exit_code, each.reason) for each in pod.get(facts.ContainersEnded).exits] == [ending]
        assert pod.get(facts.PodStarted)
        assert not pod.get(facts.PodEnded).succeeded


@pytest.mark.parametrize(
    ("name", "seconds", "shows"),
    [
        ("node-drained", 2, lambda node: (node.get(facts.NodeRestricted) or facts.NodeRestricted()).cordoned),
        ("node-tainted", 2, lambda node: "impending-node-termination" in str(node.get(facts.NodeRestricted))),
        ("kubelet-pressure-eviction", 2, lambda node: "MemoryPressure" in str(node.get(facts.NodeHealthChanged))),
        ("tas-node-failure-replaced", 30, lambda node: "Unknown" in str(node.get(facts.NodeHealthChanged))),
    ],
)
def test_a_node_has_a_history(name, seconds, shows, recorded):
    hit = with_pods(name).expected["disruptions"][0]
    time = parse_time(hit["time"])
    with objects_of(recorded(with_pods(name))) as cluster:
        (before,), (after,) = (
            cluster.objects(facts.NodeConfigured, Moment.at(second), name=hit["node"])
            for second in (time - 2, time + seconds)
        )
    assert (shows(before.state), shows(after.state)) == (False, True)
    assert after.state.get(facts.NodeConfigured).labels["kubernetes.io/hostname"] == hit["node"]
    assert after.state.get(facts.NodeConfigured).allocatable[GPU] > 0


def test_a_deleted_node_is_there_until_then(recorded):
    (hit,) = with_pods("node-deleted").expected["disruptions"]
    with objects_of(recorded(with_pods("node-deleted"))) as cluster:
        moments = Moment.at(parse_time(hit["time"]) - 5), LATEST
        assert [len(cluster.objects(facts.NodeConfigured, each, name=hit["node"])) for each in moments] == [1, 0]


def test_a_job_and_a_topology(recorded):
    with objects_of(recorded(with_pods("job-deadline-exceeded"))) as cluster:
        (job,) = cluster.objects(facts.JobJoined, LATEST, name="sea-ice-downscale")
    assert job.state.get(facts.JobJoined).membership_of("kueue").queue == "climate-queue"
    assert not job.state.get(facts.JobSpecified).suspended
    conditions = job.state.get(facts.JobConditionsChanged).conditions
    assert ("Failed", "DeadlineExceeded") in [(each.type, each.reason) for each in conditions]
    with objects_of(recorded(with_pods("tas-preemption"))) as cluster:
        (topology,) = cluster.objects(facts.TopologyConfigured, LATEST)
    levels = "topology.example.com/block", "topology.example.com/rack", "kubernetes.io/hostname"
    assert topology.state.get(facts.TopologyConfigured).levels == levels


def test_of_a_pod_that_no_queue_manages_only_capacity_and_blame_are_kept(recorded):
    recording = with_pods("tas-non-tas-pod-in-the-way")
    events = exported(recorded(recording))
    joined = (event for event in events if event["type"] == "queuewhy.pod.joined")
    uids = {e["subject"] for e in joined if e["data"]["identity"]["namespace"] in recording.expected["outsiders"]}
    kept = {event["type"].removeprefix("queuewhy.") for event in events if event["subject"] in uids}
    assert kept == {"pod.joined", "pod.specified", "pod.bound", "pod.terminating", "pod.ended", "object.deleted"}


def test_nothing_outside_the_allow_list_reaches_the_database(db):
    def add_secrets(found):
        found["metadata"].setdefault("annotations", {})["note"] = "hunter2"
        if found["kind"] in ("Pod", "Job"):
            found["metadata"].setdefault("labels", {})["token"] = "hunter2"
            spec = found["spec"]["template"]["spec"] if found["kind"] == "Job" else found["spec"]
            secret = {"env": [{"name": "A", "value": "hunter2"}], "command": ["hunter2"], "image": "hunter2"}
            spec["containers"][0] |= secret
            status = found.get("status", {})
            runs = (run for each in status.get("containerStatuses", []) for run in each["state"].values())
            for part in (status, *status.get("conditions", []), *runs):
                part["message"] = "hunter2"

    recording = with_pods("pod-oom-killed")
    recording.ingest(db, edited(recording.lines(), add_secrets))
    stored = b"".join(path.read_bytes() for path in db.parent.glob("test.db*"))
    assert (b"OOMKilled" in stored, b"hunter2" in stored, b"registry.example.com" in stored) == (True, False, False)


def test_a_heartbeat_stores_nothing(db):
    recording = with_pods("tas-preemption")
    recording.ingest(db)
    latest = {(o := json.loads(line)["object"])["metadata"]["uid"]: o for line in recording.lines()}
    nodes = [found for found in latest.values() if found["kind"] == "Node"]
    for version, node in enumerate(nodes, 10**6):
        node["metadata"]["resourceVersion"] = str(version)
        node["status"]["conditions"][0]["lastHeartbeatTime"] = "2027-01-01T00:00:00Z"
    assert recording.ingest(db, [json.dumps({"type": "MODIFIED", "object": node}) for node in nodes]).appended == 0


def test_state_says_which_kinds_are_lacking(recorded):
    assert ask(recorded(with_pods("tas-preemption")), "state")["unrecordedKinds"] == []
    lacking = ["Job", "Namespace", "Node", "Pod", "PriorityClass", "Topology"]
    assert ask(recorded(new("in-clusterqueue")), "state")["unrecordedKinds"] == lacking
    assert "Namespace, Node" in read(recorded(new("in-clusterqueue")), "state")


def test_a_pod_that_gets_its_group_later_counts_from_then_on(db):
    cluster = VolcanoCluster()
    cluster.queue("lab", deserved=10)
    pod = cluster.pod("web-0", "", 4, bound=False)
    cluster.group("web", "lab", 4, "Inqueue")
    pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"] = "web"
    cluster.write(pod)
    pending = ask(cluster.record(db, TREE), "why", "web", "-n", "lab")["pending"]
    assert (pending["unboundPods"], pending["cause"]) == (1, "fits")


def add_pod(cluster, name, job):
    owner = {"kind": "Job", "name": job, "uid": f"{job}-uid", "controller": True}
    metadata = {"name": name, "namespace": "team-a", "ownerReferences": [owner]}
    cluster.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": []}})


def pod_names(db):
    with closing(sqlite3.connect(db)) as connection:
        return {name for (name,) in connection.execute("SELECT name FROM model_cluster_objects WHERE kind = 'Pod'")}


def test_a_later_dump_shows_which_pods_are_gone(db):
    cluster = reclaimed()
    for name in ("kept", "gone"):
        add_pod(cluster, name, "llama")
    run("ingest", "--db", db, stdin=cluster.dump())
    cluster.finish("owner")
    run("ingest", "--db", db, stdin=cluster.dump(without=["gone"]))
    with objects_of(db) as objects:
        assert [pod.row.name for pod in objects.objects(facts.PodJoined, LATEST)] == ["kept"]


def test_pruning_takes_a_pod_only_with_its_workload(db):
    cluster = Cluster()
    cluster.team("team-a", gpus=8)
    for job in ("over", "alive"):
        cluster.run(job, "team-a")
        add_pod(cluster, f"{job}-0", job)
        cluster.write(cluster.objects[f"{job}-0"], "DELETED")
    cluster.finish("over")
    cluster.wait(48 * HOUR)
    cluster.submit("late", "team-a")
    add_pod(cluster, "late-0", "late")
    run("log", "prune", "--before", at(24 * HOUR), "--db", cluster.ingest(db))
    assert pod_names(db) == {"alive-0", "late-0"}
    assert ask(db, "log", "verify")["ok"]


def test_a_file_of_pods_alone_can_come_before_the_rest(db, tmp_path, recorded):
    recording = volcano("04")
    is_pod = {line: json.loads(line)["object"]["kind"] == "Pod" for line in recording.lines()}
    (pods := tmp_path / "pods.json").write_text("\n".join(line for line in is_pod if is_pod[line]))
    assert ingest(db, pods).problems == []
    recording.ingest(db, [line for line in is_pod if not is_pod[line]])
    assert ask(db, "evictions")["items"] == ask(recorded(recording), "evictions")["items"] != []


def test_pods_alone_are_kept_with_a_warning_until_a_scheduler_is_recorded(db):
    lines = with_pods("node-drained").lines()
    pods = "\n".join(line for line in lines if json.loads(line)["object"]["kind"] == "Pod")
    assert "localqueues,workloads -A -o json" in run("ingest", "--db", db, stdin=pods).stderr
    assert "Pod" not in ask(reclaimed().ingest(db), "state")["unrecordedKinds"]
    assert run("ingest", "--db", db, stdin=pods).stderr == ""


def test_a_negative_grace_period_does_not_put_a_deletion_after_its_timestamp(db):
    cluster = VolcanoCluster()
    cluster.queue("lab", deserved=10)
    cluster.running("web", "lab", 4)
    cluster.objects["web-0"]["metadata"] |= {"deletionTimestamp": at(HOUR), "deletionGracePeriodSeconds": -(10**15)}
    cluster.write(cluster.objects["web-0"])
    assert ask(cluster.record(db, TREE), "state")["at"] == at(HOUR)


def test_pods_that_no_queue_manages_take_room(recorded):
    """Its answer says that this node has seven free GPUs, because of the one outside pod that remains."""
    with objects_of(recorded(with_pods("tas-non-tas-pod-in-the-way"))) as cluster:
        assert {node.name: node.free()[GPU] for node in cluster.nodes(LATEST)}["gpu-b1-r1-n2"] == 7


def test_a_pod_that_was_seen_from_its_creation_is_not_reconstructed(recorded):
    with closing(open_for_reading(recorded(with_pods("pod-crashed")))) as database:
        query = "SELECT DISTINCT reconstructed FROM events WHERE type = 'pod.joined'"
        assert database.execute(query).fetchall() == [(0,)]
