"""What no recording has. Each expected value is worked by hand."""

import json

import pytest
import yaml
from support.cluster import HOUR, at
from support.commands import ask, run
from support.volcano import STOCK, TREE, VolcanoCluster, queue_manifest


def cores(db, field):
    queues = ask(db, "state")["queues"]
    return {
        q["name"]: r[field] for q in queues for r in q["resources"] if r["resource"] == "cpu" and q["name"] != "root"
    }


def pending(db, name):
    found = ask(db, "why", name, "-n", "lab")["pending"]
    return found["cause"], found["blockedAt"], [each["amount"] for each in found["shortfalls"]]


@pytest.mark.parametrize(
    ("requests", "limits", "deserved"),
    [
        ((100, 100, 100), {}, ("20", "30", "50")),
        # a takes 8 of its 20. The other 12 go to b and c as 3 to 5.
        ((8, 100, 100), {}, ("8", "34500m", "57500m")),
        # c stops at 20. Its other 30 go to a and b as 2 to 3.
        ((100, 100, 100), {"c": {"capability": 20}}, ("32", "48", "20")),
        # a is lifted to its guarantee, and nobody can have more than the other 60.
        ((10, 10, 100), {"a": {"guarantee": 40}}, ("40", "10", "50")),
    ],
)
def test_proportion_deals_the_cluster_out_by_weight(db, requests, limits, deserved):
    cluster = VolcanoCluster()
    for name, weight, request in zip("abc", (2, 3, 5), requests, strict=True):
        cluster.queue(name, weight=weight, **limits.get(name, {}))
        cluster.group(f"job-{name}", name, 1, "Inqueue")
        cluster.pod(f"pod-{name}", f"job-{name}", request, bound=False)
    assert cores(cluster.record(db, STOCK), "deserved") == dict(zip("abc", deserved, strict=True))


def test_proportion_allocates_only_up_to_deserved(db):
    cluster = VolcanoCluster()
    for name in "ab":
        cluster.queue(name)
        cluster.running(f"first-{name}", name, 30)
        cluster.group(f"second-{name}", name, 30, "Inqueue")
        cluster.pod(f"pod-{name}", f"second-{name}", 30, bound=False)
    assert pending(cluster.record(db, STOCK), "second-a") == ("stopped-at-allocate", "a", ["10"])


@pytest.mark.parametrize(("asked", "found"), [(30, ("fits", None, [])), (35, ("overcommitted", None, ["5"]))])
def test_overcommit_allows_a_fifth_more_than_the_cluster(db, asked, found):
    cluster = VolcanoCluster()
    for name in "ab":
        cluster.queue(name)
    cluster.running("running", "a", 70)
    cluster.group("enqueued", "a", 20, "Inqueue")
    cluster.group("new", "b", asked)
    assert pending(cluster.record(db, STOCK), "new") == found


def test_with_no_guarantee_anywhere_the_proposals_go_by_deserved(db):
    cluster = VolcanoCluster()
    cluster.queue("lab", capability=100, deserved=100)
    for name in "ab":
        cluster.queue(name, parent="lab", deserved=50)
    cluster.running("hog", "a", 100)
    cluster.group("new", "b", 40)
    rules = ask(cluster.record(db, TREE), "why", "new", "--admin")["pending"]["rules"]
    assert [each["admits"] for each in rules] == [False, True, True]


def test_a_job_in_a_parent_queue_stops_all(db):
    cluster = VolcanoCluster()
    cluster.queue("lab")
    cluster.queue("a", parent="lab")
    cluster.group("misplaced", "lab", 1)
    cluster.group("innocent", "a", 1)
    cluster.record(db, TREE)
    assert (pending(db, "misplaced")[0], pending(db, "innocent")[0]) == ("not-a-leaf", "broken-tree")


def with_a_pod():
    cluster = VolcanoCluster()
    cluster.queue("a", deserved=1)
    cluster.running("job", "a", 4)
    cluster.wait(HOUR)
    return cluster


