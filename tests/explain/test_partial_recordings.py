"""Dumps, restarted watches and missing kinds. What they do not prove is not said."""

import json

import pytest
from support.cluster import GPU, HOUR, Cluster, at, manifest, reclaimed
from support.commands import ask, read, run


def load(db, text):
    run("ingest", "-", "--db", db, stdin=text)
    return db


def notes(db, job, team="team-a"):
    return {note["code"] for note in ask(db, "why", job, "-n", team)["notes"]}


def two_jobs():
    cluster = Cluster()
    cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
    cluster.run("llama", "team-a")
    cluster.run("bert", "team-a")
    return cluster


def count(cluster, reserving):
    cluster.objects["main"]["status"] = {"reservingWorkloads": reserving}
    cluster.write(cluster.objects["main"])


def test_a_list_of_some_workloads_deletes_none(db):
    cluster = two_jobs()
    cluster.ingest(db)
    count(cluster, 2)
    load(db, cluster.dump("LocalQueue", "Workload", without=["wl-llama"]))
    assert ask(db, "why", "llama", "-n", "team-a")["state"] == "running"
    assert "unlisted" in notes(db, "llama")


def test_an_absence_that_kueues_count_bears_out_is_a_deletion(db):
    cluster = two_jobs()
    cluster.ingest(db)
    cluster.delete("llama")
    count(cluster, 1)
    assert ask(load(db, cluster.dump()), "why", "llama", "-n", "team-a")["state"] == "deleted"


@pytest.mark.parametrize("same_file", [True, False])
def test_a_watch_that_starts_again_without_a_workload_casts_doubt_on_it(db, same_file):
    cluster = two_jobs()
    first = "\n".join(cluster.lines)
    again = json.dumps({"type": "ADDED", "object": cluster.workload("bert")})
    for text in [f"{first}\n{again}"] if same_file else [first, again]:
        load(db, text)
    assert "unlisted" in notes(db, "llama")
    assert notes(db, "bert") == {"usage-differs"}
    assert "workloads-unlisted" in [note["code"] for note in ask(db, "state")["notes"]]
    cluster.finish("llama")
    assert "unlisted" not in notes(load(db, cluster.lines[-1]), "llama")


def test_a_queues_status_shows_that_a_workload_is_gone(db):
    cluster = two_jobs()
    cluster.report("team-a", 8)
    assert notes(cluster.ingest(db), "llama") == set()
    cluster.report("team-a", 0)
    assert notes(load(db, cluster.dump("ClusterQueue")), "llama") == {"usage-differs"}


def preempt_for_an_hour(cluster, number):
    cluster.wait(HOUR)
    cluster.submit(f"rush-{number}", "team-a", priority=9)
    tally = [{"reason": "Preempted", "underlyingCause": "", "count": number}]
    cluster.workload("llama")["status"]["schedulingStats"] = {"evictions": tally}
    cluster.preempt("llama", f"rush-{number}", "InClusterQueue")
    cluster.release("llama")


@pytest.mark.parametrize(("preemptions", "ran"), [(1, HOUR), (2, None)])
def test_between_two_dumps_a_run_has_a_length_only_if_it_was_the_only_one(db, preemptions, ran):
    cluster = two_jobs()
    load(db, cluster.dump())
    for number in range(1, preemptions + 1):
        if number > 1:
            cluster.admit("llama")
        preempt_for_an_hour(cluster, number)
    (eviction,) = ask(load(db, cluster.dump()), "why", "llama", "-n", "team-a")["evictions"]
    assert eviction["ranSeconds"] == ran


def test_requeued_does_not_date_a_second_eviction(db):
    cluster = two_jobs()
    for number in (1, 2):
        preempt_for_an_hour(cluster, number)
        message = next(c for c in cluster.workload("llama")["status"]["conditions"] if c["type"] == "Evicted")[
            "message"
        ]
        cluster.set("llama", "Requeued", True, "Preempted", message)
        cluster.workload("llama")["status"]["conditions"][-1]["lastTransitionTime"] = at(HOUR)
        cluster.admit("llama")
    (eviction,) = ask(load(db, cluster.dump()), "why", "llama", "-n", "team-a")["evictions"]
    assert (eviction["time"], eviction["timeIsUpperBound"]) == (at(2 * HOUR), True)


