import os
import re
import subprocess
from contextlib import closing
from math import inf
from pathlib import Path
from statistics import median

import pytest
import yaml
from queuewhy.events.database import open_for_reading
from queuewhy.events.event import Stream
from queuewhy.events.heartbeat import save_heartbeat
from queuewhy.events.times import parse_time
from queuewhy.explain import connect, sharing
from queuewhy.explain.kueue import forecast as kueue_forecast
from queuewhy.projector.kueue.history import KueueHistory
from queuewhy.projector.kueue.outset import outset_of
from queuewhy.projector.moment import Moment
from queuewhy.rules.kueue.forecast.ensemble import BUDGET, Ensemble
from queuewhy.rules.kueue.forecast.screen import Screen, needs_of
from queuewhy.rules.kueue.scheduling.decision import decide_in_the_end
from sqlite_utils import Database
from support.cluster import HOUR, Cluster, at
from support.commands import COMMAND, ask, read, run
from support.manifests import job as job_manifest
from support.recordings import Recording, new
from support.renaming import renamed, secrets
from support.volcano import STOCK, VolcanoCluster

CALM = Recording("v0.19.2", "soak-waits", within="calm")
MINUTE = 60


def after_runs_of(*lengths, priority=0, **queue):
    """One queue that holds one job at a time, and has run jobs of these lengths back to back."""
    cluster = Cluster()
    cluster.team("team", **queue)
    for number, seconds in enumerate(lengths):
        cluster.run(f"past-{number}", "team", priority=priority)
        cluster.wait(seconds)
        cluster.finish(f"past-{number}")
    return cluster


def with_a_line(cluster, ran=20 * MINUTE, jobs=("mine",), priority=0):
    cluster.run("holder", "team")
    cluster.wait(ran)
    for job in jobs:
        cluster.submit(job, "team", priority=priority)
    return cluster


def waits(db, job="mine", *words, namespace="team"):
    """The earliest, the likeliest and the latest, in seconds from the answer's time."""
    answer = ask(db, "why", job, "-n", namespace, *words)
    times = [answer["pending"]["forecast"][key] for key in ("earliest", "start", "latest")]
    return [time and parse_time(time) - parse_time(answer["asOf"]) for time in times]


def history_of(db):
    return KueueHistory(open_for_reading(db), Stream("default", "kueue"))


def test_a_job_starts_when_those_before_it_have_run_their_usual_time(db):
    with_a_line(after_runs_of(*[HOUR] * 12), jobs=["first", "second"]).ingest(db)
    for job, expected in (("first", 40 * MINUTE), ("second", 100 * MINUTE)):
        earliest, start, latest = waits(db, job)
        assert start == pytest.approx(expected, rel=0.05)
        assert expected / 2 < earliest < start < latest < expected * 2
        assert all(len(str(seconds).rstrip("0")) <= 2 for seconds in (earliest, start, latest))


def test_each_viewer_and_format_has_the_forecast(db):
    with_a_line(after_runs_of(*[HOUR] * 12)).ingest(db)
    assert waits(db) == waits(db, "mine", "--admin")
    for words in ([], ["--admin"], ["-o", "html"]):
        said = read(db, "why", "mine", "-n", "team", *words)
        assert "When it will start" in said
        assert "Most likely in 40 minutes; 8 times in 10, between" in said


def previewed(db):
    manifest = yaml.safe_dump(job_manifest(4))
    return " ".join(run("preview", "-f", "-", "-n", "team", "--db", db, stdin=manifest).stdout.split())


def test_a_previewed_job_waits_for_those_in_line(db):
    """The holder has 40 minutes to go, and the job in line takes 60."""
    said = previewed(with_a_line(after_runs_of(*[HOUR] * 12)).ingest(db))
    assert re.search(r"When it would start Most likely in (9[5-9]|10[0-5]) minutes", said)


