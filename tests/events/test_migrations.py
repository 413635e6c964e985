"""What the first release stored opens whole. `tests/formats/README.md` says what the fixtures hold."""

import gzip
import json
import multiprocessing
import os
import signal
import sqlite3
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path

import psycopg
import pytest
from queuewhy.events.event import write_fact
from queuewhy.events.facts.recording import Pruned
from queuewhy.events.log import EventLog, WatchPosition
from queuewhy.projector.writing import open_writing
from support.commands import COMMAND, ask, run
from support.postgres import sql
from support.processes import eventually
from support.recordings import new, unpacked, volcano
from support.stores import Local, Shared

FORMATS = Path(__file__).parents[1] / "formats"
EXPORT = FORMATS / "1/export.jsonl.xz"
ARCHIVE = FORMATS / "1/archive.jsonl.xz"
HEADS = json.loads((FORMATS / "1/heads.json").read_text())
TAS = FORMATS / "tas-preemption"
TAS_TRUTH = json.loads(unpacked(TAS / "expected.json.xz"))
LISTED_AGAIN = {"pods", "nodes"}
# How a writer of format 1 begins an append, and how it saves a position. It declares no format.
OLD_APPEND = """
    INSERT INTO queuewhy_clusters VALUES ('live', 0, 0)
    ON CONFLICT (cluster) DO UPDATE SET cluster = excluded.cluster"""
OLD_SAVE = """
    INSERT INTO queuewhy_watch_positions VALUES ('live', 'pods', 900, 0) ON CONFLICT (cluster, kind)
    DO UPDATE SET resource_version = excluded.resource_version"""


def as_released(store):
    """Fills an empty store with the log of format 1."""
    if isinstance(store, Shared):
        store.execute(unpacked(FORMATS / "1/postgres.sql.xz").decode())
    else:
        store.db.write_bytes(unpacked(FORMATS / "1/log.db.xz"))
    return store


@pytest.fixture
def released(log):
    return as_released(log)


@pytest.fixture
def released_file(tmp_path):
    return as_released(Local(tmp_path / "file"))


@pytest.fixture
def released_shared(tmp_path, shared):
    return as_released(Shared(tmp_path / "shared", shared))


def format_of(store):
    ((version,),) = store.rows("SELECT format FROM {}log" if isinstance(store, Shared) else "PRAGMA user_version")
    return version


def positions(store):
    rows = store.rows("SELECT kind, cluster, resource_version, time FROM {}watch_positions")
    return {kind: rest for kind, *rest in rows}


def without_pods_and_nodes(by_kind):
    assert by_kind.keys() > LISTED_AGAIN
    return {kind: position for kind, position in by_kind.items() if kind not in LISTED_AGAIN}


def check_evictions(answer, truth):
    if "preemptions" in truth:
        ours = [(e["workload"]["uid"], e["preemptor"]["uid"], e["preemptionReason"]) for e in answer["items"]]
        theirs = [(p["victim"]["uid"], p["preemptor"]["uid"], p["reason"]) for p in truth["preemptions"]]
    else:
        ours = [(e["pod"]["uid"], e["preemptionReason"]) for e in answer["items"]]
        theirs = [(e["victim"]["uid"], e["action"]) for e in truth["evictions"]]
    assert theirs
    assert Counter(ours) == Counter(theirs)


def verify_released_heads(store):
    """One of the earlier heads was pruned, and is only in the archive."""
    heads = [f"--head={head}" for head in (*HEADS["earlier"], *HEADS["last"].values())]
    return store.ask("log", "verify", *heads, "--archive", ARCHIVE)


def check_whole(store):
    exported = store.run("log", "export").stdout_bytes
    assert sorted(exported.splitlines()) == sorted(unpacked(EXPORT).splitlines())
    assert verify_released_heads(store)["heads"] == HEADS["last"]
    truths = {"east": new("multi-victim").expected, "west": volcano("04").expected, "tas": TAS_TRUTH}
    for cluster, truth in truths.items():
        check_evictions(store.ask("evictions", "--cluster", cluster), truth)
    pruned = store.ask("evictions", "--cluster", "north")
    assert pruned["total"] == 0
    assert "pruned" in [note["code"] for note in pruned["notes"]]


def test_a_log_opens_whole_before_and_after_its_migration(released):
    saved_positions = positions(released)
    check_whole(released)
    assert released.ask("log", "migrate")["format"] == format_of(released) == 2
    assert positions(released) == without_pods_and_nodes(saved_positions)
    check_whole(released)


def test_an_export_loads_whole(log):
    log.run("log", "load", EXPORT)
    check_whole(log)


