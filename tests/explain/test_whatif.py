"""Real Kueue ran the same arrivals under two policies. The expected values are from its own log."""

import json
import os
import select
import subprocess
import sys
from collections import Counter
from hashlib import sha256
from itertools import groupby

import pytest
import yaml
from queuewhy.events.errors import QueuewhyError
from queuewhy.explain.whatif import parallel
from support.cluster import GPU, HOUR, Cluster, at, manifest, queue_manifest, reclaimed
from support.commands import ask, read, run
from support.recordings import SMALL, VOLCANO, fault, new, old, volcano

PAIRS = [
    ("reclaim-while-borrowing", "whatif-threshold-raised"),
    ("reclaim-while-borrowing", "whatif-threshold-lowered"),
    ("reclaim-by-lower-priority", "whatif-reclaim-lower-priority-only"),
    ("priority-across-queues-on", "priority-across-queues-off"),
    ("hierarchical-cohorts", "hierarchical-cohorts-fair"),
]
LOOPS = [old("fair-sharing-with-threshold"), old("case-fair-sharing-with-borrow-policy"), new("preemption-cycle")]
# In the first a fault of v0.10 stalls the preemptor, and in the second the nodes decide.
BEYOND_THE_RULES = [old("case-oversized-job-ahead-of-preemptor"), new("case-node-pod-slots-block-preemption")]


def admitted(course):
    return [each["workload"]["job"] for each in course["admissions"]]


def decisions(preemptions):
    """The victims of one decision are written at once, in no order."""
    return [(by, {each[1:] for each in victims}) for by, victims in groupby(preemptions, key=lambda each: each[0])]


def victims(course):
    return decisions((e["preemptor"]["job"], e["workload"]["job"], e["preemptionReason"]) for e in course["evictions"])


def really(recording):
    truth = recording.expected
    preemptions = ((each["preemptor"]["job"], each["victim"]["job"], each["reason"]) for each in truth["preemptions"])
    return [each["job"] for each in truth["quota_reservations"]], decisions(preemptions)


def policy_of(recording, folder):
    latest = {o["metadata"]["name"]: o for o in (json.loads(line)["object"] for line in recording.lines())}
    queues = [each for each in latest.values() if each["kind"] in ("ClusterQueue", "Cohort")]
    (folder / "policy.yaml").write_text(yaml.safe_dump_all(queues))
    return "-f", folder / "policy.yaml", "--scheduler-config", recording.folder / "config.yaml"


@pytest.mark.parametrize(("own", "other"), [*PAIRS, *(pair[::-1] for pair in PAIRS)])
def test_either_run_under_the_others_policy_gives_the_other(recorded, tmp_path, own, other):
    changed = ask(recorded(new(own)), "whatif", *policy_of(new(other), tmp_path))["changed"]
    admissions, preemptions = really(new(other))
    assert victims(changed) == preemptions
    # The last admission of these runs needs the finish of a job that never ran in the other.
    assert admitted(changed) == (admissions[:-1] if other.startswith("priority-across") else admissions)


@pytest.mark.parametrize("recording", [each for each in SMALL if each not in LOOPS + BEYOND_THE_RULES], ids=str)
def test_the_baseline_is_what_kueue_did(recorded, recording):
    answer = ask(recorded(recording), "whatif")
    assert (admitted(answer["baseline"]), victims(answer["baseline"])) == really(recording)
    assert answer["recorded"]["total"]["byReason"] == Counter(e["reason"] for e in recording.expected["preemptions"])
    assert not answer["inconclusive"]


def preemptions_in(timeline):
    return sum(each["repeats"] for each in timeline["evictions"])