def test_once_the_recorder_has_stopped_no_time_counts_from_now(db):
    cluster = with_a_line(after_runs_of(*[HOUR] * 12))
    as_of = ask(cluster.ingest(db), "why", "mine", "-n", "team")["asOf"]
    with closing(Database(db)) as database, database.conn:
        save_heartbeat(database, "default", parse_time(as_of))
    warning = "These times count from 12:20:00 UTC on 2026-03-01, and not from now. Most likely in"
    assert warning in read(db, "why", "mine", "-n", "team")
    assert warning in previewed(db)
    assert previewed(db).startswith("What would happen now is not known")


@pytest.mark.parametrize(("ran", "expected"), [(10, 50), (HOUR, 9 * HOUR)])
def test_a_job_that_has_outlasted_the_short_ones_is_taken_for_a_long_one(db, ran, expected):
    with_a_line(after_runs_of(*[10 * HOUR] * 4, *[MINUTE] * 20), ran).ingest(db)
    assert waits(db)[1] == pytest.approx(expected, rel=0.15)


def test_jobs_that_are_still_running_show_that_runs_can_be_long(db):
    """All that have ended took a minute, but three times as many have been running for ten hours."""
    cluster = Cluster()
    cluster.team("team", gpus=4 * 31)
    for number in range(40):
        cluster.run(f"past-{number}", "team")
        if number < 10:
            cluster.wait(MINUTE)
            cluster.finish(f"past-{number}")
    cluster.wait(10 * HOUR)
    with_a_line(cluster, ran=1).ingest(db)
    assert waits(db)[1] > 5 * MINUTE


def test_a_run_ends_at_its_time_limit(db):
    cluster = after_runs_of(*[HOUR] * 12)
    cluster.submit("holder", "team")
    cluster.workload("holder")["spec"]["maximumExecutionTimeSeconds"] = 30 * MINUTE
    cluster.write(cluster.workload("holder"))
    cluster.admit("holder")
    cluster.wait(20 * MINUTE)
    cluster.submit("mine", "team")
    assert waits(cluster.ingest(db))[1] == 10 * MINUTE


def test_arrivals_of_a_higher_priority_go_first(db):
    """Such jobs have kept the queue full, so more of them will come before the holder ends."""
    cluster = with_a_line(after_runs_of(*[HOUR] * 24, priority=9))
    cluster.submit("urgent", "team", priority=99)
    cluster.ingest(db)
    assert waits(db, "urgent")[1] == pytest.approx(40 * MINUTE, rel=0.05)
    assert (waits(db)[1] or 99 * HOUR) > 3 * HOUR


def test_a_start_beyond_the_horizon_is_null(db):
    """Twelve minutes of history reach two hours ahead, and 200 jobs of a minute take longer."""
    with_a_line(after_runs_of(*[MINUTE] * 12), 1, [f"job-{number:03}" for number in range(200)]).ingest(db)
    assert waits(db, "job-199")[1:] == [None, None]
    assert "Most likely not within 2 hours" in read(db, "why", "job-199", "-n", "team")


