"""Files of two clusters that were given one name."""

import json

import pytest
from support.cluster import Cluster
from support.commands import ask, run


def cluster(first_version, *teams):
    """The UIDs and resourceVersions of two such clusters have nothing in common."""
    made = Cluster()
    made.lines, made.version = [], first_version
    for team in teams:
        made.team(team)
        made.run("train", team)
    made.wait(60)
    made.run("later", teams[0])
    return made


def warnings_of(db, text):
    return run("ingest", "--db", db, stdin=text).stderr


def queues(db, name):
    return sorted(queue["name"] for queue in ask(db, "state", "--cluster", name)["queues"] if queue["parent"])


@pytest.mark.parametrize("first_version", [100, 9000])
@pytest.mark.parametrize("teams", [["a", "b"], ["x"]])
def test_a_dump_of_another_cluster_is_kept_apart(db, first_version, teams):
    ours, theirs = cluster(1000, "a", "c"), cluster(first_version, *teams)
    assert warnings_of(db, ours.dump()) == ""
    assert "kept apart as 'default-2'" in warnings_of(db, theirs.dump())
    assert (queues(db, "default"), queues(db, "default-2")) == (["a", "c"], teams)
    theirs.finish("later")
    assert "kept apart as 'default-2'" in warnings_of(db, theirs.dump("Workload"))


def test_one_known_object_at_the_end_of_a_dump_shows_the_same_cluster(db):
    ours = cluster(1000, "a")
    warnings_of(db, ours.dump())
    ours.team("b")
    for number in range(60):
        ours.submit(f"new-{number}", "b")
    dump = json.loads(ours.dump())
    dump["items"].reverse()
    assert warnings_of(db, json.dumps(dump)) == ""
    assert queues(db, "default") == ["a", "b"]


@pytest.mark.parametrize("kind", ["ClusterQueue", "Workload"])
def test_less_than_a_dump_proves_nothing_and_gets_a_warning(db, kind):
    warnings_of(db, cluster(1000, "a", "b").dump(kind))
    assert "no object in common" in warnings_of(db, cluster(9000, "x", "y").dump(kind))


def test_a_dump_of_each_kind_needs_no_warning(db):
    ours = cluster(1000, "a", "b")
    assert [warnings_of(db, ours.dump(kind)) for kind in ("Workload", "ClusterQueue", "LocalQueue")] == [""] * 3
