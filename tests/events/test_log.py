import os
import sqlite3
from contextlib import closing

import pytest
from queuewhy.events.database import open_for_writing
from support.cluster import reclaimed
from support.commands import ask, read, run


def tamper(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        for trigger in ("events_no_update", "events_no_delete"):
            connection.execute(f"DROP TRIGGER {trigger}")
        connection.execute(statement)


@pytest.mark.parametrize(
    "statement",
    ["UPDATE events SET time = 0", "DELETE FROM events", "INSERT OR REPLACE INTO events SELECT * FROM events LIMIT 1"],
)
def test_the_database_refuses_changes(db, statement):
    reclaimed().ingest(db)
    with closing(sqlite3.connect(db)) as connection, pytest.raises(sqlite3.IntegrityError, match="append-only"):
        connection.execute(statement)


@pytest.mark.parametrize(
    ("statement", "first_bad"),
    [
        ("UPDATE events SET time = time + 1 WHERE position IN (4, 7)", 4),
        ("UPDATE events SET data = '{}' WHERE position = 2", 2),
        ("UPDATE events SET data = CAST(x'ff' AS TEXT) WHERE position = 2", 2),
        ("UPDATE events SET cluster = 'other' WHERE position = 3", 3),
        ("DELETE FROM events WHERE position = 5", 6),
    ],
)
def test_verify_names_the_first_bad_event(db, statement, first_bad):
    assert ask(reclaimed().ingest(db), "log", "verify")["ok"]
    tamper(db, statement)
    assert ask(db, "log", "verify", code=3)["firstBad"]["position"] == first_bad


def test_a_cut_tail_shows_only_against_a_saved_head(db):
    cluster = reclaimed()
    earlier = ask(cluster.ingest(db), "log", "verify")["heads"]["default"]
    cluster.finish("owner")
    later = ask(cluster.ingest(db), "log", "verify", "--head", earlier)["heads"]["default"]
    tamper(db, "DELETE FROM events WHERE position = (SELECT max(position) FROM events)")
    assert "intact" in read(db, "log", "verify")
    assert "cut or rewritten" in read(db, "log", "verify", "--head", later, code=3)


def test_each_change_is_an_event(db):
    cluster = reclaimed()
    cluster.workload("llama")["spec"]["priority"] = 9
    cluster.workload("llama")["spec"]["podSets"][0]["count"] = 2
    cluster.write(cluster.workload("llama"))
    cluster.finish("llama")
    cluster.delete("llama")
    with closing(sqlite3.connect(cluster.ingest(db))) as connection:
        rows = connection.execute("SELECT type FROM events WHERE uid LIKE '%llama%' ORDER BY position")
        types = [name.partition(".")[2] for (name,) in rows]
    expected = [
        "submitted",
        "quota-reserved",
        "admitted",
        "preempted",
        "quota-released",
        "priority-changed",
        "resized",
        "finished",
        "deleted",
    ]
    assert [name for name in types if name in expected] == expected


def test_a_strangers_file_is_left_alone(db):
    with closing(sqlite3.connect(db)) as connection:
        connection.execute("CREATE TABLE notes (text)")
    before = db.read_bytes()
    assert "another program's database" in run("ingest", "-", "--db", db, code=1, stdin="{}").stderr
    assert db.read_bytes() == before


def test_a_newer_format_is_refused(db):
    with closing(sqlite3.connect(reclaimed().ingest(db))) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "needs a newer queuewhy" in run("state", "--db", db, code=1).stderr


def test_read_models_of_another_release_are_rebuilt_on_opening(db):
    with closing(sqlite3.connect(reclaimed().ingest(db))) as connection, connection:
        connection.execute("UPDATE model_progress SET model_version = 0")
        connection.execute("DROP TABLE model_evictions")
    assert ask(db, "evictions")["total"] == 1


def test_a_writer_keeps_out_writers_but_not_readers(db, monkeypatch):
    monkeypatch.setattr("queuewhy.projector.writing._PATIENCE_SECONDS", 0.1)
    with open_for_writing(reclaimed().ingest(db)):
        assert ask(db, "evictions")["total"] == 1
        assert "Another queuewhy is writing" in run("log", "rebuild", "--db", db, code=1).stderr


def test_only_the_owner_may_read_a_new_database(db):
    assert os.stat(reclaimed().ingest(db)).st_mode & 0o077 == 0
