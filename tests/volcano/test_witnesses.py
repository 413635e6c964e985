"""A wait is held against Volcano's own word. The messages are those of its source."""

import json

import pytest
from support.cluster import HOUR, at
from support.commands import ask, read, run
from support.recordings import fault_file
from support.volcano import STOCK, TREE, VolcanoCluster

NO_QUOTA = "queue resource quota insufficient: insufficient cpu"
NO_CPU = "0/1 nodes are unavailable: 1 Insufficient cpu."
TAINTED = "0/3 nodes are unavailable: 1 node(s) were unschedulable, 2 node(s) had untolerated taint {pool: gpu}."
BY_NAMESPACE = (
    "resource quota insufficient, requested: map[cpu:{{8 0} {<nil>} 8 DecimalSI} requests.memory:{{1 0} {<nil>} 1 "
    "DecimalSI}], used: map[cpu:{{0 0} {<nil>} 0 DecimalSI}], limited: map[cpu:{{4 0} {<nil>} 4 DecimalSI}]"
)


def from_dump(situation, name, namespace):
    answer = run("why", name, "-n", namespace, "-f", fault_file(situation, "dump"), "-o", "json")
    return json.loads(answer.stdout)["pending"]


def pending(db):
    return ask(db, "why", "job", "-n", "lab")["pending"]


def verdict(db):
    wait = pending(db)
    return wait["cause"], wait["source"], wait["check"]


