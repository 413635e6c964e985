"""What is a preemption loop, and what only looks like one."""

import pytest
from queuewhy.explain import connect
from queuewhy.projector.queries.spans import SpanQueries
from support.cluster import Cluster
from support.commands import ask, read
from support.hooks import go_round, two_teams


def one_queue():
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.submit("rush", "team-a", priority=9)
    return cluster


def preempt(cluster, victim, by="rush"):
    cluster.wait(100)
    cluster.preempt(victim, by, "InClusterQueue")
    cluster.release(victim)


def loops(db, code):
    return [finding for finding in ask(db, "audit", code=code)["findings"] if finding["code"] == "preemption-loop"]


@pytest.mark.parametrize(
    ("end_of_its_run", "is_loop"), [(None, True), ("PodsReadyTimeout", True), ("NodeFailures", False)]
)
def test_it_is_a_loop_unless_the_preemptor_ran(db, end_of_its_run, is_loop):
    cluster = one_queue()
    cluster.submit("llama", "team-a")
    for _ in range(3):
        cluster.admit("llama")
        preempt(cluster, "llama")
        if end_of_its_run:
            cluster.admit("rush")
            cluster.wait(10)
            cluster.evict("rush", end_of_its_run)
            cluster.release("rush")
    assert [loop["count"] for loop in loops(cluster.ingest(db), 3 if is_loop else 0)] == ([3] if is_loop else [])
    assert ("preemption loop" in read(db, "why", "llama", "-n", "team-a")) == is_loop


def test_the_replacement_pods_of_a_deployment_are_one_victim(db):
    cluster = one_queue()
    cluster.run("web-5d8f7c9b4d-aaaa0", "team-a", kind="Pod")
    for number in range(3):
        preempt(cluster, f"web-5d8f7c9b4d-aaaa{number}")
        cluster.delete(f"web-5d8f7c9b4d-aaaa{number}")
        cluster.run(f"web-5d8f7c9b4d-aaaa{number + 1}", "team-a", kind="Pod")
    (loop,) = loops(cluster.ingest(db), 3)
    assert loop["count"] == 3
    assert "are in a preemption loop" in loop["message"]


def test_pods_of_a_deployment_that_go_one_after_another_are_no_loop(db):
    cluster = one_queue()
    pods = [f"web-5d8f7c9b4d-aaaa{number}" for number in range(4)]
    for pod in pods:
        cluster.run(pod, "team-a", gpus=1, kind="Pod")
    for pod in pods:
        preempt(cluster, pod)
    assert loops(cluster.ingest(db), 0) == []


def test_two_jobs_that_take_turns_are_a_loop_in_the_answer_about_either(db):
    cluster = one_queue()
    cluster.run("llama", "team-a")
    for victim, preemptor in [("llama", "rush"), ("rush", "llama")] * 3:
        preempt(cluster, victim, preemptor)
        cluster.admit(preemptor)
    assert [loop["count"] for loop in loops(cluster.ingest(db), 3)] == [6]
    assert [eviction["loopLength"] for eviction in ask(db, "why", "llama", "-n", "team-a")["evictions"]] == [3, 3, 3]


def circle(*rounds):
    """Each letter is a job that starts in place of the one before, and the first in place of `a`."""
    cluster, running = one_queue(), "a"
    for job in "abc":
        cluster.submit(job, "team-a")
    cluster.admit(running)
    for job in "".join(rounds):
        cluster.wait(2)
        cluster.preempt(running, job, "InClusterQueue")
        cluster.release(running)
        cluster.admit(running := job)
    return cluster


def test_a_circle_that_skips_a_job_for_a_round_is_still_one_loop(db):
    cluster = circle(*["bca"] * 3, "b")
    cluster.wait(2)
    cluster.preempt("b", "c", "InClusterQueue")
    cluster.release("b")
    cluster.admit("a")  # It gets in before c.
    cluster.wait(2)
    cluster.preempt("a", "b", "InClusterQueue")
    assert [loop["count"] for loop in ask(cluster.ingest(db), "why", "a", "-n", "team-a")["loops"]] == [5]


def test_deactivating_a_job_ends_its_circle_until_it_is_back(db):
    cluster = circle(*["bca"] * 3)
    for is_active in (False, True):
        cluster.workload("b")["spec"]["active"] = is_active
        cluster.write(cluster.workload("b"))
        (finding,) = loops(cluster.ingest(db), 3)
        assert ("It is over: b is deactivated" in finding["message"]) != is_active
        for job in "abc":
            answer = ask(db, "why", job, "-n", "team-a")
            assert ("still going on" in answer["summary"], "break the loop" in answer["nextStep"]) == (is_active,) * 2


def test_a_job_that_was_deactivated_in_a_loop_is_not_simply_told_to_come_back(db):
    cluster = circle(*["bca"] * 3)
    cluster.workload("b")["spec"]["active"] = False
    cluster.write(cluster.workload("b"))
    step = ask(cluster.ingest(db), "why", "b", "-n", "team-a")["nextStep"]
    assert "whether its preemption loop would start again. If not, set spec.active to true" in step


def test_a_longer_loop_has_its_workloads_spans_read_no_more_often(tmp_path, monkeypatch):
    read_spans, reads = SpanQueries.of, []
    monkeypatch.setattr(SpanQueries, "of", lambda queries, uid: reads.append(uid) or read_spans(queries, uid))

    def reads_for(rounds):
        go_round(cluster := two_teams(), rounds)
        with connect(cluster.ingest(tmp_path / f"{rounds}.db")) as records:
            reads.clear()
            assert records.administrator().audit().findings[0].count == rounds
        return len(reads)

    assert reads_for(8) == reads_for(24) > 0