@pytest.mark.parametrize("recording", LOOPS, ids=str)
def test_a_loop_lasts_about_as_long_as_it_did(recorded, recording):
    baseline = ask(recorded(recording), "whatif")["baseline"]
    real = [each["victim"]["job"] for each in recording.expected["preemptions"]]
    replayed = [each["workload"]["job"] for each in baseline["evictions"]]
    assert replayed[: len(real)] == real[: len(replayed)]
    assert preemptions_in(baseline) == pytest.approx(len(real), rel=0.3)
    assert baseline["loops"][0]["workload"]["job"] == real[0]


def test_a_soak_comes_within_three_tenths(recorded):
    recording = new("soak-classical")
    answer = ask(recorded(recording), "whatif")
    assert preemptions_in(answer["baseline"]) == pytest.approx(len(recording.expected["preemptions"]), rel=0.3)
    assert preemptions_in(answer["baseline"]) == answer["differences"][0]["baseline"]
    assert answer["assumptions"][0]["code"] == "resumes"


def test_a_loop_that_a_change_ends_stands_out(recorded):
    answer = ask(recorded(LOOPS[0]), "whatif", "--set", "*.reclaimWithinCohort=Never")
    preemptions = answer["differences"][0]
    assert (preemptions["recorded"], preemptions["changed"], preemptions["standsOut"]) == (13, 0, True)
    assert preemptions["baselineInterval"]["low"] <= 13 <= preemptions["baselineInterval"]["high"]
    assert [each["workload"]["job"] for each in answer["spared"]] == ["exome-qc-batch"]
    assert ("genomics-cq", "preemptions") in [(each["queue"], each["measure"]) for each in answer["betterOff"]]


def test_a_setting_that_already_holds_changes_nothing(lost_run):
    answer = ask(lost_run, "whatif", "--set", "team-b.reclaimWithinCohort=Any")
    assert answer["changes"] == answer["worseOff"] == answer["betterOff"] == []
    assert answer["summary"].startswith("Nothing was changed")


def test_a_change_that_alters_no_decision_says_so(lost_run):
    answer = ask(lost_run, "whatif", "--set", "team-b.weight=0.99")
    assert answer["summary"] == "No change in preemptions, waits or use."
    assert answer["baseline"] == answer["changed"]


def test_turning_priority_sorting_off_names_who_stops_jumping_the_line(recorded):
    answer = ask(recorded(new("priority-across-queues-on")), "whatif", "--set", "PrioritySortingWithinCohort=false")
    jumper, gainer = (really(new(f"priority-across-queues-{gate}"))[0][1] for gate in ("on", "off"))
    assert [[each["workload"]["job"] for each in answer[key]] for key in ("delayed", "advanced")] == [
        [jumper],
        [gainer],
    ]


def test_another_versions_rules_give_what_that_version_did(recorded):
    answer = ask(recorded(old("fair-sharing-with-threshold")), "whatif", "--scheduler-version", "v0.19.2")
    assert answer["changed"]["evictions"] == new("fair-sharing-with-threshold").expected["preemptions"] == []
    assert answer["baseline"]["evictions"]


@pytest.fixture
def lost_run(db):
    """llama, of priority 500, holds 8 GPUs for 30 hours until owner takes 4 back, and runs for 10."""
    cluster = reclaimed()
    cluster.wait(10 * HOUR)
    cluster.finish("owner")
    cluster.admit("llama")
    return cluster.ingest(db, scheduler_version="v0.19.2")


def test_the_figures_are_as_worked_by_hand(lost_run):
    before = sha256(lost_run.read_bytes()).digest()
    answer = ask(lost_run, "whatif", "--set", "team-b.reclaimWithinCohort=Never")
    assert answer["summary"].startswith(
        "1 fewer preemption, 240 fewer GPU-hours lost, 40 more GPU-hours used and 1 fewer"
    )
    assert "team-b's median wait grows by 10h" in answer["summary"]
    assert [each["workload"]["job"] for each in answer["spared"]] == ["llama"]
    assert {each["queue"] for each in answer["worseOff"]} == {"team-b"}
    use = [answer[side]["total"]["utilisation"][GPU] for side in ("baseline", "changed")]
    assert use == pytest.approx([(8 * 30 + 4 * 10) / (8 * 40), 1], abs=0.001)
    assert sha256(lost_run.read_bytes()).digest() == before


