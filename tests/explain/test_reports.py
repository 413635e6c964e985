import json

import pytest
from queuewhy.explain import connect
from queuewhy.explain.render.html import as_html
from support.cluster import HOUR, Cluster, at, reclaimed
from support.commands import run
from support.recordings import ALL, new


def report(db, checkpoint=None, **scope):
    with connect(db, checkpoint_interval=checkpoint) as records:
        return records.administrator().report(**scope)


def preempt_within(cluster, team, number):
    victim, preemptor = f"low-{team}-{number}", f"high-{team}-{number}"
    cluster.run(victim, team)
    cluster.wait(HOUR)
    cluster.submit(preemptor, team, priority=9)
    cluster.preempt(victim, preemptor, "InClusterQueue")
    cluster.delete(victim)
    cluster.admit(preemptor)
    cluster.finish(preemptor)


@pytest.mark.parametrize("recording", ALL, ids=str)
def test_every_recording_gives_a_page(recording, recorded):
    answer = report(recorded(recording))
    assert sum(cell.count for cell in answer.matrix.cells) == len(recording.expected["preemptions"])
    assert all(name in as_html(answer) for name in recording.expected["cluster_queues"])


def test_the_period_before_is_compared_only_if_it_was_recorded(db):
    """Preemptions at hours 1 to 7."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    for number in range(7):
        preempt_within(cluster, "team-a", number)
    answer = report(cluster.ingest(db), since=at(2.5 * HOUR), until=at(4.1 * HOUR))
    assert (answer.preemptions.total.count, answer.before.count, answer.coverage) == (2, 2, 1)
    assert report(db, since=at(2 * HOUR)).before is None
    assert report(db, since=at(0), until=at(28 * HOUR)).coverage == 0.25


def test_use_over_time_follows_the_quota_and_marks_its_change(db):
    cluster = reclaimed()
    cluster.wait(HOUR)
    queue = cluster.objects["team-a"]
    queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0] |= {"nominalQuota": "6", "borrowingLimit": "1"}
    queue["metadata"]["managedFields"] = [{"time": at(cluster.now)}]
    cluster.write(queue)
    (chart,) = report(cluster.ingest(db), queue="team-a").use
    assert [(level.used, level.nominal, level.ceiling) for level in chart.levels] == [
        (8, 4, None),
        (0, 4, None),
        (0, 6, 7),
    ]
    assert [f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in chart.edits] == [at(31 * HOUR)]


def test_a_checkpoint_interval_tightens_the_loss(db):
    assert report(reclaimed().ingest(db), "30m").preemptions.total.lost[0].hours == 4


def test_one_cohort(recorded):
    recording = new("soak-classical")
    truth = [each["victim"] for each in recording.expected["preemptions"] if "/research-org/" in each["victim"]["path"]]
    answer = report(recorded(recording), cohort="research-org")
    assert answer.preemptions.total.count == len(truth)
    queues = {name for name, each in recording.expected["cluster_queues"].items() if each["cohort"] == "research-org"}
    assert {row.queue for row in answer.usage} == queues


def test_a_large_cluster_keeps_its_totals_and_says_what_is_left_out(db):
    cluster = Cluster()
    for number in range(130):
        cluster.team(f"team-{number}", cohort=None, withinClusterQueue="LowerPriority")
    for number in range(130):
        preempt_within(cluster, f"team-{number}", 0)
    answer = report(cluster.ingest(db))
    assert sum(cell.count for cell in answer.matrix.cells) == answer.preemptions.total.count == 130
    for words in ("100 of 130 queues", "36 of 130 charts", "14 of 130 preempting queues", "15 of 130 evictions"):
        assert words in as_html(answer)


def test_the_report_does_not_overwrite_the_database(db):
    assert "names the database" in run("report", "--out", reclaimed().ingest(db), "--db", db, code=2).stderr


def hourly(count):
    """A preemption at each full hour."""
    cluster = Cluster()
    cluster.team("team-a", gpus=8, withinClusterQueue="LowerPriority")
    cluster.run("llama", "team-a", gpus=8)
    for number in range(count):
        cluster.wait(HOUR)
        cluster.submit(f"rush-{number}", "team-a", priority=9)
        cluster.preempt("llama", f"rush-{number}", "InClusterQueue")
        cluster.release("llama")
        cluster.admit(f"rush-{number}")
        cluster.delete(f"rush-{number}")
        cluster.admit("llama")
    return cluster


def test_the_time_in_which_no_watch_ran_is_not_counted_as_recorded(db):
    """Watched until hour 2, and again from hour 7 to hour 10."""
    lines, opening = hourly(10).lines, hourly(6)
    run("ingest", "--db", db, stdin="\n".join(hourly(2).lines))
    again = [json.dumps({"type": "ADDED", "object": opening.workload("llama")}), *lines[len(opening.lines) :]]
    run("ingest", "--db", db, stdin="\n".join(again))
    assert report(db).coverage == 0.5
    assert report(db, since=at(7 * HOUR)).before is None
    assert "not-watched" in [note.code for note in report(db).notes]


def test_a_tenants_report_explains_and_draws_its_own_period(db):
    with connect(hourly(200).ingest(db)) as records:
        answer = records.tenant("team-a").report(since=at(1.5 * HOUR), until=at(3.5 * HOUR))
    (llama,) = [job for job in answer.jobs if job.evictions]
    assert [each.time.hour for each in llama.evictions] == [2, 3]
    assert "running from 02:00:00" in as_html(answer)


def test_a_tenants_figures_count_the_jobs_that_are_left_out(db):
    cluster = hourly(1)
    for number in range(160):
        cluster.submit(f"later-{number}", "team-a")
    with connect(cluster.ingest(db)) as records:
        answer = records.tenant("team-a").report()
    assert (answer.waiting, len(answer.jobs), answer.jobs[0].workload.job) == (160, 150, "llama")


def test_a_chart_of_a_long_time_shows_the_mean(db):
    cluster = Cluster()
    cluster.team("team-a")
    for number in range(480):
        cluster.run(f"job-{number}", "team-a")
        cluster.wait(HOUR // 4)
        cluster.finish(f"job-{number}")
        cluster.wait(HOUR * 3 // 4)
    cluster.submit("last", "team-a")
    (chart,) = report(cluster.ingest(db)).use
    assert {(round(level.used, 2), level.peak) for level in chart.levels} == {(1, 4)}


def test_a_queues_report_says_what_it_did_to_others_and_a_wrong_name_fails(db):
    assert "team-b itself caused 1 preemption" in as_html(report(reclaimed().ingest(db), queue="team-b"))
    assert "No queue named" in run("report", "--out", "-", "--queue", "tema-b", "--db", db, code=1).stderr


def test_a_report_says_that_there_is_another_cluster(db):
    for name in ("east", "west"):
        reclaimed().ingest(db, cluster=name)
    assert "The database also has east" in as_html(report(db))
