"""What a preview says of a job, against what Kueue did and against cases worked by hand."""

import gzip
import io
import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml
from queuewhy.events import QueuewhyError
from queuewhy.explain import connect
from support.arrivals import arrivals
from support.cluster import API, GPU, Cluster, manifest
from support.commands import run
from support.manifests import PREFIX, job, of_kind, template
from support.recordings import new, volcano


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Two teams own 4 GPUs each. team-a runs on 2 at a low priority, and team-b on 5."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.team("team-b", reclaimWithinCohort="Any")
    for name, value in ("low", 100), ("high", 4711):
        cluster.add(manifest("WorkloadPriorityClass", name) | {"value": value})
    cluster.add(
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "vip"}, "value": 900}
    )
    cluster.add(manifest("LocalQueue", "default", "team-b", clusterQueue="team-b"))
    cluster.add(manifest("LocalQueue", "broken", "team-a", clusterQueue="gone"))
    cluster.run("llama", "team-a", gpus=2, priority=100)
    cluster.run("secret", "team-b", gpus=5, priority=300)
    return cluster.ingest(tmp_path_factory.mktemp("pool") / "pool.db", scheduler_version="v0.19.2")


def preview(db, document, namespace="team-a"):
    with connect(db) as records:
        saved = document if isinstance(document, bytes) else json.dumps(document).encode()
        return records.tenant(namespace).preview(io.BytesIO(saved))


def printed(db, document, *flags, code=0):
    result = run("preview", "-f", "-", *flags, "--db", db, stdin=yaml.safe_dump(document), code=code)
    return " ".join(result.output.split())


def workload(gpus=2, metadata=None, **spec):
    found = manifest("Workload", "train", queueName="main", podSets=[{"template": template(gpus)}], **spec)
    return found | {"metadata": found["metadata"] | (metadata or {})}


@pytest.mark.parametrize(
    "name",
    ["in-clusterqueue", "reclaim-while-borrowing", "pending-quota", "pending-misconfigured", "pending-strict-fifo"],
)
def test_a_preview_foretells_what_kueue_did(name, db):
    recording = new(name)
    scheduler = {"scheduler_config": recording.folder / "config.yaml", "scheduler_version": recording.version}
    outcomes = Counter()
    for arrival in arrivals(recording.lines(), db, **scheduler):
        answer = arrival.preview
        assert arrival.is_foretold or (answer.outcome, arrival.kueue_did) == (None, "waits"), answer.summary
        outcomes[answer.outcome] += 1
    assert outcomes["preempts"] == len({entry["preemptor"]["uid"] for entry in recording.expected["preemptions"]})
    assert outcomes[None] <= 1 < outcomes.total()


@pytest.mark.parametrize(
    ("document", "outcome", "words"),
    [
        (job(1), "starts", "train would start now in the queue team-a."),
        (job(2), "waits", "short by 1 GPU (h100), of the 2 that it needs"),
        (job(2, priority_class="low"), "waits", "the jobs in its own queue do not have a lower priority"),
        (job(2, priority_class="high"), "preempts", "by preempting llama."),
        (job(spec={"template": template(2, priorityClassName="vip")}), "preempts", "the class vip"),
        (job(spec={"template": template(2, priorityClassName="vip")}, priority_class="low"), "waits", "the class low"),
        (job(pods=3, annotations={f"{PREFIX}job-min-parallelism": "1"}), "starts", "with 1 of its 3 pods"),
        (job(3, pods=3), "never", "more GPUs than team-a can ever hold"),
        (job(queue="mian"), "never", "the LocalQueue mian does not exist"),
        (job(queue="broken"), "never", "the ClusterQueue gone, which does not exist"),
        (job(priority_class="hihg"), "never", "WorkloadPriorityClass hihg, which does not exist"),
        (job(queue=None, spec={"suspend": True}), "never", "has no label kueue.x-k8s.io/queue-name"),
        (job(queue=None), None, "Kubernetes would run it outside any quota"),
        (job(spec={"template": template(resourceClaims=[{"name": "gpu"}])}), None, "does not model"),
        (workload(novelty=True), None, "does not model: Workload.spec.novelty"),
        (workload(active=False), "waits", "until it is activated"),
    ],
)
def test_outcomes(pool, document, outcome, words):
    answer = preview(pool, document)
    assert (answer.outcome, answer.pending is not None) == (outcome, outcome in ("waits", "never"))
    assert words in printed(pool, document, "-n", "team-a")


