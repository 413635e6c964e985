"""A type of checkpoint that the program does not know takes one namespace out of a log, which stays sound."""

import json

import pytest
from msgspec.structs import replace
from queuewhy.events.event import Stream, read_fact, write_fact
from queuewhy.events.facts.base import FACT_TYPES
from queuewhy.events.facts.recording import Checkpoint
from queuewhy.events.log import EventLog
from queuewhy.events.removal import PlannedCheckpoint, Removal
from support.cluster import HOUR, at, reclaimed
from support.commands import ask, run
from support.postgres import Relay
from support.stores import Shared

CLUSTER = "default"


@pytest.fixture
def erase():
    """Gives a function that erases team-b's objects, and their UID from what Kueue said of team-a's victim."""

    class Erased(Checkpoint, frozen=True):
        type = "test.erased"

    def erase_team_b(store, cluster):
        uids = [item["metadata"]["uid"] for item in objects(cluster) if item["metadata"].get("namespace") == "team-b"]
        victim_uid, preemptor_uid = (cluster.workload(job)["metadata"]["uid"] for job in ("llama", "owner"))
        with store.writing() as writing:
            writing.take_lead(CLUSTER)
            writing.follow()
            removal = Removal(writing.db)
            with writing.changes(removal=removal):
                removal.mark_objects(CLUSTER, uids)
                for event in EventLog(writing.db).of_object(CLUSTER, victim_uid):
                    type_name, version, data = write_fact(event.fact)
                    if preemptor_uid in data:
                        anonymous = read_fact(type_name, version, data.replace(preemptor_uid, "anonymous"))
                        removal.mark_replaced(replace(event, fact=anonymous))
                hashes = tuple(stored.hash.hex() for stored in removal.hashes(CLUSTER))
                removal.carry_out([PlannedCheckpoint(Stream(CLUSTER, "kueue"), 0, Erased(hashes=hashes))])

    yield erase_team_b
    del FACT_TYPES[Erased.type]


def objects(cluster):
    return [json.loads(line)["object"] for line in cluster.lines]


def exported(store):
    return [json.loads(line) for line in store.run("log", "export").stdout.splitlines()]


def check_erased(answer, export):
    (eviction,) = answer["items"]
    assert (eviction["workload"]["job"], eviction["preemptionReason"]) == ("llama", "InCohortReclamation")
    assert eviction["preemptor"] is None
    assert "wl-owner" not in export


def test_the_log_verifies_and_every_earlier_head_is_accounted_for(log, erase):
    cluster = reclaimed()
    log.record(cluster.lines)
    before = exported(log)
    assert "wl-owner" in before[-1]["subject"]
    erase(log, cluster)

    check_erased(log.ask("evictions"), log.run("log", "export").stdout)
    heads = [f"--head={event['id']}" for event in before]
    verified = log.ask("log", "verify", *heads)
    removed = {
        event["id"] for event in before if "wl-owner" in str(event) or event["data"].get("namespace") == "team-b"
    }
    assert (verified["ok"], set(verified["removedHeads"])) == (True, removed)
    assert "a checkpoint in the log lists it" in log.run("log", "verify", *heads).stdout
    assert not log.ask("log", "verify", "--head", "ab" * 32, code=3)["ok"]

    def victims_keys(events):
        return sorted((e["resourceversion"], e["ordinal"], e["type"]) for e in events if "llama" in e["subject"])

    assert victims_keys(exported(log)) == victims_keys(before)


def test_a_checkpoint_vouches_for_no_other_hole(log, erase):
    log.record((cluster := reclaimed()).lines)
    erase(log, cluster)
    log.tamper("DELETE FROM {} WHERE type = 'workload.quota-reserved'")
    assert log.ask("log", "verify", code=3)["firstBad"]


def test_a_release_that_lacks_the_checkpoints_type_does_not_report_tampering(log, erase, monkeypatch):
    log.record((cluster := reclaimed()).lines)
    erase(log, cluster)
    with monkeypatch.context() as patch:
        patch.delitem(FACT_TYPES, "test.erased")
        assert "test.erased, which needs a newer queuewhy" in log.run("log", "verify", code=1).stderr


def test_the_export_loads(log, other, erase):
    log.record((cluster := reclaimed()).lines)
    erase(log, cluster)
    other.run("log", "load", stdin=log.run("log", "export").stdout)
    assert other.ask("log", "verify") == log.ask("log", "verify")
    check_erased(other.ask("evictions"), other.run("log", "export").stdout)


def test_exports_from_before_and_after_are_not_mixed(log, db, erase):
    log.record((cluster := reclaimed()).lines)
    before = log.run("log", "export").stdout
    erase(log, cluster)
    assert "does not continue" in log.run("log", "load", stdin=before, code=1).stderr
    run("log", "load", "--db", db, stdin=before)
    assert "replaces an event" in run("log", "load", "--db", db, stdin=log.run("log", "export").stdout, code=1).stderr


def test_recording_and_pruning_go_on(log, erase, db):
    cluster = reclaimed()
    cluster.run("brief", "team-a")
    cluster.delete("brief")
    cluster.finish("owner")
    log.record(cluster.lines)
    erase(log, cluster)
    cluster.wait(10 * HOUR)
    cluster.admit("llama")
    assert log.record(cluster.lines[-1:]) > 0
    archive = log.ask("log", "prune", "--before", at(35 * HOUR))["archive"]
    assert log.ask("log", "verify", "--archive", archive)["ok"]
    run("log", "load", archive, "--db", db)
    assert ask(db, "why", "brief", "-n", "team-a")["state"] == "deleted"


@pytest.mark.parametrize("delivers_commit", [False, True])
def test_a_replica_follows_even_if_the_erasers_connection_drops(shared, db, tmp_path, erase, delivers_commit):
    log = Shared(tmp_path / "log", shared)
    log.record((cluster := reclaimed()).lines)
    assert ask(db, "evictions", "--log", shared)["items"][0]["preemptor"]["job"] == "owner"
    with Relay(shared, delivers_commit) as relay:
        erase(Shared(tmp_path / "eraser", relay.address), cluster)
    assert relay.drops == 1
    check_erased(ask(db, "evictions", "--log", shared), run("log", "export", "--db", db).stdout)
    assert ask(db, "log", "verify") == log.ask("log", "verify")
