"""A tenant is a namespace's UID. Nothing that another namespace does makes facts about it, or opens a queue to it."""

import json
from contextlib import closing

import pytest
from queuewhy.events import NotFound
from queuewhy.events.database import open_for_reading
from queuewhy.events.event import Stream
from queuewhy.events.times import parse_time
from queuewhy.explain import connect
from queuewhy.explain.kueue.explainer import KueueExplainer
from queuewhy.explain.notices import notice_of, stops_since
from queuewhy.explain.render.data import as_json
from queuewhy.explain.render.html import as_html
from queuewhy.explain.viewer import tenant_viewer
from queuewhy.projector import ingest
from queuewhy.projector.tenancy import Tenancy
from support.cluster import HOUR, Cluster, at, manifest, queue_manifest, reclaimed
from support.commands import ask, read, run
from support.recordings import fault
from support.renaming import leaked
from support.volcano import TREE, VolcanoCluster

REUSED, FORMER_JOB = "fraud-detection", "merchant-graph-embedding"


def namespace(cluster, name, **labels):
    cluster.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return cluster.objects[name]


def all_that_it_can_get(db, name, *jobs):
    with connect(db) as records:
        tenant = records.tenant(name)
        texts = [as_json(tenant.workloads()), as_json(tenant.report()), as_html(tenant.report())]
        for job in jobs:
            try:
                texts.append(as_json(tenant.why(job)))
            except NotFound as error:
                texts.append(str(error).replace(repr(job), ""))
    return " ".join(texts)


def test_a_namespace_that_was_made_again_has_nothing_of_the_former_one(db):
    ingest(db, fault("ns-reused"))
    (eviction,) = ask(db, "evictions")["items"]
    former = eviction["workload"]
    names = FORMER_JOB, FORMER_JOB[:-3], former["name"], former["uid"], eviction["id"], f"job/{FORMER_JOB}"
    for name in names:
        assert "was recorded in the namespace" in run("why", name, "-n", REUSED, "--db", db, code=1).stderr
    text = all_that_it_can_get(db, REUSED, *names, "job-new-owners-job-abcde")
    assert "job-new-owners-job-abcde" in text
    assert not leaked(text, {FORMER_JOB, "chargeback-model-retrain", former["uid"], eviction["id"], "fraud-queue"})
    pending = ask(db, "why", "job-new-owners-job-abcde", "-n", REUSED)["pending"]
    assert (pending["quota"], pending["shortfalls"], pending["position"]) == ([], [], None)
    assert ask(db, "why", FORMER_JOB, "-n", REUSED, "--admin")["evictions"][0]["id"] == eviction["id"]


@pytest.mark.parametrize("flags", [["-n", REUSED], []])
def test_an_answer_from_a_file_keeps_them_apart_too(flags):
    assert "No job" in run("why", FORMER_JOB, "-f", fault("ns-reused"), *flags, code=1).stderr
    assert "was preempted" in run("why", FORMER_JOB, "-f", fault("ns-reused"), "--admin", *flags).stdout


@pytest.mark.parametrize("pause", [0, HOUR], ids=["within one second", "later"])
def test_a_job_of_the_same_name_has_no_namesake_from_before(db, pause):
    cluster = Cluster()
    former = namespace(cluster, "team-a")
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.evict("llama", "PodsReadyTimeout")
    cluster.delete("llama")
    cluster.write(former, "DELETED")
    cluster.wait(pause)
    namespace(cluster, "team-a")
    cluster.run("llama", "team-a")
    cluster.delete("llama")
    answer = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert (answer["namesakes"], answer["evictions"]) == ([], [])
    assert len(ask(db, "why", "llama", "--admin")["namesakes"]) == 1


