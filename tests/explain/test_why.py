import json

import pytest
from support.cluster import GPU, HOUR, Cluster, manifest, queue_manifest, reclaimed
from support.commands import ask, read, run
from support.recordings import new, sample, unpacked


def test_a_lost_run_is_explained(db):
    cluster = reclaimed()
    cluster.wait(720)
    cluster.submit("later", "team-b")
    text = read(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert text.startswith("llama is waiting for GPUs in the queue team-a.")
    assert (
        "It was preempted at 06:00:00 UTC on 2026-03-02, after running for 30h, because another queue took back GPUs "
        "that the job's queue had borrowed. That cost at most 240 GPU-hours of work. What to do"
    ) in text
    assert "team-a held 8 GPUs (h100): 4 of its own and 4 borrowed" in text
    assert "priority could not protect borrowed quota" in text
    assert "InCohortReclamation (reported by Kueue)" in text
    assert "it went back in line, and has waited for 12m" in text
    assert "no priority would have helped at 4 GPUs (h100) it would have fitted" in text


def test_a_checkpoint_interval_tightens_the_loss(db):
    reclaimed().ingest(db)
    assert "at most 4 GPU-hours" in read(db, "why", "llama", "-n", "team-a", "--checkpoint-interval", "30m")
    assert ask(db, "stats", "--checkpoint-interval", "30m")["total"]["lost"][0]["hours"] == 4


def test_a_job_is_found_by_any_name_after_it_was_deleted(recorded):
    recording = new("in-clusterqueue")
    victim = recording.expected["preemptions"][0]["victim"]
    for name in (victim["job"], f"job/{victim['job']}", victim["name"], f"workload/{victim['name']}", victim["uid"]):
        answer = ask(recorded(recording), "why", name, "-n", victim["namespace"])
        assert (answer["workload"]["uid"], answer["state"], len(answer["evictions"])) == (victim["uid"], "deleted", 1)


@pytest.mark.parametrize(("kind", "name"), [("JobSet", "jobset/llama"), ("RayJob", "rayjob/llama"), (None, "wl-llama")])
def test_other_kinds_of_job(db, kind, name):
    assert len(ask(reclaimed(kind=kind).ingest(db), "why", name, "-n", "team-a")["evictions"]) == 1


def test_a_reused_name_means_the_latest_and_points_to_the_other(db):
    cluster = reclaimed()
    first = cluster.workload("llama")["metadata"]["uid"]
    cluster.delete("llama")
    cluster.wait(60)
    cluster.run("llama", "team-a")
    answer = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert (answer["state"], answer["evictions"]) == ("running", [])
    assert [(each["workload"]["uid"], each["evictions"]) for each in answer["namesakes"]] == [(first, 1)]


def test_a_near_name_is_suggested(db):
    assert "Did you mean llama?" in run("why", "lama", "-n", "team-a", "--db", reclaimed().ingest(db), code=1).stderr


def test_it_never_says_higher_priority_unless_that_was_so(recorded):
    for view in (["-n", "fraud-detection"], ["--admin"]):
        text = read(recorded(new("reclaim-by-lower-priority")), "why", "merchant-graph-embedding", *view)
        assert "higher priority" not in text
        assert "even against a job of lower priority, as here" in text
    text = read(recorded(new("equal-priority-newer")), "why", "grasp-policy-rollout", "--admin")
    assert "an older job of equal priority" in text


@pytest.mark.parametrize(
    ("name", "job", "words"),
    [
        ("evicted-admission-check", "ensemble-downscale-eu", "check capacity-provisioning asked for a retry"),
        ("evicted-admission-check", "storm-track-hindcast", "check capacity-provisioning rejected it"),
        ("evicted-deactivated", "orderbook-transformer", "because it was deactivated"),
        ("evicted-deactivated", "tick-replay-backtest", "it reached its time limit"),
        ("evicted-pods-ready-timeout", "gait-sim-sweep", "back in line as often as Kueue allows"),
        ("evicted-queue-stopped", "denoise-reel-three", "its ClusterQueue was stopped"),
        ("case-evicted-but-holding-quota", "bitext-distill-xl", "it lost a pod"),
    ],
)
def test_other_evictions_are_told_apart(recorded, name, job, words):
    summary = ask(recorded(new(name)), "why", job, "--admin")["evictions"][-1]["summary"]
    assert words in summary
    assert summary.endswith("This was not a preemption.")


@pytest.mark.parametrize(
    ("reason", "words"), [("NodeFailures", "a node that it ran on failed"), ("Meteor", "know: Meteor")]
)
def test_evictions_that_no_recording_has(db, reason, words):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.wait(HOUR)
    cluster.evict("llama", reason)
    answer = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert words in answer["summary"]
    assert (answer["state"], answer["evictions"][0]["outcome"]) == ("draining", "draining")
    assert ask(db, "state")["queues"][1]["resources"][0]["used"] == "4"


def test_an_unknown_reason_is_kept_and_grouped_by_its_prefix(db):
    reclaimed("InCohortByLottery").ingest(db)
    (eviction,) = ask(db, "why", "llama", "-n", "team-a")["evictions"]
    assert (eviction["preemptionReason"], eviction["family"]) == ("InCohortByLottery", "InCohort")
    assert eviction["verification"]["verdict"] == "unverifiable"


def test_an_erased_preemption_counts_and_costs_nothing(recorded):
    answer = ask(recorded(new("soak-classical")), "why", "merchant-graph-0316", "-n", "fraud-detection")
    (erased,) = [each for each in answer["evictions"] if each["outcome"] == "erased"]
    assert "overwrote that mark" in erased["summary"]
    assert not any(each["hours"] for each in erased["lost"])


def test_earlier_evictions_keep_their_reasons(recorded):
    recording = new("preempted-repeatedly")
    truth = recording.expected["preemptions"]
    words = "why", truth[0]["victim"]["job"], "-n", truth[0]["victim"]["namespace"]
    assert [e["preemptionReason"] for e in ask(recorded(recording), *words)["evictions"]] == [
        e["reason"] for e in truth
    ]
    assert "It was preempted 3 times" in read(recorded(recording), *words)


def test_an_administrator_sees_the_preemptor_and_the_other_victims(recorded):
    recording = new("multi-victim")
    first, *others = recording.expected["preemptions"]
    (eviction,) = ask(recorded(recording), "why", first["victim"]["job"], "--admin")["evictions"]
    assert eviction["preemptor"]["job"] == first["preemptor"]["job"]
    assert {each["workload"]["uid"] for each in eviction["otherVictims"]} == {each["victim"]["uid"] for each in others}


def test_advice_about_the_threshold(recorded):
    answer = ask(recorded(new("reclaim-while-borrowing")), "why", "variant-calling-chr7", "-n", "genomics-lab")
    advice = {each["kind"]: each for each in answer["evictions"][0]["advice"]}
    assert advice["above-threshold"]["priority"] == 300001
    assert advice["fit-nominal"]["size"] == [{"flavor": "a100", "resource": "nvidia.com/gpu", "amount": "2"}]


def test_a_running_job_is_exposed_while_its_queue_borrows(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    for job, is_exposed in (("first", False), ("second", True)):
        cluster.run(job, "team-a")
        exposure = ask(cluster.ingest(db), "why", "first", "-n", "team-a")["exposure"]
        assert exposure["risks"] == [{"reason": "InCohortReclamation", "reach": "any", "now": is_exposed}]


@pytest.mark.parametrize("snapshot", ["snapshot-preempted.json", "snapshot-readmitted.json"])
def test_ones_own_workload_is_enough(snapshot, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items = json.loads(unpacked(sample(snapshot)))["items"]
    (own,) = [each for each in items if each["metadata"]["name"].startswith("job-variant-calling")]
    result = run("why", "-f", "-", "-o", "json", stdin=json.dumps(own))
    (eviction,) = json.loads(result.stdout)["evictions"]
    assert (eviction["preemptionReason"], eviction["verification"]["verdict"]) == ("InClusterQueue", "unverifiable")
    assert new("in-clusterqueue").expected["preemptions"][0]["preemptor"]["uid"] not in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_text_from_a_cluster_cannot_steer_the_terminal(db):
    reclaimed("\x1b[2J\u202e", "\x1b]0;x\x07", victim="a\x1b[31m").ingest(db)
    for words in (["why", "a\x1b[31m", "--admin"], ["evictions"], ["evictions", "-o", "csv"], ["stats"], ["audit"]):
        assert not set(run(*words, "--db", db).stdout) & set("\x1b\x07\u202e")


def test_a_later_failure_comes_first(db):
    cluster = reclaimed()
    cluster.finish("owner")
    cluster.admit("llama")
    cluster.wait(HOUR)
    cluster.finish("llama", "Failed")
    text = read(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert text.startswith("llama failed at 07:00:00 UTC on 2026-03-02. That was in a later run")


def test_a_job_with_a_new_workload_is_the_same_job(db):
    cluster = reclaimed()
    cluster.delete("llama")
    cluster.wait(1)
    cluster.run("llama", "team-a")
    assert ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["summary"] == (
        "llama is running in the queue team-a. Another Workload of this job was evicted once."
    )


def test_a_deactivated_job_holds_no_quota(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("llama", "team-a")
    cluster.workload("llama")["spec"]["active"] = False
    cluster.evict("llama", "Deactivated")
    assert "no longer counts against the quota" in read(cluster.ingest(db), "why", "llama", "-n", "team-a")
    assert ask(db, "audit")["findings"] == []


@pytest.mark.parametrize("taints", [[], [{"key": "spot", "effect": "NoSchedule"}]])
def test_another_flavor_is_advised_only_if_the_job_could_run_on_it(db, taints):
    cluster = Cluster()
    cluster.add(manifest("ResourceFlavor", "a100", nodeTaints=taints))
    cluster.team("team-a")
    spare = {"name": "a100", "resources": [{"name": GPU, "nominalQuota": "8"}]}
    cluster.objects["team-a"]["spec"]["resourceGroups"][0]["flavors"].append(spare)
    cluster.write(cluster.objects["team-a"])
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.run("llama", "team-a", gpus=8)
    cluster.submit("owner", "team-b")
    cluster.preempt("llama", "owner", "InCohortReclamation")
    (eviction,) = ask(cluster.ingest(db), "why", "llama", "-n", "team-a")["evictions"]
    assert [each["flavor"] for each in eviction["advice"] if each["flavor"]] == ([] if taints else ["a100"])


def test_an_eviction_is_not_wasted_while_another_victim_drains(db):
    cluster = Cluster()
    cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
    for job in ("quick", "slow"):
        cluster.run(job, "team-a")
    cluster.submit("rush", "team-a", gpus=8, priority=9)
    for job in ("quick", "slow"):
        cluster.preempt(job, "rush", "InClusterQueue")
    cluster.release("quick")
    cluster.wait(60)
    cluster.submit("later", "team-a")
    assert ask(cluster.ingest(db), "why", "rush", "-n", "team-a")["pending"]["wastedEvictions"] == 0
    assert "wasted-eviction" not in [each["code"] for each in ask(db, "audit")["findings"]]


def test_a_cohorts_borrowing_limit_is_named_as_the_cohorts(db):
    cluster = Cluster()
    groups = queue_manifest("lab", gpus=0, limits={"borrowingLimit": "0"})["spec"]["resourceGroups"]
    cluster.add(manifest("Cohort", "lab", parentName="pool", resourceGroups=groups))
    cluster.team("team-a", cohort="lab")
    cluster.team("team-b")
    cluster.run("first", "team-a")
    cluster.submit("llama", "team-a")
    assert "the cohort lab, over its borrowing limit" in read(cluster.ingest(db), "why", "llama", "-n", "team-a")
