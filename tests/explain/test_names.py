"""A job is found by any name that its owner knows, and a Job with no Workload is explained."""

import json

import pytest
import yaml
from queuewhy.explain.references import namespace_in
from support.cluster import API
from support.commands import ask, read, run
from support.jobs import QUEUE_LABEL, add_job, add_pod, one_team, submit_group
from support.recordings import fault_file, unpacked


def with_class(name):
    return {QUEUE_LABEL: "main", "kueue.x-k8s.io/priority-class": name}


def from_file(situation, file, *words):
    return json.loads(run("why", *words, "-f", fault_file(situation, file), "-o", "json").stdout)


@pytest.fixture(scope="module")
def many_kinds(tmp_path_factory):
    cluster = one_team()
    cluster.team("team-b")
    cluster.submit("llama", "team-a")
    add_job(cluster, "llama")
    add_pod(cluster, "oddly-named", owner=("Job", "llama"))
    cluster.submit("sweep", "team-a", kind="JobSet")
    add_job(cluster, "sweep-workers-0", owner=("JobSet", "sweep"))
    add_pod(cluster, "sweep-pod", owner=("Job", "sweep-workers-0"))
    cluster.submit("torch", "team-a", kind="PyTorchJob")
    cluster.submit("web-7d9f8c6b5-x2x4z", "team-a", kind="Pod")
    cluster.submit("nightly-29538720", "team-a")
    submit_group(cluster, "ring", ("Pod", "ring-left"), ("Pod", "ring-right"))
    submit_group(cluster, "store-group", ("StatefulSet", "store"))
    submit_group(cluster, "statefulset-cache-1a2b3", ("Pod", "cache-0"))
    cluster.submit("secret", "team-b")
    add_pod(cluster, "secret-pod", namespace="team-b", owner=("Job", "secret"))
    add_job(cluster, "secret-job", namespace="team-b")
    cluster.submit("hidden-7d9f8c6b5-x2x4z", "team-b", kind="Pod")
    return cluster.ingest(tmp_path_factory.mktemp("names") / "queuewhy.db")


@pytest.mark.parametrize(
    ("workload", "names"),
    [
        ("wl-llama", "LLaMA Job/Llama jobs.batch/llama team-a/llama team-a/job/llama oddly-named po/oddly-named"),
        ("wl-sweep", "sweep-workers-0 job/sweep-workers-0 sweep-pod"),
        ("wl-web-7d9f8c6b5-x2x4z", "web deploy/web deployments.apps/web rs/web-7d9f8c6b5 pod/web-7d9f8c6b5-x2x4z"),
        ("wl-nightly-29538720", "nightly cronjob/nightly"),
        ("ring", "ring ring-left pod/ring-right"),
        ("store-group", "store sts/store statefulset/store"),
        ("statefulset-cache-1a2b3", "cache sts/cache cache-0"),
    ],
)
def test_each_name_finds_the_workload(many_kinds, workload, names):
    for name in names.split():
        answer = ask(many_kinds, "why", name, "-n", "team-a")
        assert (answer["workload"]["name"], answer["notes"]) == (workload, []), name


@pytest.mark.parametrize(
    ("pod", "job"),
    [
        ("llama-x2x4z", "llama"),
        ("llama-3-x2x4z", "llama"),
        ("sweep-workers-0-1-bq7zt", "sweep"),
        ("torch-worker-1", "torch"),
        ("store-2", "store"),
    ],
)
def test_a_pod_that_was_not_recorded_is_placed_by_its_name_with_a_note(many_kinds, pod, job):
    answer = ask(many_kinds, "why", pod, "-n", "team-a")
    assert (answer["workload"]["job"], [note["code"] for note in answer["notes"]]) == (job, ["pod-by-name"])


@pytest.mark.parametrize(
    "name", ["llama-2", "llama-large", "job/llama-x2x4z", "deployment/llama", "job/web", "team-b/llama", "/", "a/b/c/d"]
)
def test_a_name_that_is_only_similar_finds_nothing(many_kinds, name):
    assert "No job or Workload named" in run("why", name, "-n", "team-a", "--db", many_kinds, code=1).stderr


@pytest.mark.parametrize(
    "name",
    ["secret-pod", "secret-pod-uid", "secret-job", "secret-x2x4z", "hidden", "team-b/secret", "team-b/job/secret"],
)
def test_another_namespace_looks_as_if_it_were_not_there(many_kinds, db, name):
    assert ask(many_kinds, "why", name, "--admin")["workload"]["namespace"] == "team-b"
    said = [
        run("why", name, "-n", "team-a", "--db", path, code=1).stderr for path in (many_kinds, one_team().ingest(db))
    ]
    assert said[0] == said[1]


def test_a_name_with_its_namespace_needs_no_flag(many_kinds):
    answer = ask(many_kinds, "why", "team-a/llama")
    assert (answer["viewer"], answer["namespace"]) == ("tenant", "team-a")
    run("why", "job/llama", "--db", many_kinds, code=2)