def test_workloads_whose_deletion_went_unseen_are_strangers_too(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.wait(HOUR)
    namespace(cluster, "team-a")
    cluster.submit("bert", "team-a")
    cluster.add(manifest("LocalQueue", "main", "team-a", clusterQueue="team-a"))
    assert "llama" in read(cluster.ingest(db), "why", "bert", "--admin")
    assert not leaked(all_that_it_can_get(db, "team-a", "bert"), {"llama", "wl-llama"})


def test_a_local_queue_whose_deletion_went_unseen_leads_the_next_team_nowhere(db):
    cluster = Cluster()
    cluster.add(queue_manifest("former-teams"))
    cluster.add(manifest("LocalQueue", "main", "team-a", clusterQueue="former-teams"))
    cluster.wait(HOUR)
    namespace(cluster, "team-a")
    cluster.submit("bert", "team-a", gpus=8)
    assert not leaked(all_that_it_can_get(cluster.ingest(db), "team-a", "bert"), {"former-teams"})


def test_a_namespace_that_was_recorded_late_keeps_its_history(db):
    cluster = reclaimed()
    late = namespace(cluster, "team-a")
    late["metadata"]["creationTimestamp"] = at(0)
    cluster.lines[-1] = json.dumps({"type": "ADDED", "object": late})
    assert len(ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["evictions"]) == 1


def test_a_pod_group_of_the_same_name_inherits_no_pod_of_a_former_namespace(db):
    cluster = VolcanoCluster()
    cluster.queue("lab", deserved=50)
    cluster.running("web", "lab", 7)
    cluster.wait(HOUR)
    namespace(cluster, "lab")
    cluster.group("web", "lab", 1)
    pending = ask(cluster.record(db, TREE), "why", "web", "-n", "lab")["pending"]
    assert (pending["readyPods"], pending["quota"]) == (0, [])
    assert "No job" in run("why", "web-0", "-n", "lab", "--db", db, code=1).stderr


def selective(**labels):
    """The queue `gold` selects `tier: gold`. It is full, and `bert` of `team-a` is submitted to it."""
    cluster = Cluster()
    queue = queue_manifest("gold")
    queue["spec"]["namespaceSelector"] = {"matchLabels": {"tier": "gold"}}
    cluster.add(queue)
    cluster.run("holder", "gold")
    if labels:
        namespace(cluster, "team-a", **labels)
    cluster.add(manifest("LocalQueue", "main", "team-a", clusterQueue="gold"))
    cluster.submit("bert", "team-a")
    return cluster


@pytest.mark.parametrize(
    ("labels", "cause", "sees_quota"),
    [
        ({"tier": "gold"}, "insufficient-quota", True),
        ({"tier": "tin"}, "namespace-not-selected", False),
        ({}, "unknown", False),
    ],
)
def test_a_selector_is_evaluated_on_the_recorded_labels(db, labels, cause, sees_quota):
    pending = ask(selective(**labels).ingest(db), "why", "bert", "-n", "team-a")["pending"]
    assert (pending["cause"], bool(pending["quota"])) == (cause, sees_quota)


def test_a_change_of_labels_counts_from_then_on(db):
    cluster = selective(tier="gold")
    cluster.objects["team-a"]["metadata"]["labels"]["tier"] = "tin"
    cluster.write(cluster.objects["team-a"])
    for view in (["-n", "team-a"], ["--admin"]):
        assert ask(cluster.ingest(db), "why", "bert", *view)["pending"]["cause"] == "namespace-not-selected"


def test_a_workload_that_is_not_selected_stands_in_no_line_and_is_not_replayed(db):
    cluster = selective(tier="tin")
    cluster.wait(HOUR)
    namespace(cluster, "team-b", tier="gold")
    cluster.add(manifest("LocalQueue", "main", "team-b", clusterQueue="gold"))
    cluster.submit("second", "team-b")
    cluster.wait(HOUR)
    cluster.submit("third", "team-b")
    assert ask(cluster.ingest(db), "why", "second", "-n", "team-b")["pending"]["position"] == 1
    admitted = ask(db, "whatif", "--set", "gold.nominalQuota=100")["changed"]["admissions"]
    assert {"second", "bert"} & {each["workload"]["job"] for each in admitted} == {"second"}


def test_an_event_in_another_namespace_makes_no_eviction(db):
    ingest(db, fault("event-foreign-victim"))
    assert ask(db, "why", "variant-calling-chr7", "-n", "genomics-lab")["evictions"] == []
    assert [each["workload"]["job"] for each in ask(db, "evictions")["items"]] == [FORMER_JOB]


def event(posted_in, subject, reason, message):
    metadata = {"name": "x", "namespace": posted_in, "uid": "event", "resourceVersion": "99999"}
    body = {"involvedObject": subject, "reason": reason, "message": message, "eventTime": at(30 * HOUR)}
    return json.dumps({"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Event", "metadata": metadata, **body}})


@pytest.mark.parametrize(
    ("subject_in", "reason", "message"),
    [
        ("team-b", "Preempted", "Preempted to accommodate a workload (UID: mine)"),
        ("nosy", "Preempted", "Preempted to accommodate a workload (UID: mine)"),
        ("nosy", "PreemptedWorkload", "Preempted workload nosy/x (UID: {uid}) in ClusterQueue q"),
        ("nosy", "PreemptedWorkload", "Preempted workload team-b/wl-owner (UID: {uid}) in ClusterQueue q"),
        ("nosy", "PreemptedWorkload", "Preempted workload team-b/invented (UID: unheard-of) in ClusterQueue q"),
        ("team-b", "PreemptedWorkload", "Preempted workload team-b/wl-owner (UID: {uid}) in ClusterQueue q"),
    ],
)
def test_no_event_of_a_stranger_changes_a_tenants_answers(db, tmp_path, subject_in, reason, message):
    cluster = reclaimed()
    before = all_that_it_can_get(cluster.ingest(tmp_path / "before.db"), "team-b", "owner", "invented")
    uid = cluster.workload("owner")["metadata"]["uid"]
    subject = {
        "kind": "Workload",
        "namespace": subject_in,
        "name": "x",
        "uid": uid if reason == "Preempted" else "mine",
    }
    cluster.lines.append(event("nosy", subject, reason, message.format(uid=uid)))
    assert all_that_it_can_get(cluster.ingest(db), "team-b", "owner", "invented") == before
    assert ask(db, "evictions")["total"] == 1


