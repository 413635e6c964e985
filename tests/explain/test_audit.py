import pytest
from support.cluster import GPU, HOUR, Cluster, reclaimed
from support.commands import ask, run
from support.recordings import fault_file, new, old


def findings(db, code=0):
    return {each["code"]: each for each in ask(db, "audit", code=code)["findings"]}


@pytest.mark.parametrize(
    ("recording", "length"), [(new("preemption-cycle"), 9), (old("fair-sharing-with-threshold"), 13)]
)
def test_a_loop_is_one_finding(recorded, recording, length):
    (loop,) = ask(recorded(recording), "audit", code=3)["findings"]
    assert (loop["code"], loop["count"]) == ("preemption-loop", length)


@pytest.mark.parametrize(
    ("recording", "codes"),
    [
        (new("preempted-repeatedly"), []),
        (new("fair-sharing"), []),
        (old("case-priority-sorting-off-with-borrow-policy"), []),
        (new("case-oversized-job-ahead-of-preemptor"), []),
        (old("case-oversized-job-ahead-of-preemptor"), ["wasted-eviction"]),
        (new("preemptor-never-admitted"), ["wasted-eviction"]),
        (new("case-evicted-but-holding-quota"), ["evicted-not-released"]),
        (new("pending-borrowing-blocked"), ["waiting-under-nominal"]),
        (new("priority-across-queues-on"), ["priority-inflation"]),
        (new("priority-across-queues-off"), []),
    ],
    ids=str,
)
def test_findings(recorded, recording, codes):
    assert list(findings(recorded(recording))) == codes


def test_an_eviction_that_is_long_unreleased_is_an_error(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.evict("llama", "PodsReadyTimeout")
    cluster.wait(HOUR)
    cluster.submit("later", "team-a", gpus=8)
    assert findings(cluster.ingest(db), code=3)["evicted-not-released"]["severity"] == "error"


def test_usage_that_differs_from_the_queues_status(db):
    cluster = reclaimed()
    queue = cluster.objects["team-b"]
    queue["status"] = {"flavorsReservation": [{"name": "h100", "resources": [{"name": GPU, "total": "6"}]}]}
    queue["status"]["conditions"] = [{"type": "Active", "status": "True", "reason": "Ready"}]
    cluster.write(queue)
    assert (
        "hold 4 nvidia.com/gpu on h100, but its status says 6"
        in findings(cluster.ingest(db))["usage-mismatch"]["message"]
    )


def test_evictions_before_the_recording_began_are_a_gap(db):
    recording = new("preempted-repeatedly")
    victim = recording.expected["preemptions"][0]["victim"]["uid"]
    recording.ingest(db, [line for line in recording.lines() if victim in line and '"kind":"Event"' not in line][-1:])
    assert "2 evictions that the recording does not show" in findings(db)["recording-gap"]["message"]


@pytest.mark.parametrize(
    ("situation", "code", "words", "exit_code"),
    [
        ("deleted-workloads-hold-quota", "quota-held-by-deleted", "finalizer kueue.x-k8s.io/resource-in-use", 3),
        ("orphan-workload", "quota-held-by-orphan", "1 nvidia.com/gpu on standard in gpu-cq", 0),
    ],
)
def test_quota_that_is_held_by_no_job(db, situation, code, words, exit_code):
    run("ingest", fault_file(situation, "dump"), "--db", db)
    assert words in findings(db, exit_code)[code]["message"]


@pytest.mark.parametrize(("seconds", "codes"), [(30, []), (HOUR, ["quota-held-for-check"])])
def test_quota_that_is_long_reserved_for_a_check(db, seconds, codes):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.set("llama", "Admitted", False, "UnsatisfiedChecks")
    cluster.workload("llama")["status"]["admissionChecks"] = [{"name": "capacity", "state": "Pending"}]
    cluster.write(cluster.workload("llama"))
    cluster.wait(seconds)
    cluster.submit("later", "team-a", gpus=8)
    assert list(findings(cluster.ingest(db))) == codes


@pytest.mark.parametrize(("priority", "is_inflated"), [(1002, False), (2000, True)])
def test_priority_inflation_takes_a_clear_lead(db, priority, is_inflated):
    cluster = Cluster()
    for team, gpus in ("team-a", 0), ("team-b", 0), ("lender", 4):
        cluster.team(team, gpus=gpus)
    cluster.submit("older", "team-a", priority=1000)
    cluster.wait(10)
    cluster.run("newer", "team-b", priority=priority)
    assert ("priority-inflation" in findings(cluster.ingest(db))) == is_inflated
