"""`why --at` gives what a database would give whose recording had ended at that time."""

import json
from contextlib import closing

import pytest
from queuewhy.events.database import open_for_reading
from queuewhy.events.log import EventLog
from queuewhy.events.times import to_datetime
from queuewhy.explain import Records, connect
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import ask, read, run
from support.recordings import new, until, volcano, with_pods

RECORDINGS = [
    *map(new, ("in-clusterqueue", "quota-changed-midway")),
    *map(with_pods, ("node-drained", "node-deleted")),
    volcano("04"),
]


def moments(db):
    """In the second of the first stop, just before it, and between it and the end."""
    query = """
        SELECT min(time), (SELECT max(last_time) FROM model_streams)
        FROM (SELECT time FROM model_evictions UNION SELECT time FROM model_disruptions)"""
    with closing(open_for_reading(db)) as database:
        stop, end = database.conn.execute(query).fetchone()
    stop = stop or end - 4
    return stop - 1, stop, (stop + end) // 2


@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_the_answer_is_that_of_the_recording_cut_at_that_time(recording, recorded, tmp_path):
    unlike_the_present = 0
    for time in set(moments(recorded(recording))):
        recording.ingest(cut := tmp_path / f"{time}.db", until(recording.lines(), time))
        with closing(open_for_reading(cut)) as database, connect(recorded(recording)) as whole:
            then = Records(database, _now=time)
            for job in (item.workload for item in then.administrator().workloads().items):
                for viewer in (lambda records, job=job: records.tenant(job.namespace), Records.administrator):
                    answer = viewer(whole).why(job.name, at=to_datetime(time))
                    assert answer.model_dump(exclude={"at"}) == viewer(then).why(job.name).model_dump(exclude={"at"})
                unlike_the_present += answer.summary != whole.administrator().why(job.name).summary
    assert unlike_the_present


def test_a_job_ran_before_it_was_preempted(db):
    reclaimed().ingest(db)
    before, after = (ask(db, "why", "llama", "-n", "team-a", "--at", at(hours * HOUR)) for hours in (29, 30))
    assert (before["state"], before["evictions"], before["asOf"]) == ("running", [], at(29 * HOUR))
    assert (after["state"], len(after["evictions"])) == ("pending", 1)
    from_file = run("why", "llama", "-f", db.with_suffix(".jsonl"), "--at", at(29 * HOUR), "-o", "json")
    assert json.loads(from_file.stdout) == before


def test_a_forecast_knows_nothing_of_later_run_times(db, tmp_path):
    """Jobs took 10 minutes until then, and the one in the way turned out to take 10 hours."""
    cluster = Cluster()
    cluster.team("team-a", cohort=None)
    for job in map(str, range(30)):
        cluster.run(job, "team-a")
        cluster.wait(600)
        cluster.finish(job)
    cluster.run("llama", "team-a")
    cluster.wait(60)
    cluster.submit("bert", "team-a")
    then, cut = at(cluster.now), cluster.ingest(tmp_path / "cut.db")
    cluster.wait(10 * HOUR)
    cluster.finish("llama")
    cluster.admit("bert")
    forecast = ask(cluster.ingest(db), "why", "bert", "-n", "team-a", "--at", then)["pending"]["forecast"]
    assert forecast == ask(cut, "why", "bert", "-n", "team-a")["pending"]["forecast"]
    assert then < forecast["start"] < at(30 * 600 + HOUR)


def test_a_pruned_time_is_refused(db, tmp_path):
    cluster = reclaimed()
    cluster.finish("owner")
    cluster.run("bert", "team-b")
    cluster.finish("bert")
    cluster.wait(2 * HOUR)
    cluster.admit("llama")
    run("log", "prune", "--before", at(31 * HOUR), "--archive", tmp_path / "old.jsonl.gz", "--db", cluster.ingest(db))
    question = "why", "llama", "-n", "team-a", "--at"
    assert "was pruned" in run(*question, at(HOUR), "--db", db, code=1).stderr
    assert ask(db, *question, at(31 * HOUR))["state"] == "pending"