def test_a_job_without_a_label_goes_to_the_default_local_queue(pool):
    assert preview(pool, job(queue=None), "team-b").local_queue == "default"


def test_exposure_counts_the_job_itself(pool):
    """With 1 more GPU team-a is within its 4, and team-b beyond them. Only team-b takes back what it lent."""
    risks = {risk.reason: risk.now for risk in preview(pool, job(1)).exposure.risks}
    assert risks == {"InClusterQueue": True, "InCohortReclamation": False}
    assert [risk.now for risk in preview(pool, job(5)).exposure.risks] == [True, True]
    of_other = preview(pool, job(1), "team-b").exposure
    assert (of_other.exposed, of_other.quota[0].borrowed) == (False, "2")


def test_a_strangers_victim_and_the_value_of_a_class_stay_hidden(db):
    cluster = Cluster()
    cluster.team("team-a", reclaimWithinCohort="Any")
    cluster.team("team-b")
    cluster.add(manifest("WorkloadPriorityClass", "high") | {"value": 4711})
    cluster.run("secret", "team-b", gpus=8)
    answer = preview(cluster.ingest(db), job(priority_class="high"))
    assert (answer.outcome, answer.start.victims, answer.start.preempts_others) == ("preempts", [], True)
    assert [word for word in ("secret", "team-b", "4711") if word in answer.model_dump_json()] == []


