"""What only a log with many writers and readers has to do."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from queuewhy.events import QueuewhyError
from queuewhy.events.event import Event
from queuewhy.events.facts.recording import RecordingGap
from queuewhy.events.log import EventLog
from queuewhy.events.migrations.postgres import migrate
from queuewhy.projector import ingest
from queuewhy.projector.opening import bring_up_to_date
from queuewhy.projector.writing import open_writing
from support.cluster import HOUR, at, reclaimed
from support.commands import ask, run
from support.postgres import Relay, sql
from support.processes import eventually


@pytest.fixture
def watch(tmp_path):
    (tmp_path / "watch.jsonl").write_text("\n".join(reclaimed().lines))
    return tmp_path / "watch.jsonl"


def heads(db, *words):
    return ask(db, "log", "verify", *words)["heads"]


def clusters(db, shared):
    return {row["cluster"] for row in ask(db, "stats", "--by", "cluster", "--log", shared)["rows"]}


def test_a_reader_never_skips_an_event_that_commits_late(shared, watch, db, tmp_path):
    assert clusters(db, shared) == set()
    stall = """
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER stall AFTER INSERT ON queuewhy_events INITIALLY DEFERRED
            FOR EACH ROW WHEN (NEW.cluster = 'slow') EXECUTE FUNCTION stall()"""
    sql(shared, stall)
    with ThreadPoolExecutor() as pool, psycopg.connect(shared, autocommit=True) as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        slow = pool.submit(ingest, tmp_path / "slow.db", watch, cluster="slow", log=shared)
        eventually(lambda: sql(shared, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        ingest(tmp_path / "quick.db", watch, cluster="quick", log=shared)
        assert clusters(db, shared) == {"quick"}
        gate.execute("SELECT pg_advisory_unlock(1)")
        slow.result()
    assert clusters(db, shared) == {"quick", "slow"}


def test_writers_of_one_cluster_take_turns(shared, watch, db, tmp_path):
    with ThreadPoolExecutor() as pool:
        done = list(pool.map(lambda n: ingest(tmp_path / f"{n}.db", watch, log=shared).appended, range(3)))
    assert sorted(done) == [0, 0, ingest(db, watch).appended]
    assert heads(tmp_path / "reader.db", "--log", shared) == heads(db)


def test_two_that_find_the_database_empty_make_one_log(shared, db):
    with ThreadPoolExecutor() as pool, psycopg.connect(shared) as first:
        first.execute("SELECT pg_advisory_xact_lock(hashtext('queuewhy'))")
        second = pool.submit(bring_up_to_date, db, shared)
        eventually(lambda: sql(shared, "SELECT 1 FROM pg_locks WHERE NOT granted"))
        migrate(first)
        first.commit()
        second.result()
    assert sql(shared, "SELECT count(*) FROM queuewhy_log") == [(1,)]


def test_a_writer_that_lost_its_turn_writes_nothing(shared, db, tmp_path):
    gap = Event("default", "kueue", "gap", 1, 0, 0, "inferred", False, RecordingGap("not-watched", 1, 2))
    with open_writing(db, shared) as writing:
        writing.follow()
        run("ingest", "--db", tmp_path / "rival.db", "--log", shared, stdin="\n".join(reclaimed().lines[:3]))
        with pytest.raises(QueuewhyError, match="another writer came between"), writing.changes():
            EventLog(writing.db).append([gap])
    assert (ask(db, "log", "verify")["events"], ask(db, "log", "verify", "--log", shared)["events"]) == (0, 3)


@pytest.mark.parametrize("delivers_commit", [False, True])
def test_a_dropped_connection_loses_nothing(shared, watch, db, tmp_path, delivers_commit):
    with Relay(shared, delivers_commit) as relay:
        ingest(tmp_path / "copy.db", watch, log=relay.address)
    ingest(db, watch)
    assert (relay.drops, heads(db, "--log", shared)) == (1, heads(db))


def test_a_replica_follows_a_pruning(shared, db, tmp_path):
    cluster, writer = reclaimed(), ("--db", tmp_path / "writer.db", "--log", shared)
    cluster.delete("llama")
    cluster.wait(HOUR)
    cluster.finish("owner")
    run("ingest", *writer, stdin="\n".join(cluster.lines))
    assert ask(db, "evictions", "--log", shared)["total"] == 1
    run("log", "prune", "--before", at(30.5 * HOUR), *writer)
    assert ask(db, "evictions", "--log", shared)["total"] == 0
    assert ask(db, "log", "verify") == ask(db, "log", "verify", "--log", shared)


def test_a_local_log_and_a_shared_one_never_mix(shared, postgres, watch, db, tmp_path):
    ingest(db, watch)
    assert "a log of its own" in run("state", "--db", db, "--log", shared, code=1).stderr
    with open_writing(db):
        assert "Another queuewhy is writing" in run("state", "--db", db, "--log", shared, code=1).stderr
    ingest(copy := tmp_path / "copy.db", watch, log=shared)
    assert "local copy of a shared log" in run("ingest", watch, "--db", copy, code=1).stderr
    assert "another shared log" in run("state", "--db", copy, "--log", postgres.new_database(), code=1).stderr


def test_a_newer_format_is_refused(shared, watch, db):
    ingest(db, watch, log=shared)
    sql(shared, "UPDATE queuewhy_log SET format = 99")
    assert "needs a newer queuewhy" in run("state", "--db", db, "--log", shared, code=1).stderr


def test_a_password_is_never_repeated(shared, db):
    for address in (shared.replace("test@", "test:hunter2@") + "_missing", "postgresql://me:hunter2%zz@", "me:hunter2"):
        assert "hunter2" not in run("state", "--db", db, "--log", address, code=1).output


def test_a_cut_tail_does_not_make_a_cluster_vanish(shared, watch, db, tmp_path):
    assert "holds no shared log" in run("log", "verify", "--log", shared, code=1).stderr
    ingest(db, watch, log=shared)
    sql(shared, "DROP TRIGGER append_only ON queuewhy_events; DELETE FROM queuewhy_events WHERE sequence > 5")
    assert ask(db, "log", "verify", "--log", shared, code=3)["cutShort"] == ["default"]
    assert "lost the last events" in run("log", "export", "--log", shared, "--db", tmp_path / "new.db", code=1).stderr