def test_a_time_with_no_answer_is_named(db):
    reclaimed().ingest(db)
    (eviction,) = ask(db, "evictions")["items"]
    for name, time, words in [
        ("owner", at(HOUR), "did not exist yet at 01:00:00 UTC on 2026-03-01. It was created at 06:00:00 UTC"),
        (eviction["id"], at(HOUR), "was not known yet at 01:00:00 UTC on 2026-03-01. It happened at 06:00:00 UTC"),
        ("llama", at(-1), "The recording begins at 00:00:00 UTC on 2026-03-01."),
        ("nothing", at(HOUR), "No job or Workload named 'nothing' was recorded"),
    ]:
        assert words in run("why", name, "--admin", "--at", time, "--db", db, code=1).stderr
    assert "'teatime' is not a time" in run("why", "llama", "--admin", "--at", "teatime", "--db", db, code=2).stderr
    late = read(db, "why", "llama", "--admin", "--at", at(40 * HOUR))
    assert "as it stood at 06:00:00 UTC on 2026-03-02, when the recording ends" in late


def test_a_strangers_later_job_is_like_one_that_does_not_exist(db):
    said = run("why", "owner", "-n", "team-a", "--at", at(HOUR), "--db", reclaimed().ingest(db), code=1).stderr
    assert said == "Error: No job or Workload named 'owner' was recorded in the namespace 'team-a'.\n"


def test_the_past_does_not_open_a_former_namespace_of_the_same_name(db):
    cluster = Cluster()
    cluster.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab"}})
    former = cluster.objects["lab"]
    cluster.team("lab")
    cluster.run("llama", "lab")
    cluster.wait(2 * HOUR)
    cluster.finish("llama")
    cluster.delete("llama")
    cluster.write(former, "DELETED")
    cluster.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "lab"}})
    question = "why", "llama", "-n", "lab", "--at", at(HOUR)
    assert "No job or Workload" in run(*question, "--db", cluster.ingest(db), code=1).stderr
    assert ask(db, *question, "--admin")["state"] == "running"


def test_workloads_that_only_a_later_list_shows_are_admitted_to_be_missing(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.submit("bert", "team-a")
    watched = cluster.lines.copy()
    cluster.run("llama", "team-a")
    cluster.wait(2 * HOUR)
    cluster.finish("llama")
    cluster.lines = [*watched, cluster.dump("Workload")]
    answer = ask(cluster.ingest(db), "why", "bert", "-n", "team-a", "--at", at(HOUR))
    assert "listed-later" in [note["code"] for note in answer["notes"]]
    assert (
        "Nothing had been recorded of llama"
        in run("why", "llama", "--admin", "--at", at(HOUR), "--db", db, code=1).stderr
    )


def test_a_deletion_without_a_time_is_admitted_to_be_perhaps_later(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.wait(2 * HOUR)
    cluster.delete("llama")
    cluster.run("bert", "team-a")
    cluster.ingest(db)
    codes = [
        [note["code"] for note in ask(db, "why", "llama", "--admin", "--at", at(hours * HOUR))["notes"]]
        for hours in (1, 2)
    ]
    assert codes == [["undated-change"], []]


def test_many_writes_without_a_time_do_not_pass_for_early_ones(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.submit("llama", "team-a")
    cluster.wait(2 * HOUR)
    cluster.admit("llama")
    for gpus in range(600):
        cluster.report("team-a", gpus)
    assert ask(cluster.ingest(db), "why", "llama", "--admin", "--at", at(HOUR))["state"] == "pending"


def test_each_cluster_is_cut_at_its_own_version(db):
    reclaimed().ingest(db, cluster="east")
    other = Cluster()
    other.version = 1000
    other.team("team-c")
    other.submit("bert", "team-c")
    other.wait(2 * HOUR)
    other.admit("bert")
    other.ingest(db, cluster="west")
    states = [
        ask(db, "why", job, "--admin", "--at", at(hours * HOUR))["state"]
        for hours in (1, 3)
        for job in ("llama", "bert")
    ]
    assert states == ["running", "pending", "running", "running"]


def test_only_the_jobs_of_that_moment_are_folded_again(db, monkeypatch):
    cluster = Cluster()
    cluster.team("team-a")
    for job in map(str, range(20)):
        cluster.run(job, "team-a")
        cluster.wait(HOUR)
        cluster.finish(job)
    cluster.ingest(db)
    read_objects, of_object = set(), EventLog.of_object

    def noting(log, cluster, uid, *more):
        read_objects.add(uid)
        return of_object(log, cluster, uid, *more)

    monkeypatch.setattr(EventLog, "of_object", noting)
    stored = db.read_bytes()
    assert ask(db, "why", "10", "-n", "team-a", "--at", at(10 * HOUR + 1))["state"] == "running"
    workloads = {uid for uid in read_objects if uid.startswith("workload")}
    assert len(workloads - {cluster.workload("10")["metadata"]["uid"]}) <= 1  # Any one shows the version of Kueue.
    assert db.read_bytes() == stored
