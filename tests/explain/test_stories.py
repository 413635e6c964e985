"""An answer is about the job, however many Workloads it has had, and says where that job stands."""

import json

import pytest
from queuewhy.explain import connect
from queuewhy.projector import ingest
from support.cluster import HOUR, Cluster, at
from support.commands import ask, read, run
from support.jobs import add_pod, one_team, submit_group, submit_with
from support.recordings import fault_file

FIRST, SECOND, THIRD = (f"web-7d9f8c6b5-{ending}" for ending in ("x2x4z", "bq7zt", "m5kkp"))


def from_file(situation, *words):
    """The answer as JSON, and as text on one line."""
    words = "why", *words, "-f", fault_file(situation, "dump")
    return json.loads(run(*words, "-o", "json").stdout), " ".join(run(*words).stdout.split())


def preempt_pod(cluster, pod, preemptor):
    """The pod exits with 0 when it is told to stop, so its Workload reports success."""
    cluster.wait(HOUR)
    cluster.submit(preemptor, "team-a", priority=9)
    cluster.preempt(pod, preemptor, "InClusterQueue")
    cluster.release(pod)
    cluster.finish(pod)
    cluster.admit(preemptor)


def deployment_preempted_twice():
    cluster = one_team()
    cluster.run(FIRST, "team-a", kind="Pod")
    preempt_pod(cluster, FIRST, "rush")
    cluster.finish("rush")
    cluster.run(SECOND, "team-a", kind="Pod")
    preempt_pod(cluster, SECOND, "rush-again")
    cluster.submit(THIRD, "team-a", kind="Pod")
    return cluster


def test_the_pods_of_a_deployment_are_one_story(db):
    answer = ask(deployment_preempted_twice().ingest(db), "why", "web", "-n", "team-a")
    assert [eviction["workload"]["job"] for eviction in answer["evictions"]] == [FIRST, SECOND]
    assert (answer["workload"]["job"], answer["pending"]["cause"]) == (THIRD, "insufficient-quota")
    text = read(db, "why", "web", "-n", "team-a")
    assert "afterwards Kueue deleted that pod, and it is for the Deployment web to make another" in text
    assert text.startswith(f"{THIRD} is waiting")
    assert "The Deployment web was preempted twice" in text


def test_one_pod_has_its_own_evictions_and_points_to_the_rest(db):
    answer = ask(deployment_preempted_twice().ingest(db), "why", THIRD, "-n", "team-a")
    assert answer["evictions"] == []
    assert answer["summary"].endswith("Other pods of the Deployment web were evicted twice.")
    assert (answer["partOf"]["isInferred"], answer["partOf"]["waiting"]) == (True, 1)


def test_a_deployment_of_that_name_elsewhere_changes_no_byte(db, tmp_path):
    alone, crowded = deployment_preempted_twice(), deployment_preempted_twice()
    crowded.team("team-b", cohort=None)
    crowded.run("web-7d9f8c6b5-zzzzz", "team-b", kind="Pod")
    crowded.evict("web-7d9f8c6b5-zzzzz", "PodsReadyTimeout")
    databases = alone.ingest(db), crowded.ingest(tmp_path / "crowded.db")
    for name in ("web", THIRD):
        assert ask(databases[0], "why", name, "-n", "team-a") == ask(databases[1], "why", name, "-n", "team-a")


@pytest.mark.parametrize(("owner", "deployment"), [(("ReplicaSet", "api-5c4b8d7f9"), "api"), (None, None)])
def test_a_recorded_pods_owner_goes_before_its_name(db, owner, deployment):
    cluster = one_team()
    add_pod(cluster, FIRST, owner=owner)
    cluster.run(FIRST, "team-a", kind="Pod")
    part_of = ask(cluster.ingest(db), "why", FIRST, "-n", "team-a")["partOf"]
    assert (part_of and part_of["name"]) == deployment


def test_a_preempted_plain_pod_did_not_finish(db):
    cluster = one_team()
    cluster.run("notebook", "team-a", kind="Pod")
    preempt_pod(cluster, "notebook", "rush")
    answer = ask(cluster.ingest(db), "why", "notebook", "-n", "team-a")
    assert (answer["state"], answer["finishedAs"], answer["podDeleted"]) == ("deleted", None, True)
    text = read(db, "why", "notebook", "-n", "team-a")
    assert "it did not finish, and it has to be created again" in text
    assert "succeeded" not in text.lower()