def test_an_event_that_a_tenant_made_up_reads_no_other_queues_policy(db):
    cluster = reclaimed()
    cluster.submit("probe", "team-a", gpus=1)
    uid = cluster.workload("probe")["metadata"]["uid"]
    subject = {"kind": "Workload", "namespace": "team-a", "name": "wl-probe", "uid": uid}
    message = (
        "Preempted to accommodate a workload (UID: x, JobUID: x) due to reclamation within the cohort; "
        "preemptor path: /pool/team-b; preemptee path: /pool/team-a"
    )
    cluster.lines.append(event("team-a", subject, "Preempted", message))
    assert ask(cluster.ingest(db), "why", "probe", "--admin")["evictions"][0]["rule"]["value"] == "Any"
    assert ask(db, "why", "probe", "-n", "team-a")["evictions"][0]["rule"] is None


@pytest.mark.parametrize(("posted_in", "action"), [("lab", "reclaim"), ("nosy", None)])
def test_only_its_own_namespace_can_say_why_a_pod_was_evicted(db, posted_in, action):
    cluster = VolcanoCluster()
    cluster.queue("lab", deserved=10)
    cluster.running("web", "lab", 4)
    cluster.condition("web-0", "DisruptionTarget", "True", message="volcano: preempting to accommodate a pod")
    subject = {"kind": "Pod", "namespace": posted_in, "uid": cluster.objects["web-0"]["metadata"]["uid"]}
    cluster.lines.append(event(posted_in, subject, "Evict", "Pod is evicted, because of reclaim"))
    assert [each["preemptionReason"] for each in ask(cluster.record(db, TREE), "evictions")["items"]] == [action]


@pytest.mark.parametrize(("job", "cause"), [("probe", "too-large"), ("probe2", "insufficient-quota")])
def test_a_volcano_queue_shows_a_stranger_at_most_the_shortfall_of_a_job_that_can_start(db, job, cause):
    ingest(db, fault("volcano-stranger"))
    own, whole = (ask(db, "why", job, "-n", "nosy", *view)["pending"] for view in ([], ["--admin"]))
    assert (own["cause"], whole["cause"]) == (cause, cause)
    assert (own["quota"], bool(whole["quota"]), bool(whole["shortfalls"])) == ([], True, True)
    assert own["shortfalls"] == ([] if cause == "too-large" else whole["shortfalls"])
    assert " holds " not in read(db, "why", job, "-n", "nosy")


def test_a_shortfall_beyond_the_request_is_explained(db):
    ingest(db, fault("volcano-stranger"))
    assert "It needs 1000, and the queue is past its limit already" in read(db, "why", "probe", "--admin")


def test_a_volcano_queue_shows_its_numbers_to_a_namespace_whose_pods_it_has_run(db):
    cluster = VolcanoCluster()
    cluster.queue("lab", capability=10)
    cluster.running("web", "lab", 7)
    cluster.group("big", "lab", 5)
    (quota,) = ask(cluster.record(db, TREE), "why", "big", "-n", "lab")["pending"]["quota"]
    assert (quota["used"], quota["capability"]) == ("7", "10")


def test_labels_that_were_first_seen_later_keep_nothing_from_a_replay(db):
    ingest(db, fault("ns-reused"))
    answer = ask(db, "whatif", "--set", "genomics-cq.weight=1")
    # The former team's two jobs and the preemptor ran. The new team's namespace lacks the label.
    assert (answer["baseline"]["total"]["admitted"], answer["baseline"]["total"]["preemptions"]) == (3, 1)


@pytest.mark.parametrize(("created", "posted"), [(0, 1), (31 * HOUR, 0)], ids=["the same", "made again"])
def test_a_preemption_is_announced_only_to_the_namespace_that_it_hit(db, created, posted):
    def present_namespace(name):
        return Tenancy(name, "uid", parse_time(at(created)))

    with closing(open_for_reading(reclaimed().ingest(db))) as database:
        explainer = KueueExplainer(database, Stream("default", "kueue"))
        viewer = tenant_viewer(explainer.history, "team-a", present_namespace("team-a"))
        (stop,) = stops_since(explainer.history, 0)
        assert (notice_of(explainer, viewer, stop) is not None) == posted
