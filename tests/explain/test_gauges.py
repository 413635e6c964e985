"""The figures of the dashboard."""

from queuewhy.explain import connect, gauges
from queuewhy.explain.measures import measures
from support.cluster import GPU, HOUR, Cluster, reclaimed
from support.hooks import go_round, two_teams
from support.recordings import new
from support.volcano import VolcanoCluster


def measured(db, name):
    with connect(db) as records:
        return next(dict(measure.values) for measure in measures(records) if measure.name == name)


def test_a_loss_counts_in_the_windows_that_hold_it(db):
    cluster = reclaimed()
    cluster.wait(2 * HOUR)
    cluster.finish("owner")
    cluster.ingest(db)
    lost = {(window, GPU, "team-a", "team-b"): 8 * 30 * HOUR for window in ("1d", "7d")}
    assert measured(db, "recent_preempted_resource_seconds") == lost
    assert measured(db, "recent_evictions") == {("1d", "InCohortReclamation"): 1, ("7d", "InCohortReclamation"): 1}


def test_the_recent_preemptions_of_a_real_run_are_kueues(recorded):
    soak = new("soak-classical")
    counts = measured(recorded(soak), "recent_evictions")
    of_hour = [count for (window, reason), count in counts.items() if window == "1h" and reason.startswith("In")]
    assert sum(of_hour) == len(soak.expected["preemptions"])


def test_a_loop_whose_rounds_do_not_fit_into_an_hour_is_seen_until_an_hour_after_it(db):
    cluster = two_teams()
    go_round(cluster, 3, pause=40 * 60)
    assert measured(cluster.ingest(db), "preemption_loops") == {("ongoing", "team-a", "team-b"): 1}
    cluster.delete("owner")
    assert measured(cluster.ingest(db), "preemption_loops") == {("over", "team-a", "team-b"): 1}
    cluster.wait(HOUR + 1)
    cluster.finish("llama")
    assert measured(cluster.ingest(db), "preemption_loops") == {}


def test_past_the_most_series_the_smallest_become_one_and_the_sum_stays(db, monkeypatch):
    monkeypatch.setattr(gauges, "MOST_SERIES", 2)
    cluster = Cluster()
    cluster.team("lender", gpus=16, reclaimWithinCohort="Any")
    for gpus in (1, 2, 3, 4):
        cluster.team(f"q{gpus}", gpus=0)
        cluster.run(f"job-{gpus}", f"q{gpus}", gpus=gpus)
    cluster.submit("owner", "lender", gpus=16)
    cluster.wait(100)
    for gpus in (1, 2, 3, 4):
        cluster.preempt(f"job-{gpus}", "owner", "InCohortReclamation")
        cluster.release(f"job-{gpus}")
    lost = measured(cluster.ingest(db), "recent_preempted_resource_seconds")
    of_hour = {labels[2:]: seconds for labels, seconds in lost.items() if labels[0] == "1h"}
    assert of_hour == {("q4", "lender"): 400, ("q3", "lender"): 300, ("(others)", "(others)"): 300}
    waiting = measured(db, "waiting_workloads")
    assert (len(waiting), sum(waiting.values())) == (3, 5)
    assert measured(db, "longest_wait_seconds") == {("lender",): 100, ("q1",): 0, ("(others)",): 0}


def test_waits_are_counted_by_what_kueue_said_and_nothing_is_guessed(db, monkeypatch):
    cluster = Cluster()
    cluster.team("team-a", cohort=None)
    cluster.run("running", "team-a")
    for job in ("paused", "refused", "untried"):
        cluster.submit(job, "team-a")
        cluster.wait(60)
    cluster.workload("paused")["spec"]["active"] = False
    cluster.write(cluster.workload("paused"))
    lacking = f"insufficient unused quota for {GPU} in flavor h100, 4 more needed"
    cluster.set("refused", "QuotaReserved", False, "Pending", f"couldn't assign flavors to pod set main: {lacking}")
    cluster.write(cluster.workload("refused"))
    causes = "deactivated", "insufficient-quota", "not-stated"
    assert measured(cluster.ingest(db), "waiting_workloads") == {(cause, "team-a"): 1 for cause in causes}
    assert measured(db, "longest_wait_seconds") == {("team-a",): 120}
    monkeypatch.setattr(gauges, "_EXAMINING_SECONDS", 0)
    assert measured(db, "waiting_workloads") == {("not-examined", "team-a"): 3}


def test_volcanos_waits_are_counted_too(db):
    cluster = VolcanoCluster()
    cluster.queue("research")
    cluster.group("lost", "misspelt", cores=4)
    assert measured(cluster.ingest(db), "waiting_workloads") == {("missing-queue", "misspelt"): 1}
