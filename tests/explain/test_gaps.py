"""Which gaps are recorded, what closes them, and which answers tell of them. Times are worked out by hand."""

import json

import pytest
from queuewhy.events.log import EventLog, WatchPosition
from queuewhy.explain import connect
from queuewhy.projector.writing import open_writing
from support.cluster import HOUR, Cluster, at
from support.commands import ask, read, run
from support.recordings import fault_file, new, volcano


def load(db, lines, code=0):
    run("ingest", "--db", db, stdin=lines if isinstance(lines, str) else "\n".join(lines), code=code)
    return db


def codes(db, *words):
    return {note["code"] for note in ask(db, *words)["notes"]} - {"from-snapshot", "from-snapshots"}


def of_job(db, job, team="team-a"):
    return codes(db, "why", job, "-n", team)


def is_hedged(db, job, team):
    return ask(db, "why", job, "-n", team)["summary"].startswith(f"What became of {job} is not known")


def coverage(db):
    with connect(db) as records:
        return records.administrator().report().coverage


class Story(Cluster):
    """Watched until hour 1. In hour 2 llama is preempted, and in hour 3 it runs again. Nothing happens to bert."""

    def __init__(self):
        super().__init__()
        for team in ("team-a", "team-b"):
            self.team(team, gpus=8, withinClusterQueue="LowerPriority")
        self.run("early", "team-a")
        self.finish("early")
        self.run("bert", "team-b")
        self.wait(HOUR)
        self.run("llama", "team-a", gpus=8)
        self.watched = len(self.lines)
        self.wait(HOUR)
        self.submit("rush", "team-a", priority=9)
        self.preempt("llama", "rush", "InClusterQueue")
        self.release("llama")
        self.halfway = len(self.lines)
        self.wait(HOUR)
        self.admit("rush")
        self.finish("rush")
        self.admit("llama")

    def with_a_gap(self, db):
        return load(load(db, self.lines[: self.watched]), self.dump())

    def audit_log(self):
        entries = []
        for line in self.lines:
            found = json.loads(line)["object"]
            times = [condition["lastTransitionTime"] for condition in found.get("status", {}).get("conditions", [])]
            target = {"apiGroup": "kueue.x-k8s.io", "resource": found["kind"].lower() + "s"}
            entry = {"kind": "Event", "apiVersion": "audit.k8s.io/v1", "stage": "ResponseComplete", "verb": "update"}
            time = max([found["metadata"]["creationTimestamp"], *times])
            entries.append(json.dumps(entry | {"objectRef": target, "responseObject": found, "stageTimestamp": time}))
        return entries


def test_only_the_answers_that_a_gap_can_bear_on_tell_of_it(db):
    Story().with_a_gap(db)
    assert {job: of_job(db, job) for job in ("llama", "rush", "early")} == {
        "llama": {"not-watched"},
        "rush": {"not-watched"},
        "early": set(),
    }
    assert of_job(db, "bert", "team-b") == set()
    assert "not watched from 01:00:00 UTC to 03:00:00 UTC" in read(db, "evictions")
    assert codes(db, "evictions", "--until", at(HOUR)) == set()
    assert coverage(db) == pytest.approx(1 / 3)


def test_a_dump_of_one_namespace_says_nothing_for_the_others(db):
    story = Story()
    load(db, story.lines[: story.watched])
    load(db, story.dump("Workload", without=["wl-bert"]))
    assert of_job(db, "bert", "team-b") == {"not-watched"}


def test_a_question_about_a_moment_within_a_gap_tells_of_it(db):
    question = "why", "llama", "-n", "team-a", "--at"
    assert {"not-watched", "within-gap"} <= codes(Story().with_a_gap(db), *question, at(1.5 * HOUR))
    assert read(db, *question, at(1.5 * HOUR)).startswith("The cluster was not watched at 01:30:00 UTC")
    for watched in (HOUR, 3 * HOUR):
        assert read(db, *question, at(watched)).startswith("This is the answer as it stood")


def test_a_job_that_vanished_between_two_dumps_may_have_been_evicted_first(db):
    story = Story()
    load(db, story.dump())
    story.delete("bert")
    story.objects["main"]["status"] = {"reservingWorkloads": 0}  # This is team-b's LocalQueue.
    story.write(story.objects["main"])
    answer = ask(load(db, story.dump()), "why", "bert", "-n", "team-b")
    assert answer["state"] == "deleted"
    assert "not-watched" in [note["code"] for note in answer["notes"]]


