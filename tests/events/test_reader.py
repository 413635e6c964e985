"""A large file is read by a second process, and gives the very log and read models that one process gives."""

import json
import os
import signal
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest
from queuewhy.events import QueuewhyError, reader
from queuewhy.projector import ingest, ingestion, project, turns
from support.commands import ask
from support.recordings import new

SOAK = new("soak-classical")
LINES = 3000


@pytest.fixture(scope="module")
def lines():
    return [line.rstrip("\n") for line in SOAK.lines()[:LINES]]


@pytest.fixture
def readers(monkeypatch):
    """The processes that are started, on a machine of two cores."""
    started, start = [], subprocess.Popen
    monkeypatch.setattr(reader, "LEAST_BYTES", 1)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **named: started.append(start(*a, **named)) or started[-1])
    return started


def saved(path, lines):
    path.write_text("\n".join(lines) + "\n")
    return path


def contents(db):
    with closing(sqlite3.connect(db)) as connection:
        tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_*'")
        return {name: sorted(map(repr, connection.execute(f"SELECT * FROM {name}"))) for (name,) in tables.fetchall()}


def as_a_dump(lines):
    latest = {event["object"]["metadata"]["uid"]: event for event in map(json.loads, lines)}
    return [json.dumps({"items": [event["object"] for event in latest.values() if event["type"] != "DELETED"]})]


@pytest.mark.parametrize(
    "cut",
    [
        lambda lines: [lines],
        lambda lines: [lines[1500:], [*lines[:1200], "damaged", *lines[1200:1700]]],
        lambda lines: [lines[:700], as_a_dump(lines)],
    ],
    ids=["one watch", "older and damaged history after newer", "a dump after a watch"],
)
def test_two_processes_store_what_one_does(tmp_path, monkeypatch, readers, lines, cut):
    files = [saved(tmp_path / f"{number}.json", part) for number, part in enumerate(cut(lines))]
    by_two = ingest(tmp_path / "two.db", *files, scheduler_version=SOAK.version)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    by_one = ingest(tmp_path / "one.db", *files, scheduler_version=SOAK.version)
    assert len(readers) == 1
    assert by_two == by_one
    assert contents(tmp_path / "two.db") == contents(tmp_path / "one.db")
    assert ask(tmp_path / "two.db", "log", "verify")["events"] == by_one.appended > 500


def test_the_progress_through_a_list_is_shown(db, monkeypatch, readers, lines):
    dump = saved(db.with_suffix(".json"), [json.dumps(json.loads(as_a_dump(lines)[0]), indent=4)])
    offsets = []
    monkeypatch.setattr(turns.TurnsForReader, "follow", lambda _, offset, has_time: offsets.append(offset))
    ingest(db, dump)
    shares = {10 * offset // dump.stat().st_size for offset in offsets}
    assert shares >= set(range(1, 10))


def test_a_namespace_that_is_erased_between_two_turns_stays_erased(db, monkeypatch, readers, lines):
    namespace, release, erasures = "logistics-routing", turns.Turns.release, []

    def release_and_erase(self):
        release(self)
        if not erasures:
            erasures.append(ask(db, "log", "erase", "--namespace", namespace, "--yes"))

    with zipfile.ZipFile(archive := db.with_name("watches.zip"), "w") as members:
        members.writestr("1.json", "\n".join(lines[:1000]))
        members.writestr("2.json", "\n".join(lines[1000:1500]))
    monkeypatch.setattr(turns.TurnsForReader, "should_end", True)
    monkeypatch.setattr(turns.TurnsForReader, "release", release_and_erase)
    ingested = ingest(db, archive)
    assert len(readers) == 1 and namespace in "".join(lines[1000:1500])
    assert erasures[0]["erased"] > 0 and not ingested.problems
    assert namespace.encode() not in db.read_bytes()
    assert ask(db, "log", "verify")["ok"]


@pytest.fixture
def eager(monkeypatch, readers):
    """The writer projects at every step, however far behind it is."""
    follow = turns.TurnsForReader.follow
    monkeypatch.setattr(turns.TurnsForReader, "follow", lambda self, offset, has_time: follow(self, offset, True))


def test_a_fold_is_not_gone_on_with_once_another_writer_has_had_a_turn(db, monkeypatch, eager, lines):
    """The erasure takes the preemptors out of other namespaces' evictions, in events that were folded already."""
    release, erasures = turns.TurnsForReader.release, []

    def release_and_erase(self):
        release(self)
        if not erasures:
            preemptors = "SELECT w.namespace FROM model_evictions e JOIN model_workloads w ON w.uid = e.preemptor_uid"
            with closing(sqlite3.connect(db)) as connection:
                for (namespace,) in connection.execute(f"{preemptors} GROUP BY 1 ORDER BY 1 LIMIT 3").fetchall():
                    erasures.append(ask(db, "log", "erase", "--namespace", namespace, "--yes"))

    with zipfile.ZipFile(archive := db.with_name("watches.zip"), "w") as members:
        members.writestr("1.json", "\n".join(lines[:1900]))
        members.writestr("2.json", "\n".join(lines[1900:]))
    monkeypatch.setattr(turns.TurnsForReader, "should_end", True)
    monkeypatch.setattr(turns.TurnsForReader, "release", release_and_erase)
    ingest(db, archive)
    in_turns = contents(db)
    ask(db, "log", "rebuild")
    assert erasures and in_turns == contents(db)


def test_only_so_many_folds_stay_open(db, monkeypatch, eager, lines):
    counts, catch_up = [], project.catch_up
    monkeypatch.setattr(project, "_MOST_OPEN_FOLDS", 5)
    monkeypatch.setattr(
        project, "catch_up", lambda db, ahead: counts.extend(map(len, ahead.values())) or catch_up(db, ahead=ahead)
    )
    ingest(db, saved(db.with_suffix(".json"), lines))
    assert max(counts) == 5


def test_a_killed_reader_gets_a_message_and_leaves_nothing_half_done(db, monkeypatch, readers, lines):
    watch = saved(db.with_suffix(".json"), lines[:1500])
    take = reader.Reader.takes
    monkeypatch.setattr(reader.Reader, "takes", lambda *a: readers[0].send_signal(signal.SIGKILL) or take(*a))
    with pytest.raises(QueuewhyError, match="Run this again"):
        ingest(db, watch)
    assert contents(db)["events"] == []


def test_the_reader_ends_when_the_writer_has_gone(db, readers, lines):
    watch = saved(db.with_suffix(".json"), lines[:1500])
    with reader.reader_for([str(watch)]) as handle:
        handle._connection.close()
        assert readers[0].wait(60) == 0


def test_what_stops_the_reader_stops_the_command(db, monkeypatch, readers, lines):
    watch = saved(db.with_suffix(".json"), lines[:1500])
    monkeypatch.setattr(ingestion, "path_of", lambda _: db.with_name("no such folder") / "log.db")
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):
        ingest(db, watch)
