import pytest
from support.commands import ask, read
from support.volcano import TREE, VolcanoCluster


def two_queues():
    cluster = VolcanoCluster(8)
    for name in "ab":
        cluster.queue(name, deserved=4)
    cluster.group("victim", "a", 1, "Running")
    cluster.group("claimant", "b", 4, "Inqueue")
    return cluster


def claim(cluster, pod):
    cluster.pod(pod, "claimant", 4, bound=False)["status"] = {"nominatedNodeName": "node"}
    cluster.write(cluster.objects[pod])


def reclaim(cluster, pod):
    cluster.condition(pod, "Ready", "False", "Evict", "Pod is evicted, because of reclaim")
    cluster.write(cluster.objects[pod], "DELETED")


def codes(db, code):
    return [finding["code"] for finding in ask(db, "audit", code=code)["findings"]]


@pytest.mark.parametrize("does_claimant_run", [False, True])
def test_it_is_a_loop_unless_the_claimant_ran(db, does_claimant_run):
    cluster = two_queues()
    for number in range(3):
        cluster.pod(f"victim-{number}", "victim", 8)
        cluster.wait(100)
        claim(cluster, f"claimant-{number}")
        reclaim(cluster, f"victim-{number}")
        if does_claimant_run:
            cluster.objects[f"claimant-{number}"]["spec"]["nodeName"] = "node"
            cluster.condition(f"claimant-{number}", "PodScheduled", "True")
        cluster.wait(100)
        cluster.write(cluster.objects[f"claimant-{number}"], "DELETED")
    cluster.record(db, TREE)
    assert codes(db, 0 if does_claimant_run else 3) == ([] if does_claimant_run else ["preemption-loop"])
    assert ("preemption loop" in read(db, "why", "victim", "-n", "lab")) != does_claimant_run


def test_pods_that_are_taken_together_are_no_loop(db):
    cluster = two_queues()
    for number in range(4):
        cluster.pod(f"victim-{number}", "victim", 2)
    cluster.wait(100)
    claim(cluster, "claimant-0")
    for number in range(4):
        reclaim(cluster, f"victim-{number}")
    assert codes(cluster.record(db, TREE), 0) == []