@pytest.mark.parametrize(
    ("settings", "preemptions"),
    [
        (["team-b.reclaimWithinCohort.maxPriorityThreshold=499"], 0),
        (["team-b.reclaimWithinCohort.maxPriorityThreshold=500"], 1),
        (["team-b.reclaimWithinCohort.maxPriorityThreshold=499", "fairSharing=true"], 0),
        (["team-b.reclaimWithinCohort.maxPriorityThreshold=500", "fairSharing=on"], 1),
        ([f"team-a.nominalQuota.{GPU}@h100=8"], 0),
        (["team-a.borrowingLimit=0"], 0),
        (["team-b.lendingLimit=1"], 0),
        (["team-a.cohort=none"], 0),
        (["team-a.spec.preemption.withinClusterQueue=lowerpriority", "pool.weight=2"], 1),
    ],
)
def test_each_setting_takes_effect(lost_run, settings, preemptions):
    answer = ask(lost_run, "whatif", *(f"--set={each}" for each in settings))
    assert len(answer["changed"]["evictions"]) == preemptions
    assert answer["hypothetical"] == answer["summary"].startswith("Hypothetical") == ("Threshold" in settings[0])


@pytest.mark.parametrize("fair", ["on", "off"])
def test_a_threshold_within_a_queue_shields_what_is_above_it(db, fair):
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.run("middling", "team-a", priority=5)
    cluster.wait(60)
    cluster.submit("urgent", "team-a", priority=9)
    cluster.ingest(db)
    for threshold, count in ((4, 0), (5, 1)):
        settings = f"--set=*.withinClusterQueue.maxPriorityThreshold={threshold}", f"--set=fairSharing={fair}"
        assert len(ask(db, "whatif", *settings)["changed"]["evictions"]) == count


def test_a_period_begins_with_what_was_running(lost_run):
    answer = ask(lost_run, "whatif", "--since", at(29 * HOUR), "--until", at(31 * HOUR))
    assert admitted(answer["baseline"]) == ["owner"]
    assert answer["baseline"]["total"]["lost"][0]["hours"] == pytest.approx(240, abs=0.01)


def test_a_manifest_that_kueue_would_refuse_is_called_out(lost_run):
    edited = queue_manifest("team-b", flavor="h200")
    answer = json.loads(run("whatif", "-f", "-", "--db", lost_run, "-o", "json", stdin=json.dumps(edited)).stdout)
    assert [each["code"] for each in answer["findings"]] == ["missing-flavor"]
    assert "owner" not in admitted(answer["changed"])


def test_a_changed_priority_class_changes_its_jobs(recorded):
    recording = new("in-clusterqueue")
    (preemption,) = recording.expected["preemptions"]
    (name,) = recording.expected["tenants"][preemption["preemptor"]["namespace"]]["priority_classes"]
    lowered = json.dumps(manifest("WorkloadPriorityClass", name) | {"value": 1})
    assert "1 fewer preemption" in run("whatif", "-f", "-", "--db", recorded(recording), stdin=lowered).stdout


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("nonsense", "sets nothing"),
        ("team-z.weight=1", "no ClusterQueue or Cohort of that name"),
        ("team-a.nominalQuota.cpu=1", f"name one of nominalQuota.{GPU}@h100"),
        ("team-a.nominalQuota=-1", "must not be negative"),
        ("team-a.nominalQuota=many", "not a quantity"),
        ("team-a.queueingStrategy=LIFO", "must be BestEffortFIFO or StrictFIFO"),
        ("fairSharing=maybe", "must be true"),
    ],
)
def test_a_bad_setting_says_what_is_wrong(lost_run, setting, said):
    assert said in run("whatif", "--set", setting, "--db", lost_run, code=1).stderr