def test_an_archive_answers_for_its_time(log):
    log.run("log", "load", ARCHIVE)
    check_evictions(log.ask("evictions"), new("in-clusterqueue").expected)


def test_the_oldest_file_opens_whole(db):
    db.write_bytes(gzip.decompress((FORMATS / "1.db.gz").read_bytes()))
    answers = {cluster: ask(db, "evictions", "--cluster", cluster) for cluster in ("east", "west", "north")}
    check_evictions(answers["east"], new("multi-victim").expected)
    check_evictions(answers["west"], volcano("04").expected)
    assert {eviction["verification"]["verdict"] for eviction in answers["east"]["items"]} == {"reproduced"}
    assert answers["north"]["total"] == 0
    assert ask(db, "log", "verify", *(f"--head={head}" for head in (FORMATS / "1.heads").read_text().split()))["ok"]


def test_recording_goes_on(released):
    """The watches overlap with what the release recorded. In `tas`, it stored the Nodes under `volcano`."""
    recordings = {
        "kueue-half": (new("in-clusterqueue").lines(), new("in-clusterqueue").expected),
        "volcano-half": (volcano("04").lines(), volcano("04").expected),
        "tas": (unpacked(TAS / "watch.jsonl.xz").decode().splitlines(), TAS_TRUTH),
    }
    for cluster, (lines, truth) in recordings.items():
        released.record(lines, "--cluster", cluster)
        assert format_of(released) == 2
        assert released.record(lines, "--cluster", cluster) == 0
        check_evictions(released.ask("evictions", "--cluster", cluster), truth)
    heads = verify_released_heads(released)["heads"]
    assert heads["kueue-half"] != HEADS["last"]["kueue-half"]
    assert heads["volcano-half"] != HEADS["last"]["volcano-half"]


def test_pruning_goes_on(released):
    pruning = released.ask("log", "prune", "--before", "2099-01-01")
    assert pruning["removed"] > 0
    heads = [f"--head={head}" for head in HEADS["earlier"]]
    assert released.ask("log", "verify", *heads, "--archive", ARCHIVE, "--archive", pruning["archive"])["ok"]


def test_a_checkpoint_of_pruning_is_stored_as_the_release_stored_it():
    (line,) = [line for line in unpacked(EXPORT).decode().splitlines() if '"queuewhy.log.pruned"' in line]
    _, version, data = write_fact(Pruned(**json.loads(line)["data"]))
    assert version == 1
    assert line.endswith(f'"data":{data}}}')


def test_verifying_and_saving_leave_the_format_alone(released, db):
    for words in (["verify"], ["export"], ["backup", db]):
        released.run("log", *words)
    assert format_of(released) == 1


