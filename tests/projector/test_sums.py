"""The running sums say what the rows say, and the questions that are asked all day do not read the whole history."""

from contextlib import closing

import pytest
from queuewhy.events.database import open_for_reading
from queuewhy.events.facts.kueue.workloads import Submitted
from queuewhy.events.log import EventLog
from queuewhy.explain import connect
from queuewhy.explain.measures import measures
from queuewhy.projector import ingest
from queuewhy.projector.writing import open_writing
from support.cluster import GPU, HOUR, Cluster, at
from support.commands import run
from support.properties import rows
from support.recordings import new, volcano, with_pods
from support.steps import steps_of

DAY = 24 * HOUR
GROUPINGS = "reason", "family", "queue", "preempting-queue", "cohort", "namespace", "day", "reason,queue", "cluster,day"


def daily_preemptions(days):
    """Each day a job of team-a is preempted after two hours on 4 GPUs, and again after ten minutes. Then it ends."""
    cluster = Cluster()
    for team in "team-a", "team-b":
        cluster.team(team, withinClusterQueue="LowerPriority")
    for day in range(days):
        cluster.now = day * DAY
        cluster.submit(job := f"job-{day}", "team-a")
        for rush, seconds in (f"first-{day}", 2 * HOUR), (f"second-{day}", 600):
            cluster.admit(job)
            cluster.wait(seconds)
            cluster.submit(rush, "team-a", priority=9)
            cluster.preempt(job, rush, "InClusterQueue")
            cluster.release(job)
            cluster.admit(rush)
            cluster.delete(rush)
        cluster.delete(job)
        for gpus in (4, 0) * 5:
            cluster.report("team-a", gpus)
    cluster.run("last", "team-a")
    return cluster


def assert_sums_agree_with_rows(db):
    """With a period, `stats` reads the rows."""
    for checkpoint in None, "1m", "7s":
        with connect(db, checkpoint_interval=checkpoint) as records:
            for by in GROUPINGS:
                summed, read = (records.administrator().stats(by, since=since) for since in (None, "1970-01-01"))
                assert summed.model_dump(exclude={"since"}) == read.model_dump(exclude={"since"}), (by, checkpoint)
    assert summed.total.count + summed.disruptions_total.count


def assert_a_rebuild_changes_nothing(db):
    def kept():
        return [rows(db, f"SELECT * FROM {table}") for table in ("model_sums", "model_summands", "undeleted")]

    before = kept()
    run("log", "rebuild", "--db", db)
    assert kept() == before
    assert not rows(db, "SELECT * FROM model_unsummed")


@pytest.mark.parametrize(
    ("checkpoint", "minutes"), [(None, 120 + 10), ("1h", 60 + 10), ("10m", 10 + 10), ("5m", 5 + 5), ("50m", 50 + 10)]
)
def test_a_checkpoint_caps_each_loss_and_a_workload_counts_once(db, checkpoint, minutes):
    with connect(daily_preemptions(3).ingest(db), checkpoint_interval=checkpoint) as records:
        (row,) = records.administrator().stats().rows
        lost = next(measure for measure in measures(records) if measure.name == "lost_resource_seconds_total")
    assert (row.count, row.workloads, row.lost[0].hours) == (6, 3, pytest.approx(3 * 4 * minutes / 60))
    assert lost.values == {("InClusterQueue", "team-a", GPU): 3 * 4 * 60 * minutes}


@pytest.mark.parametrize(
    "recording", [new("preempted-repeatedly"), volcano("04"), with_pods("node-drained")], ids=lambda each: each.name
)
def test_late_events_revise_the_sums(db, recording):
    lines = recording.lines()
    middle = 2 * len(lines) // 3
    for part in lines[middle:], lines[:middle]:
        db.with_suffix(".jsonl").write_text("\n".join(part))
        ingest(db, db.with_suffix(".jsonl"), scheduler_version=recording.version)
    assert_sums_agree_with_rows(db)
    assert_a_rebuild_changes_nothing(db)


