"""The waits that users reported, each with the answer that was worked out from its input by hand."""

import json

import pytest
from support.commands import ask, read, run
from support.recordings import fault, fault_file


def answer(situation, job, namespace):
    question = "why", job, "-n", namespace, "-f", fault_file(situation, "dump")
    return json.loads(run(*question, "-o", "json").stdout)["pending"], " ".join(run(*question).stdout.split())


def short(pending):
    return [(shortfall["flavor"], shortfall["amount"]) for shortfall in pending["shortfalls"]]


def test_the_local_queue_that_has_used_less_is_first_in_line():
    pending, text = answer("admission-fair-sharing-line", "reverb-sweep", "campus")
    assert (pending["position"], pending["lineRule"], short(pending)) == (1, "usage", [("standard", "2")])
    assert "0.564 CPUs by its own LocalQueue, acoustics" in text
    assert answer("admission-fair-sharing-line", "prism-sweep", "campus")[0]["position"] == 2


def test_deleted_workloads_that_a_finalizer_keeps_will_not_clear():
    pending, text = answer("deleted-workloads-hold-quota", "cron-tick-9", "site-crons")
    assert pending["idleQuota"] == {"kinds": ["deleted"], "isEnough": True, "isStuck": True}
    assert "kept by the finalizer kueue.x-k8s.io/resource-in-use" in text
    assert ("will not clear by itself" in text, "once this clears" in text) == (True, False)


def test_a_device_class_that_is_not_mapped_is_no_hold():
    pending, text = answer("dra-class-not-mapped", "kernel-bench", "device-lab")
    assert (pending["cause"], pending["outlook"], pending["devices"]["name"]) == ("devices", "never", "gpu.example.com")
    assert ("deviceClassMappings" in text, "on hold" in text) == (True, False)


def test_a_scale_up_is_short_only_of_its_growth():
    pending, text = answer("elastic-scale-up", "frame-workers", "render-farm")
    assert (short(pending), pending["check"]) == ([("standard", "1")], "agrees")
    assert [rival["workload"]["job"] for rival in pending["blockers"]] == ["thumbnailer"]
    assert "with 6 pods in all (1 CPU more) it would start now" in text


def test_a_request_that_the_cluster_added_cannot_be_dropped():
    pending, text = answer("limitrange-default-not-covered", "ledger-export", "etl-nightly")
    assert pending["addedResources"] == ["ephemeral-storage"]
    assert ("LimitRange" in text, "drop that request" in text) == (True, False)


def test_a_partial_admission_is_short_of_its_fewest_pods():
    pending, text = answer("partial-admission", "hillshade", "tile-bake")
    assert (short(pending), pending["partialAdmission"]) == ([("standard", "2")], {"pods": 20, "fewest": 5})
    assert [(remedy["pods"], remedy["size"][0]["amount"]) for remedy in pending["remedies"]] == [(3, "3")]
    assert "ever hold" not in text


def test_a_pod_group_that_awaits_replacements_is_not_in_line():
    pending, text = answer("pod-group-needs-replacement", "surge-train", "tide-models")
    assert (pending["cause"], pending["position"]) == ("awaiting-replacement-pods", None)
    assert "waiting alone will not help" in text


def test_the_taint_is_named_and_no_selector_is_blamed():
    _, text = answer("taint-not-named", "clip-index", "audio-dev")
    assert "Add a toleration for dedicated=highmem:NoSchedule" in text
    assert "selector" not in text


def test_a_level_without_domains_is_no_lack_of_room():
    pending, text = answer("tas-no-domains", "allreduce-probe", "fabric-tests")
    assert (pending["topology"]["level"], pending["outlook"]) == ("example.com/block", "never")
    assert "waiting will not help" in text


def test_the_worker_clusters_are_named():
    pending, _ = answer("multikueue-evicted-on-worker", "accent-adapt", "speech-train")
    assert pending["workerClusters"] == ["worker-east", "worker-west"]
    assert pending["checks"] == [{"name": "multikueue", "state": "Pending", "said": None}]


@pytest.mark.parametrize(("version", "check"), [("v0.14.8", "agrees"), ("v0.17.5", "agrees"), ("v0.18.2", "differs")])
def test_selector_keys_go_by_version_and_kueues_word_leads_if_the_version_is_wrong(db, version, check):
    run("ingest", fault_file("selector-keys-by-version", "dump"), "--scheduler-version", version, "--db", db)
    pending = ask(db, "why", "waiting", "-n", "t")["pending"]
    assert (pending["cause"], short(pending), pending["check"]) == ("insufficient-quota", [("big", "4")], check)


def test_a_cycle_of_cohorts_makes_the_queue_inactive(db):
    run("ingest", fault("cohort-cycle"), "--db", db)
    assert ask(db, "why", "w0", "-n", "q0")["pending"]["cause"] == "queue-inactive"


def test_the_waits_of_a_newer_kueue(db):
    watch, config = (fault_file("newer-kueue-features", name) for name in ("watch", "config"))
    run("ingest", watch, "--scheduler-config", config, "--scheduler-version", "v0.19.2", "--db", db)
    assert short(ask(db, "why", "grow", "-n", "ela")["pending"]) == [("a", "1")]
    assert ask(db, "why", "victim", "-n", "conc")["pending"]["cause"] == "insufficient-quota"
    assert ask(db, "why", "wants-rack", "-n", "tas")["pending"]["outlook"] == "never"
    assert "its ResourceClaimTemplate 'missing' is missing" in read(db, "why", "claim", "-n", "dra")