def test_it_preempts_although_an_evicted_job_would_free_enough(db):
    """The borrower is leaving, but a queue that reclaims nothing finds its victim among its own jobs."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.team("team-b")
    cluster.add(manifest("WorkloadPriorityClass", "high") | {"value": 9})
    cluster.run("llama", "team-a", gpus=2)
    cluster.run("secret", "team-b", gpus=6)
    cluster.evict("secret", "PodsReadyTimeout")
    cluster.ingest(db)
    assert preview(db, job(2)).pending.cause == "quota-held-by-evicted"
    assert [victim.job for victim in preview(db, job(2, priority_class="high")).start.victims] == ["llama"]


def test_a_priority_is_taken_only_as_a_class(pool):
    low = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "low"}
    answers = [preview(pool, workload(priorityClassRef=low, priority=number)) for number in (100, 101, 10**9)]
    assert (answers[0].outcome, answers[1:]) == ("waits", answers[:2])
    for document in workload(priority=101), workload(metadata={"annotations": {f"{PREFIX}priority-boost": "5"}}):
        with pytest.raises(QueuewhyError, match="only as the name of a class"):
            preview(pool, document)
    assert preview(pool, job(spec={"template": template(2, priority=10**9)})).outcome == "waits"


def replicated(name, replicas, **spec):
    return {"name": name, "replicas": replicas, "template": {"spec": {"template": template(), **spec}}}


def ray(**spec):
    workers = [{"groupName": "gpus", "replicas": 2, "numOfHosts": 2, "template": template()}]
    cluster = {"headGroupSpec": {"template": template(0)}, "workerGroupSpecs": workers}
    return of_kind("ray.io/v1", "RayJob", {"rayClusterSpec": cluster, **spec})


JOB_SET = {"replicatedJobs": [replicated("a", 2, parallelism=3), replicated("b", 1, parallelism=4, completions=1)]}
PYTORCH = {
    "pytorchReplicaSpecs": {"Worker": {"replicas": 3, "template": template(2)}, "Master": {"template": template()}}
}
GROUP_OF_3 = {"pod_group_name": "group", "annotations": {f"{PREFIX}pod-group-total-count": "3"}}


@pytest.mark.parametrize(
    ("document", "pods", "requests"),
    [
        (job(2, pods=5, spec={"completions": 3}), 3, {GPU: "6"}),
        (of_kind("v1", "Pod", template(2)["spec"]), 1, {GPU: "2"}),
        (of_kind("v1", "Pod", template(2)["spec"], **GROUP_OF_3), 3, {GPU: "6"}),
        (of_kind("jobset.x-k8s.io/v1alpha2", "JobSet", JOB_SET), 7, {GPU: "7"}),
        (of_kind("kubeflow.org/v1", "PyTorchJob", PYTORCH), 4, {GPU: "7"}),
        (ray(), 6, {GPU: "4", "cpu": "500m", "memory": "200Mi"}),
        (ray(submissionMode="SidecarMode"), 5, {GPU: "4", "cpu": "500m", "memory": "200Mi"}),
        (ray(submissionMode="HTTPMode"), 5, {GPU: "4"}),
    ],
)
def test_each_kind_asks_for_what_kueue_would_count(pool, document, pods, requests):
    answer = preview(pool, document)
    assert (answer.pods, {amount.resource: amount.amount for amount in answer.requests}) == (pods, requests)


def test_the_job_is_found_among_other_manifests_and_nothing_is_written(pool):
    document = job(max_exec_time_seconds=3600)
    document["metadata"] |= {"namespace": "team-a", "creationTimestamp": None}
    beside = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": 7}, "data": {"a": "b"}}
    stored = pool.read_bytes()
    assert preview(pool, yaml.safe_dump_all([beside, document]).encode("utf-16")).time_limit_seconds == 3600
    assert "would start now" in printed(pool, document)
    assert "is for the namespace 'team-a', and not for 'team-b'" in printed(pool, document, "-n", "team-b", code=1)
    assert "Give one with -n" in printed(pool, job(), code=2)
    assert pool.read_bytes() == stored


def aliases(levels):
    lines = [f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]" for level in range(1, levels)]
    return "\n".join(["a0: &a0 x", *lines, ""]).encode()


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (of_kind("apps/v1", "Deployment", {}), "holds the kind Deployment of apps/v1. A preview takes a Job, JobSet"),
        (job() | {"apiVersion": "batch.volcano.sh/v1alpha1"}, "the kind Job of batch.volcano.sh/v1alpha1"),
        ({"apiVersion": "v1", "kind": "List", "items": [job(), job()]}, "holds 2 jobs"),
        (b"", "holds no manifest"),
        (b"- 1", "Expected `object`"),
        (b"#" * 300_000, "larger than 256 KiB"),
        (gzip.compress(b"\n" * 10**7), "larger than 256 KiB"),
        (b"spec: " + b"[" * 5000 + b"]" * 5000, "nested deeper"),
        (aliases(12), "aliases expanded"),
        (b"---\n".join([aliases(6)] * 500), "aliases expanded"),
        (job("lots"), "'lots' is not a quantity"),
        (job(-1), "negative amount"),
        (job(pods="two"), "Expected `int`, got `str` - at `spec.parallelism`"),
        (job(spec={"template": {}}), "have no containers"),
        ({"apiVersion": API, "kind": "Workload", "spec": {"podSets": []}}, "it has 0 pod sets"),
        (ray(clusterSelector={"a": "b"}), "no clusterSelector"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_what_cannot_be_previewed_is_refused(pool, document, words):
    with pytest.raises(QueuewhyError) as refusal:
        preview(pool, document)
    assert words in str(refusal.value)


def test_the_documented_sample_is_real(recorded):
    page = (Path(__file__).parents[2] / "docs/preview.md").read_text("utf-8")
    saved, shown = re.findall(r"```(?:yaml|text)\n(.*?)```", page, re.DOTALL)
    words = "preview", "-f", "-", "-n", "speech-research", "--db", recorded(new("soak-classical"))
    assert run(*words, stdin=saved).stdout == shown.partition("\n")[2]


def test_under_volcano_there_is_no_preview(recorded):
    assert "cannot preview a job under Volcano" in printed(recorded(volcano("04")), job(), "-n", "ledgerline", code=1)