def test_the_workload_of_a_deleted_pod_is_not_said_to_wait(db):
    cluster = one_team()
    cluster.run("notebook", "team-a", kind="Pod")
    cluster.evict("notebook", "PodsReadyTimeout")
    cluster.release("notebook")
    answer = ask(cluster.ingest(db), "why", "notebook", "-n", "team-a")
    assert (answer["state"], answer["pending"]) == ("deleted", None)


def test_of_a_leader_worker_sets_groups_the_one_that_waits_is_explained(db):
    cluster = one_team(gpus=8)
    for group in ("chat-0", "chat-1", "chat-2"):
        submit_group(cluster, group, ("LeaderWorkerSet", "chat"))
    cluster.admit("chat-0")
    cluster.admit("chat-2")
    answer = ask(cluster.ingest(db), "why", "lws/chat", "-n", "team-a")
    assert (answer["workload"]["name"], answer["partOf"]["running"], answer["partOf"]["waiting"]) == ("chat-1", 2, 1)


def test_an_elastic_job_runs_while_its_scale_up_waits():
    answer, text = from_file("elastic-scale-up", "frame-workers", "-n", "render-farm")
    assert (answer["state"], answer["pending"]["cause"], answer["namesakes"]) == ("running", "insufficient-quota", [])
    assert [shortfall["amount"] for shortfall in answer["pending"]["shortfalls"]] == ["1"]
    assert [blocker["workload"]["job"] for blocker in answer["pending"]["blockers"]] == ["thumbnailer"]
    assert text.startswith("frame-workers is running with 5 pods (5 CPUs), and asks to grow to 7 pods (7 CPUs).")


@pytest.fixture(scope="module")
def newer_features(tmp_path_factory):
    db = tmp_path_factory.mktemp("stories") / "queuewhy.db"
    watch, config = (fault_file("newer-kueue-features", name) for name in ("watch", "config"))
    ingest(db, watch, scheduler_config=config, scheduler_version="v0.19.2")
    return db


@pytest.mark.parametrize("name", ["victim", "workload/job-victim-fc22e"])
def test_under_concurrent_admission_the_job_has_its_variants_story(newer_features, name):
    answer = ask(newer_features, "why", name, "-n", "conc")
    assert (answer["state"], answer["pending"]["cause"]) == ("pending", "insufficient-quota")
    assert [variant["flavors"] for variant in answer["variants"]] == [["a"], ["b"]]
    assert [eviction["preemptionReason"] for eviction in answer["evictions"]] == ["InClusterQueue"]
    assert answer["namesakes"] == []


def test_a_report_lists_a_job_once_however_many_variants_it_has(newer_features):
    with connect(newer_features) as records:
        jobs = [job.workload.job for job in records.tenant("conc").report().jobs]
    assert sorted(jobs) == ["victim", "winner"]


def test_a_variant_learns_its_job_from_a_parent_that_is_recorded_later(db):
    cluster = one_team()
    parent = submit_with(cluster, "llama", labels={"kueue.x-k8s.io/concurrent-admission-parent": "true"})
    cluster.lines.pop()
    owner = {"kind": "Workload", "name": "wl-llama", "uid": parent["metadata"]["uid"], "controller": True}
    submit_with(cluster, "variant", ownerReferences=[owner])
    assert ask(cluster.ingest(db), "why", "wl-variant", "-n", "team-a")["workload"]["job"] == "wl-llama"
    cluster.write(parent)
    assert ask(cluster.ingest(db), "why", "wl-variant", "-n", "team-a")["workload"]["job"] == "llama"


def test_an_orphan_is_not_running():
    answer, text = from_file("orphan-workload", "box-annotator", "-n", "labeling")
    assert (answer["state"], answer["leftover"]["kind"]) == ("reserved", "orphan")
    assert "holds 1 GPU (standard) in gpu-cq, but has no owner" in text
    assert "kubectl delete workload job-box-annotator-fb058 -n labeling" in text