@pytest.mark.parametrize("form", ["watch", "audit log", "two halves"])
def test_a_gap_closes_when_a_file_fills_it(db, form):
    story = Story()
    files = {
        "watch": [story.lines],
        "audit log": [story.audit_log()],
        "two halves": [story.audit_log()[story.watched : story.halfway], story.audit_log()[story.halfway :]],
    }[form]
    story.with_a_gap(db)
    for lines in files:
        load(db, lines)
    assert (codes(db, "evictions"), of_job(db, "llama"), coverage(db)) == (set(), set(), 1)
    assert "recording-gap" not in read(db, "audit")
    head = ask(db, "log", "verify")
    assert ask(load(db, files[-1]), "log", "verify") == head
    run("log", "rebuild", "--db", db)
    assert codes(db, "evictions") == set()


@pytest.mark.parametrize(
    ("part", "left"),
    [(slice(None, Story().halfway), "02:00:00 UTC to 03:00"), (slice(Story().halfway, None), "01:00:00 UTC to 03:00")],
    ids=["its start", "its end"],
)
def test_what_a_file_leaves_of_a_gap_stays(db, part, left):
    story = Story()
    load(story.with_a_gap(db), story.audit_log()[part])
    assert f"not watched from {left}" in read(db, "why", "llama", "-n", "team-a")


@pytest.mark.parametrize("lacking", ["a line", "a namespace", "the workloads", "deletions", "the changes"])
def test_a_file_that_lacks_something_closes_no_gap(db, lacking):
    story = Story()
    lines = story.lines
    preemption = story.watched + 1
    lines = {
        "a line": [*lines[:preemption], "{cut", *lines[preemption + 1 :]],
        "a namespace": [line for line in lines if "team-b" not in line],
        "the workloads": [line for line in lines if '"Workload"' not in line],
        "deletions": [json.dumps(json.loads(line)["object"]) for line in lines],
        "the changes": story.dump(),
    }[lacking]
    load(story.with_a_gap(db), lines, code=int(lacking == "a line"))
    assert "not-watched" in of_job(db, "llama")


def test_a_bad_line_does_not_bear_on_what_had_ended_before_it(db):
    story = Story()
    load(db, [*story.lines[: story.halfway], "{cut", *story.lines[story.halfway :]], code=1)
    assert (of_job(db, "early"), of_job(db, "llama")) == (set(), {"unreadable-records"})
    assert of_job(load(db, story.lines), "llama") == set()


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "the later one first"])
def test_a_truncated_file_and_the_next_have_a_gap_between_them(db, order):
    story = Story()
    cut = "\n".join(story.lines[: story.watched + 1])[:-30]
    for lines in [cut, story.lines[story.halfway :]][::order]:
        load(db, lines, code=int(lines is cut))
    assert "Some records from 01:00:00 UTC to 03:00:00 UTC" in read(db, "why", "llama", "-n", "team-a")
    assert of_job(db, "early") == set()
    assert of_job(load(db, story.lines), "llama") == set()


@pytest.mark.parametrize("again_from", [0, Story().watched], ids=["it has grown", "the next repeats the line"])
def test_a_truncated_file_has_no_gap_if_it_is_read_on(db, again_from):
    story = Story()
    load(db, "\n".join(story.lines[: story.watched + 1])[:-30], code=1)
    assert codes(load(db, story.lines[again_from:]), "evictions") == set()


def with_a_hole(db):
    story = Story()
    load(db, "\n".join(story.lines[: story.watched + 1])[:-30], code=1)
    load(db, story.lines[story.halfway :])
    return story


@pytest.mark.parametrize("mend", [Story.dump, lambda story: story.lines], ids=["a dump", "the whole watch"])
def test_a_job_that_is_unheard_of_since_a_hole_is_not_said_to_run(db, mend):
    story = with_a_hole(db)
    answer = ask(db, "why", "bert", "-n", "team-b")
    assert answer["summary"].endswith("because the recording has a gap. It was running before that.")
    assert answer["nextStep"] == "Look at the job with kubectl."
    assert "state-unconfirmed" in of_job(db, "bert", "team-b")
    assert not is_hedged(db, "llama", "team-a")
    story.run("late", "team-b")
    assert not is_hedged(load(db, mend(story)), "bert", "team-b")


def test_a_file_beside_a_hole_adds_nothing_the_second_time(db):
    story = with_a_hole(db)
    story.run("late", "team-b")  # A watch of one namespace would fill nothing.
    events = ask(load(db, story.lines[story.halfway :]), "log", "verify")["events"]
    assert ask(load(db, story.lines[story.halfway :]), "log", "verify")["events"] == events


