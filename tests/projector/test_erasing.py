"""After `log erase`, no byte of a tenant's names or UIDs is left, and what happened to the others still stands."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest
from queuewhy.events.times import DAY, parse_time
from queuewhy.projector import writing
from support.cluster import HOUR, at, reclaimed
from support.commands import ask, read, run
from support.postgres import sql
from support.recordings import new, volcano
from support.stores import Shared


def secrets(lines, namespace):
    """The namespace's name, and the UIDs and the longer names of all that is in it, as the recording has them."""
    objects = [json.loads(line)["object"] for line in lines]
    own, others = {namespace}, set()
    for found in objects:
        metadata = found["metadata"]
        is_own = namespace == (metadata["name"] if found["kind"] == "Namespace" else metadata.get("namespace"))
        for reference in (metadata, *metadata.get("ownerReferences", ())):
            (own if is_own else others).update([reference["uid"], reference["name"]])
    shared = "\n".join(others)
    return {word for word in own if len(word) > 5 and word not in shared}


def left_in(data, words):
    return sorted({found.decode() for found in re.findall("|".join(map(re.escape, words)).encode(), data)})


def bytes_of(db):
    return b"".join(path.read_bytes() for path in db.parent.glob(f"{db.name}*"))


def erase(db, namespace, *words):
    return ask(db, "log", "erase", "--namespace", namespace, "--yes", *words)


def busiest_preemptor(evictions):
    namespaces = [e["preemptor"]["namespace"] for e in evictions if e["preemptor"]]
    return max(sorted(set(namespaces)), key=namespaces.count)


def check_erasure(db, recording, namespace):
    before, lines = ask(db, "evictions")["items"], recording.lines()
    words = secrets(lines, namespace)
    assert left_in(bytes_of(db), words)
    head = ask(db, "log", "verify")["heads"]["default"]
    with closing(sqlite3.connect(db)) as reader:  # It keeps the write-ahead log from being deleted.
        reader.execute("SELECT 1 FROM events").fetchall()
        assert erase(db, namespace)["erased"] > 0
        assert left_in(bytes_of(db), words) == []
    assert ask(db, "log", "verify", "--head", head)["ok"]

    others = [eviction for eviction in before if eviction["workload"]["namespace"] != namespace]
    after = ask(db, "evictions")["items"]
    assert [(e["id"], e["workload"], e["preemptionReason"]) for e in after] == [
        (e["id"], e["workload"], e["preemptionReason"]) for e in others
    ]
    for old, now in zip(others, after, strict=True):
        was_the_tenant = old["preemptor"] and old["preemptor"]["namespace"] == namespace
        assert now["preemptor"] == (None if was_the_tenant else old["preemptor"])
        if old["verification"]:
            assert now["verification"]["verdict"] in (old["verification"]["verdict"], "unverifiable")

    assert recording.ingest(db).appended == 0
    assert left_in(bytes_of(db), words) == []


@pytest.mark.parametrize("recording", [new("hierarchical-cohorts"), volcano("06")], ids=str)
def test_a_preemptor_is_erased_and_its_victims_stay(recorded, recording, db):
    shutil.copy(recorded(recording), db)
    check_erasure(db, recording, busiest_preemptor(ask(db, "evictions")["items"]))


def test_it_asks_first_and_names_what_it_leaves(db):
    reclaimed().ingest(db)
    refused = run("log", "erase", "--namespace", "team-b", "--db", db, stdin="n\n", code=1)
    assert "Backups, exports and archives are not touched" in refused.stderr
    run("log", "erase", "--namespace", "team-b", "--db", db, stdin="", code=1)
    assert ask(db, "why", "owner", "-n", "team-b")["state"]
    done = run("log", "erase", "--namespace", "team-b", "--db", db, stdin="y\n").stdout
    assert "1 had not ended" in done and "such as a queue's name" in done and "not touched" in done
    assert erase(db, "team-b")["erased"] == 0
    assert "No namespace named 'team-c'" in run("log", "erase", "-n", "team-c", "--yes", "--db", db, code=1).stderr
    assert "some other jobs of that time were erased" in read(db, "why", "llama", "-n", "team-a")