def test_a_workload_stuck_on_a_finalizer_is_not_running():
    answer, text = from_file("deleted-workloads-hold-quota", "cron-tick-1", "-n", "site-crons")
    assert answer["state"] == "deleted"
    assert "is stuck on the finalizer kueue.x-k8s.io/resource-in-use, and still holds 1 CPU" in text
    assert "ask an administrator to remove the finalizer" in text


def test_a_deletion_that_has_just_begun_is_not_stuck(db):
    cluster = one_team()
    cluster.run("llama", "team-a")
    cluster.workload("llama")["metadata"] |= {"deletionTimestamp": at(0), "finalizers": ["example.org/keep"]}
    cluster.write(cluster.workload("llama"))
    assert "stuck" not in read(cluster.ingest(db), "why", "llama", "-n", "team-a")


@pytest.mark.parametrize(
    "status",
    [
        {"clusterName": "east"},
        {"admissionChecks": [{"name": "fleet", "state": "Ready", "message": 'The workload got reservation on "east"'}]},
    ],
)
def test_a_job_on_a_worker_cluster_is_not_called_safe(db, status):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.submit("llama", "team-a")
    cluster.workload("llama")["status"] |= status
    cluster.admit("llama")
    text = read(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert text.startswith("llama is running in the queue team-a, on the worker cluster east.")
    assert "may preempt it there" in text
    assert "no rule lets" not in text


def gave_up():
    """After two hours behind a job of team-b, `llama` is deleted. Then the quota becomes free."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b")
    cluster.run("secret", "team-b", gpus=6, priority=77123)
    cluster.submit("llama", "team-a")
    cluster.wait(2 * HOUR)
    cluster.workload("llama")["metadata"]["deletionTimestamp"] = at(cluster.now)
    cluster.delete("llama")
    cluster.wait(60)
    cluster.finish("secret")
    return cluster


def test_the_wait_of_a_job_that_never_ran_is_explained_as_it_was(db):
    answer = ask(gave_up().ingest(db), "why", "llama", "-n", "team-a")
    wait = answer["lastWait"]
    assert (answer["pending"], wait["since"], wait["until"]) == (None, at(0), at(2 * HOUR))
    assert (wait["pending"]["cause"], wait["pending"]["shortfalls"][0]["amount"]) == ("insufficient-quota", "2")
    assert answer["summary"] == "llama was deleted. It never ran: it waited for 2h."


def test_a_past_wait_names_a_stranger_only_to_an_administrator(db):
    gave_up().ingest(db)
    for output in ("text", "json", "html"):
        tenants = read(db, "why", "llama", "-n", "team-a", "-o", output)
        assert not any(word in tenants for word in ("secret", "team-b", "77123"))
    assert "secret" in read(db, "why", "llama", "--admin")


def test_a_job_that_ran_has_no_last_wait(db):
    assert ask(gave_up().ingest(db), "why", "secret", "-n", "team-b")["lastWait"] is None


def test_a_job_that_a_check_rejected_has_no_pods_to_stop():
    _, text = from_file("check-rejected-never-ran", "catalog-embed", "-n", "embeddings")
    assert "afterwards no pod had started, and it no longer counts against the quota" in text


def test_a_dump_gives_kueues_last_word_on_a_job_that_never_ran():
    cluster = one_team()
    cluster.submit("llama", "team-a")
    message = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor h100, 3 more needed"
    cluster.set("llama", "QuotaReserved", False, "Pending", message)
    cluster.wait(HOUR)
    cluster.finish("llama", "Failed")
    wait = json.loads(run("why", "-f", "-", "-o", "json", stdin=cluster.dump()).stdout)["lastWait"]
    assert (wait["until"], wait["pending"]["source"]) == (at(HOUR), "reported")
    assert [(short["resource"], short["amount"]) for short in wait["pending"]["shortfalls"]] == [("cpu", "3")]


def test_a_parent_without_its_variants_says_so(db):
    cluster = one_team()
    submit_with(cluster, "llama", labels={"kueue.x-k8s.io/concurrent-admission-parent": "true"})
    assert "none of them was recorded" in read(cluster.ingest(db), "why", "llama", "-n", "team-a")