def migrate_until_killed(store, fatal_statement):
    """Runs in a process of its own, which kills itself just before the SQL statement with the given number."""
    numbers = count(1)

    def before_statement(_):
        if next(numbers) == fatal_statement:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect_to_sqlite(*arguments, connect=sqlite3.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(before_statement)
        return connection

    def wait_for_postgres(connection, exchange, *arguments, wait=psycopg.Connection.wait, **options):
        before_statement(exchange)  # BEGIN and COMMIT come this way too.
        return wait(connection, exchange, *arguments, **options)

    sqlite3.connect, psycopg.Connection.wait = connect_to_sqlite, wait_for_postgres
    store.run("log", "migrate")


@pytest.mark.parametrize("store_type", [Local, Shared])
def test_a_migration_that_is_killed_at_any_statement_loses_nothing(store_type, tmp_path, request):
    for fatal_statement in count(1):
        address = [request.getfixturevalue("postgres").new_database()] if store_type is Shared else []
        store = as_released(store_type(tmp_path / str(fatal_statement), *address))
        saved_positions = positions(store)
        process = multiprocessing.get_context("fork").Process(
            target=migrate_until_killed, args=[store, fatal_statement]
        )
        process.start()
        process.join()
        assert process.exitcode in (0, -signal.SIGKILL)

        has_committed = format_of(store) == 2
        assert positions(store) == (without_pods_and_nodes(saved_positions) if has_committed else saved_positions)
        assert store.ask("log", "verify")["heads"] == HEADS["last"]
        if has_committed:
            break
        if fatal_statement % 5 == 0:  # Finishing also builds the read models, which takes far longer.
            store.run("log", "migrate")
            assert (format_of(store), positions(store)) == (2, without_pods_and_nodes(saved_positions))
    assert fatal_statement > 10
    check_whole(store)


def run_bound_by_permissions(*words):
    """root ignores a file's mode, unless it gives up that capability."""
    unprivileged = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    return subprocess.run([*unprivileged, *COMMAND, *words], capture_output=True, text=True)


@pytest.mark.parametrize("read_only", ["db", "folder"])
def test_a_read_only_file_answers_and_stays_as_it_is(released_file, read_only, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    db = released_file.db
    getattr(released_file, read_only).chmod(0o500)

    answer = run_bound_by_permissions("evictions", "--cluster", "east", "-o", "json", "--db", db)
    check_evictions(json.loads(answer.stdout), new("multi-victim").expected)
    verified = run_bound_by_permissions("log", "verify", "-o", "json", "--db", db)
    assert json.loads(verified.stdout)["heads"] == HEADS["last"]
    assert "is read-only" in run_bound_by_permissions("log", "migrate", "--db", db).stderr
    assert db.read_bytes() == unpacked(FORMATS / "1/log.db.xz")
    assert list(scratch.iterdir()) == []


def test_a_file_that_the_release_is_writing_is_not_migrated(released_file, tmp_path):
    with closing(sqlite3.connect(f"{released_file.db}.lock")) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        assert "an older queuewhy is still writing" in released_file.run("evictions", code=1).stderr
        released_file.run("log", "backup", tmp_path / "backup.db")
    assert format_of(released_file) == 1
    assert ask(tmp_path / "backup.db", "log", "verify")["heads"] == HEADS["last"]


def test_a_question_does_not_shut_out_the_older_recorders(released_shared):
    released_shared.run("evictions")
    released_shared.execute(f"{OLD_APPEND}; {OLD_SAVE}")
    assert format_of(released_shared) == 1


def test_two_migrations_wait_for_an_older_writer_and_then_shut_it_out(released_shared):
    def waiting_sessions():
        query = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        return len(released_shared.rows(query))

    def lead(cluster):
        with open_writing(released_shared.folder / f"{cluster}.db", released_shared.address) as writing:
            writing.take_lead(cluster)

    saved_positions = positions(released_shared)
    with ThreadPoolExecutor() as pool, psycopg.connect(released_shared.address, autocommit=True) as old_writer:
        with old_writer.transaction():
            old_writer.execute(OLD_APPEND)
            new_writers = pool.map(lead, ["east", "west"])
            eventually(lambda: waiting_sessions() == 2)
            old_writer.execute(OLD_SAVE)
        list(new_writers)
        for statement in (OLD_APPEND, OLD_SAVE):
            with pytest.raises(psycopg.Error, match="format 2, which needs a newer queuewhy"):
                old_writer.execute(statement)
    assert (format_of(released_shared), positions(released_shared)) == (2, without_pods_and_nodes(saved_positions))


@pytest.mark.parametrize("copied_by", ["the release", "a reader before the migration"])
def test_a_local_copy_does_not_push_the_deleted_positions_back(released_shared, released_file, db, copied_by):
    if copied_by == "the release":
        ((identity,),) = released_shared.rows("SELECT id FROM queuewhy_log")
        released_file.execute(f"INSERT INTO shared_log VALUES ('{identity}')")
        db = released_file.db
    else:
        run("evictions", "--db", db, "--log", released_shared.address)
    kinds = without_pods_and_nodes(positions(released_shared)).keys()
    with open_writing(db, released_shared.address) as writing:
        log = EventLog(writing.db)
        writing.take_lead("live")
        writing.follow()
        with writing.changes(watched="live"):
            assert log.positions("live").keys() == kinds
        assert positions(released_shared).keys() == kinds
        with writing.changes(watched="live"):
            log.save_positions("live", {"pods": WatchPosition(300, 7)})
    released_shared.run("log", "migrate")
    assert positions(released_shared)["pods"] == ["live", 300, 7]


def test_a_role_that_may_not_migrate_reads_and_is_told_what_to_do(released_shared, tmp_path):
    role = f"recorder_of_{released_shared.address.rpartition('/')[2]}"
    grant = f"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO {role}"
    sql(released_shared.address, f"CREATE ROLE {role} LOGIN; {grant}")
    as_role = Shared(tmp_path / "role", released_shared.address.replace("test@", f"{role}@"))
    watch = "\n".join(new("in-clusterqueue").lines())

    check_evictions(as_role.ask("evictions", "--cluster", "east"), new("multi-victim").expected)
    refusal = as_role.run("ingest", stdin=watch, code=1).stderr
    assert "may not migrate the shared log from format 1" in refusal
    assert "queuewhy log migrate" in refusal
    assert (format_of(released_shared), as_role.ask("log", "verify")["heads"]) == (1, HEADS["last"])

    released_shared.run("log", "migrate")
    as_role.run("ingest", stdin=watch)
    check_evictions(as_role.ask("evictions", "--cluster", "default"), new("in-clusterqueue").expected)