@pytest.mark.parametrize("form", [lambda story: story.lines, Story.audit_log], ids=["watch", "audit log"])
@pytest.mark.parametrize("is_part_missing", [True, False])
def test_a_missing_file_is_a_gap_though_no_line_is_cut(db, form, is_part_missing):
    story = Story()
    lines = form(story)
    load(db, lines[: story.watched if is_part_missing else story.halfway])
    load(db, lines[story.halfway :])
    told = "was not watched from 01:00:00 UTC to 03:00:00 UTC" in read(db, "why", "llama", "-n", "team-a")
    assert told == is_hedged(db, "bert", "team-b") == is_part_missing
    assert of_job(load(db, lines), "bert", "team-b") == set()


def test_a_hole_in_a_file_casts_no_doubt_on_what_a_service_has_listed(db):
    story = with_a_hole(db)
    with open_writing(db) as writing, writing.changes():
        EventLog(writing.db).save_positions("default", {"workloads": WatchPosition(story.version, story.now)})
    assert not is_hedged(db, "bert", "team-b")


def test_a_watch_that_starts_again_after_a_cut_settles_all_but_the_jobs_that_it_lacks(db):
    story = Story()
    story.run("gone", "team-b")
    load(db, "\n".join([*story.lines, "{cut"]), code=1)
    story.delete("gone")
    opening = [json.dumps({"type": "ADDED", "object": story.workload(job)}) for job in ("bert", "llama")]
    story.wait(HOUR)
    story.finish("llama")
    load(db, [*opening, story.lines[-1]])
    assert (is_hedged(db, "bert", "team-b"), is_hedged(db, "gone", "team-b")) == (False, True)


@pytest.mark.parametrize(
    ("lost", "reported", "hedged"),
    [
        (lambda cluster: cluster.report("team-b", 4), 4, set()),
        (lambda cluster: cluster.finish("bert"), 0, {"bert"}),
        (lambda cluster: cluster.admit("next"), 8, {"next"}),
    ],
    ids=["of no job", "an ending", "a start"],
)
def test_one_bad_line_casts_doubt_only_where_the_queues_status_does_too(db, lost, reported, hedged):
    story = Story()
    story.submit("next", "team-b")
    before = story.lines.copy()
    lost(story)
    story.wait(HOUR)
    story.report("team-a", 8)
    story.report("team-b", reported)
    load(db, [*before, "{cut", *story.lines[-2:]], code=1)
    jobs = {"llama": "team-a", "bert": "team-b", "next": "team-b"}
    assert {job for job, team in jobs.items() if is_hedged(db, job, team)} == hedged


def test_a_real_recording_with_a_truncated_part(db):
    run("ingest", fault_file("truncated", "part1-cut"), "--db", db, code=1)
    run("ingest", fault_file("truncated", "part2"), "--db", db)
    assert "unreadable-records" in of_job(db, "depot-forecast-0065", "logistics-routing")
    assert is_hedged(db, "depot-forecast-0065", "logistics-routing")  # It had finished.
    assert not is_hedged(db, "depot-forecast-0247", "logistics-routing")
    assert ask(db, "audit")["verdicts"]["contradicted"] == 0


@pytest.mark.parametrize("recording", [new("preempted-repeatedly"), volcano("04")], ids=["kueue", "volcano"])
def test_a_real_watch_closes_the_gap_between_its_start_and_a_dump(db, recording):
    whole = Cluster()
    whole.lines = recording.lines()
    load(load(db, whole.lines[: len(whole.lines) // 2]), whole.dump())
    assert "not-watched" in codes(db, "evictions")
    assert not codes(load(db, whole.lines), "evictions") & {"not-watched", "deletions-unseen"}


def test_a_dump_ends_the_doubt_that_unseen_deletions_cast(db):
    story = Story()
    load(db, [json.dumps(json.loads(line)["object"]) for line in story.lines[: story.watched]])
    assert "deletions-unseen" in codes(db, "state")
    story.wait(HOUR)
    load(db, story.dump())
    story.wait(HOUR)
    story.run("late", "team-b")
    assert (codes(load(db, story.lines[-2:]), "state"), of_job(db, "late", "team-b")) == (set(), set())


def test_no_dump_is_advised_once_one_has_ended_the_gap(db):
    def advice():
        return next(finding["fix"] for finding in ask(db, "audit")["findings"] if finding["code"] == "usage-mismatch")

    story = Story()
    story.report("team-b", 6)
    load(db, [*story.lines[: story.watched], story.lines[-1]])
    assert "Ingest a dump" in advice()
    story.wait(HOUR)
    story.run("late", "team-a")
    load(db, story.dump())
    assert "dump" not in advice()


def test_the_report_tells_of_a_gap_once(db, tmp_path):
    run("report", "--out", page := tmp_path / "report.html", "--db", Story().with_a_gap(db))
    text = " ".join(page.read_text().split())
    assert (text.count("The cluster was not watched"), text.count("Ingest a watch or an audit log")) == (1, 1)