def refuse(cluster, message, namespace="lab"):
    subject = {"kind": "PodGroup", "namespace": namespace, "uid": cluster.objects["job"]["metadata"]["uid"]}
    said = {"reason": "Unschedulable", "message": message, "firstTimestamp": at(cluster.now)}
    metadata = {"name": "event", "namespace": namespace}
    cluster.add({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": subject, **said})


def not_enqueued(used):
    """The job asks for 8 of its queue's 10."""
    cluster = VolcanoCluster()
    cluster.queue("a", capability=10)
    cluster.running("other", "a", used)
    cluster.wait(HOUR)
    cluster.group("job", "a", 8)
    return cluster


def enqueued(used=1):
    """Its pod asks for 8 of the node's 10."""
    cluster = VolcanoCluster(10)
    cluster.queue("a")
    cluster.running("other", "a", used)
    cluster.group("job", "a", 8, "Inqueue")
    cluster.pod("job-0", "job", 8, bound=False)
    return cluster


def test_a_queue_is_capped_by_the_nodes():
    wait = from_dump("volcano-capped-by-nodes", "clickstream", "spark-jobs")
    assert (wait["cause"], wait["cappedBy"]) == ("too-large", ["nodes"])
    assert {have["resource"]: have["amount"] for have in wait["nodesHave"]} == {"cpu": "16", "memory": "300G"}


def test_a_capability_of_no_gpus_is_a_limit():
    wait = from_dump("volcano-zero-capability", "train", "t")
    assert (wait["cause"], wait["cappedBy"], wait["nodesHave"]) == ("too-large", ["capability"], [])


def test_another_queues_guarantee_is_a_cap_and_is_not_given_away(db):
    cluster = VolcanoCluster()
    cluster.queue("secret", guarantee=73)
    cluster.queue("a")
    cluster.group("job", "a", 50)
    assert pending(cluster.record(db, STOCK))["cappedBy"] == ["guarantees"]
    text = read(db, "why", "job", "-n", "lab")
    assert ("guarantees of other queues" in text, "secret" in text, "73" in text) == (True, False, False)


def test_an_event_alone_says_why():
    wait = from_dump("volcano-event-names-resource", "pack-nodes", "datapack")
    assert (wait["cause"], wait["source"], wait["lacking"]) == ("insufficient-quota", "reported", ["cpu"])


def test_a_pod_for_another_scheduler():
    wait = from_dump("volcano-other-scheduler", "proxy", "shop")
    assert (wait["cause"], wait["schedulerNames"]) == ("other-scheduler", ["volcamo"])


@pytest.mark.parametrize(
    ("message", "cause"),
    [(NO_CPU, "no-room-on-nodes"), ("0/1 nodes are available: 1 Insufficient cpu.", "other-scheduler")],
)
def test_volcano_under_another_name_is_known_by_its_wording(db, message, cause):
    cluster = enqueued(used=5)
    cluster.objects["job-0"]["spec"]["schedulerName"] = "batch"
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", message)
    assert pending(cluster.record(db, TREE))["cause"] == cause


@pytest.mark.parametrize(
    ("used", "message", "expected", "lacking"),
    [
        (5, None, ("insufficient-quota", "derived", "not-stated"), []),
        (5, NO_QUOTA, ("insufficient-quota", "derived", "agrees"), []),
        (5, "queue resource quota insufficient", ("insufficient-quota", "derived", "agrees"), []),
        (5, NO_QUOTA.replace("cpu", "memory"), ("insufficient-quota", "reported", "differs"), ["memory"]),
        (1, f"(combined from similar events): {NO_QUOTA}", ("insufficient-quota", "reported", "differs"), ["cpu"]),
        (5, "resource in cluster is overused: overused cpu", ("overcommitted", "reported", "differs"), ["cpu"]),
        (1, BY_NAMESPACE, ("namespace-quota", "reported", "differs"), ["cpu", "requests.memory"]),
    ],
)
def test_a_refusal(db, used, message, expected, lacking):
    cluster = not_enqueued(used)
    if message:
        refuse(cluster, message)
    assert verdict(cluster.record(db, TREE)) == expected
    wait = ask(db, "why", "job", "--admin")["pending"]
    assert wait["lacking"] == lacking
    assert bool(wait["shortfalls"] or wait["quota"] or wait["blockers"] or wait["rules"]) == (not lacking)


def test_a_refusal_from_before_the_quota_came_free_is_only_old(db):
    cluster = not_enqueued(used=5)
    refuse(cluster, NO_QUOTA)
    cluster.wait(60)
    cluster.queue("later")
    cluster.write(cluster.objects["other-0"], "DELETED")
    assert verdict(cluster.record(db, TREE)) == ("fits", "derived", "not-stated")


def test_an_event_in_another_namespace_says_nothing(db):
    cluster = not_enqueued(used=1)
    refuse(cluster, BY_NAMESPACE, namespace="stranger")
    assert verdict(cluster.record(db, TREE)) == ("fits", "derived", "not-stated")


@pytest.mark.parametrize(
    ("used", "message", "expected"),
    [
        (5, NO_CPU, ("no-room-on-nodes", "derived", "agrees")),
        (5, "all nodes are unavailable: 1 node(s) resource fit failed.", ("no-room-on-nodes", "derived", "agrees")),
        (5, "pod group is not ready, 1 Pending, 1 minAvailable", ("no-room-on-nodes", "derived", "not-stated")),
        (1, NO_CPU, ("no-room-on-nodes", "reported", "differs")),
        (1, "0/1 nodes are unavailable: 1 node(s) pod number exceeded.", ("no-room-on-nodes", "reported", "differs")),
        (5, TAINTED, ("node-constraints", "reported", "differs")),
    ],
)
def test_a_pod_that_is_not_placed(db, used, message, expected):
    cluster = enqueued(used)
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", message)
    assert verdict(cluster.record(db, TREE)) == expected


def test_a_tenant_learns_the_taint_and_nothing_else_of_the_message(db):
    cluster = enqueued()
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", f"{TAINTED[:-1]}, 1 taken by secret/pod.")
    text = read(cluster.record(db, TREE), "why", "job", "-n", "lab")
    assert "do not tolerate: pool=gpu" in text
    assert "nodes that are cordoned" in text
    assert "secret" not in text + json.dumps(pending(db))


@pytest.mark.parametrize(("seconds", "cause"), [(1, "fits"), (60, "no-room-on-nodes")])
def test_a_word_from_just_before_a_pod_left_is_only_old(db, seconds, cause):
    cluster = enqueued(used=5)
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", NO_CPU)
    cluster.write(cluster.objects["other-0"], "DELETED")
    cluster.wait(seconds)
    cluster.queue("later")
    assert pending(cluster.record(db, TREE))["cause"] == cause


@pytest.mark.parametrize(
    ("fit", "was_scheduled_since", "cause"),
    [
        (
            f"1 Pending, 1 minAvailable; Pending: 1 Unschedulable. Origin reason is x: {NO_CPU}",
            False,
            "no-room-on-nodes",
        ),
        (f"1 Pending, 1 minAvailable; Pending: 1 Unschedulable. Origin reason is x: {NO_CPU}", True, "unknown"),
        ("1 Pending, 1 Running, 3 minAvailable; Pending: 1 Unschedulable", False, "too-few-pods"),
    ],
)
def test_a_podgroup_alone_has_its_condition(db, fit, was_scheduled_since, cause):
    cluster = VolcanoCluster()
    cluster.group("job", "a", 8, "Inqueue")
    message = f"1/1 tasks in gang unschedulable: pod group is not ready, {fit}"
    cluster.objects["job"]["status"]["conditions"] = [
        {"type": "Unschedulable", "status": "True", "message": message, "lastTransitionTime": at(10)},
        {"type": "Scheduled", "status": "True", "lastTransitionTime": at(20 if was_scheduled_since else 0)},
    ]
    cluster.write(cluster.objects["job"])
    assert pending(cluster.record(db, TREE))["cause"] == cause


def test_that_it_fits_leaves_out_what_we_have_no_rules_for(db):
    cluster = enqueued()
    cluster.objects["job"]["spec"]["networkTopology"] = {"mode": "hard"}
    cluster.write(cluster.objects["job"])
    cluster.record(db, f"{TREE}- plugins: [{{name: nodegroup}}]")
    assert "leaves out nodegroup and networkTopology" in read(db, "why", "job", "-n", "lab")
