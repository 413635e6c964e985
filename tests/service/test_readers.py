"""Requests read in turns and after the writer, and a tenant's work is bounded."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest
from fastapi import HTTPException
from queuewhy.events.cached import cached_property
from queuewhy.events.database import open_for_reading
from queuewhy.events.times import parse_time
from queuewhy.explain.api import Records
from queuewhy.explain.render.html import as_html
from queuewhy.service import readers
from queuewhy.service.readers import Reader, Turns
from queuewhy.service.web.access import Gate, Visitor
from support.cluster import HOUR, Cluster, at
from support.steps import steps_of

LONG_QUERY = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT max(i) FROM n"


def visitor(db):
    return Visitor(Gate(db, None, None, {}, None, lambda _: None), None, None)


def crowded(waiting):
    """`loser` was preempted and is gone. The others wait behind the job that took its place."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.run("loser", "team-a")
    cluster.wait(60)
    cluster.submit("holder", "team-a", priority=9)
    cluster.preempt("loser", "holder", "InClusterQueue")
    cluster.delete("loser")
    cluster.admit("holder")
    for number in range(waiting):
        cluster.wait(1)
        cluster.submit(f"job-{number}", "team-a")
    cluster.wait(60)
    cluster.report("team-a", 4)
    return cluster


@pytest.fixture(scope="module")
def line(tmp_path_factory):
    return crowded(30).ingest(tmp_path_factory.mktemp("line") / "line.db")


def test_a_report_that_is_out_of_time_says_what_it_leaves_out(line, monkeypatch):
    answers = iter([False, False, True])
    monkeypatch.setattr(Reader, "has_had_enough", lambda _: next(answers))
    with visitor(line).tenant("team-a") as tenant:
        report = tenant.report()
    assert [job.workload.job for job in report.jobs] == ["loser", "holder", "job-0"]
    assert (report.waiting, report.stopped) == (30, 1)
    assert "Only 3 of 32 jobs are shown." in as_html(report)


def test_an_overview_that_is_out_of_time_keeps_the_first_of_each_list(line, monkeypatch):
    monkeypatch.setattr(readers, "ENOUGH_SECONDS", -1)
    with visitor(line).tenant("team-a") as tenant:
        lists = tenant.overview().lists
    assert [([job.workload.job for job in jobs], more) for _, jobs, more in lists] == [(["job-0"], 29), (["loser"], 0)]


@pytest.mark.parametrize(
    "question",
    [
        lambda tenant: tenant.report(),
        lambda tenant: tenant.overview(),
        lambda tenant: tenant.workloads(),
        lambda tenant: tenant.why("job-29"),
        lambda tenant: tenant.why("job-9", at=at(75)),
    ],
)
def test_any_question_of_a_tenant_is_given_up_past_its_limit(line, monkeypatch, question):
    monkeypatch.setattr(readers, "MOST_SECONDS", -1)
    with (
        pytest.raises(HTTPException, match=r"422: .* Ask about a shorter period"),
        visitor(line).tenant("team-a") as tenant,
    ):
        question(tenant)


def test_an_administrator_has_no_limit(line, monkeypatch):
    monkeypatch.setattr(readers, "MOST_SECONDS", -1)
    with visitor(line).administrator() as administrator:
        assert administrator.workloads().total == 32


def test_a_report_reads_a_line_once_and_not_for_each_job(tmp_path):
    def steps(db):
        def ask():  # A visitor's progress handler would replace the one that counts.
            with closing(open_for_reading(db)) as database:
                Records(database, _now=parse_time(at(HOUR))).tenant("team-a").report()

        return steps_of(ask)

    short, long = (crowded(waiting).ingest(tmp_path / f"{waiting}.db") for waiting in (25, 100))
    on_short, on_long = (steps(db) for db in (short, long))
    assert 2 * on_short < on_long < 5 * on_short


def count_to_1000(turns):
    with closing(sqlite3.connect(":memory:")) as connection, Reader(turns).reading(connection, is_limited=False):
        return connection.execute(LONG_QUERY).fetchone()[0]


def test_a_reader_stands_still_in_the_middle_of_a_query_while_the_writer_works(monkeypatch):
    monkeypatch.setattr(readers, "_TURN_SECONDS", 0)
    rests, is_waiting, turns_taken = Event(), Event(), []

    def wait_for_writer(_):
        turns_taken.append(True)
        if len(turns_taken) == 2:
            is_waiting.set()
            rests.wait()

    with ThreadPoolExecutor(1) as pool:
        counted = pool.submit(count_to_1000, Turns(wait_for_writer))
        try:
            assert is_waiting.wait(30) and not counted.done()
        finally:
            rests.set()
        assert counted.result() == 1000


def test_neither_a_reader_that_is_stuck_nor_a_writer_that_never_rests_stops_the_others(monkeypatch):
    monkeypatch.setattr(readers, "_LAPSE_SECONDS", 0.001)
    turns = Turns(Event().wait)
    turns.take()  # It is never given back.
    assert count_to_1000(turns) == 1000


def test_a_request_that_waits_within_a_cached_property_holds_up_no_other():
    class History:
        @cached_property
        def settings(self):
            return both_inside.wait(20)

    both_inside = threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(lambda _: History().settings, range(2))) == [0, 1]
