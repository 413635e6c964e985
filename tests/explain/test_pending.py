import json
import re

import pytest
from kubernetes.utils import parse_quantity
from support.commands import ask, read
from support.recordings import SMALL, new, old


@pytest.mark.parametrize(
    ("name", "job", "cause", "outlook"),
    [
        ("pending-quota", "depot-forecast-north", "insufficient-quota", "not-yet"),
        ("pending-quota", "mammo-density-train", "borrowing-limit", "not-yet"),
        ("pending-quota", "whole-body-foundation", "too-large", "never"),
        ("pending-quota-detailed-reasons", "whole-body-foundation", "too-large", "never"),
        ("pending-misconfigured", "salt-dome-migration", "missing-local-queue", "never"),
        ("pending-misconfigured", "aerial-segmentation-q3", "missing-cluster-queue", "never"),
        ("pending-misconfigured", "denoise-reel-three", "queue-inactive", "not-tried"),
        ("pending-misconfigured", "fpga-beamforming", "resource-not-covered", "never"),
        ("pending-misconfigured", "waveform-inversion-north", "no-matching-flavor", "never"),
        ("pending-misconfigured-detailed-reasons", "bitext-distill-xl", "namespace-not-selected", "never"),
        ("pending-strict-fifo", "road-label-smoke", "behind-head", "not-tried"),
        ("pending-borrowing-blocked", "clinical-panel-rush", "held-back", "not-yet"),
        ("pending-admission-check", "ensemble-downscale-eu", "admission-check", "not-yet"),
        ("evicted-queue-stopped", "denoise-reel-three", "queue-stopped", "not-tried"),
        ("evicted-deactivated", "tick-replay-backtest", "deactivated", "not-tried"),
    ],
)
def test_causes(recorded, name, job, cause, outlook):
    (namespace,) = [each["namespace"] for each in new(name).expected["pending"] if each["job"] == job]
    pending = ask(recorded(new(name)), "why", job, "-n", namespace)["pending"]
    assert (pending["cause"], pending["outlook"]) == (cause, outlook)


@pytest.mark.parametrize("recording", [each for each in SMALL if each.expected["pending"]], ids=str)
def test_every_wait_has_a_cause(recording, recorded):
    for each in recording.expected["pending"]:
        assert ask(recorded(recording), "why", each["uid"], "-n", each["namespace"])["pending"]["cause"] != "unknown"


def last_told(lines):
    """For each workload, the line on which Kueue last told it something new about quota, and what."""
    told = {}
    for number, line in enumerate(lines):
        found = json.loads(line)["object"]
        for each in found.get("status", {}).get("conditions", []) if found["kind"] == "Workload" else []:
            if each["type"] == "QuotaReserved" and told.get(found["metadata"]["uid"], (0, ""))[1] != each["message"]:
                told[found["metadata"]["uid"]] = number, each["message"]
    return told


@pytest.mark.parametrize("recording", [r for r in SMALL if "more needed" in str(r.expected["pending"])], ids=str)
def test_shortfalls_agree_with_kueues_own_while_its_message_is_current(recording, db):
    lines, compared = recording.lines(), 0
    for uid, (number, message) in sorted(last_told(lines).items(), key=lambda item: item[1]):
        if theirs := re.findall(r"for (\S+) in flavor ([\w-]+), (\S+) more needed", message):
            recording.ingest(db, lines[: number + 1])
            shortfalls = ask(db, "why", uid, "--admin")["pending"]["shortfalls"]
            ours = {(each["resource"], each["flavor"]): parse_quantity(each["amount"]) for each in shortfalls}
            assert [ours.get((name, flavor)) for name, flavor, _ in theirs] == [parse_quantity(n) for *_, n in theirs]
            compared += 1
    assert compared


def test_identical_jobs_stand_in_line_by_age(recorded):
    jobs = [f"depot-forecast-{each}" for each in ("north", "south", "west")]
    answers = [ask(recorded(new("pending-quota")), "why", job, "-n", "logistics-routing") for job in jobs]
    assert [each["pending"]["position"] for each in answers] == [1, 2, 3]


def test_a_preemptor_waits_for_its_victim_to_drain(db):
    recording = new("multi-podset")
    (truth,) = recording.expected["preemptions"]
    before = recording.lines_before(truth["victim"]["uid"], '"type":"Requeued"')
    recording.ingest(db, before)
    assert ask(db, "why", truth["preemptor"]["uid"], "--admin")["pending"]["cause"] == "victims-draining"


def test_backoff(db):
    recording = new("evicted-pods-ready-timeout")
    recording.ingest(db, recording.lines_before("BackoffFinished"))
    pending = ask(db, "why", "gait-sim-sweep", "--admin")["pending"]
    assert (pending["cause"], pending["outlook"]) == ("backoff", "not-yet")


@pytest.mark.parametrize(
    ("name", "winner", "loser", "rule"),
    [
        ("priority-across-queues-on", "chargeback-model-retrain", "variant-calling-chr7", "priority"),
        ("priority-across-queues-off", "variant-calling-chr7", "chargeback-model-retrain", "age"),
    ],
)
def test_who_went_first_and_by_which_rule(db, name, winner, loser, rule):
    recording = new(name)
    recording.ingest(db, recording.lines_before(f"job-{winner}", '"type":"Finished"'))
    answer = ask(db, "why", loser, "--admin")
    assert answer["pending"]["cause"] == "another-went-first"
    assert (answer["overtaken"]["rule"], answer["overtaken"]["by"]["job"]) == (rule, winner)


@pytest.mark.parametrize(
    ("recording", "job", "barrier"),
    [
        (new("pending-borrowing-blocked"), "nordic-asr-finetune", "no-policy"),
        (new("whatif-reclaim-lower-priority-only"), "variant-calling-chr7", "borrower-priority"),
        (new("reclaim-while-borrowing"), "merchant-graph-embedding", "threshold"),
        (old("reclaim-while-borrowing"), "merchant-graph-embedding", "threshold"),
        (new("fair-sharing"), "variant-calling-chr6", "shares"),
        (new("preemptor-never-admitted"), "nordic-asr-finetune", "own-queue-priority"),
    ],
    ids=str,
)
def test_why_it_cannot_preempt(recorded, recording, job, barrier):
    assert ask(recorded(recording), "why", job, "--admin")["pending"]["cannotPreempt"][0]["kind"] == barrier


def test_a_remedy_is_one_that_the_real_kueue_bears_out(recorded):
    """With that policy the same arrivals are `reclaim-by-lower-priority`, where the job does preempt."""
    text = read(recorded(new("whatif-reclaim-lower-priority-only")), "why", "variant-calling-chr7", "--admin")
    assert "reclaimWithinCohort: Any, it would start now, but only by preempting" in text
