"""Changes that are tried against an audit's findings."""

import json
import shlex

import pytest
from queuewhy.explain import connect
from queuewhy.explain.kueue.fixes import search
from support.cluster import HOUR, Cluster, queue_manifest, reclaimed
from support.commands import ask, read, run
from support.recordings import old, volcano

OVERRIDING = old("fair-sharing-with-threshold")


@pytest.fixture
def starved(db):
    """For 10 hours team-a borrows the quota of team-b, which may not take it back."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Never")
    cluster.run("borrower", "team-a", gpus=8, priority=500)
    cluster.wait(HOUR)
    cluster.submit("owner", "team-b", priority=100)
    cluster.wait(10 * HOUR)
    cluster.finish("borrower")
    cluster.admit("owner")
    cluster.wait(HOUR)
    cluster.finish("owner")
    return cluster.ingest(db, scheduler_version="v0.19.2")


def test_the_setting_behind_a_loop_is_offered_with_who_pays(recorded):
    """The threshold overrides fair shares in v0.10. Without it the preemptor waits, as it did under v0.19."""
    (fix,) = ask(recorded(OVERRIDING), "audit", "--fixes", code=3)["fixes"]
    proof = fix["proof"]
    assert (fix["code"], fix["outcome"], proof["after"]) == ("preemption-loop", "helps", 0)
    assert proof["setting"] == "fraud-cq.borrowWithinCohort=Never"
    *command, patch = shlex.split(proof["patch"])
    assert command == ["kubectl", "patch", "clusterqueue", "fraud-cq", "--type", "merge", "-p"]
    assert json.loads(patch) == {
        "spec": {"preemption": {"borrowWithinCohort": {"policy": "Never", "maxPriorityThreshold": None}}}
    }
    assert "no preemption is then part of a loop, against" in fix["message"]
    whatif = ask(recorded(OVERRIDING), *shlex.split(proof["command"])[1:])
    assert (whatif["differences"], whatif["worseOff"]) == (proof["differences"], proof["worseOff"])


def test_a_starved_queue_gets_the_mildest_change_that_helps(starved):
    """The borrower has the higher priority, so `LowerPriority` is of no use."""
    (fix,) = ask(starved, "audit", "--fixes")["fixes"]
    assert fix["tried"] == ["team-b.reclaimWithinCohort=LowerPriority", "team-b.reclaimWithinCohort=Any"]
    assert fix["proof"]["setting"] == "team-b.reclaimWithinCohort=Any"
    assert (fix["proof"]["before"], fix["proof"]["after"]) == pytest.approx((10 * HOUR, 0), abs=5)
    assert ("team-a", "preemptions") in [(each["queue"], each["measure"]) for each in fix["proof"]["worseOff"]]
    assert "who pays team-a: 1 more preemption; 8 more GPU-hours lost" in read(starved, "audit", "--fixes")


def test_the_offered_command_replays_the_same_cluster_and_scheduler_and_counts_alike(starved):
    """With a checkpoint every 15 minutes, the borrower's 8 GPUs lose 2 hours in all."""
    volcano("05").ingest(starved)
    reclaimed().ingest(starved, cluster="west")
    with connect(starved, cluster="default", checkpoint_interval="15m") as records:
        fixes = records.administrator().audit(fixes=True, queue="team-b").fixes
    (command,) = [shlex.split(fix.proof.command) for fix in fixes]
    assert command[-6:] == ["--cluster", "default", "--scheduler", "kueue", "--checkpoint-interval", "900s"]
    (lost,) = ask(starved, *command[1:])["changed"]["total"]["lost"]
    assert lost["hours"] == 2


def test_a_wait_that_needs_two_changes_has_no_fix(db):
    """The owner is behind a job that can never start, and would also have to take its quota back."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Never")
    strict = queue_manifest("team-b", reclaimWithinCohort="Never")
    cluster.add(strict | {"spec": strict["spec"] | {"queueingStrategy": "StrictFIFO"}})
    cluster.run("borrower", "team-a", gpus=8)
    cluster.wait(HOUR)
    cluster.submit("giant", "team-b", gpus=64, priority=100)
    cluster.submit("owner", "team-b")
    cluster.wait(10 * HOUR)
    cluster.finish("borrower")
    (fix,) = ask(cluster.ingest(db, scheduler_version="v0.19.2"), "audit", "--fixes")["fixes"]
    assert (fix["outcome"], fix["proof"], len(fix["tried"])) == ("none-helps", None, 3)


def test_a_change_that_has_been_made_is_not_offered(db):
    """The administrator has already made the one change that there is."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Never")
    cluster.run("borrower", "team-a", gpus=8)
    cluster.wait(HOUR)
    cluster.submit("owner", "team-b")
    cluster.wait(10 * HOUR)
    cluster.team("team-b", reclaimWithinCohort="Any")
    (fix,) = ask(cluster.ingest(db, scheduler_version="v0.19.2"), "audit", "--fixes")["fixes"]
    assert (fix["outcome"], fix["proof"], fix["tried"]) == ("none-helps", None, [])


@pytest.mark.parametrize(
    ("baseline", "changed", "is_proved"),
    [
        ([9, 0, 7, 8, 0, 9, 6, 0, 7], [0] * 9, True),
        ([9, 0, 7, 8, 0, 9, 6, 0, 7], [8, 0, 6, 7, 0, 8, 5, 0, 6], False),
    ],
    ids=["it ends the loop wherever that begins", "it saves a round, where runs differ by three"],
)
def test_a_loop_that_not_every_replay_has_can_still_be_cured(baseline, changed, is_proved):
    assert search._stands_out(8, baseline, changed) == is_proved


def test_a_report_shows_the_fix_only_when_asked(starved):
    patch = "kubectl patch clusterqueue team-b"
    assert patch in run("report", "--out", "-", "--fixes", "--db", starved).stdout
    assert patch not in run("report", "--out", "-", "--db", starved).stdout
    assert ask(starved, "audit")["fixes"] is None
    refused = run("report", "--out", "-", "--fixes", "-n", "team-b", "--db", starved, code=2)
    assert "only the administrator's report" in refused.stderr


def test_a_finding_that_was_not_tried_is_not_said_to_have_no_fix(db):
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Never")
    cluster.run("borrower", "team-a", gpus=8)
    cluster.submit("owner", "team-b")
    cluster.wait(10 * HOUR)
    cluster.submit("later", "team-a")
    run("ingest", "-", "--db", db, stdin=cluster.dump())
    page = run("report", "--out", "-", "--fixes", "--db", db).stdout
    assert ">not tried</span> team-b was kept from its own quota. A replay needs a history" in page


def test_with_no_such_finding_nothing_is_tried(db):
    assert "no fix was tried" in read(reclaimed().ingest(db), "audit", "--fixes")