@pytest.mark.parametrize("name", ["llama", "job/x", "Jobs/x", "sts/x", "trainjob/x", "widgets.example.org/x", "/x"])
def test_a_kind_is_not_taken_for_a_namespace(name):
    assert namespace_in(name) is None


@pytest.mark.parametrize("name", ["leaderworkerset/summarizer", "lws/summarizer", "summarizer", "summarizer-0-1"])
def test_a_leader_worker_set_is_found_by_its_own_name(name):
    answer = from_file("lws-by-name", "dump", name, "-n", "chat-serving")
    assert (answer["workload"]["name"], answer["state"]) == ("leaderworkerset-summarizer-0-a0f14", "pending")


@pytest.mark.parametrize(
    ("job", "reason", "outlook", "words"),
    [
        ({}, "no-queue-label", "never", "has no label kueue.x-k8s.io/queue-name"),
        (
            {"labels": with_class("hihg")},
            "unknown-priority-class",
            "never",
            "hihg, which does not",
        ),
        (
            {"labels": with_class(""), "pod_class": "gold"},
            "unknown-pod-priority-class",
            "unknown",
            "if that",
        ),
        (
            {"labels": with_class("high"), "pod_class": "gold"},
            "unknown",
            "unknown",
            "not show why",
        ),
        ({"owner": ("RayJob", "tune")}, "has-owner", "unknown", "belongs to rayjob/tune"),
        ({"owner": ("CronJob", "nightly")}, "no-queue-label", "never", "Kueue will not start it"),
    ],
)
def test_a_job_with_no_workload_is_explained(db, job, reason, outlook, words):
    cluster = one_team()
    cluster.add({"apiVersion": API, "kind": "WorkloadPriorityClass", "metadata": {"name": "high"}, "value": 9})
    add_job(cluster, "llama", **job)
    cluster.ingest(db)
    for view in (["-n", "team-a"], ["--admin"]):
        answer = ask(db, "why", "llama", *view)
        assert (answer["state"], answer["unqueued"]["reason"]) == ("pending", reason)
        assert (answer["pending"]["cause"], answer["pending"]["outlook"]) == ("no-workload", outlook)
        assert words in read(db, "why", "llama", *view)
    assert words in read(db, "why", "llama", "-n", "team-a", "-o", "html")


def test_a_job_that_kueue_does_not_hold_is_not_said_to_wait(db):
    cluster = one_team()
    add_job(cluster, "llama", suspend=False)
    answer = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert (answer["state"], answer["pending"]) == ("unknown", None)
    assert "suspended" not in answer["summary"]


def test_a_pod_of_an_incomplete_group_is_explained(db):
    cluster = one_team()
    add_pod(cluster, "left", gated=True, labels={QUEUE_LABEL: "main", "kueue.x-k8s.io/pod-group-name": "ring"})
    assert "its group ring has no recorded Workload" in read(cluster.ingest(db), "why", "left", "-n", "team-a")


def test_a_new_job_goes_before_the_workload_of_an_earlier_one(db):
    cluster = one_team()
    cluster.run("llama", "team-a")
    cluster.delete("llama")
    cluster.wait(60)
    job = add_job(cluster, "llama")
    cluster.lines.pop()
    job["metadata"]["uid"] = "second-llama"
    cluster.write(job, "ADDED")
    assert ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["workload"]["uid"] == "second-llama"


def test_the_jobs_of_a_former_namespace_are_not_the_new_ones(db):
    cluster = one_team()
    add_job(cluster, "llama")
    cluster.wait(60)
    cluster.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team-a"}})
    run("why", "llama", "-n", "team-a", "--db", cluster.ingest(db), code=1)
    assert ask(db, "why", "llama", "--admin")["unqueued"]


@pytest.mark.parametrize("words", [["decoder-small", "-n", "tpu-pretrain"], ["jobset/decoder-small", "--admin"], []])
def test_pending_events_alone_explain_a_wait(words):
    answer = from_file("pending-events-only", "events", *words)
    pending = answer["pending"]
    assert (answer["state"], pending["cause"], pending["outlook"]) == ("pending", "resource-not-covered", "never")
    assert (pending["names"], pending["source"]) == (["cpu", "memory"], "reported")


@pytest.mark.parametrize(("namespace", "state"), [("tpu-pretrain", "unknown"), ("stranger", "pending")])
def test_a_later_event_of_its_own_namespace_ends_the_wait(namespace, state):
    events = yaml.safe_load(unpacked(fault_file("pending-events-only", "events")))
    last = events["items"][-1]
    metadata = last["metadata"] | {"uid": "later", "resourceVersion": "50000", "namespace": namespace}
    subject = last["involvedObject"] | {"namespace": namespace}
    events["items"].append(last | {"reason": "Admitted", "metadata": metadata, "involvedObject": subject})
    said = run("why", "decoder-small", "-n", "tpu-pretrain", "-f", "-", "-o", "json", stdin=json.dumps(events))
    assert json.loads(said.stdout)["state"] == state
