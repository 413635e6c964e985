"""Answers, readiness and metrics go by the recorder's heartbeat."""

import re
import time

import pytest
from queuewhy.events.heartbeat import save_heartbeat
from queuewhy.events.times import format_time
from queuewhy.projector.writing import open_writing
from support.cluster import Cluster
from support.commands import ask, read
from support.service import Service


@pytest.fixture(scope="module")
def replica(tmp_path_factory):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.run("done", "team-a")
    cluster.finish("done")
    cluster.wait(60)
    cluster.run("llama", "team-a")
    cluster.submit("next", "team-a")
    db = cluster.ingest(tmp_path_factory.mktemp("freshness") / "served.db")
    with Service(db, "--no-watch", "--no-auth") as service:
        service.ready()
        assert why(service)["notes"] == [] and age(service) is None, "a cluster that was only ingested is never stale"
        yield service


def beat(service, seconds_ago):
    with open_writing(service.db) as writing, writing.changes():
        save_heartbeat(writing.db, "default", now := int(time.time()) - seconds_ago)
    return format_time(now)


def why(service, job="llama"):
    return service.api(f"namespaces/team-a/workloads/{job}/explanation")


def age(service):
    found = re.search(
        r'^queuewhy_heartbeat_age_seconds{cluster="default"} (.+)', service.get("/metrics").data.decode(), re.M
    )
    return found and float(found[1])


def test_a_quiet_cluster_that_is_being_recorded_is_current(replica):
    now = beat(replica, 0)
    answer = why(replica)
    assert (answer["asOf"], answer["notes"], replica.get("/readyz").status) == (now, [], 200)
    assert answer["summary"].startswith("llama is running")


def test_with_no_recorder_nothing_is_said_of_the_present(replica):
    last = beat(replica, 600)
    answer = why(replica)
    assert (answer["asOf"], answer["needsAction"]) == (last, True)
    assert "It was running then." in answer["summary"] and "tell an administrator" in answer["nextStep"]
    assert "is running" not in read(replica.db, "why", "llama", "-n", "team-a")
    assert "last known: running" in replica.get("/namespaces/team-a/workloads/llama").data.decode()
    assert "not being recorded" in replica.get("/?q=llama").data.decode()
    assert why(replica, "next")["summary"].startswith("What next is doing now is not known")
    assert (replica.get("/readyz").status, replica.get("/healthz").status) == (503, 200)
    assert last in replica.problems() and age(replica) >= 600
    assert b"queuewhy_ready 0.0" in replica.get("/metrics").data


@pytest.mark.parametrize(
    "route", ["evictions", "stats", "state", "usage", "namespaces/team-a/overview", "namespaces/team-a/workloads"]
)
def test_every_answer_about_the_present_says_so(replica, route):
    beat(replica, 600)
    assert "not-current" in [note["code"] for note in replica.api(route)["notes"]]


def test_what_had_ended_is_still_known(replica):
    beat(replica, 600)
    assert why(replica, "done")["summary"].startswith("done succeeded")
    assert ask(replica.db, "evictions", "--until", "2026-03-01T00:00:30Z")["notes"] == []


def test_a_heartbeat_from_the_future_is_not_trusted(replica):
    beat(replica, -3600)
    assert "clock" in replica.problems()
    assert why(replica)["asOf"] == "2026-03-01T00:01:00Z"
