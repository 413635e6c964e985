"""Verdicts share their work and put it off, and have to come out as if they did neither."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from queuewhy.events.event import Stream
from queuewhy.events.facts.cluster import NodeConfigured
from queuewhy.events.facts.configuration import SchedulerConfigured
from queuewhy.events.facts.volcano import Plugin, QueueSpecified, VolcanoOptions
from queuewhy.projector.kueue.fold import WorkloadFold
from queuewhy.projector.kueue.projection import KueueProjection
from queuewhy.projector.project import catch_up
from queuewhy.projector.schema import create_afresh
from queuewhy.projector.writing import open_writing
from queuewhy.rules.kueue.verification import states
from queuewhy.rules.volcano.groups import PodGroup
from queuewhy.rules.volcano.setup import Setup
from queuewhy.rules.volcano.snapshot import Snapshot
from sqlite_utils import Database
from support.cluster import Cluster
from support.properties import rows
from support.recordings import new, volcano, with_pods

VERDICTS = "SELECT * FROM model_verdicts"


def in_steps(recorded_db, path, step, is_ahead):
    """Projects the same log again, a few events at a time. Gives the obstacles that were seen on the way."""
    with closing(sqlite3.connect(recorded_db)) as source, closing(sqlite3.connect(path)) as connection:
        source.backup(connection)
        db, obstacles = Database(connection), set()
        events = connection.execute("SELECT * FROM events ORDER BY position").fetchall()
        for trigger in db["events"].triggers:
            connection.execute(f"DROP TRIGGER {trigger.name}")
        connection.execute("DELETE FROM events")
        create_afresh(db)
        ahead = {} if is_ahead else None
        for start in range(0, len(events), step):
            marks = ", ".join("?" * len(events[0]))
            connection.executemany(f"INSERT INTO events VALUES ({marks})", events[start : start + step])
            catch_up(db, ahead=ahead)
            obstacles.update(obstacle for (obstacle,) in connection.execute("SELECT obstacle FROM model_verdicts"))
        catch_up(db)  # It finds no new event.
        connection.commit()
    return obstacles


@pytest.mark.parametrize("is_ahead", [True, False])
@pytest.mark.parametrize("recording", [new("multi-victim"), new("preemption-cycle"), volcano("05b")], ids=str)
def test_small_steps_leave_the_verdicts_of_one(recording, recorded, db, is_ahead):
    obstacles = in_steps(recorded(recording), db, 15, is_ahead)

    assert ("postponed" in obstacles) == is_ahead
    tables = "model_verdicts", "evictions", "model_sums", "model_spans", "model_workloads"
    for query in (f"SELECT * FROM {table}" for table in tables):
        assert rows(db, query) == rows(recorded(recording), query) != {}


def test_small_steps_leave_the_disruptions_of_one(recorded, db):
    recording, query = with_pods("node-drained"), "SELECT * FROM model_disruptions"
    in_steps(recorded(recording), db, 4, is_ahead=True)
    assert rows(db, query) == rows(recorded(recording), query) != {}


def test_rows_that_replace_more_leave_none_over(recorded, db):
    shutil.copy(recorded(new("multi-victim")), db)
    with open_writing(db) as writing:
        projection = KueueProjection(writing.db, Stream("default", "kueue"))
        (uid, *_) = projection.tables.column("SELECT uid FROM model_spans WHERE number = 1")
        fold = WorkloadFold((events := projection.events_of(uid))[0])
        fold.follow(events, projection.clock)
        projection.write(fold.rows()._replace(spans=fold.rows().spans[:1]), in_place_of=fold.rows())
        assert projection.tables.column("SELECT number FROM model_spans WHERE uid = :uid", uid=uid) == [0]


def reclaimed_from(borrowers, victims):
    """team-a starts jobs one after another, the later half on borrowed GPUs, and team-b takes those back."""
    cluster = Cluster()
    cluster.team("team-a", gpus=borrowers)
    cluster.team("team-b", gpus=borrowers, reclaimWithinCohort="Any")
    for number in range(2 * borrowers):
        cluster.run(f"job-{number}", "team-a", gpus=1)
        cluster.wait(1)
    cluster.wait(60)
    cluster.submit("owner", "team-b", gpus=borrowers)
    for number in victims:
        cluster.preempt(f"job-{number}", "owner", "InCohortReclamation")
    return cluster


def test_the_victims_of_one_decision_share_one_run_and_each_has_its_own_verdict(tmp_path, monkeypatch):
    decisions, decide, counts = [], states.decide, []
    monkeypatch.setattr(states, "decide", lambda *given: decisions.append(given) or decide(*given))
    for size in (5, 20):
        latest = range(size + 1, 2 * size)  # The rules take the latest half, so not the first job.
        db = reclaimed_from(size, victims=[*latest, 0]).ingest(tmp_path / f"{size}.db", scheduler_version="v0.19.2")
        expected = {(f"job-{number}", "reproduced"): 1 for number in latest} | {("job-0", "consistent"): 1}
        assert rows(db, "SELECT job, verdict FROM evictions") == expected
        counts.append(len(decisions))
        decisions.clear()

    assert counts[0] == counts[1] > 0


def test_a_verdict_that_lacked_the_queues_status_is_made_again_when_that_comes(tmp_path):
    """team-b may not reclaim. That is an alarm only once some queue's status shows that queues are watched."""
    cluster = Cluster()
    cluster.team("team-a")
    cluster.team("team-b", reclaimWithinCohort="Never")
    cluster.run("llama", "team-a")
    for _ in range(5):
        cluster.report("team-a", 0)
        cluster.report("team-a", 4)
    cluster.wait(60)
    cluster.submit("owner", "team-b")
    cluster.preempt("llama", "owner", "InCohortReclamation")
    cluster.wait(60)
    cluster.submit("later", "team-a")
    (config := tmp_path / "config.yaml").write_text("apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n")
    db, given = tmp_path / "doubt.db", {"scheduler_version": "v0.19.2", "scheduler_config": config, "feature_gates": ""}
    query = "SELECT verdict, obstacle FROM model_verdicts"
    assert rows(cluster.ingest(db, **given), query) == {("unverifiable", "queues-not-watched"): 1}

    cluster.report("team-a", 0)
    assert rows(cluster.ingest(db, **given), query) == {("contradicted", None): 1}


@pytest.mark.parametrize(("plugin", "deserved"), [("proportion", {"a": 0, "b": 7}), ("capacity", {"a": 4, "b": 4})])
def test_volcanos_accounts_follow_the_groups_that_change(plugin, deserved):
    options = VolcanoOptions(actions=("allocate",), tiers=((Plugin(plugin),),))
    queues = [QueueSpecified(name, deserved={"gpu": 4}) for name in "ab"]
    setup = Setup([SchedulerConfigured("volcano", None, options), NodeConfigured("node", {"gpu": 8}), *queues])
    snapshot = Snapshot(
        setup, {"goes": PodGroup("a", allocated={"gpu": 6}), "grows": PodGroup("b", unbound={"gpu": 4})}
    )

    snapshot.update(
        {"goes": None, "grows": PodGroup("b", allocated={"gpu": 4}), "new": PodGroup("b", unbound={"gpu": 3})}
    )

    accounts = snapshot.accounts.values()
    assert {account.name: account.allocated["gpu"] for account in accounts} == {"a": 0, "b": 4}
    assert {account.name: account.groups for account in accounts} == {"a": [], "b": ["grows", "new"]}
    assert {account.name: account.deserved["gpu"] for account in accounts} == deserved
