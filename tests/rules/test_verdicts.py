from collections import Counter

import pytest
from support.cluster import reclaimed
from support.commands import ask, read
from support.recordings import NEWEST, SMALL, SOAKS, edited, new, old


def preemptions(db):
    return [each for each in ask(db, "evictions")["items"] if each["reason"] == "Preempted"]


@pytest.mark.parametrize("recording", [each for each in SMALL if each.expected["preemptions"]], ids=str)
def test_every_small_recording_is_reproduced(recording, recorded):
    ours = [
        (e["verification"]["verdict"], e["verification"]["derivedReason"]) for e in preemptions(recorded(recording))
    ]
    assert Counter(ours) == Counter(("reproduced", each["reason"]) for each in recording.expected["preemptions"])


def test_the_soaks_are_reproduced(recorded):
    evictions = [eviction for recording in SOAKS for eviction in preemptions(recorded(recording))]
    verdicts = Counter(eviction["verification"]["verdict"] for eviction in evictions)

    assert len(evictions) == sum(len(recording.expected["preemptions"]) for recording in SOAKS)
    assert all(eviction["verification"]["derivedReason"] == eviction["preemptionReason"] for eviction in evictions)
    assert verdicts["reproduced"] >= 0.98 * len(evictions)
    assert verdicts["contradicted"] == 0


def test_partial_admissions_that_are_retried_or_decided_again_in_a_cycle_are_reproduced(recorded):
    evictions = preemptions(recorded(NEWEST))
    ours = Counter((eviction["workload"]["uid"], eviction["preemptionReason"]) for eviction in evictions)
    verdicts = Counter(eviction["verification"]["verdict"] for eviction in evictions)

    assert ours == Counter((logged["victim"]["uid"], logged["reason"]) for logged in NEWEST.expected["preemptions"])
    assert verdicts["reproduced"] >= 0.99 * len(evictions)
    assert verdicts["contradicted"] == 0


def swapped(recording, reason, words, other_reason, other_words):
    return [line.replace(f'"{reason}"', f'"{other_reason}"').replace(words, other_words) for line in recording.lines()]


RECLAMATION = "InCohortReclamation", "reclamation within the cohort"
WHILE_BORROWING = "InCohortReclaimWhileBorrowing", "reclamation within the cohort while borrowing"
IN_QUEUE = "InClusterQueue", "prioritization in the ClusterQueue"
FAIR = "InCohortFairSharing", "Fair Sharing within the cohort"


@pytest.mark.parametrize("version", [new, old])
@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("in-clusterqueue", IN_QUEUE, RECLAMATION),
        ("reclaim-by-lower-priority", RECLAMATION, IN_QUEUE),
        ("reclaim-by-lower-priority", RECLAMATION, WHILE_BORROWING),
        ("reclaim-by-lower-priority", RECLAMATION, FAIR),
        ("reclaim-while-borrowing", WHILE_BORROWING, RECLAMATION),
    ],
)
def test_a_swapped_reason_is_contradicted(db, version, name, true, false):
    version(name).ingest(db, swapped(version(name), *true, *false))
    (found,) = preemptions(db)
    assert (found["verification"]["verdict"], found["verification"]["derivedReason"]) == ("contradicted", true[0])
    assert "contradicted-reason" in [each["code"] for each in ask(db, "audit", code=3)["findings"]]
    assert "does not support it" in read(db, "why", found["workload"]["job"], "-n", found["workload"]["namespace"])


def test_a_victim_above_the_threshold_is_contradicted(db):
    recording = new("reclaim-while-borrowing")
    recording.ingest(db, [line.replace("113719", "313719") for line in recording.lines()])
    assert [each["verification"]["verdict"] for each in preemptions(db)] == ["contradicted"]


def test_a_victim_whose_queue_was_not_borrowing_is_contradicted(db):
    def more_quota(found):
        if found["kind"] == "ClusterQueue" and found["metadata"]["name"] == "fraud-cq":
            for each in found["spec"]["resourceGroups"][0]["flavors"][0]["resources"]:
                each["nominalQuota"] = "8" if "gpu" in each["name"] else "100Ti"

    recording = new("reclaim-by-lower-priority")
    recording.ingest(db, edited(recording.lines(), more_quota))
    assert [each["verification"]["verdict"] for each in preemptions(db)] == ["contradicted"]


@pytest.mark.parametrize(
    ("reason", "message"),
    [
        ("InCohort", "Preempted to accommodate a workload (UID: {uid}) in the cohort"),
        (None, "Preempted to accommodate a higher priority Workload"),
    ],
)
def test_an_old_message_is_refined_and_marked_as_derived(db, reason, message):
    reclaimed(reason, message).ingest(db)
    (found,) = preemptions(db)
    assert (found["preemptionReason"], found["verification"]["derivedReason"]) == (reason, "InCohortReclamation")
    text = read(db, "why", "llama", "-n", "team-a")
    assert "InCohortReclamation (derived from the state" in text
    assert "higher priority" not in text


def test_an_old_kueue_that_says_fair_sharing_within_nominal_quota_gets_both_said(recorded):
    text = read(recorded(old("fair-sharing")), "why", "variant-calling-chr6", "-n", "genomics-lab")
    assert "InCohortFairSharing (reported by Kueue); the other queue stayed within its nominal quota" in text
