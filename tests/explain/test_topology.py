"""Answers under topology-aware scheduling, held against what Kueue's log says of each recording."""

import json
from collections import Counter

import pytest
from queuewhy.explain import connect
from queuewhy.explain.render.data import as_json
from queuewhy.explain.render.text import as_text
from support.commands import ask, read, run
from support.recordings import Recording, edited, with_pods
from support.renaming import jobs, leaked, secrets

SOAK = Recording("v0.19.2", "tas-soak", within="with-pods-soak")
RACK, BLOCK = "topology.example.com/rack", "topology.example.com/block"
VICTIM, WAITER = ("denoise-reel-0114", "-n", "vfx-studio"), ("nordic-asr-pretrain", "-n", "speech-research")


@pytest.fixture
def why(recorded):
    return lambda name, *job: ask(recorded(with_pods(name)), "why", *job)


def without(lines, *kinds):
    return [line for line in lines if json.loads(line)["object"]["kind"] not in kinds]


def test_the_soak_is_reproduced_and_place_is_told_from_quota(recorded):
    verdicts = ask(recorded(SOAK), "audit", code=3)["verdicts"]
    assert verdicts["reproduced"] >= 0.95 * len(SOAK.expected["preemptions"]) and not verdicts["contradicted"]
    short_of = {(row["cycle"], row["preemptor_uid"]): row["short_of"] for row in SOAK.expected["decisions"]}
    victims = sorted({row["victim"]["uid"] for row in SOAK.expected["preemptions"]})[::4]
    theirs = Counter(
        (row["victim"]["uid"], short_of[row["cycle"], row["preemptor"]["uid"]] == "place")
        for row in SOAK.expected["preemptions"]
        if row["victim"]["uid"] in victims
    )
    with connect(recorded(SOAK)) as records:
        evictions = [eviction for uid in victims for eviction in records.administrator().why(uid).evictions]
    assert Counter((row.workload.uid, bool(row.place and row.place.quota_was_free)) for row in evictions) == theirs


def test_a_soak_with_leaders_and_two_topologies_is_reproduced(recorded):
    soak = Recording("v0.19.2", "tas-soak-pod-sets", within="with-pods-soak")
    evictions = ask(recorded(soak), "evictions")["items"]
    ours = Counter((row["workload"]["uid"], row["verification"]["derivedReason"]) for row in evictions)
    assert ours == Counter((row["victim"]["uid"], row["reason"]) for row in soak.expected["preemptions"])
    assert {row["verification"]["verdict"] for row in evictions} == {"reproduced"}


def test_a_tenant_of_the_soak_learns_nothing_of_the_others(recorded):
    hidden = secrets(SOAK)["protein-folding"]
    with connect(recorded(SOAK)) as records:
        for job in jobs(SOAK, "protein-folding"):
            answer = records.tenant("protein-folding").why(job)
            assert not leaked(as_json(answer) + as_text(answer), hidden)


@pytest.mark.parametrize(
    ("name", "restart"), [("tas-preemption", "gpu-b2-r1-n1"), ("tas-reclaim-across-queues", "gpu-b2-r1-n2")]
)
def test_a_victim_is_told_of_its_place_and_its_restart_elsewhere_is_no_waste(why, recorded, name, restart):
    (eviction,) = why(name, *VICTIM)["evictions"]
    assert eviction["place"] == {"quotaWasFree": True, "places": ["gpu-b1-r2-n1"], "preemptorTookIt": True}
    assert "for its place on the nodes, although quota was free" in eviction["summary"]
    assert eviction["chosenBecause"] == ["lower-priority-frees-no-place"]
    assert (eviction["restartedOn"], eviction["cameBackFirst"]) == ([restart], False)
    audit = ask(recorded(with_pods(name)), "audit")
    assert (audit["verdicts"]["reproduced"], audit["findings"]) == (1, [])


def test_only_an_administrator_learns_what_the_preemptor_needed(recorded):
    db = recorded(with_pods("tas-preemption"))
    assert "2 pods in one rack, with 8 GPUs each" in read(db, "why", *VICTIM, "--admin")
    assert "rack" not in read(db, "why", *VICTIM)


