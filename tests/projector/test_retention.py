"""A service's retention prunes a batch at a time. What is left must be as a rebuild has it, and showback must last."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from queuewhy.events.errors import QueuewhyError
from queuewhy.events.times import DAY, parse_time
from queuewhy.projector import retention, writing
from queuewhy.projector.retention import Retention
from queuewhy.projector.schema import all_tables
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import ask, run
from support.recordings import Recording, new, volcano
from support.stores import Local, Shared


@pytest.fixture
def no_rebuild(monkeypatch):
    monkeypatch.setattr(writing, "rebuild", lambda _: pytest.fail("It was rebuilt."))


def retain(opened, seconds, now):
    """Gives how many events each batch removed."""
    policy, batches = Retention("default", seconds), []
    with opened as open_log:
        open_log.take_lead("default")
        open_log.follow()
        while policy.is_due(now):
            batches.append(policy.prune_some(open_log, now))
    return [removed for removed in batches if removed]


def read_models(db):
    with closing(sqlite3.connect(db)) as connection:
        query = "SELECT s.scheduler, {} FROM {} t JOIN model_streams s USING (stream)"
        return {
            table.name: set(connection.execute(query.format(table.columns("t"), table.name))) for table in all_tables()
        }


def rebuilt(db):
    run("log", "rebuild", "--db", db)
    return read_models(db)


def showback(db, *words):
    return ask(db, "stats", "--showback", *words)["rows"]


def week():
    """Each noon for a week, team-a runs 4 GPUs for 18 hours. The log ends as the last job does."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.wait(12 * HOUR)
    for day in range(7):
        cluster.run(f"day-{day}", "team-a")
        cluster.wait(18 * HOUR)
        cluster.finish(f"day-{day}")
        cluster.delete(f"day-{day}")
        cluster.wait(6 * HOUR)
    return cluster


def gpu_hours(rows, of="used"):
    return sum(part["hours"] for row in rows for part in row[of] if part["resource"] == "nvidia.com/gpu")


POD_SOAK = Recording("v0.19.2", "tas-soak", within="with-pods-soak")
NOW = parse_time(at(7 * DAY + 12 * HOUR))


@pytest.mark.parametrize("recording", [new("soak-classical"), volcano("08"), POD_SOAK], ids=str)
def test_batches_leave_what_a_rebuild_would_and_the_same_showback(recorded, recording, db, monkeypatch, no_rebuild):
    monkeypatch.setattr(retention, "_OBJECTS_PER_BATCH", 100)
    shutil.copy(recorded(recording), db)
    whole = ask(db, "stats", "--showback")
    middle = (parse_time(whole["since"]) + parse_time(whole["until"])) // 2
    questions = [[], ["--checkpoint-interval", "5s"]]
    before = [showback(db, *words) for words in questions]
    assert len(retain(writing.open_writing(db), 10, middle + 10)) > 1
    assert [showback(db, *words) for words in questions] == before
    assert ask(db, "log", "verify")["ok"]
    assert ask(db, "evictions", "--verdict", "contradicted")["total"] == 0
    assert read_models(db) == rebuilt(db)


def test_daily_totals_outlive_the_details_a_rebuild_and_a_move(db, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_OBJECTS_PER_BATCH", 1)
    week().ingest(db)
    assert len(retain(writing.open_writing(db), 2 * DAY, NOW)) == 4
    run("why", "day-3", "-n", "team-a", "--db", db, code=1)
    assert ask(db, "why", "day-4", "-n", "team-a")["state"]
    run("log", "rebuild", "--db", db)
    run("log", "load", "--db", moved := tmp_path / "moved.db", stdin=run("log", "export", "--db", db).stdout)
    for path in (db, moved):
        answer = ask(path, "stats", "--showback")
        assert gpu_hours(answer["rows"]) == 7 * 4 * 18
        assert [note["code"] for note in answer["notes"]] == ["daily-totals"]
        assert gpu_hours(showback(path, "--until", at(DAY))) == 4 * 12
        assert gpu_hours(showback(path, "--since", at(DAY), "--until", at(3 * DAY))) == 2 * 4 * 18
    with closing(sqlite3.connect(db)) as connection:
        days = connection.execute("SELECT sum(used_hours) FROM showback WHERE resource LIKE '%gpu' GROUP BY day")
        assert [hours for (hours,) in days] == [4 * 12, *[4 * 18] * 6, 4 * 6]


def test_history_that_comes_back_is_not_charged_twice(db):
    cluster = week()
    cluster.ingest(db)
    retain(writing.open_writing(db), 2 * DAY, NOW)
    cluster.ingest(db)
    assert gpu_hours(showback(db)) == 7 * 4 * 18


def test_the_loss_of_a_job_that_lives_on_is_charged_once(db):
    cluster = reclaimed()
    cluster.run("brief", "team-a")
    cluster.delete("brief")
    cluster.wait(5 * DAY)
    cluster.finish("owner")
    cluster.ingest(db)
    assert retain(writing.open_writing(db), DAY, parse_time(at(5 * DAY)))
    assert gpu_hours(showback(db), "lost") == 8 * 30
    assert gpu_hours(showback(db, "--checkpoint-interval", "1h"), "lost") == 8


def test_a_finished_job_stays_while_the_cluster_has_it(db):
    cluster = week()
    cluster.run("kept", "team-a")
    cluster.finish("kept")
    cluster.ingest(db)
    retain(writing.open_writing(db), DAY, NOW + 30 * DAY)
    assert ask(db, "why", "kept", "-n", "team-a")["state"] == "finished"
    run("why", "day-6", "-n", "team-a", "--db", db, code=1)


@pytest.mark.parametrize(
    "statement",
    ["UPDATE {} SET time = time + 1 WHERE type = 'workload.admitted'", "INSERT INTO holes VALUES (2, x'01')"],
)
def test_it_does_not_cover_up_a_broken_chain(tmp_path, statement):
    log = Local(tmp_path / "log")
    log.record(week().lines)
    log.tamper(statement)
    with pytest.raises(QueuewhyError, match="chain is broken"):
        retain(log.writing(), DAY, NOW)


def test_copies_of_a_shared_log_follow_with_no_rebuild(shared, tmp_path, monkeypatch, no_rebuild):
    monkeypatch.setattr(retention, "_OBJECTS_PER_BATCH", 1)
    log, keen, slow = Shared(tmp_path / "log", shared), tmp_path / "keen.db", tmp_path / "slow.db"
    log.record(week().lines)
    ask(slow, "stats", "--log", shared)
    for kept_days in (5, 4, 2):
        ask(keen, "stats", "--log", shared)
        assert retain(log.writing(), kept_days * DAY, NOW)
    assert not log.rows("SELECT 1 FROM {}events WHERE uid LIKE '%day-3%'")
    for copy in (keen, slow):
        assert gpu_hours(showback(copy, "--log", shared)) == 7 * 4 * 18
        assert ask(copy, "log", "verify") == log.ask("log", "verify")
        assert read_models(copy) == read_models(log.db) == rebuilt(copy)
