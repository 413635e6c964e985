"""Each stop of a job is counted once, with who caused it and what it cost."""

import json

import pytest
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import ask, read, run
from support.recordings import fault_file

ON_WORKER = 'Workload evicted on worker cluster: "east", resetting for re-admission. Previously: "Ready"'
OLD_RETRY = "At least one admission check is false"
RESET = "Reset to Pending after eviction. Previously: Retry"


def from_dump(situation, *words):
    return json.loads(run("why", *words, "-f", fault_file(situation, "dump"), "-o", "json").stdout)


def running(job="llama"):
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.run(job, "team-a")
    cluster.wait(HOUR)
    return cluster


def set_check(cluster, state, message, name="dispatch"):
    cluster.workload("llama")["status"]["admissionChecks"] = [{"name": name, "state": state, "message": message}]


def evictions(db, job="llama"):
    return ask(db, "why", job, "-n", "team-a")["evictions"]


def dumped(cluster, db):
    run("ingest", "-", "--db", db, stdin=cluster.dump())
    return db


def test_an_eviction_on_a_worker_cluster_may_be_a_preemption():
    (eviction,) = from_dump("multikueue-evicted-on-worker", "accent-adapt", "-n", "speech-train")["evictions"]
    assert (eviction["remoteStop"], eviction["workerCluster"]) == ("evicted-on-worker", "worker-east")
    assert "on the worker cluster worker-east" in eviction["summary"]
    assert "may well have been preempted" in eviction["summary"]


@pytest.mark.parametrize(
    ("said", "stop"),
    [(ON_WORKER, "evicted-on-worker"), ("Reserving remote lost", "lost-on-worker"), ("No capacity left", None)],
)
def test_a_watch_keeps_what_the_check_said_before_it_was_reset(db, said, stop):
    cluster = running()
    for state, message in ("Ready", 'The workload got reservation on "east"' if stop else ""), ("Retry", said):
        set_check(cluster, state, message)
        cluster.write(cluster.workload("llama"))
    set_check(cluster, "Pending", RESET)
    cluster.evict("llama", "AdmissionCheck", OLD_RETRY)
    (eviction,) = evictions(cluster.ingest(db))
    assert eviction["failedChecks"] == [{"name": "dispatch", "said": said}]
    assert (eviction["remoteStop"], eviction["workerCluster"]) == (stop, "east" if stop else None)
    assert ("not a preemption" in eviction["summary"]) == (stop is None)


@pytest.mark.parametrize(("dispatch", "stop"), [({"nominatedClusterNames": ["west"]}, "lost-on-worker"), ({}, None)])
def test_a_retry_whose_words_are_gone_may_have_been_a_preemption(db, dispatch, stop):
    cluster = running()
    set_check(cluster, "Pending", RESET)
    cluster.workload("llama")["status"] |= dispatch
    cluster.evict("llama", "AdmissionCheck", OLD_RETRY)
    (eviction,) = evictions(dumped(cluster, db))
    assert (eviction["remoteStop"], eviction["workerCluster"]) == (stop, None)
    assert "not a preemption" not in eviction["summary"]


@pytest.mark.parametrize(
    ("blame", "checks"),
    [
        ("Admission check(s): [a b.c], were rejected", {"a": None, "b.c": None}),
        ("Admission check(s): a,b, were rejected", {"a": None, "b": None}),
        (
            'AdmissionChecks in Rejected state: "a" (no "gpu"; sorry (really)); "b"',
            {"a": 'no "gpu"; sorry (really)', "b": None},
        ),
    ],
)
def test_the_checks_that_rejected_it_in_each_wording(db, blame, checks):
    cluster = running()
    cluster.evict("llama", "DeactivatedDueToAdmissionCheck", f"The workload is deactivated due to {blame}")
    (eviction,) = evictions(cluster.ingest(db))
    assert {check["name"]: check["said"] for check in eviction["failedChecks"]} == checks


def test_a_preemption_on_the_manager_is_told_on_the_worker_without_its_preemptor(db):
    cluster = running()
    preempted = "Preempted to accommodate a workload (UID: secret-uid) due to x; preemptor path: /secret-cq"
    message = f"The workload is deactivated due to Evicted on manager: {preempted}"
    cluster.evict("llama", "DeactivatedDueToEvictedOnManagerCluster", message)
    answer = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert "was preempted on the MultiKueue manager cluster" in answer["evictions"][0]["summary"]
    assert "secret" not in json.dumps(answer) + read(db, "why", "llama", "-n", "team-a")


def test_work_that_was_never_admitted_lost_nothing():
    (eviction,) = from_dump("check-rejected-never-ran", "catalog-embed", "-n", "embeddings")["evictions"]
    assert "capacity-check rejected it" in eviction["summary"]
    assert eviction["wasAdmitted"] is False
    assert not any(lost["hours"] for lost in eviction["lost"])


