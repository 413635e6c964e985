"""What we rebuild from a watch, against Kueue's own log, counters and final statuses."""

import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from kubernetes.utils import parse_quantity
from queuewhy.explain import connect
from support.commands import run
from support.recordings import ALL

pytestmark = pytest.mark.parametrize("recording", ALL, ids=str)


def check_preemptions(items, expected):
    ours = [(e.workload.uid, e.preemptor.uid, e.preemption_reason) for e in items if e.reason == "Preempted"]
    assert Counter(ours) == Counter((p["victim"]["uid"], p["preemptor"]["uid"], p["reason"]) for p in expected)


def check_counters(items, expected):
    theirs = Counter()
    for each in expected.get("kueue_evicted_workloads_total", []):
        labels = each["labels"]
        theirs[labels["cluster_queue"], labels["reason"], labels.get("underlying_cause", "")] += each["value"]
    assert Counter((e.workload.queue, e.reason, e.underlying_cause) for e in items) == theirs


def check_state(state, expected):
    nodes = {(node.kind, node.name): node for node in state.queues}
    assert {name for kind, name in nodes if kind == "ClusterQueue"} == expected["cluster_queues"].keys()
    for name, theirs in expected["cluster_queues"].items():
        ours = nodes["ClusterQueue", name]
        assert (ours.parent, ours.share) == (theirs["cohort"], theirs["weighted_share"]), name
        assert (ours.reserving, ours.condition == "active") == (theirs["reserving_workloads"], theirs["active"])
        amounts = {(r.flavor, r.resource): [*map(parse_quantity, (r.used, r.borrowed))] for r in ours.resources}
        for flavor, resources in theirs["reservation"].items():
            for resource, each in resources.items():
                assert amounts[flavor, resource] == [*map(parse_quantity, (each["total"], each["borrowed"]))]
    for name, theirs in expected["cohorts"].items():
        assert (nodes["Cohort", name].parent, nodes["Cohort", name].share) == (
            theirs["parent"],
            theirs["weighted_share"],
        )


def check(db, recording):
    with connect(db) as records:
        items, state = records.administrator().evictions().items, records.administrator().state()
    check_preemptions(items, recording.expected["preemptions"])
    check_counters(items, recording.expected["counters"])
    check_state(state, recording.expected)
    assert not [e.id for e in items if e.verification and e.verification.verdict == "contradicted"]


def read_models(db):
    with closing(sqlite3.connect(db)) as connection:
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name LIKE 'model_%'"
        tables = [name for (name,) in connection.execute(query)]
        return {name: Counter(connection.execute(f"SELECT * FROM {name}")) for name in tables}


def test_the_watch_gives_the_ground_truth(recording, recorded):
    check(recorded(recording), recording)


def test_every_reservation_is_a_run(recording, recorded):
    with closing(sqlite3.connect(recorded(recording))) as connection:
        runs = Counter(connection.execute("SELECT uid, queue FROM runs"))
    assert runs == Counter((each["uid"], each["cluster_queue"]) for each in recording.expected["quota_reservations"])


def test_in_the_order_that_a_live_watcher_saw(recording, db):
    recording.ingest(db, recording.lines_as_received())
    check(db, recording)


def test_in_parts_that_overlap_then_again_then_rebuilt(recording, db):
    lines = recording.lines()
    recording.ingest(db, lines[: len(lines) * 2 // 3])
    recording.ingest(db, lines[len(lines) // 2 :])
    check(db, recording)
    assert recording.ingest(db).appended == 0
    incremental = read_models(db)
    run("log", "rebuild", "--db", db)
    assert read_models(db) == incremental


def test_with_the_older_part_loaded_later(recording, db):
    lines = recording.lines()
    recording.ingest(db, lines[len(lines) * 2 // 3 :])
    recording.ingest(db, lines[: len(lines) * 2 // 3])
    check(db, recording)


def test_with_nothing_said_about_the_scheduler(recording, db):
    recording.ingest(db, told=False)
    with connect(db) as records:
        items = records.administrator().evictions().items
    check_preemptions(items, recording.expected["preemptions"])
    assert not [e.id for e in items if e.verification and e.verification.verdict == "contradicted"]
