"""Against what Volcano's own log and metrics said of each recording."""

import json
import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from kubernetes.utils import parse_quantity
from queuewhy.explain import connect
from support.commands import ask, run
from support.recordings import VOLCANO, new, volcano

SOAK = volcano("08")
FIELDS = {"allocated": "used"} | {
    name: name for name in ("deserved", "realCapability", "request", "elastic", "inqueue")
}


def full_name(workload):
    return f"{workload['namespace']}/{workload['name']}"


def check_evictions(db, recording):
    ours = [(e["pod"]["uid"], e["preemptionReason"], full_name(e["workload"])) for e in ask(db, "evictions")["items"]]
    truth = [(e["victim"]["uid"], e["action"], e["victim"]["podgroup"]) for e in recording.expected["evictions"]]
    assert Counter(ours) == Counter(truth)


def check_state(db, checkpoint):
    queues = {queue["name"]: queue["resources"] for queue in ask(db, "state")["queues"]}
    for name, truth in checkpoint["queues"].items():
        for theirs, ours in ((theirs, ours) for theirs, ours in FIELDS.items() if theirs in truth):
            found = {r["resource"]: "unlimited" if r[ours] is None else parse_quantity(r[ours]) for r in queues[name]}
            assert {key: value for key, value in found.items() if value} == truth[theirs], (name, theirs)


def check_pending(db, checkpoint):
    with connect(db) as records:
        for truth in checkpoint["pending_podgroups"]:
            namespace, name = truth["podgroup"].split("/")
            pending = records.tenant(namespace).why(name).pending
            if truth["why"] == "quota":
                (check,) = [each for each in truth["checks"] if each["queue"] == truth["blocked_at"]]
                short = {each.resource: parse_quantity(each.amount) for each in pending.shortfalls}
                assert (pending.blocked_at, short) == (
                    truth["blocked_at"],
                    {r: excess(check, r) for r in truth["insufficient"]},
                )
            else:
                assert pending.cause == "queue-closed"


def excess(check, resource):
    signs = {"minResources": 1, "allocated": 1, "inqueue": 1, "elastic": -1, "realCapability": -1}
    return sum(sign * check[name].get(resource, 0) for name, sign in signs.items())


def read_models(db):
    with closing(sqlite3.connect(db)) as connection:
        tables = [
            name for (name,) in connection.execute("SELECT name FROM pragma_table_list WHERE name LIKE 'model_%'")
        ]
        return {name: Counter(connection.execute(f"SELECT * FROM {name}")) for name in tables}


@pytest.mark.parametrize("recording", VOLCANO, ids=str)
def test_every_settled_checkpoint_and_then_a_rebuild(recording, db):
    lines, done = recording.lines(), 0
    versions = [int(json.loads(line)["object"]["metadata"]["resourceVersion"]) for line in lines]
    for checkpoint in (each for each in recording.expected["checkpoints"] if each["settled"]):
        upto = sum(version <= int(checkpoint["resource_version"]) for version in versions)
        recording.ingest(db, lines[max(0, done - 20) : upto])
        check_state(db, checkpoint)
        check_pending(db, checkpoint)
        done = upto
    check_evictions(db, recording)
    incremental = read_models(db)
    run("log", "rebuild", "--db", db)
    assert read_models(db) == incremental


@pytest.mark.parametrize("recording", VOLCANO, ids=str)
def test_with_no_events_kinds_in_any_order_and_nothing_said_of_the_scheduler(recording, db):
    kinds = ["Pod", "PodGroup", "Queue", "Node", "PriorityClass"]
    random.Random(recording.name).shuffle(kinds)
    objects = [(json.loads(line)["object"]["kind"], line) for line in recording.lines()]
    for kind in kinds:
        if lines := [line for its_kind, line in objects if its_kind == kind]:
            recording.ingest(db, lines, told=False)
    check_evictions(db, recording)
    check_state(db, recording.expected["checkpoints"][-1])
    assert recording.ingest(db, [line for kind, line in objects if kind != "Event"], told=False).appended == 0


@pytest.mark.parametrize("recording", [each for each in VOLCANO if each.expected["evictions"]], ids=str)
def test_the_preemptor_is_inferred_at_the_stated_rates(recording, recorded):
    truth = {each["victim"]["uid"]: each["for"]["podgroup"] for each in recording.expected["evictions"]}
    items = ask(recorded(recording), "evictions")["items"]
    named = [full_name(e["preemptor"]) == truth[e["pod"]["uid"]] for e in items if e["preemptor"]]
    among = [truth[e["pod"]["uid"]] in map(full_name, e["candidates"]) for e in items if not e["preemptor"]]
    assert all(named)
    assert len(named) >= (0.8 if recording == SOAK else 1) * len(items)
    assert all(among)


@pytest.mark.parametrize("recording", [each for each in VOLCANO if each.expected["evictions"]], ids=str)
def test_the_gang_tier_is_said_to_have_chosen_only_where_it_did(recording, recorded):
    consulted = {each["victim"]["uid"]: each["capacity_consulted"] for each in recording.expected["evictions"]}
    with connect(recorded(recording)) as records:
        administrator = records.administrator()
        answers = [administrator.why(uid) for uid in {each.workload.uid for each in administrator.evictions().items}]
    said = {e.pod.uid: e.chosen_by for answer in answers for e in answer.evictions}
    assert said.keys() == consulted.keys()
    assert [uid for uid, by in said.items() if by == ("gang" if consulted[uid] else "quota")] == []


def test_one_database_holds_both_schedulers(db):
    new("multi-victim").ingest(db)
    volcano("05-").ingest(db)
    assert {row["scheduler"]: row["count"] for row in ask(db, "stats", "--by", "scheduler")["rows"]} == {
        "kueue": 4,
        "volcano": 5,
    }
    state = ask(db, "state")
    assert {queue["name"] for queue in state["queues"]} >= {"render", *new("multi-victim").expected["cluster_queues"]}
    assert sum(ask(db, "audit")["verdicts"].values()) == 9
    assert "This cluster also runs" in run("report", "--out", "-", "--db", db).stdout
    assert "Volcano v1.15.1" in run("report", "--out", "-", "--scheduler", "volcano", "--db", db).stdout


def test_a_file_that_begins_with_a_new_pod_leaves_no_gap(db):
    """A pod is born with its tolerations, so they are no sign that a watch began late."""
    recording = volcano("05b")
    lines = recording.lines()
    for piece in (lines[:40], lines[40:64], lines[64:133]):
        recording.ingest(db, piece)
    assert not read_models(db)["model_gaps"]
