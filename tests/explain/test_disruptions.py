"""What stopped a job's pods from outside its scheduler: the recordings, and made-up cases that they lack."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime
from itertools import chain

import pytest
from pydantic import ValidationError
from queuewhy.explain import connect
from queuewhy.explain.measures import measures
from queuewhy.explain.render.html import as_html
from queuewhy.projector import ingest
from support.cluster import GPU, HOUR, at
from support.commands import ask, read, run
from support.jobs import add_pod, one_team
from support.pods import Kubernetes, Training
from support.recordings import VOLCANO, WITH_PODS, edited, volcano, with_pods
from support.volcano import STOCK, VolcanoCluster

DISRUPTED = [recording for recording in WITH_PODS if recording.expected["disruptions"]]
UNREACHABLE = "node.kubernetes.io/unreachable"
PREEMPTED = "Preempted by pod c7de325e-28f6-432a-8162-520edf69b919 on node n-0"


def rows(db, query):
    with closing(sqlite3.connect(db)) as connection:
        return connection.execute(query).fetchall()


def why(training, db, *words):
    return ask(training.cluster.ingest(db), "why", "llama", "-n", "team-a", *words)


def causes(answer):
    return [(item["pod"] and item["pod"]["name"], item["cause"]) for item in answer["disruptions"]]


def final_dump(recording, without=(), lines=None):
    latest = {line["object"]["metadata"]["uid"]: line for line in map(json.loads, recording.lines()[:lines])}
    items = [line["object"] for line in latest.values() if line["type"] != "DELETED"]
    items = [item for item in items if item["kind"] not in without]
    return [json.dumps({"apiVersion": "v1", "kind": "List", "items": items})]


@pytest.mark.parametrize("recording", WITH_PODS, ids=str)
def test_the_pods_that_were_hit_are_found_and_no_others(recording, recorded):
    found = rows(recorded(recording), "SELECT uid, pod, node, cause, time FROM disruptions ORDER BY pod")
    expected = sorted(recording.expected["disruptions"], key=lambda hit: hit["pod"])
    assert [row[:4] for row in found] == [
        (hit["workload_uid"], hit["pod"], hit["node"], hit["cause"]) for hit in expected
    ]
    for (*_, time), hit in zip(found, expected, strict=True):
        # A silent node shows in the API only after the grace period, which was 25 seconds.
        assert abs((datetime.fromisoformat(time) - datetime.fromisoformat(hit["time"])).total_seconds()) < 25


@pytest.mark.parametrize("recording", VOLCANO, ids=str)
def test_under_volcano_only_what_users_deleted_was_disrupted(recording, recorded):
    steps = (step["did"].split() for checkpoint in recording.expected["checkpoints"] for step in checkpoint["steps"])
    deleted = {words[-1] for words in steps if "deletes" in words}
    found = rows(recorded(recording), "SELECT namespace || '/' || job, cause FROM disruptions")
    assert set(found) <= {(job, "deleted") for job in deleted}
    assert bool(found) or recording != volcano("08")


@pytest.mark.parametrize(
    ("name", "job", "phrases"),
    [
        ("node-drained", "variant-calling-chr7", ["gpu-node-1 was drained", "backoffLimit 0", "a podFailurePolicy"]),
        ("node-drained", "denoise-reel-0114", ["started on gpu-node-2 11s later", "Its podFailurePolicy keeps"]),
        ("node-tainted", "kinase-docking", ["impending-node-termination", "spot", "1 of its 2 pods has no node"]),
        ("node-deleted", "monsoon-ensemble", ["gpu-node-3 was deleted", "stopped 1 other pod", "did not crash"]),
        ("pod-preempted-by-scheduler", "chargeback-model-retrain", ["which was 0", "PriorityClass", "has free is 6"]),
        ("pod-oom-killed", "align-cohort-b", ["ran out of memory", "memory limit of 384Gi"]),
        ("pod-crashed", "baltic-asr-finetune", ["exited with code 1", "allows 1 failure", "interrupted twice"]),
        ("kubelet-pressure-eviction", "aerial-segmentation", ["about 641Gi against a request of 256Gi"]),
        ("job-deleted-by-user", "ocean-sim-0412", ["while it ran, so it did not finish", "audit log"]),
        ("job-deadline-exceeded", "sea-ice-downscale", ["its own time limit of 15s", "not be queued again"]),
        (
            "tas-node-failure-evicted",
            "nordic-asr-pretrain",
            ["then evicted the whole job", "counted with the eviction"],
        ),
        ("admitted-but-unschedulable", "nordic-asr-finetune", ["does not run", "has free is 3", "checked only quota"]),
    ],
)
def test_the_answer_to_each_recorded_question(name, job, phrases, recorded):
    recording = with_pods(name)
    namespace = next(namespace for namespace, tenant in recording.expected["tenants"].items() if job in tenant["jobs"])
    text = read(recorded(recording), "why", job, "-n", namespace)
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert name not in ("pod-crashed", "pod-oom-killed") or "did not crash" not in text


@pytest.mark.parametrize("without", [(), ("Event",), ("Event", "Node"), ("Event", "Pod")], ids=str)
@pytest.mark.parametrize("recording", DISRUPTED, ids=str)
def test_a_later_dump_gives_the_right_cause_or_none(recording, without, db):
    recording.ingest(db, final_dump(recording, without))
    expected = {(hit["workload_uid"], hit["cause"]) for hit in recording.expected["disruptions"]}
    allowed = expected | {(uid, "unknown") for uid, _ in expected}
    if "Node" in without:  # The taint of a silent node is a taint too, and only the node tells them apart.
        allowed |= {(uid, "node-taint") for uid, cause in expected if cause == "node-lost"}
    assert set(rows(db, "SELECT uid, cause FROM disruptions")) <= allowed


def test_a_job_whose_pod_is_gone_failed_for_an_unknown_cause(db):
    recording = with_pods("node-drained")
    recording.ingest(db, final_dump(recording))
    answer = ask(db, "why", "variant-calling-chr7", "-n", "genomics-lab")
    assert causes(answer) == [(None, "unknown")]
    assert "no pod was recorded that shows why" in answer["summary"]
    assert "did not crash" not in answer["summary"]


@pytest.mark.parametrize("name", ["pod-preempted-by-scheduler", "node-tainted"])
def test_an_event_tells_of_a_pod_that_is_gone(name, db):
    recording = with_pods(name)
    recording.ingest(db, final_dump(recording))
    (hit,) = recording.expected["disruptions"]
    answer = ask(db, "why", hit["job"], "-n", hit["namespace"])
    assert causes(answer) == [(hit["pod"], hit["cause"])]
    assert (answer["disruptions"][0]["aftermath"], answer["disruptions"][0]["lost"]) == ("replacement-waiting", None)


@pytest.mark.parametrize("recording", DISRUPTED, ids=str)
def test_each_kind_may_arrive_by_itself(recording, recorded, db):
    by_kind = {}
    for line in recording.lines():
        by_kind.setdefault(json.loads(line)["object"]["kind"], []).append(line)
    last = [by_kind.pop(kind) for kind in ("Workload", "Job", "Node", "Event")]
    for lines in (list(chain.from_iterable(by_kind.values())), *last):
        recording.ingest(db, lines)
    query = "SELECT pod, cause, aftermath FROM disruptions ORDER BY pod"
    assert rows(db, query) == rows(recorded(recording), query)


CASES = {
    "exit 137 alone is a crash": (lambda job: job.exit("w-0", 137), [("w-0", "crashed")]),
    "a container that the kubelet lost track of": (
        lambda job: job.exit("w-0", 137, "ContainerStatusUnknown"),
        [("w-0", "unknown")],
    ),
    "each failure in place counts": (
        lambda job: job.exit("w-0", 1, phase="Running").wait(60).exit("w-0", 137, "OOMKilled", 1, "Running"),
        [("w-0", "crashed"), ("w-0", "out-of-memory")],
    ),
    "a sidecar is stopped when the work is done": (
        lambda job: job.status(
            "w-0",
            phase="Succeeded",
            containerStatuses=[job.ended("main", 0, "Completed")],
            initContainerStatuses=[job.ended("proxy", 143)],
        ),
        [],
    ),
    "a drained pod that exits with 0": (
        lambda job: job.target("w-0", "EvictionByEvictionAPI").delete("w-0", code=0),
        [("w-0", "node-drain")],
    ),
    "a notice that has not been acted on": (lambda job: job.target("w-0", "PreemptionByScheduler"), []),
    "a notice that was withdrawn": (
        lambda job: job.target("w-0", "PreemptionByScheduler").target("w-0", "", "False").exit("w-0", 1),
        [("w-0", "crashed")],
    ),
    "a reason that is new to us": (lambda job: job.target("w-0", "Cosmic").delete("w-0"), [("w-0", "unknown")]),
    "a node that shuts down": (
        lambda job: job.target("w-0", "TerminationByKubelet").kubelet_fails("w-0", "Terminated"),
        [("w-0", "node-lost")],
    ),
    "a pod's own deadline": (lambda job: job.kubelet_fails("w-0", "DeadlineExceeded"), [("w-0", "deadline")]),
    "a node that is silent for a while": (
        lambda job: job.condition("n-0", "Ready", "Unknown").wait(60).condition("n-0", "Ready").exit("w-0", 0),
        [],
    ),
    "a node that is deleted after its pod succeeded": (lambda job: job.exit("w-0", 0).remove("n-0"), []),
    "a deleted node, before its pod shows it": (lambda job: job.remove("n-0"), [("w-0", "node-lost")]),
    "the taint of a silent node": (
        lambda job: job.taint("n-0", UNREACHABLE).target("w-0", "DeletionByTaintManager").terminate("w-0"),
        [("w-0", "node-lost")],
    ),
    "pods that Kueue stops": (lambda job: job.workload("evict", "Preempted").delete("w-0").exit("w-1", 1), []),
    "a drain of pods that Kueue is stopping": (
        lambda job: job.workload("evict", "Preempted").terminate("w-0").target("w-0", "EvictionByEvictionAPI"),
        [],
    ),
    "a crash before Kueue stops it": (
        lambda job: job.exit("w-0", 1, phase="Running").wait(60).workload("evict", "Preempted").delete("w-0"),
        [("w-0", "crashed")],
    ),
    "one pod deleted by hand": (lambda job: job.delete("w-0"), [("w-0", "deleted")]),
    "a deletion that fails the job": (
        lambda job: job.delete("w-0").terminate("w-1").condition("llama", "Failed", reason="BackoffLimitExceeded"),
        [("w-0", "deleted")],
    ),
    "pods that are left when the job has succeeded": (
        lambda job: job.exit("w-0", 0).terminate("w-1").condition("llama", "SuccessCriteriaMet"),
        [],
    ),
    "a finished job that is deleted": (
        lambda job: job.exit("w-0", 0).exit("w-1", 0).workload("finish").remove("llama").terminate("w-0"),
        [],
    ),
    "an Event about a pod that ran on": (lambda job: job.event("w-0", "Preempted", PREEMPTED), []),
    "an Event that another namespace wrote": (
        lambda job: job.event("llama-bcdfg", "Preempted", PREEMPTED, namespace="team-b"),
        [],
    ),
    "an Event about a pod that was never seen": (
        lambda job: job.event("llama-bcdfg", "Preempted", PREEMPTED),
        [("llama-bcdfg", "scheduler-preemption")],
    ),
}
OPERATORS_CASES = {
    "it stops the others for a crash": (lambda job: job.exit("w-0", 1).delete("w-1"), [("w-0", "crashed")]),
    "it cleans up after its leading pod": (lambda job: job.exit("w-0", 0).delete("w-1"), []),
    "a deletion long after a crash": (
        lambda job: job.exit("w-0", 1).wait(600).delete("w-1"),
        [("w-0", "crashed"), ("w-1", "deleted")],
    ),
    "the job is deleted": (
        lambda job: job.workload("finish", "OwnerNotFound").delete("w-0").delete("w-1"),
        [("w-0", "deleted"), ("w-1", "deleted")],
    ),
}


@pytest.mark.parametrize(("steps", "expected"), CASES.values(), ids=CASES)
def test_the_pods_of_a_job(steps, expected, db):
    assert causes(why(steps(Training()), db)) == expected


@pytest.mark.parametrize(("steps", "expected"), OPERATORS_CASES.values(), ids=OPERATORS_CASES)
def test_the_pods_of_an_operator(steps, expected, db):
    assert causes(why(steps(Training("PyTorchJob")), db)) == expected


def test_a_plain_pod_that_is_deleted_did_not_finish_even_if_it_exits_with_0(db):
    cluster = one_team()
    add_pod(cluster, "llama")["spec"]["nodeName"] = "n-0"
    cluster.run("llama", "team-a", gpus=1, kind="Pod")
    job = Kubernetes(cluster).status("llama", phase="Running").wait(60).delete("llama", code=0)
    cluster.finish("llama")
    assert "was deleted at 00:01:00 UTC on 2026-03-01 while it ran" in why(job, db)["summary"]


def test_a_job_that_reaches_its_deadline_while_a_new_pod_waits_did_not_fail_for_the_drain(db):
    job = Training().exit("w-1", 0).target("w-0", "EvictionByEvictionAPI").delete("w-0").create("w-2").wait(600)
    answer = why(job.terminate("w-2").condition("llama", "Failed", reason="DeadlineExceeded"), db)
    stops = [(item["cause"], item["aftermath"]) for item in answer["disruptions"]]
    assert stops == [("node-drain", "job-ended"), ("deadline", "job-failed")]


def test_the_cost_includes_the_pods_that_were_stopped_as_a_result(db):
    job = Training().exit("w-0", 1).condition("llama", "Failed", reason="BackoffLimitExceeded").delete("w-1")
    (crash,) = why(job, db)["disruptions"]
    assert (crash["aftermath"], crash["takenAlong"]) == ("job-failed", 1)
    assert crash["lost"] == [{"resource": GPU, "hours": 2}]
    (crash,) = why(job, db, "--checkpoint-interval", "15m")["disruptions"]
    assert crash["lost"] == [{"resource": GPU, "hours": 0.5}]


def test_a_pod_over_its_own_storage_limit_is_not_blamed_on_its_node(db):
    message = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "
    answer = why(Training().kubelet_fails("w-0", "Evicted", message), db)
    assert "its own limit on local storage" in answer["summary"]
    assert answer["disruptions"][0]["advice"] == ["raise-storage-limit"]


def test_a_pod_that_was_gone_after_a_gap_has_an_unknown_cause(db, tmp_path):
    job = Training()
    job.cluster.ingest(db)
    (dump := tmp_path / "dump.json").write_text(job.remove("w-0").wait(60).start("w-2", "n-0").cluster.dump())
    ingest(db, dump)
    assert causes(ask(db, "why", "llama", "-n", "team-a")) == [("w-0", "unknown")]


def test_a_job_that_is_gone_did_not_finish_although_kueue_wrote_finished(db):
    answer = why(Training("PyTorchJob").workload("finish", "OwnerNotFound"), db)
    assert (answer["state"], answer["finishedAs"]) == ("deleted", None)
    assert "was deleted while it ran, so it did not finish" in answer["summary"]


def test_a_job_that_was_deleted_as_it_completed_did_finish(db):
    job = Training().exit("w-0", 0).exit("w-1", 0).condition("llama", "Complete").remove("llama")
    assert "succeeded, and has since been deleted" in why(job.workload("finish", "OwnerNotFound"), db)["summary"]


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_preempted_job_is_told_that_it_did_not_crash_only_if_it_did_not(has_crashed, db):
    job = Training().exit("w-0", 1, phase="Running") if has_crashed else Training()
    summary = why(job.wait(60).workload("evict", "Preempted"), db)["summary"]
    assert "another job" in summary
    assert ("It did not crash." in summary) != has_crashed


def test_a_pod_on_a_silent_node_is_not_known_to_run(db):
    answer = why(Training().condition("n-0", "Ready", "Unknown"), db)
    assert "It has pods on n-0, which is not ready" in answer["notes"][0]["message"]


@pytest.mark.parametrize(
    ("gpus", "said", "phrases"),
    [
        (8, "2 Insufficient nvidia.com/gpu. preemption: 0/2 nodes are available: 2 x.", ["has free is 7"]),
        (9, "2 Insufficient nvidia.com/gpu.", ["no node that it may use is that large"]),
        (1, "2 node(s) had untolerated taint {example.com/lab: a.b}.", ["each node has the taint example.com/lab=a.b"]),
        (
            1,
            "1 node(s) were unschedulable, 1 node(s) didn't match Pod's node affinity/selector.",
            ["cordoned", "selector"],
        ),
    ],
)
def test_what_keeps_a_pod_off_the_nodes(gpus, said, phrases, db):
    job = Training().create("w-2", gpus)
    job.condition("w-2", "PodScheduled", "False", "Unschedulable", f"0/2 nodes are available: {said}")
    text = read(job.cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert [phrase for phrase in ["1 of its 3 pods has no node", *phrases] if phrase not in text] == []


def test_an_admitted_job_with_no_pod_on_a_node_is_not_running(recorded):
    answer = ask(recorded(with_pods("admitted-but-unschedulable")), "why", "nordic-asr-finetune", "--admin")
    assert (answer["state"], answer["disruptions"]) == ("admitted", [])


def test_only_the_administrator_learns_whose_pod_displaced_it(recorded):
    with connect(recorded(with_pods("pod-preempted-by-scheduler"))) as records:
        tenant = records.tenant("fraud-detection").why("chargeback-model-retrain")
        admin = records.administrator().why("chargeback-model-retrain")
    displacer = admin.disruptions[0].displaced_by
    assert (displacer.namespace, displacer.priority) == ("checkout-serving", 987431)
    with pytest.raises(ValidationError):
        type(tenant)(**dict(tenant, disruptions=admin.disruptions))


def audit_entry(verb, target, user="alice@example.org", code=200, time=HOUR, uri=""):
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "level": "Metadata",
        "auditID": f"{user}-{code}-{time}",
        "stage": "ResponseComplete",
        "requestURI": uri,
        "verb": verb,
        "user": {"username": user},
        "objectRef": target,
        "responseStatus": {"code": code},
        "stageTimestamp": at(time),
    }


@pytest.mark.parametrize(
    ("steps", "verb", "target"),
    [
        (
            lambda job: job.target("w-0", "EvictionByEvictionAPI").delete("w-0"),
            "create",
            {"resource": "pods", "subresource": "eviction", "namespace": "team-a", "name": "w-0"},
        ),
        (
            lambda job: job.remove("llama").delete("w-0"),
            "delete",
            {"resource": "jobs", "apiGroup": "batch", "namespace": "team-a", "name": "llama"},
        ),
        (lambda job: job.create("w-2").remove("n-0"), "delete", {"resource": "nodes", "name": "n-0"}),
    ],
    ids=["drain", "job", "node"],
)
def test_only_the_administrator_learns_from_an_audit_log_who_did_it(steps, verb, target, db, tmp_path):
    entries = [
        audit_entry(verb, target, "refused", code=403),
        audit_entry(verb, target, "rehearsing", uri="/path?dryRun=All"),
        audit_entry(verb, target, "of-an-earlier-namesake", time=0),
        audit_entry(verb, target, time=HOUR - 1),
    ]
    (log := tmp_path / "audit.log").write_text("\n".join(map(json.dumps, entries)))
    job = steps(Training())
    before = why(job, db)
    assert (ingest(db, log).problems, ingest(db, log).appended) == ([], 0)
    assert why(job, db) == before
    assert [item["removedBy"] for item in why(job, db, "--admin")["disruptions"]] == ["alice@example.org"]
    assert " by alice@example.org" in read(db, "why", "llama", "--admin")


def test_a_volcano_job_is_told_of_a_drain(db):
    cluster = VolcanoCluster()
    cluster.queue("research")
    cluster.running("folding", "research", cores=4)
    job = Kubernetes(cluster)
    job.status("folding-0", phase="Running", startTime=at(0)).wait(HOUR)
    job.target("folding-0", "EvictionByEvictionAPI").delete("folding-0")
    cluster.pod("folding-1", "folding", cores=4, bound=False)
    answer = ask(cluster.record(db, STOCK), "why", "folding", "-n", "lab")
    assert (causes(answer), answer["evictions"]) == ([("folding-0", "node-drain")], [])
    assert answer["disruptions"][0]["lost"] == [{"resource": "cpu", "hours": 4}]
    assert "Volcano did not preempt it" in answer["summary"]
    assert answer["summary"].startswith("folding is waiting")


def test_a_later_namespace_of_the_same_name_learns_of_no_disruption(db):
    recording = with_pods("node-drained")

    def make_younger(obj):
        if obj["kind"] == "Namespace":
            obj["metadata"]["creationTimestamp"] = "2027-01-01T00:00:00Z"

    recording.ingest(db, edited(recording.lines(), make_younger))
    with connect(db) as records:
        assert records.tenant("genomics-lab").report().disruptions.total.count == 0
        assert records.administrator().report().disruptions.total.count == 2


def test_stats_reports_metrics_and_sql_agree_on_where_the_hours_went(db):
    """A drain takes two pods after an hour. Two hours later Kueue evicts the job, which holds 2 GPUs."""
    job = Training()
    for pod in ("w-0", "w-1"):
        job.target(pod, "EvictionByEvictionAPI").terminate(pod)
    job.start("w-2", "n-0").start("w-3", "n-1").wait(2 * HOUR).workload("evict", "Preempted")
    stats = ask(job.cluster.ingest(db), "stats")
    assert [(row["reason"], row["count"]) for row in stats["rows"]] == [("Preempted", 1)]
    (drain,) = stats["disruptions"]
    assert (drain["reason"], drain["count"], drain["lost"][0]["hours"]) == ("node-drain", 1, 2)
    assert (stats["total"]["lost"][0]["hours"], stats["lost"][0]["hours"]) == (6, 8)
    assert ask(db, "stats", "--queue", "another")["disruptions"] == []
    assert "node-drain,1,1,0,2.0" in run("stats", "--db", db, "-o", "csv", "--disruptions").stdout
    assert rows(db, "SELECT queue, cause, resource, hours FROM disruption_hours") == [("team-a", "node-drain", GPU, 2)]
    with connect(db) as records:
        values = {measure.name: measure.values for measure in measures(records)}
        pages = as_html(records.administrator().report()), as_html(records.tenant("team-a").report())
    assert values["disruptions_total"] == {("node-drain", "team-a"): 1}
    assert values["disrupted_resource_seconds_total"] == {("node-drain", "team-a", GPU): 2 * HOUR}
    assert "the node was drained" in pages[0] and "that makes 8 GPU-hours" in pages[0]
    assert "as in a drain" in pages[1] and "That cost at most 8 GPU-hours" in pages[1]


def test_the_local_copy_of_a_shared_log_has_the_views(shared, db, tmp_path):
    ingest(db, with_pods("pod-oom-killed").folder / "watch.jsonl.xz", log=shared)
    with connect(other := tmp_path / "other.db", log=shared):
        assert rows(other, "SELECT job, cause FROM disruptions") == [("align-cohort-b", "out-of-memory")]


def test_pruning_keeps_the_node_that_a_live_job_lost(db, tmp_path):
    job = Training().condition("n-0", "Ready", "Unknown").target("w-0", "DeletionByTaintManager").terminate("w-0")
    job.remove("n-0").remove("w-0").wait(HOUR).start("w-2", "n-1").cluster.ingest(db)
    run("log", "prune", "--before", at(2 * HOUR), "--archive", tmp_path / "old.jsonl.gz", "--db", db)
    assert causes(ask(db, "why", "llama", "-n", "team-a")) == [("w-0", "node-lost")]


@pytest.mark.parametrize(
    ("name", "lines", "expected"),
    [
        ("pod-crashed", 95, ["crashed", "crashed"]),
        ("node-deleted", 88, ["node-lost"]),
        ("job-deadline-exceeded", 83, ["deadline", "deadline"]),
    ],
)
def test_a_watch_that_ends_before_the_job_says_why_shows_no_deletion(name, lines, expected, db):
    recording = with_pods(name)
    assert not any("FailureTarget" in line for line in recording.lines()[:lines])
    recording.ingest(db, recording.lines()[:lines])
    assert [cause for (cause,) in rows(db, "SELECT cause FROM disruptions")] == expected


def test_pods_that_an_unrecorded_job_gave_up_on_are_lost_for_an_unknown_cause(db):
    recording = with_pods("job-deadline-exceeded")
    recording.ingest(db, [line for line in recording.lines() if json.loads(line)["object"]["kind"] != "Job"])
    assert rows(db, "SELECT cause FROM disruptions") == [("unknown",)]


def test_a_job_whose_only_pod_is_gone_is_not_running(db):
    recording = with_pods("pod-preempted-by-scheduler")
    recording.ingest(db, recording.lines()[:98])
    assert ask(db, "why", "chargeback-model-retrain", "-n", "fraud-detection")["state"] == "admitted"


def test_a_dump_does_not_rule_out_a_crash(db):
    recording = with_pods("job-deadline-exceeded")
    recording.ingest(db, final_dump(recording, lines=83))
    assert "did not crash" not in read(db, "why", "sea-ice-downscale", "-n", "climate-models")
