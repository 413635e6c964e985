"""Lists, counts and states, against figures worked out by hand or taken from Kueue's log."""

import csv
import io
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from queuewhy.explain import connect
from support.cluster import GPU, HOUR, at, reclaimed
from support.commands import ask, run
from support.recordings import new

SOAK = new("soak-classical")


@pytest.mark.parametrize(
    ("by", "key", "truth"),
    [
        ("reason", "reason", lambda each: each["reason"]),
        ("family", "family", lambda each: "InCohort" if "Cohort" in each["reason"] else each["reason"]),
        ("queue", "queue", lambda each: each["victim"]["cluster_queue"]),
        ("preempting-queue", "preemptingQueue", lambda each: each["preemptor"]["cluster_queue"]),
        ("cohort", "cohort", lambda each: each["victim"]["path"].split("/")[-2]),
        ("namespace", "namespace", lambda each: each["victim"]["namespace"]),
        ("day", "day", lambda each: each["time"][:10]),
    ],
)
def test_groupings(recorded, by, key, truth):
    rows, preemptions = ask(recorded(SOAK), "stats", "--by", by)["rows"], SOAK.expected["preemptions"]
    assert {row[key]: row["count"] for row in rows} == Counter(map(truth, preemptions))
    hit = Counter(group for group, _ in {(truth(each), each["victim"]["uid"]) for each in preemptions})
    assert {row[key]: row["workloads"] for row in rows} == hit


def test_filters_combine(recorded):
    truth = [
        p for p in SOAK.expected["preemptions"] if p["victim"]["namespace"] == "vfx-studio" and "Cohort" in p["reason"]
    ]
    assert ask(recorded(SOAK), "evictions", "-n", "vfx-studio", "--reason", "InCohort")["total"] == len(truth)


@pytest.mark.parametrize(
    ("period", "count"),
    [
        (["--since", at(30 * HOUR)], 1),
        (["--since", at(30 * HOUR + 1)], 0),
        (["--until", at(30 * HOUR)], 0),
        (["--since", "2026-03-02", "--until", "2026-03-02T08:00:01+02:00"], 1),
        (["--since", "yesterday"], 0),
        (["--until", "7d"], 1),
    ],
)
def test_since_is_included_and_until_is_not(db, period, count):
    assert ask(reclaimed().ingest(db), "stats", *period)["total"]["count"] == count


def test_the_loss_is_the_same_in_csv_python_and_sql(db):
    reclaimed().ingest(db)
    (row,) = csv.DictReader(io.StringIO(run("stats", "--by", "queue,reason", "-o", "csv", "--db", db).stdout))
    assert (row["queue"], row["reason"], float(row[f"lostHours:{GPU}"])) == ("team-a", "InCohortReclamation", 240)
    with connect(db) as records:
        assert records.administrator().stats("queue").rows[0].lost[0].hours == 240
    with closing(sqlite3.connect(db)) as connection:
        query = "SELECT job, hours FROM evictions JOIN lost_hours ON eviction_id = id"
        assert connection.execute(query).fetchall() == [("llama", 240)]


def test_a_name_cannot_become_a_formula(db):
    (row,) = csv.DictReader(
        io.StringIO(run("evictions", "-o", "csv", "--db", reclaimed(victim="=1+1").ingest(db)).stdout)
    )
    assert row["job"] == "'=1+1"


def test_the_state_at_a_past_moment(db):
    def used(*words):
        nodes = ask(db, "state", *words)["queues"]
        return {node["name"]: (node["resources"][0]["used"], node["resources"][0]["borrowed"]) for node in nodes}

    reclaimed().ingest(db)
    assert used("--at", at(HOUR)) == {"pool": ("8", "0"), "team-a": ("8", "4"), "team-b": ("0", "0")}
    assert used() == {"pool": ("4", "0"), "team-a": ("0", "0"), "team-b": ("4", "0")}


def test_resource_hours_and_waits(db):
    """team-a holds 8 for 30 hours, 4 of them team-b's. Then team-b holds its 4 for 10 hours, and team-a waits."""
    cluster = reclaimed()
    cluster.wait(10 * HOUR)
    cluster.finish("owner")
    rows = {row["queue"]: row for row in ask(cluster.ingest(db), "stats", "--usage")["rows"]}
    hours = {
        name: [sum(h["hours"] for h in row[k]) for k in ("used", "borrowed", "lent", "idle")]
        for name, row in rows.items()
    }
    assert hours == {"team-a": [240, 120, 0, 40], "team-b": [40, 0, 120, 0]}
    assert (rows["team-a"]["p95WaitSeconds"], rows["team-a"]["stillWaiting"]) == (10 * HOUR, 1)
