"""A damaged file gives the right answer or a refusal, and never a copy that cannot be used."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from queuewhy.events import damage, database, saving
from queuewhy.events.errors import QueuewhyError
from queuewhy.explain import connect
from queuewhy.projector.writing import open_writing
from support.cluster import reclaimed
from support.commands import ask, run
from support.recordings import unpacked
from support.service import Service
from support.stores import Local

FAULTS = Path(__file__).parents[1] / "faults"
PAGE = 4096


def zero(db, start, length):
    with db.open("r+b") as file:
        file.seek(start)
        file.write(bytes(length))


def zero_half_of(db, name):
    with closing(sqlite3.connect(f"file:{db}?mode=ro", uri=True)) as connection:
        ((page,),) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [name])
    zero(db, page * PAGE - PAGE // 2, PAGE // 2)


@pytest.fixture
def searches(monkeypatch):
    """The files that were read whole."""
    searched, finding = [], damage._finding
    monkeypatch.setattr(damage, "_finding", lambda path, *tables: searched.append(path) or finding(path, *tables))
    return searched


@pytest.mark.parametrize("name", ["damaged-index", "damaged-events"])
def test_every_command_refuses_a_damaged_file(db, tmp_path, name):
    db.write_bytes(damaged := unpacked(FAULTS / f"{name}.db.xz"))
    questions = (
        "audit",
        "stats",
        "evictions",
        "state",
        "lint",
        "whatif --set *.weight=2",
        "report --out -",
        "why a -n b",
    )
    for words in (
        *questions,
        "log verify",
        "log migrate",
        f"log backup {tmp_path}/copy.db",
        "serve --no-watch --no-auth",
    ):
        assert "is damaged" in run(*words.split(), "--db", db, code=1).stderr
    assert db.read_bytes() == damaged
    assert not list(tmp_path.glob("*copy*"))


def test_an_export_saves_the_events_unless_they_are_damaged(db, tmp_path):
    db.write_bytes(unpacked(FAULTS / "damaged-events.db.xz"))
    assert run("log", "export", "--db", db, code=1).stdout == ""
    assert "log export" not in run("log", "export", tmp_path / "log.jsonl", "--db", db, code=1).stderr
    db.write_bytes(unpacked(FAULTS / "damaged-index.db.xz"))
    run("log", "export", tmp_path / "log.jsonl", "--db", db)
    run("log", "load", tmp_path / "log.jsonl", "--db", tmp_path / "new.db")
    assert ask(tmp_path / "new.db", "evictions")["total"] == 1


@pytest.mark.parametrize("command", ["backup", "export"])
def test_a_broken_chain_is_not_copied(tmp_path, command):
    log = Local(tmp_path / "log")
    log.record(reclaimed().lines)
    log.tamper("UPDATE {} SET time = 1 WHERE position = 3")
    assert "chain is broken" in log.run("log", command, tmp_path / "copy", code=1).stderr
    assert not list(tmp_path.glob("*copy*"))


def test_a_copy_that_was_written_wrongly_is_not_kept(db, tmp_path, monkeypatch):
    reclaimed().ingest(db)
    save, copy = saving.save_entries, saving.copy_database
    monkeypatch.setattr(saving, "save_entries", lambda entries, path: save(list(entries)[:-1], path))
    monkeypatch.setattr(saving, "copy_database", lambda db, path: (copy(db, path), zero_half_of(path, "events_by_key")))
    assert "did not read back" in run("log", "export", tmp_path / "copy", "--db", db, code=1).stderr
    assert "did not read back" in run("log", "backup", tmp_path / "copy", "--db", db, code=1).stderr
    assert not list(tmp_path.glob("*copy*"))


def answers(db):
    with connect(db) as records:
        administrator = records.administrator()
        return administrator.why("llama"), administrator.audit(), administrator.showback(), administrator.state()


@pytest.mark.parametrize(("start", "length"), [(0, PAGE), (PAGE // 2, PAGE // 2)], ids=["whole", "second half"])
def test_with_any_page_zeroed_an_answer_is_right_or_refused(db, start, length):
    cluster = reclaimed(message="Preempted to accommodate a workload (UID: wl-owner) " + "at length " * 900)
    cluster.ingest(db)
    right, intact, refusals = answers(db), db.read_bytes(), 0
    for page in range(0, len(intact), PAGE):
        db.write_bytes(intact)
        zero(db, page + start, length)
        try:
            assert answers(db) == right, page // PAGE + 1
        except QueuewhyError as error:
            assert str(db) in str(error)
            refusals += 1
    assert refusals > 20


def test_zeros_in_a_message_are_no_damage(db):
    reclaimed(message="Preempted " + "\0" * 100).ingest(db)
    assert ask(db, "log", "verify")["ok"]


def test_a_file_is_read_whole_only_after_something_else_has_changed_it(db, tmp_path, searches, monkeypatch):
    monkeypatch.setattr(database, "_WAL_BYTES", 0)  # Each commit changes the file itself.
    cluster = reclaimed()
    cluster.ingest(db)
    searches.clear()
    cluster.finish("owner")
    cluster.ingest(db)
    run("log", "rebuild", "--db", db)
    ask(db, "why", "llama", "-n", "team-a")
    assert searches == []
    copy = shutil.copy(db, tmp_path / "copy.db")
    ask(copy, "why", "llama", "-n", "team-a")
    ask(copy, "audit")
    assert searches == [copy]


def test_damage_that_left_the_files_times_alone_is_remembered_once_found(db, monkeypatch):
    monkeypatch.setattr(damage.CheckedFile, "_state", lambda _: "the same")
    reclaimed().ingest(db)
    zero_half_of(db, "model_evictions_by_time")
    run("log", "verify", "--db", db, code=1)
    assert "is damaged" in run("audit", "--db", db, code=1).stderr


def test_a_writer_commits_nothing_to_a_file_that_was_damaged_under_it(db):
    reclaimed().ingest(db)
    with open_writing(db) as writing:
        zero_half_of(db, "model_evictions_by_time")
        with pytest.raises(QueuewhyError, match="is damaged"):
            writing.follow()
    assert "is damaged" in run("audit", "--db", db, code=1).stderr


def test_routes_refuse_a_file_that_is_damaged_while_they_serve(db):
    reclaimed().ingest(db)
    with Service(db, "--no-watch", "--no-auth") as service:
        assert service.ready().api("evictions")["total"] == 1
        zero_half_of(db, "model_evictions_by_time")
        for path in (
            "/api/v1/audit",
            "/api/v1/namespaces/team-a/workloads/llama/explanation",
            "/",
            "/metrics",
            "/readyz",
        ):
            assert service.get(path).status == 503, path


def test_an_old_sqlite_is_named(db, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 36, 0))
    assert "needs SQLite 3.37 or later" in run("ingest", "--db", db, stdin=reclaimed().lines[0], code=1).stderr
    assert not db.exists()
