"""What a log must do, in SQLite and in PostgreSQL alike."""

import gzip
import json

import pytest
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import ask, read, run
from support.recordings import new, volcano

DAY = 24 * HOUR


def three_days():
    """Day 0: gone comes and goes. Day 1: owner preempts llama. Day 3: llama is back, and late preempts it again."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Any")
    for victim, preemptor in (("gone", "passer"), ("llama", "owner")):
        cluster.run(victim, "team-a", gpus=8)
        cluster.report("team-a", 8)
        cluster.wait(HOUR)
        cluster.submit(preemptor, "team-b")
        cluster.preempt(victim, preemptor, "InCohortReclamation")
        cluster.release(victim)
        cluster.report("team-a", 0)
        cluster.admit(preemptor)
        cluster.wait(HOUR)
        cluster.finish(preemptor)
        cluster.delete("gone") if victim == "gone" else cluster.admit(victim)
        cluster.wait(DAY)
    cluster.wait(DAY)
    cluster.submit("late", "team-b")
    cluster.preempt("llama", "late", "InCohortReclamation")
    return cluster


def test_it_gives_the_ground_truth_and_records_nothing_twice(log):
    recording = new("multi-victim")
    assert log.record(recording.lines()[:90]) > 0 < log.record(recording.lines())
    assert log.record(recording.lines()) == 0
    victims = {eviction["workload"]["uid"] for eviction in log.ask("evictions")["items"]}
    assert victims == {preemption["victim"]["uid"] for preemption in recording.expected["preemptions"]}
    assert log.ask("log", "verify")["ok"]


@pytest.mark.parametrize("statement", ["UPDATE {} SET time = 0", "DELETE FROM {}"])
def test_it_refuses_changes_also_after_pruning(log, statement):
    log.record(three_days().lines)
    for _ in range(2):
        with pytest.raises(log.refusal, match="append-only"):
            log.execute(statement.format(log.table))
        log.run("log", "prune", "--before", at(DAY))


@pytest.mark.parametrize("is_pruned", [False, True])
@pytest.mark.parametrize("statement", ["UPDATE {} SET time = 1", "DELETE FROM {}"])
def test_verify_finds_an_edit_and_a_removal(log, statement, is_pruned):
    log.record(three_days().lines)
    if is_pruned:
        log.run("log", "prune", "--before", at(DAY))
    log.tamper(f"{statement} WHERE type = 'workload.quota-released' AND uid LIKE '%llama%'")
    assert log.ask("log", "verify", code=3)["firstBad"]


def test_names_that_repeat_across_clusters_never_mix(log):
    log.record(reclaimed().lines, "--cluster", "east")
    log.record(three_days().lines, "--cluster", "west")
    assert {row["cluster"]: row["count"] for row in log.ask("stats", "--by", "cluster")["rows"]} == {
        "east": 1,
        "west": 3,
    }
    by_queue = [(row["cluster"], row["queue"], row["count"]) for row in log.ask("stats", "--by", "queue")["rows"]]
    assert by_queue == [("west", "team-a", 3), ("east", "team-a", 1)]
    assert [note["code"] for note in log.ask("why", "llama", "-n", "team-a")["notes"]] == ["name-in-other-clusters"]
    assert [note["code"] for note in log.ask("audit")["notes"]] == ["other-clusters"]
    for cluster, evictions in (("east", 1), ("west", 2)):
        assert len(log.ask("why", "llama", "-n", "team-a", "--cluster", cluster)["evictions"]) == evictions
        assert list(log.ask("log", "verify", "--cluster", cluster)["heads"]) == [cluster]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_an_export_loads_with_the_same_hashes_and_answers(log, other, is_pruned):
    log.record(three_days().lines, "--cluster", "żółw/1")
    log.record(volcano("04").lines(), "--cluster", "west")
    if is_pruned:
        log.run("log", "prune", "--before", at(DAY))
    exported = log.run("log", "export").stdout
    assert json.loads(other.run("log", "load", "-o", "json", stdin=exported).stdout)["appended"] == exported.count("\n")
    for words in (["log", "verify"], ["evictions"], ["state"], ["why", "llama", "-n", "team-a"]):
        assert other.ask(*words) == log.ask(*words)
    assert "Loaded 0 events" in other.run("log", "load", stdin=exported).stdout
    for line in map(json.loads, exported.splitlines()):
        assert line["specversion"] == "1.0"
        assert all(line[key] for key in ("id", "source", "type"))
        assert all(key.isalpha() and key.islower() and len(key) <= 20 for key in line)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: [*lines[:5], *lines[6:]], "lacks events"),
        (lambda lines: [line.replace('"priority":500', '"priority":501') for line in lines], "was changed"),
        (lambda lines: [*lines[:-1], lines[-1][:50]], "not a whole line"),
        (lambda lines: reclaimed().lines, "not a whole line"),
        (lambda lines: [], "holds no event"),
    ],
)
def test_a_spoilt_export_loads_nothing(log, db, spoil, message):
    lines = run("log", "export", "--db", reclaimed().ingest(db)).stdout.splitlines()
    assert message in log.run("log", "load", stdin="\n".join(spoil(lines)), code=1).stderr
    assert log.ask("log", "verify")["events"] == 0


def test_another_history_of_a_cluster_is_not_loaded_over_it(log, db):
    log.record(three_days().lines)
    exported = run("log", "export", "--db", reclaimed().ingest(db)).stdout
    assert "does not continue" in log.run("log", "load", stdin=exported, code=1).stderr


def test_pruning_keeps_live_stories_and_says_what_is_gone(log):
    log.record(three_days().lines, "--scheduler-version", "v0.19.2")
    before, state = log.ask("why", "llama", "--admin")["evictions"], log.ask("state")["queues"]
    assert log.ask("log", "prune", "--before", at(2 * DAY))["removed"] > 0
    assert log.ask("log", "verify")["ok"]
    log.run("log", "rebuild")
    after = log.ask("why", "llama", "--admin")["evictions"]
    for key in ("id", "time", "preemptionReason", "preemptor", "lost"):
        assert [eviction[key] for eviction in after] == [eviction[key] for eviction in before]
    assert [eviction["verification"]["obstacle"] for eviction in after] == ["pruned", None]
    assert (after[1], log.ask("state")["queues"]) == (before[1], state)
    assert "were pruned" in log.run("why", "gone", "-n", "team-a", code=1).stderr
    for words in (
        ["stats"],
        ["evictions", "--until", at(DAY)],
        ["state", "--at", at(HOUR)],
        ["stats", "--usage"],
        ["audit"],
    ):
        assert "pruned" in [note["code"] for note in log.ask(*words)["notes"]]
    assert log.ask("stats", "--since", at(2 * DAY))["notes"] == []
    assert log.ask("log", "prune", "--before", at(2 * DAY))["removed"] == 0


def test_each_archive_verifies_and_answers_for_its_time(log, tmp_path):
    cluster = three_days()
    log.record(cluster.lines[:12])
    head = log.ask("log", "verify")["heads"]["default"]
    log.record(cluster.lines)
    first = log.ask("log", "prune", "--before", at(DAY))["archive"]
    cluster.delete("llama")
    cluster.wait(DAY)
    cluster.admit("late")
    log.record(cluster.lines[-2:])
    second = log.ask("log", "prune", "--before", at(4 * DAY))["archive"]
    assert "it was pruned" in log.run("log", "verify", "--head", head, code=3).stdout
    assert log.ask("log", "verify", "--head", head, "--archive", first, "--archive", second)["ok"]
    for archive, job in ((first, "gone"), (second, "llama")):
        run("log", "load", archive, "--db", tmp_path / f"{job}.db")
        assert "was preempted" in read(tmp_path / f"{job}.db", "why", job, "-n", "team-a")
    (cut := tmp_path / "cut.jsonl").write_bytes(b"".join(gzip.open(first).readlines()[:-1]))  # noqa: SIM115
    assert log.ask("log", "verify", "--archive", cut, code=3)["badArchives"] == [str(cut)]


def test_pruning_overwrites_no_file(log, tmp_path):
    log.record(three_days().lines)
    (taken := tmp_path / "notes.txt").write_text("mine")
    before = log.ask("log", "verify")
    assert "exists already" in log.run("log", "prune", "--before", at(DAY), "--archive", taken, code=1).stderr
    assert (taken.read_text(), log.ask("log", "verify")) == ("mine", before)


def test_a_backup_stands_on_its_own(log, db):
    log.record(reclaimed().lines)
    log.run("log", "backup", db)
    assert ask(db, "log", "verify") == log.ask("log", "verify")
    assert run("ingest", "--db", db, "--cluster", "more", stdin="\n".join(reclaimed().lines))
    assert "exists already" in log.run("log", "backup", db, code=1).stderr
    assert db.stat().st_mode & 0o077 == 0


def test_an_archive_that_lacks_a_cluster_is_not_intact(log, tmp_path):
    for name in ("east", "west"):
        log.record(three_days().lines, "--cluster", name)
    log.run("log", "prune", "--before", at(DAY), "--archive", archive := tmp_path / "both.jsonl")
    assert log.ask("log", "verify", "--archive", archive, "--cluster", "east")["ok"]
    archive.write_text("".join(line for line in archive.read_text().splitlines(True) if '"east"' in line))
    assert not log.ask("log", "verify", "--archive", archive, code=3)["ok"]