def test_pruning_and_erasure_take_their_part_out_of_the_sums(db):
    daily_preemptions(5).ingest(db)
    run("log", "prune", "--before", at(2 * DAY), "--db", db)
    with connect(db) as records:
        assert records.administrator().stats().total.workloads == 3
    assert_sums_agree_with_rows(db)
    assert_a_rebuild_changes_nothing(db)
    run("log", "erase", "--namespace", "team-a", "--yes", "--db", db)
    assert not rows(db, "SELECT * FROM model_sums")
    assert not rows(db, "SELECT * FROM undeleted WHERE uid GLOB 'workload-*'")


def test_a_question_about_the_past_leaves_the_sums_alone(db):
    with connect(daily_preemptions(3).ingest(db)) as records:
        assert len(records.tenant("team-a").why("job-1", at=at(DAY + 2 * HOUR + 60)).evictions) == 1
        assert records.administrator().stats().total.count == 6


def test_the_undeleted_objects_are_found_while_their_table_lags(db):
    cluster = daily_preemptions(1)
    cluster.ingest(db)
    with closing(open_for_reading(db)) as database:
        early = database.conn.execute("SELECT * FROM undeleted").fetchall(), EventLog(database).position()
    cluster.delete("last")
    cluster.run("come-and-gone", "team-a")
    cluster.delete("come-and-gone")
    cluster.run("stays", "team-a")
    cluster.ingest(db)
    with open_writing(db) as writing:
        connection, log = writing.db.conn, EventLog(writing.db)
        connection.execute("DELETE FROM undeleted")
        connection.executemany("INSERT INTO undeleted VALUES (?, ?, ?)", early[0])
        connection.execute("UPDATE undeleted_until SET position = ?", [early[1]])
        assert log.undeleted("default", Submitted, cluster.version) == [cluster.workload("stays")["metadata"]["uid"]]
        assert log.undeleted("default", Submitted, cluster.version - 1) == []


def test_a_queue_with_many_reports_is_still_compared_with_its_last_spec(db):
    cluster = daily_preemptions(1)
    queue = cluster.objects["team-a"]
    queue["spec"]["queueingStrategy"] = "StrictFIFO"
    for gpus in (4, 0) * 150:
        cluster.report("team-a", gpus)
    cluster.ingest(db)
    cluster.lines = []
    cluster.report("team-a", 4)
    cluster.ingest(db)
    types = rows(db, f"SELECT type FROM events WHERE uid = '{queue['metadata']['uid']}'")
    assert types == {("cluster-queue.configured",): 2, ("queue.reported",): 10 + 300 + 1}


def asked(question):
    def ask(db):
        with connect(db) as records:
            question(records)

    return ask


def overview(records):
    administrator = records.administrator()
    return administrator.directory(), administrator.report(since=administrator.latest(7 * DAY))


QUESTIONS = {
    "metrics": asked(measures),
    "stats": asked(lambda records: records.administrator().stats("queue")),
    "overview": asked(overview),
    "tenant's overview": asked(lambda records: records.tenant("team-a").overview()),
    "relist": lambda db: ingest(db, db.with_suffix(".json")),
}


@pytest.fixture(scope="module")
def short_and_long(tmp_path_factory):
    folder = tmp_path_factory.mktemp("histories")
    for days in 20, 160:
        cluster = daily_preemptions(days)
        (folder / f"{days}.json").write_text(cluster.dump())
        cluster.ingest(folder / f"{days}.db")
    return folder / "20.db", folder / "160.db"


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_long_history_is_not_read(short_and_long, name):
    on_short, on_long = (steps_of(lambda db=db: QUESTIONS[name](db)) for db in short_and_long)
    assert on_long < 1.1 * on_short


@pytest.mark.parametrize("day", [3, 19])
def test_a_past_moment_only_skims_the_rest_of_the_history(short_and_long, day):
    ask = asked(lambda records: records.tenant("team-a").why(f"job-{day}", at=at(day * DAY + 2 * HOUR + 9)))
    on_short, on_long = (steps_of(lambda db=db: ask(db)) for db in short_and_long)
    assert on_long < 2 * on_short