@pytest.mark.parametrize(("rule", "enqueued"), [("shipped", 0), ("any-resource", 1), ("all-resources", 0)])
def test_volcanos_refusal_for_gpus_is_rejudged(recorded, rule, enqueued):
    answer = ask(recorded(volcano("03-")), "whatif", "--set", f"enqueueRule={rule}")
    assert len(answer["changed"]["admissions"]) - len(answer["baseline"]["admissions"]) == enqueued
    assert (answer["method"], answer["hypothetical"]) == ("re-judged", rule != "shipped")
    assert answer["baseline"]["total"] == answer["recorded"]["total"]


def test_more_capability_enqueues_a_refused_volcano_job(recorded):
    said = read(recorded(volcano("07a")), "whatif", "--set=*.capability.cpu=100", "--set=*.capability.memory=1Ti")
    assert said.startswith("1 more job admitted.")
    assert "invoicery/yearend-rollup (now admitted)" in said


@pytest.mark.parametrize("recording", [each for each in VOLCANO if not each.is_soak], ids=str)
def test_rejudging_enqueues_what_volcano_did(recorded, recording):
    enqueued = (each["workload"] for each in ask(recorded(recording), "whatif")["baseline"]["admissions"])
    assert {"{namespace}/{name}".format(**each) for each in enqueued} == {
        each["podgroup"] for each in recording.expected["enqueued"]
    }


def test_nothing_is_preempted_after_the_periods_end(recorded):
    recording = new("preemption-cycle")
    until = recording.expected["preemptions"][1]["time"][:19] + "Z"
    answer = ask(recorded(recording), "whatif", "--until", until)
    assert [each["time"] for each in answer["baseline"]["evictions"] if each["time"] >= until] == []
    assert answer["baseline"]["evictions"]


