"""What keeps a gang off the nodes, and who else has a say on enqueueing. Each expected value is worked by hand."""

import json

import pytest
import yaml
from support.commands import ask, read
from support.volcano import STOCK, VolcanoCluster

WITH_PREDICATES = f"{STOCK}- plugins: [{{name: predicates}}]"
RESERVED = {"taints": [{"key": "team", "value": "secret-team", "effect": "NoSchedule"}]}
NOT_READY = {"taints": [{"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}]}
IN_WEST = {"nodeSelector": {"zone": "west"}}


def add_node(cluster, name, cores, spec=None, labels=None):
    status = {"allocatable": {"cpu": str(cores), "pods": "110"}}
    metadata = {"name": name, "labels": labels or {}}
    cluster.add({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec or {}, "status": status})


def add_unmanaged_pod(cluster, cores, node="node"):
    containers = [{"name": "main", "resources": {"requests": {"cpu": str(cores)}}}]
    metadata = {"name": "secret-server", "namespace": "secret-shop"}
    spec = {"nodeName": node, "containers": containers}
    cluster.add({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def waiting(large_node=None, *pod_specs):
    """Each pod asks for 8 cores. "node" has 4, and "large" has 20 and is in the east."""
    cluster = VolcanoCluster(4)
    add_node(cluster, "large", 20, large_node, {"zone": "east"})
    cluster.queue("a")
    pod_specs = pod_specs or ({},)
    cluster.group("job", "a", 8 * len(pod_specs), "Inqueue", members=len(pod_specs))
    for index, spec in enumerate(pod_specs):
        pod = cluster.pod(f"job-{index}", "job", 8, bound=False)
        pod["spec"] |= spec
        cluster.write(pod)
    return cluster


def pending(db, *viewer):
    return ask(db, "why", "job", *(viewer or ("-n", "lab")))["pending"]


def all_that_the_tenant_gets(db):
    return read(db, "why", "job", "-n", "lab") + json.dumps(ask(db, "why", "job", "-n", "lab"))


CASES = {
    "a selector that no node matches": (None, [IN_WEST], "selector-unmatched", "never"),
    "one pod of the gang has such a selector": (None, [{}, IN_WEST], "selector-unmatched", "never"),
    "a taint": (RESERVED, [{}], "taint-not-tolerated", "never"),
    "a tolerated taint": (RESERVED, [{"tolerations": [{"key": "team", "operator": "Exists"}]}], "fits", "unknown"),
    "a cordon": ({"unschedulable": True}, [{}], "nodes-unavailable", "not-yet"),
    "a node that is not ready": (NOT_READY, [{}], "nodes-unavailable", "not-yet"),
    "a taint outlasts a cordon": (RESERVED | {"unschedulable": True}, [{}], "taint-not-tolerated", "never"),
}


@pytest.mark.parametrize(("node", "pods", "cause", "outlook"), CASES.values(), ids=CASES)
def test_the_cause(db, node, pods, cause, outlook):
    wait = pending(waiting(node, *pods).record(db, WITH_PREDICATES))
    assert (wait["cause"], wait["outlook"]) == (cause, outlook)


@pytest.mark.parametrize(("seconds", "codes"), [(60, []), (600, ["stuck-gang"])])
def test_a_gang_that_no_node_suits_is_stuck_once_that_lasts(db, seconds, codes):
    cluster = waiting(RESERVED)
    cluster.wait(seconds)
    cluster.queue("later")
    assert [finding["code"] for finding in ask(cluster.record(db, WITH_PREDICATES), "audit")["findings"]] == codes


def test_without_the_predicates_plugin_a_taint_stops_nobody(db):
    assert pending(waiting(RESERVED).record(db, STOCK))["cause"] == "fits"


@pytest.mark.parametrize(("west_cores", "words"), [(0, "no node matches that"), (6, "those do not have enough CPUs")])
def test_a_selector_is_named(db, west_cores, words):
    cluster = waiting(None, {}, IN_WEST)
    if west_cores:
        add_node(cluster, "western", west_cores, labels={"zone": "west"})
    assert f"nodes with zone=west, and {words}" in read(cluster.record(db, WITH_PREDICATES), "why", "job", "-n", "lab")


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("node(s) had untolerated taint(s)", ("taint-not-tolerated", "agrees")),
        ("Insufficient cpu", ("taint-not-tolerated", "agrees")),  # Room is tested first.
        ("node(s) had volume node affinity conflict", ("node-constraints", "differs")),
    ],
)
def test_a_taint_is_held_against_volcanos_word(db, reason, expected):
    cluster = waiting(RESERVED)
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", f"0/2 nodes are unavailable: 2 {reason}.")
    wait = pending(cluster.record(db, WITH_PREDICATES))
    assert (wait["cause"], wait["check"]) == expected


@pytest.mark.parametrize(
    ("reasons", "cause"),
    [
        ("2 node(s) didn't match Pod's node affinity/selector", "selector-unmatched"),
        ("2 node(s) had untolerated taint {pool: gpu}", "taint-not-tolerated"),
        ("2 node(s) had untolerated taint {node.kubernetes.io/unreachable: }", "nodes-unavailable"),
        ("1 node(s) didn't match Pod's node affinity/selector, 1 node(s) had untolerated taint(s)", "node-constraints"),
    ],
)
def test_without_nodes_volcanos_word_names_the_obstacle(db, reasons, cause):
    cluster = waiting()
    cluster.condition("job-0", "PodScheduled", "False", "Unschedulable", f"0/2 nodes are unavailable: {reasons}.")
    del cluster.lines[:2]
    wait = pending(cluster.record(db, WITH_PREDICATES))
    assert (wait["cause"], wait["source"], wait["outlook"]) == (cause, "reported", "unknown")


def test_only_the_administrator_learns_a_taint_that_volcano_did_not_tell(db):
    waiting(RESERVED).record(db, WITH_PREDICATES)
    assert "secret" not in all_that_the_tenant_gets(db)
    assert pending(db, "--admin")["excludedNodes"] == [{"obstacle": "taint", "detail": "team=secret-team", "nodes": 1}]


def test_the_nodes_that_suit_are_full_and_a_tainted_one_is_idle(db):
    cluster = waiting()
    add_node(cluster, "idle", 100, RESERVED)
    cluster.queue("b")
    cluster.group("other", "b", 15, "Running")
    cluster.pod("other-0", "other", 15, bound=False)["spec"]["nodeName"] = "large"
    cluster.condition("other-0", "PodScheduled", "True")
    wait = pending(cluster.record(db, WITH_PREDICATES))
    assert (wait["cause"], wait["nodeObstacles"], wait["crowdedOut"]) == ("no-room-on-nodes", ["taint"], False)


@pytest.mark.parametrize(("cores", "cause"), [(12, "fits"), (13, "no-room-on-nodes")])
def test_another_schedulers_pod_takes_room_and_only_the_administrator_learns_whose(db, cores, cause):
    cluster = waiting()
    add_unmanaged_pod(cluster, cores, "large")
    wait = pending(cluster.record(db, WITH_PREDICATES))
    assert (wait["cause"], wait["crowdedOut"]) == (cause, cause != "fits")
    assert "secret" not in all_that_the_tenant_gets(db)
    is_named = "secret-shop/secret-server holds 13 CPUs on large" in read(db, "why", "job", "--admin")
    assert is_named == (cause != "fits")


def not_enqueued(cores):
    """The cluster has 100 cores, so overcommit allows 120."""
    cluster = VolcanoCluster()
    cluster.queue("a")
    cluster.queue("b")
    cluster.group("job", "a", cores)
    return cluster


def shortfall(wait):
    return wait["cause"], [part["amount"] for part in wait["shortfalls"]]


@pytest.mark.parametrize(("cores", "expected"), [(50, ("fits", [])), (55, ("overcommitted", ["5"]))])
def test_overcommit_counts_the_pods_of_other_schedulers(db, cores, expected):
    cluster = not_enqueued(cores)
    add_unmanaged_pod(cluster, 70)
    assert shortfall(pending(cluster.record(db, STOCK))) == expected
    assert "secret" not in all_that_the_tenant_gets(db)


def test_overcommit_counts_a_pod_until_it_has_gone(db):
    cluster = not_enqueued(55)
    cluster.running("other", "b", 70)
    pod = cluster.objects["other-0"]
    pod["metadata"]["deletionTimestamp"] = pod["metadata"]["creationTimestamp"]
    cluster.write(pod)
    assert shortfall(pending(cluster.record(db, STOCK))) == ("overcommitted", ["5"])


def test_overcommit_counts_the_bound_pods_of_an_inqueue_group_twice(db):
    cluster = not_enqueued(55)
    cluster.group("other", "b", 50, "Inqueue", members=2)
    cluster.pod("other-0", "other", 20)
    assert shortfall(pending(cluster.record(db, STOCK))) == ("overcommitted", ["5"])


VOTES = {
    "an earlier tier can admit it": ("[sla], [proportion]", "too-large", "unknown", ["sla"], ["sla"]),
    "in one tier a refusal wins": ("[sla, proportion]", "too-large", "never", ["sla"], []),
    "a later tier is not asked": ("[proportion], [sla]", "too-large", "never", [], []),
    "a plugin that we do not know": ("[gang, budget], [proportion]", "too-large", "unknown", ["budget"], ["budget"]),
    "resourcequota never abstains": ("[resourcequota], [proportion]", "fits", "unknown", *[["resourcequota"]] * 2),
}


@pytest.mark.parametrize(("tiers", "cause", "outlook", "voters", "may_admit"), VOTES.values(), ids=VOTES)
def test_who_else_votes_on_a_job_larger_than_the_cluster(db, tiers, cause, outlook, voters, may_admit):
    tiers = [{"plugins": [{"name": name} for name in tier]} for tier in yaml.safe_load(f"[{tiers}]")]
    wait = pending(not_enqueued(200).record(db, yaml.safe_dump({"actions": "enqueue, allocate", "tiers": tiers})))
    assert (wait["cause"], wait["outlook"], wait["otherVoters"], wait["mayAdmit"]) == (
        cause,
        outlook,
        voters,
        may_admit,
    )
    text = read(db, "why", "job", "-n", "lab")
    assert ("say on enqueueing" in text or "leaves out resourcequota" in text, "never will be" in text) == (
        bool(voters),
        outlook == "never",
    )
