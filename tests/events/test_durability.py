"""Whole processes are killed or run out of disk. The log must verify, and running them again must make it whole."""

import gzip
import json
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from threading import Thread

import pytest
from queuewhy.events.locks import WriterLock
from queuewhy.events.log import EventLog
from queuewhy.events.sources import files
from queuewhy.projector.writing import open_writing
from support.cluster import reclaimed
from support.commands import ask, run
from support.processes import eventually
from support.recordings import new, unpacked

RECORDING = new("hierarchical-cohorts")
FORMAT_1 = Path(__file__).parents[1] / "formats/1/log.db.xz"
# It commits often, and kills itself at the SQL statement of the given number. With 0 it counts them.
DYING = """
import atexit, itertools, os, signal, sqlite3, sys
from queuewhy.cli import main
from queuewhy.events.sources import files

files._COMMIT_EVERY, fatal, numbers, connect = 40, int(sys.argv.pop(1)), itertools.count(1), sqlite3.connect

def traced(*values, **named):
    connection = connect(*values, **named)
    connection.set_trace_callback(lambda _: next(numbers) == fatal and os.kill(os.getpid(), signal.SIGKILL))
    return connection

sqlite3.connect = traced
atexit.register(lambda: print(next(numbers) - 1))
main()
"""


@pytest.fixture(params=["ingest", "rebuild", "prune", "migration"])
def task(request, tmp_path):
    """The words of a command, and a way to make the folder that it starts from."""
    start = tmp_path / "start"
    start.mkdir()
    if request.param == "migration":
        (start / "log.db").write_bytes(unpacked(FORMAT_1))
    elif request.param != "ingest":
        RECORDING.ingest(start / "log.db")
    words = {
        "ingest": ["ingest", RECORDING.folder / "watch.jsonl.xz", "--scheduler-version", RECORDING.version],
        "rebuild": ["log", "rebuild"],
        "prune": ["log", "prune", "--before", "2099-01-01"],
        "migration": ["evictions"],
    }[request.param]
    return words, lambda name: shutil.copytree(start, tmp_path / str(name))


def attempt(folder, *words, fatal=0, room=resource.RLIM_INFINITY):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    command = [sys.executable, "-B", "-c", DYING, str(fatal), *words, "--db", "log.db"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=limit)


def contents(folder):
    with closing(sqlite3.connect(folder / "log.db")) as connection:
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE name NOT GLOB '_*'")]
        tables = [
            name for name in names if name in ("events", "holes", "evictions", "runs", "workloads", "watch_positions")
        ]
        rows = {name: sorted(map(repr, connection.execute(f"SELECT * FROM {name}"))) for name in tables}
        rows["format"] = connection.execute("PRAGMA user_version").fetchall()
    return sorted(names), rows, [gzip.decompress(archive.read_bytes()) for archive in folder.glob("*.gz")]


def recovers(folder, words, whole):
    if (folder / "log.db").exists():
        run("log", "verify", "--db", folder / "log.db")
    assert attempt(folder, *words).returncode == 0
    assert contents(folder) == contents(whole)


def test_kill_at_random_points(task):
    words, fresh = task
    statements = int(attempt(whole := fresh("whole"), *words).stdout.split()[-1])
    *_, archives = contents(whole)
    assert bool(archives) == ("prune" in words)
    chance = random.Random(8)
    # One point in each quarter, and one while the database is being opened or made.
    for point in (chance.randrange(12, 25), *(int((n + chance.random()) * statements / 4) + 1 for n in range(4))):
        folder = fresh(point)
        assert attempt(folder, *words, fatal=point).returncode == -signal.SIGKILL
        recovers(folder, words, whole)


def test_a_full_disk(task):
    words, fresh = task
    attempt(whole := fresh("whole"), *words)
    failures = 0
    for room in (2_000, 33_000, 250_000):
        done = attempt(folder := fresh(room), *words, room=room)
        assert "Traceback" not in done.stderr
        failures += done.returncode == 1
        assert done.returncode == 0 or "the disk is full" in done.stderr
        recovers(folder, words, whole)
    assert failures


def test_writers_take_turns_and_harm_nothing(tmp_path, db):
    lines, other = RECORDING.lines(), "\n".join(reclaimed().lines)
    command = [sys.executable, "-c", DYING, "0", "ingest", "--db", db, "-o", "json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as first:
        first.stdin.write("\n".join(lines[:-1]) + "\n")  # It is more than a pipe holds, so the reading has begun.
        run("ingest", "--db", db, "--cluster", "other", stdin=other)
        run("log", "rebuild", "--db", db)
        run("log", "backup", tmp_path / "backup.db", "--db", db)
        told, _ = json.JSONDecoder().raw_decode(first.communicate(lines[-1])[0])
    alone = tmp_path / "alone.db"
    assert told["appended"] == RECORDING.ingest(alone, told=False).appended
    run("ingest", "--db", alone, "--cluster", "other", stdin=other)
    assert ask(db, "log", "verify") == ask(alone, "log", "verify")
    assert ask(db, "log", "verify", "--head", ask(tmp_path / "backup.db", "log", "verify")["heads"]["other"])["ok"]


def test_a_long_file_gives_way_to_a_writer_that_waits(db, tmp_path, monkeypatch):
    (watch := tmp_path / "watch.jsonl").write_text("\n".join(RECORDING.lines()))
    record, seen_between = files._FileRecording._record, []

    def write_between():
        with open_writing(db) as writing:
            seen_between.append(EventLog(writing.db).count())

    def record_while_wanted(recording, sighting):
        if waiter.ident is None:
            waiter.start()
            eventually(lambda: WriterLock(db).is_wanted)
        return record(recording, sighting)

    waiter = Thread(target=write_between)
    monkeypatch.setattr(files, "_TURN_SECONDS", 0)
    monkeypatch.setattr("queuewhy.projector.turns._FILE_TURN_SECONDS", 0)
    monkeypatch.setattr(files._FileRecording, "_record", record_while_wanted)
    appended = ask(db, "ingest", watch)["appended"]
    waiter.join()
    assert 0 < seen_between[0] < appended


@pytest.mark.parametrize(
    "spoil",
    [lambda data: data[: len(data) // 2], lambda data: data[:8192] + b"\xff" * 40960 + data[49152:], lambda _: b"text"],
    ids=["cut", "overwritten", "no database"],
)
def test_a_damaged_file_is_named_and_left_alone(db, spoil):
    RECORDING.ingest(db)
    db.write_bytes(damaged := spoil(db.read_bytes()))
    for words in (
        ["ingest"],
        ["log", "verify"],
        ["log", "rebuild"],
        ["log", "prune", "--before", "1d"],
        ["log", "load"],
    ):
        assert str(db) in run(*words, "--db", db, code=1, stdin=RECORDING.lines()[0]).stderr
    assert db.read_bytes() == damaged