def test_a_long_line_keeps_to_the_budget_and_gets_a_wider_interval(db):
    with_a_line(after_runs_of(*[HOUR] * 12), HOUR // 2, [f"job-{number:03}" for number in range(120)]).ingest(db)
    history = history_of(db)
    outset = outset_of(history, history.snapshot.forest.roots)
    ample, scant, steps = Ensemble(outset), Ensemble(outset, BUDGET // 20), []
    last = outset.waiting[-1].uid
    replayed, extrapolated = ample.wait_of(last), scant.wait_of(last, lambda: steps.append(None))
    assert len(steps) < BUDGET // 20
    assert [replayed.median, extrapolated.median] == pytest.approx([119.5 * HOUR] * 2, rel=0.15)
    assert extrapolated.earliest < replayed.earliest < replayed.latest < extrapolated.latest


def test_an_extrapolated_interval_spans_that_of_past_waits(db, monkeypatch):
    """Jobs used to wait ten minutes. The last of 100 has 99.5 hours of work before it."""
    cluster = after_runs_of()
    for name in (f"past-{number}" for number in range(14)):
        cluster.submit(name, "team")
        cluster.wait(10 * MINUTE)
        cluster.admit(name)
        cluster.wait(HOUR)
        cluster.finish(name)
    with_a_line(cluster, HOUR // 2, [f"job-{number:03}" for number in range(100)]).ingest(db)
    history = history_of(db)
    last = outset_of(history, history.snapshot.forest.roots).waiting[-1].uid
    with sharing.SHARED.apart():
        assert waits(db, last)[0] > 50 * HOUR
        monkeypatch.setattr(kueue_forecast, "Ensemble", lambda outset: Ensemble(outset, BUDGET // 20))
        earliest, start, _ = waits(db, last)
    assert 5 * MINUTE < earliest <= 10 * MINUTE
    assert start == pytest.approx(99.5 * HOUR, rel=0.2)


def thin():
    return with_a_line(after_runs_of(*[HOUR] * 9))


def too_large():
    cluster = after_runs_of(*[HOUR] * 12)
    cluster.submit("mine", "team", gpus=5)
    return cluster


def ignored_by_kueue():
    cluster = after_runs_of(*[HOUR] * 12)
    cluster.submit("mine", "team")
    cluster.wait(HOUR)
    cluster.submit("later", "team")
    return cluster


@pytest.mark.parametrize(
    ("cluster", "reason", "words"),
    [
        (thin, "too-little-history", "too little history"),
        (too_large, "needs-a-change", "waiting alone will not start it"),
        (ignored_by_kueue, "cause-unknown", "it is not known whether waiting will start it"),
    ],
)
def test_where_no_time_can_be_given_the_answer_says_why(db, cluster, reason, words):
    pending = ask(cluster().ingest(db), "why", "mine", "-n", "team")["pending"]
    assert (pending["forecast"], pending["noForecast"]) == (None, reason)
    assert f"There is no forecast: {words}" in read(db, "why", "mine", "-n", "team")


def test_a_list_is_no_history():
    """It has lost the jobs that were deleted."""
    dump = with_a_line(after_runs_of(*[HOUR] * 12)).dump()
    assert "There is no forecast: too little history" in run("why", "mine", "-f", "-", stdin=dump).stdout


def test_nothing_later_bears_on_a_past_forecast(db, tmp_path):
    cluster = with_a_line(after_runs_of(*[HOUR] * 12))
    then = ask(cluster.ingest(tmp_path / "then.db"), "why", "mine", "-n", "team")
    cluster.wait(9 * HOUR)
    cluster.finish("holder")
    cluster.admit("mine")
    cluster.ingest(db)
    assert waits(db, "mine", "--at", then["asOf"]) == waits(tmp_path / "then.db")
    scored = ask(db, "backtest", "--samples", 1)
    # It is asked half-way through its wait, when the holder has outlasted every job before it.
    assert (scored["started"], scored["medianWaitSeconds"]) == (1, 4.5 * HOUR)


def test_the_jobs_of_a_tree_share_one_replay_and_it_changes_no_answer(db, monkeypatch):
    with_a_line(after_runs_of(*[HOUR] * 13), jobs=["first", "second", "third"]).ingest(db)
    with sharing.SHARED.apart():
        alone = [waits(db, job) for job in ("first", "second", "third")]
    made = []
    monkeypatch.setattr(kueue_forecast, "outset_of", lambda *given: made.append(given) or outset_of(*given))
    assert [waits(db, job) for job in ("third", "second", "first")] == alone[::-1]
    assert len(made) == 1


def test_a_forecast_waits_for_the_recording_and_is_given_up_in_the_end(db, monkeypatch):
    with_a_line(after_runs_of(*[HOUR] * 14)).ingest(db)
    monkeypatch.setattr(kueue_forecast, "SHARED", shared := sharing.SharedReplays())
    is_recording = iter([False] * 50 + [True] * 3)
    shared.yield_to(lambda: next(is_recording, False))
    assert waits(db)[1] == pytest.approx(40 * MINUTE, rel=0.05)
    assert next(is_recording, None) is None
    monkeypatch.setattr(sharing, "_PATIENCE_SECONDS", 0)
    shared.yield_to(lambda: True)
    assert ask(db, "why", "mine", "-n", "team")["pending"]["noForecast"] == "service-busy"


def test_the_screen_stops_no_workload_that_could_start(recorded):
    history, stopped = history_of(recorded(new("soak-classical"))), 0
    for time in range(*history.extent, 8):
        then = history.as_of(Moment.at(time))
        for queue in then.snapshot.forest.queues.values():
            for demand in then.lines.first(queue, 5):
                if not Screen(then.snapshot).may_succeed(demand, needs_of(then.snapshot, demand)):
                    stopped += 1
                    assert not decide_in_the_end(then.snapshot, demand).succeeds
    assert stopped


def test_forecasts_hold_against_when_kueue_admitted_the_jobs(tmp_path):
    lines, errors, held = CALM.lines(), [], []
    for cut in (2500, 4000):
        CALM.ingest(db := tmp_path / f"{cut}.db", lines[:cut])
        with connect(db) as records:
            jobs = [
                item.workload for item in records.administrator().workloads(limit=999).items if item.state == "pending"
            ]
            for answer in (records.tenant(job.namespace).why(job.uid) for job in jobs):
                forecast, now = answer.pending.forecast, answer.as_of.timestamp()
                admissions = (row for row in CALM.expected["quota_reservations"] if row["uid"] == answer.workload.uid)
                start = min(time for row in admissions if (time := parse_time(row["time"])) >= now)
                errors.append(abs(forecast.start.timestamp() - start) / max(1, start - now))
                held.append(
                    forecast.earliest.timestamp() <= start <= (forecast.latest.timestamp() if forecast.latest else inf)
                )
    assert len(held) > 20
    assert sum(held) / len(held) > 0.6
    assert median(errors) < 1


def test_a_forecast_is_the_same_in_any_process_and_whatever_the_others_are_called(tmp_path):
    lines, answers = CALM.lines()[:3000], []
    for seed, watch in enumerate([lines, renamed(lines, secrets(CALM)["ocean-forecast"])]):
        CALM.ingest(db := tmp_path / f"{seed}.db", watch)
        words = [*COMMAND, "why", "wave-hindcast-0119", "-n", "ocean-forecast", "--db", db, "-o", "json"]
        answers.append(subprocess.check_output(words, env=os.environ | {"PYTHONHASHSEED": str(seed)}))
    assert b'"basis": "replay"' in answers[0]
    assert answers[0] == answers[1]


def test_the_documented_forecast_is_real(recorded):
    page = (Path(__file__).parents[2] / "docs/forecasts.md").read_text("utf-8")
    command, shown = re.findall(r"```text\n\$ queuewhy (.*?)\n(.*?)\.\.\.\n```", page, re.DOTALL)[0]
    assert run(*command.split(), "--db", recorded(CALM)).stdout.startswith(shown)


def test_a_backtest_scores_both_forecasts(db):
    """Samples lie 20 minutes apart in waits of 60, 40 and 20. So 50, 30, 10, 30, 10 and 10 minutes are left."""
    cluster = after_runs_of(*[HOUR] * 12)
    for minutes in (60, 40, 20):
        cluster.run(f"before-{minutes}", "team")
        cluster.wait(HOUR - minutes * MINUTE)
        cluster.submit(f"waits-{minutes}", "team")
        cluster.wait(minutes * MINUTE)
        cluster.finish(f"before-{minutes}")
        cluster.admit(f"waits-{minutes}")
        cluster.wait(HOUR)
        cluster.finish(f"waits-{minutes}")
    answer = ask(cluster.ingest(db), "backtest", "--samples", 6)
    assert [answer[key] for key in ("samples", "forecasts", "started", "medianWaitSeconds")] == [6, 6, 6, 1200]
    assert (answer["forecast"]["held"], answer["forecast"]["sooner"], answer["forecast"]["later"]) == (6, 0, 0)
    assert answer["forecast"]["medianErrorSeconds"] < 2 * MINUTE < answer["pastWaits"]["medianErrorSeconds"]
    assert "the 80% interval held 100% of the time" in read(db, "backtest", "--samples", 6)


def after_a_gap(db):
    """The watch stops at 12:20. Unseen, `holder` and `mine` run and are deleted, and three days later comes a dump."""
    cluster = with_a_line(after_runs_of(*[HOUR] * 12))
    cluster.ingest(db)
    cluster.delete("holder")
    cluster.delete("mine")
    cluster.wait(72 * HOUR)
    with_a_line(cluster, jobs=["later"])
    db.with_suffix(".json").write_text(cluster.dump())
    run("ingest", db.with_suffix(".json"), "--db", db)
    return db


def test_no_forecast_rests_on_jobs_that_may_have_ended_in_a_gap(db):
    after_a_gap(db)
    assert waits(db, "mine", "--at", at(12 * HOUR + 20 * MINUTE))[1] == pytest.approx(40 * MINUTE, rel=0.05)
    for question in (["later"], ["mine", "--at", at(48 * HOUR)]):
        assert ask(db, "why", *question, "-n", "team")["pending"]["noForecast"] == "state-in-doubt"
    assert "There is no forecast: the recording has a gap" in previewed(db)


def test_a_backtest_tells_of_gaps_and_scores_no_job_that_vanished_in_one(db):
    answer = ask(after_a_gap(db), "backtest", "--samples", 3)
    assert answer["samples"] == 0
    assert "not-watched" in [note["code"] for note in answer["notes"]]
    assert "The recording runs from" in read(db, "backtest", "--since", "2030-01-01")


@pytest.mark.parametrize(("gpus", "reason"), [(4, None), (5, "needs-a-change")])
def test_a_job_behind_a_head_that_can_never_start_gets_no_time(db, gpus, reason):
    cluster = with_a_line(after_runs_of(*[HOUR] * 12, cohort=None), jobs=[])
    cluster.objects["team"]["spec"]["queueingStrategy"] = "StrictFIFO"
    cluster.write(cluster.objects["team"])
    cluster.submit("head", "team", gpus=gpus, priority=1)
    cluster.submit("mine", "team")
    pending = ask(cluster.ingest(db), "why", "mine", "-n", "team")["pending"]
    assert (pending["cause"], pending["noForecast"]) == ("behind-head", reason)
    for said in (read(db, "why", "mine", "-n", "team"), previewed(db)):
        assert ("Wait until the job ahead of it has started" in said) == (reason is None)


def test_a_backtest_says_when_there_is_nothing_to_score(db, recorded):
    assert "No job was seen to wait" in read(after_runs_of(HOUR).ingest(db), "backtest")
    said = read(recorded(new("pending-quota")), "backtest", "--samples", 3)
    assert "none got a forecast" in said
    assert "too little history" in said


@pytest.mark.parametrize(
    ("waited", "words"),
    [
        (20 * MINUTE, r"Most likely in (39|40|41) minutes; .* by past waits in its queue alone"),
        (2 * HOUR, "There is no forecast: hardly any job in its queue has waited this long"),
    ],
)
def test_volcano_goes_by_past_waits_and_says_so(db, waited, words):
    cluster = VolcanoCluster()
    cluster.queue("team", capability=20)
    for name in (f"past-{number}" for number in range(12)):
        cluster.group(name, "team", 1)
        cluster.wait(HOUR)
        cluster.objects[name]["status"]["phase"] = "Running"
        cluster.write(cluster.objects[name])
        cluster.pod(f"{name}-0", name, 1)
    cluster.group("mine", "team", 15)
    cluster.wait(waited)
    cluster.group("later", "team", 15)
    assert re.search(words, read(cluster.record(db, STOCK), "why", "mine", "-n", "lab"))