def test_a_victims_later_status_neither_names_the_preemptor_nor_counts_twice(db):
    cluster = reclaimed()
    uid = cluster.workload("owner")["metadata"]["uid"]
    cluster.ingest(db)
    erase(db, "team-b")
    cluster.write(cluster.workload("llama"))
    cluster.wait(HOUR)
    cluster.finish("owner")
    cluster.admit("llama")
    cluster.ingest(db)
    assert ask(db, "evictions")["total"] == 1
    assert left_in(bytes_of(db), [uid, "wl-owner"]) == []


def test_a_new_tenant_of_the_same_name_is_recorded(db):
    cluster = reclaimed()
    cluster.ingest(db)
    erase(db, "team-b")
    cluster.now = parse_time("2099-01-01T00:00:00Z") - parse_time(at(0))
    cluster.submit("newcomer", "team-b")
    cluster.ingest(db)
    assert ask(db, "why", "newcomer", "-n", "team-b")["state"] == "pending"
    run("why", "owner", "-n", "team-b", "--db", db, code=1)


def test_its_daily_totals_go_too(db):
    cluster = reclaimed()
    cluster.wait(HOUR)
    cluster.finish("owner")
    cluster.wait(DAY)
    cluster.admit("llama")
    cluster.ingest(db)
    run("log", "prune", "--before", at(2 * DAY), "--db", db)
    assert {row["namespace"] for row in ask(db, "stats", "--showback")["rows"]} == {"team-a", "team-b"}
    erase(db, "team-b")
    assert {row["namespace"] for row in ask(db, "stats", "--showback")["rows"]} == {"team-a"}
    assert ask(db, "log", "verify")["ok"]


def test_a_reader_that_keeps_the_bytes_is_named_and_the_next_writer_purges(db, monkeypatch):
    monkeypatch.setattr(writing, "_PURGE_TIMEOUT_SECONDS", 0)
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *values, **named: connect(*values, **named | {"timeout": 0}))
    reclaimed().ingest(db)
    with closing(sqlite3.connect(db)) as reader:
        reader.execute("BEGIN").execute("SELECT 1 FROM events").fetchall()
        assert "bytes are still" in run("log", "erase", "-n", "team-b", "--yes", "--db", db, code=1).stderr
        reader.rollback()
        run("log", "migrate", "--db", db)
        assert left_in(bytes_of(db), ["wl-owner"]) == []


def test_a_shared_log_and_its_copies_keep_no_byte(shared, tmp_path, monkeypatch):
    recording, log, copy = new("hierarchical-cohorts"), Shared(tmp_path / "log", shared), tmp_path / "copy.db"
    log.record(recording.lines())
    sql(shared, "ANALYZE")
    namespace = busiest_preemptor(ask(copy, "evictions", "--log", shared)["items"])
    words = secrets(recording.lines(), namespace)

    def table_files():
        sql(shared, "CHECKPOINT")
        files = """
            SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class
            WHERE relkind IN ('r', 'i', 't') AND (oid >= 16384 OR relname IN ('pg_statistic', 'pg_toast_2619'))"""
        statistics = sql(shared, "SELECT s::text FROM pg_stats s WHERE tablename LIKE 'queuewhy%'")
        return b"".join(data for (data,) in sql(shared, files)) + repr(statistics).encode()

    assert left_in(table_files(), words)
    with psycopg.connect(shared) as reader, monkeypatch.context() as patch:
        patch.setattr(writing, "_PURGE_TIMEOUT_SECONDS", 0)
        reader.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        reader.execute("SELECT 1")
        assert "still in PostgreSQL's files" in log.run("log", "erase", "-n", namespace, "--yes", code=1).stderr
    erase(log.db, namespace, "--log", shared)
    assert left_in(table_files(), words) == []
    assert ask(copy, "evictions", "--log", shared) == log.ask("evictions")
    assert left_in(bytes_of(copy) + bytes_of(log.db), words) == []
    assert log.ask("log", "verify")["ok"]
