"""A third scheduler needs one line of registration, and no other change to shared code."""

import json
import sqlite3
from contextlib import closing

import pytest
from queuewhy.events.schedulers import SCHEDULERS
from support.cluster import HOUR, at, reclaimed
from support.commands import ask, read, run
from support.renaming import leaked
from tiny_scheduler.tiny import TINY


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(SCHEDULERS, TINY.name, TINY)


def line(version, hour, kind, name, namespace, spec, status=None):
    metadata = {"name": name, "namespace": namespace, "uid": f"uid-{name}", "resourceVersion": str(9000 + version)}
    metadata |= {"creationTimestamp": at(0), "managedFields": [{"time": at(hour * HOUR)}]}
    obj = {"apiVersion": "tiny.example.com/v1", "kind": kind, "metadata": metadata, "spec": spec, "status": status}
    return json.dumps({"type": "MODIFIED" if status else "ADDED", "object": obj})


FAST = {"lane": "fast"}
WATCH = "\n".join(  # `early` runs for two hours in the only slot, and then `urgent` for three.
    [
        line(1, 0, "Lane", "fast", "", {"slots": 1}),
        line(2, 0, "Task", "early", "team-a", FAST),
        line(3, 0, "Task", "urgent", "team-b", FAST),
        line(4, 0, "Task", "early", "team-a", FAST, {"running": True}),
        line(5, 2, "Task", "early", "team-a", FAST, {"bumpedFor": "uid-urgent"}),
        line(6, 2, "Task", "urgent", "team-b", FAST, {"running": True}),
        line(7, 5, "Task", "urgent", "team-b", FAST, {"running": False}),
    ]
)


@pytest.fixture
def tiny_db(db):
    run("ingest", "--db", db, stdin=WATCH)
    return db


def test_it_is_recorded_and_explained(tiny_db):
    (eviction,) = ask(tiny_db, "why", "task/early", "--admin")["evictions"]
    assert (eviction["scheduler"], eviction["family"], eviction["preemptor"]["name"]) == ("tiny", "Bumped", "urgent")
    assert eviction["lost"] == [{"resource": "example.com/slot", "hours": 2}]
    (lane,) = ask(tiny_db, "stats", "--usage")["rows"]
    assert (lane["queue"], lane["used"][0]["hours"]) == ("fast", 5)
    assert "beyond its slots" in read(tiny_db, "stats", "--usage")
    assert "for a task of the same lane" in read(tiny_db, "report", "--out", "-")
    assert ask(tiny_db, "audit")["findings"] == ask(tiny_db, "lint")["findings"] == []
    assert ask(tiny_db, "audit")["verdicts"]["unverifiable"] == 1
    (lane,) = ask(tiny_db, "state", "--at", at(3 * HOUR))["queues"]
    assert (lane["reserving"], lane["pending"]) == (1, 1)
    assert "no what-if" in run("whatif", "--db", tiny_db, code=1).stderr


def test_its_tenants_are_kept_apart(tiny_db):
    answers = [read(tiny_db, "why", "early", "-n", "team-a", "-o", output) for output in ("text", "json", "html")]
    for answer in (*answers, read(tiny_db, "report", "-n", "team-a", "--out", "-")):
        assert "early is waiting. It was preempted" in answer
        assert not leaked(answer, {"urgent", "uid-urgent", "team-b"})


def test_its_table_is_made_in_a_database_from_before_it_was_registered(db, monkeypatch):
    with monkeypatch.context() as before:
        before.delitem(SCHEDULERS, "tiny")
        reclaimed().ingest(db)
    run("ingest", "--db", db, stdin=WATCH)
    run("log", "verify", "--db", db)
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("SELECT uid FROM model_tiny_bumps WHERE bumps").fetchall() == [("uid-early",)]
    assert {row["scheduler"]: row["count"] for row in ask(db, "stats", "--by", "scheduler")["rows"]} == {
        "kueue": 1,
        "tiny": 1,
    }


def test_its_version_and_options_are_not_taken_for_kueues(db, tmp_path):
    configuration = tmp_path / "tiny.yaml"
    configuration.write_text("kind: TinyConfiguration\npolite: true\n")
    run("ingest", "--db", db, "--scheduler-version", "0.3.0", stdin=WATCH)
    assert ask(db, "state")["scheduler"]["summary"] == "Tiny v0.3.0"
    run("ingest", "--db", db, "--scheduler-config", configuration, stdin=WATCH)
    assert [scheduler["summary"] for scheduler in ask(db, "state")["schedulers"]] == ["Tiny v0.3.0, polite"]


def test_a_version_that_could_be_of_two_schedulers_has_to_name_one(db):
    both = "\n".join([*reclaimed().lines, WATCH])
    assert "kueue=v0.3.0" in run("ingest", "--db", db, "--scheduler-version", "0.3.0", stdin=both, code=1).stderr
    run("ingest", "--db", db, "--scheduler-version", "tiny=0.3.0", stdin=both)
    versions = {scheduler["name"]: scheduler["version"] for scheduler in ask(db, "state")["schedulers"]}
    assert versions == {"kueue": None, "tiny": "v0.3.0"}