@pytest.mark.parametrize(
    ("mark", "found"),
    [
        (None, []),
        (("DisruptionTarget", "True", "EvictionByEvictionAPI", "Eviction API: evicting"), []),
        (("DisruptionTarget", "True", "PreemptionByScheduler", "default-scheduler: preempting to accommodate"), []),
        (
            ("DisruptionTarget", "True", "PreemptionByScheduler", "volcano: preempting to accommodate"),
            [("Preempted", None)],
        ),
        (("Ready", "False", "Evict", "Pod is evicted, because of reclaim"), [("Preempted", "reclaim")]),
        (("Ready", "False", "Evict", "Pod is evicted, because of shuffle"), [("shuffle", None)]),
    ],
)
def test_only_volcanos_own_mark_makes_a_deletion_an_eviction(db, mark, found):
    cluster = with_a_pod()
    if mark:
        cluster.condition("job-0", *mark)
    cluster.write(cluster.objects["job-0"], "DELETED")
    items = ask(cluster.record(db, TREE), "why", "job", "-n", "lab")["evictions"]
    assert [(each["reason"], each["preemptionReason"]) for each in items] == found
    assert [each["lost"] for each in items] == [[{"resource": "cpu", "hours": 4}]] * len(found)


def test_an_event_names_the_action_and_alone_proves_nothing(db):
    cluster = with_a_pod()
    subject = {"kind": "Pod", "namespace": "lab", "uid": cluster.objects["job-0"]["metadata"]["uid"]}
    said = {"reason": "Evict", "message": "Pod is evicted, because of preempt", "firstTimestamp": at(HOUR)}
    metadata = {"name": "event", "namespace": "lab"}
    cluster.add({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": subject, **said})
    assert ask(cluster.record(db, TREE), "evictions")["items"] == []
    cluster.condition("job-0", "DisruptionTarget", "True", "PreemptionByScheduler", "volcano: preempting")
    assert [each["preemptionReason"] for each in ask(cluster.record(db, TREE), "evictions")["items"]] == ["preempt"]


def test_a_later_dump_frees_what_is_gone(db):
    cluster = with_a_pod()
    run("ingest", "--db", db, stdin=cluster.dump())
    assert cores(db, "used") == {"a": "4"}
    for name in ("job-0", "job"):
        cluster.write(cluster.objects[name], "DELETED")
    cluster.running("next", "a", 1)
    run("ingest", "--db", db, stdin=cluster.dump())
    assert cores(db, "used") == {"a": "1"}
    assert "not-watched" in [note["code"] for note in ask(db, "evictions")["notes"]]


def test_no_pods_secret_is_stored_whether_or_not_volcano_manages_it(db):
    cluster = with_a_pod()
    pod = cluster.objects["job-0"]
    pod["spec"]["containers"][0] |= {"env": [{"name": "TOKEN", "value": "hunter2"}], "command": ["hunter2"]}
    pod["metadata"]["annotations"]["note"] = "hunter2"
    cluster.write(pod)
    cluster.add(json.loads(json.dumps(pod)) | {"metadata": {"name": "unmanaged", "namespace": "lab"}})
    cluster.record(db, TREE)
    stored = b"".join(path.read_bytes() for path in db.parent.glob("test.db*"))
    assert (b"job-0" in stored, b"hunter2" in stored) == (True, False)


@pytest.mark.parametrize(
    ("queues", "config", "found"),
    [
        ([queue_manifest("a", 1, 2, 3)], TREE, []),
        ([queue_manifest("a", 3, 2, 4)], TREE, ["quota-out-of-order"]),
        ([queue_manifest("a", 1, 5, 4)], TREE, ["quota-out-of-order"]),
        (
            [queue_manifest("p", 4, 8), *(queue_manifest(n, 3, 4, parent="p") for n in "ab")],
            TREE,
            ["children-exceed-parent"],
        ),
        ([queue_manifest("a", parent="b"), queue_manifest("b", parent="a")], TREE, ["broken-queue-tree"]),
        ([queue_manifest("p"), queue_manifest("a", 1, parent="p")], STOCK, ["hierarchy-ignored", "never-reclaimed"]),
    ],
)
def test_lint(db, queues, config, found):
    config_map = {"kind": "ConfigMap", "apiVersion": "v1", "data": {"volcano-scheduler.conf": config}}
    (manifests := db.with_name("queues.yaml")).write_text(yaml.safe_dump_all([*queues, config_map]))
    answer = ask(db, "lint", manifests, code=3 if found and config == TREE else 0)
    assert [each["code"] for each in answer["findings"]] == found


def test_lint_holds_the_guarantees_against_the_nodes(db):
    cluster = VolcanoCluster()
    for name in "ab":
        cluster.queue(name, guarantee=60, deserved=60)
    (found,) = ask(cluster.record(db, TREE), "lint", code=3)["findings"]
    assert (found["code"], found["evidence"]["queues"]) == ("guarantee-beyond-cluster", ["a", "b"])


def test_a_guarantee_of_cpu_entitles_nobody_to_gpus(db):
    cluster, gpus = VolcanoCluster(), {"nvidia.com/gpu": "8"}
    cluster.objects["node"]["status"]["allocatable"] |= gpus
    cluster.write(cluster.objects["node"])
    parent = queue_manifest("parent", guarantee=20)
    parent["spec"]["capability"] = gpus
    cluster.add(parent)
    cluster.queue("ours", guarantee=20, parent="parent")
    cluster.queue("theirs", parent="parent")
    for name, queue, phase in (("hog", "theirs", "Inqueue"), ("mine", "ours", "Pending")):
        cluster.group(name, queue, 1, phase)
        cluster.objects[name]["spec"]["minResources"] |= gpus
        cluster.write(cluster.objects[name])
    found = ask(cluster.record(db, TREE), "why", "mine", "-n", "lab")["pending"]
    assert (found["cause"], found["blockedAt"], found["entitledBy"]) == ("insufficient-quota", "parent", None)
    assert ask(db, "audit")["findings"] == []


def test_a_dump_of_one_namespace_deletes_nothing_of_another(db):
    cluster = VolcanoCluster()
    cluster.queue("a")
    cluster.running("theirs", "a", 10)
    cluster.record(db, STOCK)
    cluster.group("ours", "a", 1)
    cluster.objects["ours"]["metadata"] |= {"namespace": "other", "uid": "ours"}
    cluster.lines[-2:] = []
    cluster.write(cluster.objects["ours"], "ADDED")
    run("ingest", "-", "--db", db, stdin=cluster.dump(without=("theirs", "theirs-0")))
    assert ask(db, "why", "theirs", "-n", "lab")["state"] == "running"


def test_without_pods_no_cause_is_made_up(db):
    cluster = VolcanoCluster()
    cluster.queue("a", capability=10)
    cluster.group("running", "a", 10, "Running")
    cluster.group("blocked", "a", 5)
    cluster.record(db, TREE)
    running, blocked = (ask(db, "why", name, "-n", "lab") for name in ("running", "blocked"))
    assert (running["state"], running["pending"], blocked["pending"]["cause"]) == ("running", None, "unknown")
    assert "pods-not-recorded" in [each["code"] for each in ask(db, "state")["notes"]]


def test_one_pod_too_large_for_any_node_stops_its_gang_and_a_sibling_queue(db):
    cluster = VolcanoCluster(16)
    cluster.add(cluster.objects["node"] | {"metadata": {"name": "other"}})
    cluster.queue("a")
    cluster.queue("b")
    cluster.group("mpi", "a", 25, "Inqueue", members=2)
    cluster.pod("launcher", "mpi", 1, bound=False)
    cluster.pod("worker", "mpi", 24, bound=False)
    cluster.group("small", "b", 15)  # 25 + 15 is more than 1.2 times 32.
    cluster.record(db, STOCK)
    assert (pending(db, "mpi")[0], pending(db, "small")[0]) == ("gang-cannot-fit", "overcommitted")
    assert [(each["code"], each["severity"]) for each in ask(db, "audit", code=3)["findings"]] == [
        ("stuck-gang", "error")
    ]


def test_more_than_overcommit_could_ever_allow_is_never(db):
    cluster = VolcanoCluster(10)
    cluster.queue("a")
    cluster.group("huge", "a", 50)
    cluster.record(db, "actions: enqueue\ntiers: [{plugins: [{name: overcommit}]}]")
    assert ask(db, "why", "huge", "-n", "lab")["pending"]["outlook"] == "never"