@pytest.mark.parametrize("kind", ["Node", "Pod", "Topology"])
def test_without_one_of_these_kinds_only_kueues_word_is_given(db, kind):
    recording = with_pods("tas-preemption")
    recording.ingest(db, without(recording.lines(), kind))
    (eviction,) = ask(db, "why", *VICTIM)["evictions"]
    assert (eviction["verification"]["verdict"], eviction["verification"]["obstacle"]) == ("unverifiable", "topology")
    assert (eviction["place"]["quotaWasFree"], eviction["advice"], eviction["chosenBecause"]) == (True, [], [])


def test_nodes_that_are_ingested_later_revise_the_verdict(db):
    recording = with_pods("tas-preemption")
    recording.ingest(db, without(recording.lines(), "Node"))
    recording.ingest(db, [line for line in recording.lines() if json.loads(line)["object"]["kind"] == "Node"])
    assert ask(db, "audit")["verdicts"]["reproduced"] == 1


def test_an_assignment_in_v1beta1_holds_the_same_places(db):
    def as_v1beta1(found):
        for pod_set in found.get("status", {}).get("admission", {}).get("podSetAssignments", []):
            (part,) = pod_set["topologyAssignment"].pop("slices")
            (values,), individual = part["valuesPerLevel"], part["valuesPerLevel"][0].get("individual")
            names = (
                [individual.get("prefix", "") + root for root in individual["roots"]]
                if individual
                else [values["universal"]]
            )
            pod_set["topologyAssignment"]["domains"] = [
                {"values": [name], "count": part["podCounts"]["universal"]} for name in names
            ]

    recording = with_pods("tas-preemption")
    recording.ingest(db, edited(recording.lines(), as_v1beta1))
    assert ask(db, "audit")["verdicts"]["reproduced"] == 1


def test_a_wait_in_a_fragmented_cluster(why):
    answer = why("tas-fragmented", *WAITER)
    pending = answer["pending"]
    assert "quota is free, but the best rack has room for 1 of its 2 pods" in answer["summary"]
    assert (pending["cause"], pending["outlook"], pending["check"]) == ("topology", "not-yet", "agrees")
    assert [(step["kind"], step["setting"]) for step in pending["remedies"][:2]] == [
        ("wider-level", BLOCK),
        ("prefer-level", RACK),
    ]
    assert pending["topology"]["excluded"] == [{"reason": "resource", "detail": "nvidia.com/gpu", "nodes": 4}]
    assert "idleOnNodes" not in pending
    full = why("tas-fragmented", *WAITER, "--admin")["pending"]
    assert (full["idleOnNodes"][0]["amount"], len(full["blockers"])) == ("40", 4)


def test_a_dump_explains_a_wait_as_the_watch_does(db):
    recording = with_pods("tas-fragmented")
    events = {event["object"]["metadata"]["uid"]: event for event in map(json.loads, recording.lines())}
    items = [event["object"] for event in events.values() if event["type"] != "DELETED"]
    recording.ingest(db, [json.dumps({"apiVersion": "v1", "kind": "List", "items": items})])
    pending = ask(db, "why", *WAITER)["pending"]
    assert (pending["room"]["fitting"], pending["outlook"], pending["check"]) == (1, "not-yet", "agrees")


def test_no_rack_has_three_nodes(why):
    pending = why("tas-fragmented", "baltic-asr-pretrain", "-n", "speech-research")["pending"]
    assert (pending["outlook"], pending["room"]["atBest"], pending["check"]) == ("never", 2, "agrees")


def test_where_pods_are_missing_from_the_recording_kueues_word_leads(db):
    recording = with_pods("tas-non-tas-pod-in-the-way")
    recording.ingest(db, [line for line in recording.lines() if '"namespace":"search-serving"' not in line])
    pending = ask(db, "why", "kinase-docking", "-n", "protein-folding")["pending"]
    assert (pending["cause"], pending["source"], pending["check"]) == ("topology", "reported", "differs")
    assert (pending["room"], pending["remedies"]) == (None, [])