@pytest.mark.parametrize(("was_admitted", "hours"), [(True, 4), (False, 0)])
@pytest.mark.parametrize("is_watched", [True, False])
def test_only_a_run_that_was_admitted_is_lost(db, is_watched, was_admitted, hours):
    """After an earlier run, Admitted is false in both cases. Only its time tells them apart."""
    cluster = running()
    cluster.evict("llama", "PodsReadyTimeout")
    cluster.release("llama")
    cluster.wait(10)
    cluster.admit("llama")
    if was_admitted:
        cluster.wait(HOUR)
    else:
        cluster.lines.pop()
    cluster.set("llama", "Admitted", False, "UnsatisfiedChecks")
    cluster.write(cluster.workload("llama"))
    cluster.wait(0 if was_admitted else HOUR)
    cluster.evict("llama", "AdmissionCheck", OLD_RETRY)
    latest = evictions(cluster.ingest(db) if is_watched else dumped(cluster, db))[-1]
    assert sum(lost["hours"] for lost in latest["lost"]) == hours


@pytest.mark.parametrize("is_watched", [True, False])
def test_a_job_that_is_deactivated_while_it_waits_has_no_eviction_and_none_is_missing(db, is_watched):
    cluster = running("other")
    cluster.submit("llama", "team-a")
    cluster.wait(100)
    workload = cluster.workload("llama")
    workload["spec"]["active"] = False
    workload["status"]["schedulingStats"] = {"evictions": [{"reason": "Deactivated", "count": 1}]}
    cluster.evict("llama", "Deactivated", "The workload is deactivated")
    answer = ask(cluster.ingest(db) if is_watched else dumped(cluster, db), "why", "llama", "-n", "team-a")
    assert (answer["evictions"], answer["unseenEvictions"]) == ([], 0)


@pytest.mark.parametrize(("kind", "hours"), [("Job", 0), ("Pod", 4)])
def test_a_plain_pod_that_exits_cleanly_on_the_signal_has_lost_its_work(db, kind, hours):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a", kind=kind)
    cluster.wait(HOUR)
    cluster.evict("llama", "ClusterQueueStopped")
    cluster.finish("llama")
    assert sum(lost["hours"] for lost in evictions(cluster.ingest(db))[0]["lost"]) == hours


def test_concurrent_admission_loses_a_run_once(db):
    run("ingest", fault_file("newer-kueue-features", "watch"), "--db", db)
    (eviction,) = ask(db, "evictions", "--namespace", "conc")["items"]
    assert (eviction["workload"]["name"], eviction["reason"]) == ("job-victim-variant-a-2b7ef", "Preempted")
    assert "recording-gap" not in read(db, "audit")


def announce(cluster, seconds):
    """Kueue's Event on llama, for a preemption by rush."""
    victim, preemptor = (cluster.workload(job)["metadata"] for job in ("llama", "rush"))
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"event-{cluster.version}", "namespace": "team-a"},
        "involvedObject": {"kind": "Workload", "namespace": "team-a", "name": victim["name"], "uid": victim["uid"]},
        "reason": "Preempted",
        "message": f"Preempted to accommodate a workload (UID: {preemptor['uid']}) due to something",
        "firstTimestamp": at(HOUR + seconds),
    }
    cluster.add(event)


@pytest.mark.parametrize(
    ("preempted", "announced", "count"),
    [([0], [3], 1), ([0], [900], 1), ([0, 2, 4], [3, 5, 9], 3), ([0], [0, 900], 2), ([0], [-600, 0], 2)],
    ids=["late", "very late", "each after the next run began", "another after the watch", "another before it"],
)
def test_an_event_belongs_to_the_run_that_it_ended(db, preempted, announced, count):
    cluster = running()
    cluster.submit("rush", "team-a", priority=9)
    for seconds in preempted:
        cluster.now = HOUR + seconds
        cluster.preempt("llama", "rush", "InClusterQueue")
        cluster.release("llama")
        cluster.wait(1)
        cluster.admit("llama")
    for seconds in announced:
        announce(cluster, seconds)
    assert ask(cluster.ingest(db), "evictions")["total"] == count


def test_a_workload_goes_whole_although_only_half_of_it_was_borrowed(db):
    text = read(reclaimed().ingest(db), "why", "llama", "-n", "team-a")
    assert "than the 4 GPUs that it had borrowed, because Kueue can only stop a job whole" in text
    assert "This one held 8" in text


def test_nothing_is_said_of_that_if_all_of_it_was_borrowed(db):
    cluster = running("own")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.run("llama", "team-a")
    cluster.submit("owner", "team-b")
    cluster.preempt("llama", "owner", "InCohortReclamation")
    assert evictions(cluster.ingest(db))[0]["moreThanBorrowed"] is False