def test_a_dump_does_not_pass_todays_priority_off_as_that_of_the_moment(db):
    cluster = two_jobs()
    preempt_for_an_hour(cluster, 1)
    cluster.workload("llama")["spec"]["priority"] = 1000
    cluster.write(cluster.workload("llama"))
    text = read(load(db, cluster.dump()), "why", "llama", "-n", "team-a")
    assert "priority mattered: this job's was below the other job's" in text
    assert "1000" not in text


def test_use_is_a_lower_bound_where_the_status_shows_more(db):
    cluster = two_jobs()
    cluster.report("team-a", 16)
    preempt_for_an_hour(cluster, 1)
    cluster.report("team-a", 12)
    assert "team-a held at least 8" in read(cluster.ingest(db), "why", "llama", "-n", "team-a")


def verification(db):
    (eviction,) = ask(db, "evictions")["items"]
    return eviction["verification"]["verdict"], eviction["verification"]["obstacle"]


def contested(cohorts=("pool", "pool")):
    cluster = Cluster()
    cluster.team("team-a", cohort=cohorts[0])
    cluster.team("team-b", cohort=cohorts[1], reclaimWithinCohort="LowerPriority")
    cluster.run("llama", "team-a", gpus=8, priority=5)
    cluster.submit("owner", "team-b", priority=9)
    cluster.report("team-b", 0)
    cluster.wait(60)
    return cluster


def conclude(cluster, db, reason, **scheduler):
    cluster.preempt("llama", "owner", reason)
    cluster.report("team-a", 8)
    return cluster.ingest(db, scheduler_version="v0.19.2", **scheduler)


def test_cohorts_that_were_not_recorded_raise_no_alarm(db):
    cluster = contested(cohorts=("left", "right"))
    assert verification(conclude(cluster, db, "InCohortReclamation")) == ("unverifiable", "cohorts-not-recorded")


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        (None, ("reproduced", None)),
        ("PriorityBoost=true", ("reproduced", None)),
        ("", ("contradicted", None)),
        ("GateOfTomorrow=true", ("unverifiable", "unmodelled-gate")),
    ],
)
def test_a_boost_raises_an_alarm_only_if_its_gate_is_known_to_be_off(db, gates, expected):
    cluster = contested()
    cluster.workload("llama")["metadata"]["annotations"] = {"kueue.x-k8s.io/priority-boost": "-100"}
    cluster.workload("llama")["spec"]["priority"] = 50
    cluster.write(cluster.workload("llama"))
    cluster.wait(60)
    assert verification(conclude(cluster, db, "InCohortReclamation", feature_gates=gates)) == expected


def test_never_is_not_said_against_kueues_word_when_a_cohort_may_be_missing(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.submit("llama", "team-a", gpus=6)
    pending = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["pending"]
    assert (pending["cause"], pending["assumes"]) == ("too-large", "no-cohort-objects")
    cluster.set(
        "llama", "QuotaReserved", False, "Pending", f"insufficient unused quota for {GPU} in flavor h100, 1 more needed"
    )
    cluster.write(cluster.workload("llama"))
    pending = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["pending"]
    assert (pending["cause"], pending["source"]) == ("insufficient-quota", "reported")


def test_a_message_from_another_queue_does_not_open_a_strangers(db):
    cluster = reclaimed()
    cluster.objects["team-b"]["spec"]["namespaceSelector"] = {"matchLabels": {"team": "b"}}
    cluster.write(cluster.objects["team-b"])
    cluster.add(manifest("LocalQueue", "probe", "team-a", clusterQueue="team-b"))
    cluster.submit("spy", "team-a")
    cluster.set("spy", "QuotaReserved", False, "Pending", "couldn't assign flavors to pod set main")
    cluster.workload("spy")["spec"]["queueName"] = "probe"
    cluster.write(cluster.workload("spy"))
    pending = ask(cluster.ingest(db), "why", "spy", "-n", "team-a")["pending"]
    assert (pending["quota"], pending["position"]) == ([], None)


def test_ones_own_file_with_its_last_line_cut_still_answers():
    text = run("why", "llama", "-f", "-", stdin="\n".join(reclaimed().lines)[:-20]).stdout
    assert "It was preempted at" in " ".join(text.split())
    assert "Part of the input could not be read" in text