def test_pods_that_kueue_did_not_place(why):
    name, job = "tas-non-tas-pod-in-the-way", ("kinase-docking", "-n", "protein-folding")
    waited = why(name, *WAITER)["placement"]["waited"]
    assert (waited["seconds"], waited["room"]["reliefs"]) == (9, ["other-pods-leave"])
    pending = why(name, *job, "--admin")["pending"]
    assert pending["room"]["reliefs"] == ["one-workload-ends", "other-pods-leave"]
    assert [(pod["namespace"], pod["node"]) for pod in pending["otherPods"]] == [("search-serving", "gpu-b1-r1-n2")]


def test_reclaiming_stops_once_the_borrower_is_within_its_quota(why):
    pending = why("tas-reclaim-stops-at-nominal", *WAITER)["pending"]
    assert [barrier["kind"] for barrier in pending["cannotPreempt"]] == ["borrowing-ends-first"]


def test_a_preference_that_was_missed_and_slices_that_wait(why):
    name = "tas-preferred-and-slices"
    (pods,) = why(name, "antibody-screen", "-n", "protein-folding")["placement"]["podSets"]
    assert ([level["domains"] for level in pods["spread"]], pods["fitting"]) == ([3, 3, 2], 2)
    assert "room for 2 of its 3 slices" in why(name, "sea-ice-downscale", "-n", "climate-models")["summary"]
    assert "no rack has room for its slice" in why(name, "storm-track-emulator", "-n", "climate-models")["summary"]


def test_a_failed_node_is_replaced_or_else_evicts(why):
    answer = why("tas-node-failure-replaced", *WAITER)
    (replaced,) = answer["placement"]["replacements"]
    assert (replaced["node"], answer["evictions"]) == ({"name": "gpu-b1-r1-n2", "fate": "not-ready"}, [])
    assert (replaced["replacedBy"], replaced["level"]) == (["gpu-b1-r1-n3"], RACK)
    (eviction,) = why("tas-node-failure-evicted", *WAITER)["evictions"]
    nodes = [{"name": "gpu-b1-r1-n2", "fate": "deleted"}]
    assert eviction["nodeFailure"] == {"nodes": nodes, "pods": 1, "spare": 0, "level": RACK, "domain": "b1/b1-r1"}


@pytest.mark.parametrize(
    "name",
    [
        "tas-preemption",
        "tas-reclaim-across-queues",
        "tas-reclaim-stops-at-nominal",
        "tas-fragmented",
        "tas-non-tas-pod-in-the-way",
        "tas-preferred-and-slices",
    ],
)
def test_the_replay_admits_and_preempts_as_kueue_did(recorded, name):
    recording = with_pods(name)
    baseline = ask(recorded(recording), "whatif")["baseline"]
    for ours, theirs in (
        (baseline["admissions"], recording.expected["quota_reservations"]),
        (baseline["evictions"], [row["victim"] for row in recording.expected["preemptions"]]),
    ):
        assert Counter(row["workload"]["uid"] for row in ours) == Counter(row["uid"] for row in theirs)


def test_the_report_sets_idle_gpus_against_the_largest_request(recorded):
    """Each of four racks in two blocks has one node with 8 idle GPUs and one with 2."""
    db = recorded(with_pods("tas-fragmented"))
    with connect(db) as records:
        (flavor,) = records.administrator().report().fragmentation
    assert (flavor.total, flavor.idle) == (64, 40)
    assert [(level.largest, level.in_whole_nodes) for level in flavor.levels] == [(40, 32), (20, 16), (10, 8), (8, 8)]
    assert 'aria-label="one rack: 10 (8 in whole nodes)"' in run("report", "--out", "-", "--db", db).stdout


def test_a_victim_that_restarts_elsewhere_is_not_the_preemptors_chance(db):
    recording = with_pods("tas-reclaim-across-queues")
    recording.ingest(db, recording.lines()[:207])
    assert ask(db, "audit")["findings"] == []