def test_a_queue_that_was_made_midway_lends_nothing_earlier(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("first", "team-a")
    cluster.submit("second", "team-a")
    cluster.wait(10 * HOUR)
    cluster.team("team-b")
    cluster.admit("second")
    for gpus in (4, 5):
        edited = json.dumps(queue_manifest("team-b", gpus))
        answer = json.loads(run("whatif", "-f", "-", "--db", cluster.ingest(db), "-o", "json", stdin=edited).stdout)
        assert (answer["advanced"], answer["changes"]) == ([], ["team-b replaced"] * (gpus == 5))


def test_a_dump_is_no_history(db):
    run("ingest", "-", "--db", db, stdin=reclaimed().dump())
    assert "a dump shows only a state" in run("whatif", "--db", db, code=1).stderr


def test_a_queue_that_only_stops_losing_work_is_not_worse_off(db):
    """Its job ran for an hour in vain. Without that hour the queue uses less, and has the same work done."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.run("victim", "team-a")
    cluster.wait(HOUR)
    cluster.submit("urgent", "team-a", priority=100)
    cluster.preempt("victim", "urgent", "InClusterQueue")
    cluster.release("victim")
    for job in ("urgent", "victim"):
        cluster.admit(job)
        cluster.wait(2 * HOUR)
        cluster.finish(job)
    answer = ask(cluster.ingest(db), "whatif", "--set", "team-a.withinClusterQueue=Never")
    (used,) = [each for each in answer["byQueue"] if each["measure"] == "used"]
    assert (used["baseline"], used["changed"]) == pytest.approx((20, 16), abs=0.01)
    assert "lost" in [each["measure"] for each in answer["betterOff"]]
    assert "used" not in [each["measure"] for each in answer["worseOff"]]


def test_harm_to_a_few_jobs_makes_a_queue_worse_off(db):
    cluster = Cluster()
    cluster.team("team-a", gpus=5)
    for number in range(5):
        cluster.run(f"job-{number}", "team-a", gpus=1)
        cluster.wait(1)
    cluster.wait(HOUR)
    cluster.finish("job-0")
    answer = ask(cluster.ingest(db), "whatif", "--set", "team-a.nominalQuota=4")
    assert [(each["queue"], each["measure"]) for each in answer["worseOff"]] == [
        ("team-a", "p95-wait"),
        ("team-a", "used"),
    ]


def test_queues_that_were_deleted_at_the_end_are_replayed(db):
    run("ingest", fault("queues-deleted-at-end"), "--db", db)
    assert "1 fewer preemption" in read(db, "whatif", "--set", "*.reclaimWithinCohort=Never")
    assert "1 preemption: 1 reproduced" in read(db, "audit")


def test_a_setting_goes_to_the_scheduler_that_has_its_queue(db):
    reclaimed().ingest(db)
    volcano("05").ingest(db)
    assert ask(db, "whatif")["scheduler"] == "volcano"
    assert ask(db, "whatif", "--set", "team-b.reclaimWithinCohort=Never")["scheduler"] == "kueue"


@pytest.mark.parametrize(("gpus", "words"), [(8, "sooner."), (4, "later or not at all.")])
def test_jobs_that_change_places_are_counted_without_a_zero(db, gpus, words):
    """Among 60 jobs, one that waits a minute more or less moves no overall figure."""
    cluster = Cluster()
    cluster.team("team", gpus=12 - gpus, cohort=None)
    for number in range(60):
        cluster.run(f"alone-{number}", "team")
        cluster.wait(HOUR)
        cluster.finish(f"alone-{number}")
    cluster.run("first", "team")
    cluster.wait(HOUR - 60)
    cluster.submit("second", "team")
    if gpus == 4:
        cluster.admit("second")
    cluster.wait(60)
    cluster.finish("first")
    if gpus == 8:
        cluster.admit("second")
    cluster.wait(HOUR)
    cluster.finish("second")
    summary = ask(cluster.ingest(db), "whatif", "--set", f"team.nominalQuota={gpus}")["summary"]
    assert summary.endswith(f"1 job would be admitted {words}")


def test_a_worker_that_is_killed_gives_a_plain_error(monkeypatch):
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    with pytest.raises(QueuewhyError, match="lack of memory"):
        parallel.in_parallel([lambda: os._exit(1)] * 2, lambda _: None)


CONFIGURATION = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
CHECKED = queue_manifest("team-a")
CHECKED["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": "budget"}]}


@pytest.mark.parametrize(
    ("change", "part"),
    [
        (CONFIGURATION | {"featureGates": {"PriorityBost": True}}, "the feature gate PriorityBost"),
        (CONFIGURATION | {"waitForPodsReady": {"timeout": "5m", "blockAdmission": True}}, "blockAdmission"),
        (CONFIGURATION | {"resources": {"excludeResourcePrefixes": ["nvidia.com"]}}, "how requests are counted"),
        (CHECKED, "admission checks"),
    ],
)
def test_a_change_that_is_not_replayed_is_not_said_to_change_nothing(db, tmp_path, change, part):
    (file := tmp_path / "change.yaml").write_text(yaml.safe_dump(change))
    answer = ask(reclaimed().ingest(db), "whatif", "-f", file)
    assert (answer["notReplayed"], answer["inconclusive"]) == ([part], True)
    assert answer["summary"] == f"What this would change is not known. The replay leaves out the change to {part}."


def test_the_workers_end_when_their_parent_is_killed():
    """Each has the pipe open, so that its end shows theirs."""
    script = """
import os, time
from queuewhy.explain.whatif import parallel
parallel.usable_cores = lambda: 2
parallel.in_parallel([lambda: os.write(1, b"working") and time.sleep(100)] * 2, lambda _: None)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(14) == 2 * b"working"
        parent.kill()
        assert select.select([parent.stdout], [], [], 30)[0] and parent.stdout.read() == b""
