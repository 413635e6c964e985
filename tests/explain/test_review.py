"""What the administrator is told to do: waits, loops, shares and the tables around them."""

import html
import re

from queuewhy.explain import connect
from support.cluster import Cluster, reclaimed
from support.commands import ask, read, run
from support.recordings import new, old, sample, volcano, with_pods

SOAK = new("soak-fair-sharing")


def report(db, **scope):
    with connect(db) as records:
        return records.administrator().report(**scope)


def page(db):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", run("report", "--out", "-", "--db", db).stdout)).split())


def loops(db, *options):
    return [finding["loop"] for finding in ask(db, "audit", *options, code=3)["findings"] if finding["loop"]]


def test_jobs_that_can_never_start_lead_the_report(recorded):
    db = recorded(new("pending-quota"))
    answer = report(db)
    assert [job.workload.job for job in answer.waits.never] == ["whole-body-foundation", "dicom-cache-warm"]
    assert answer.waits.total == len(new("pending-quota").expected["pending"])
    assert [finding.code for finding in answer.lint] == ["lent-quota-never-reclaimed"]
    assert "2 can never start" in page(db)
    assert "nothing to fix" not in page(db)
    assert report(db, queue="logistics-cq").waits.never == []
    assert report(db, queue="radiology-cq").lint == []


def test_a_volcano_job_that_can_never_start_is_listed(recorded):
    assert "too-large" in {job.pending.cause for job in report(recorded(volcano("07a"))).waits.never}


def test_a_long_line_hides_no_job_that_can_never_start(db):
    cluster = Cluster()
    cluster.team("team-a", cohort=None)
    cluster.team("team-b", cohort=None)
    cluster.run("llama", "team-a")
    for number in range(40):
        cluster.wait(1)
        cluster.submit(f"small-{number}", "team-a", gpus=1)
        cluster.submit(f"huge-{number}", "team-a", gpus=5)
    cluster.wait(1)
    cluster.submit("newest", "team-b", gpus=5)
    waits = report(cluster.ingest(db)).waits
    assert (waits.total, len(waits.never), waits.unexplained_never) == (81, 30, 11)
    assert waits.never[-1].workload.job == "newest"
    assert [job.workload.job for job in waits.others] == [f"small-{number}" for number in range(15)]


def test_the_queue_that_causes_a_loop_is_shown_it(recorded):
    (loop,) = loops(recorded(SOAK), "--queue", "radiology-cq")
    (pair,) = loop["pairs"]
    assert (pair["preemptor"]["job"], pair["victim"]["job"], pair["count"]) == ("spine-mri-0618", "port-berth-0565", 30)
    assert pair["allowedBy"] == {"queue": "radiology-cq", "field": "reclaimWithinCohort", "value": "Any"}
    assert [job["job"] for job in loop["cause"]["ahead"]] == ["spine-mri-0605"]
    assert (loop["ending"], loop["endedBy"]["job"]) == ("job-deleted", "spine-mri-0618")


def test_a_circle_is_whole_under_one_queue_and_over_once_a_job_is_deleted(recorded):
    (loop,) = loops(recorded(new("preemption-cycle")), "--queue", "robotics-cq")
    assert (len(loop["pairs"]), loop["cause"]["kind"], loop["ending"]) == (3, "circle", "job-deleted")


def test_a_loop_names_the_setting_that_makes_it_repeat(recorded):
    text = read(recorded(old("case-fair-sharing-with-borrow-policy")), "audit", code=3)
    assert "borrowWithinCohort: LowerPriority in adrank-cq overrides fair shares" in text
    assert "It is not over" in text


def looping(rounds, pause):
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.submit("rush", "team-a", priority=9)
    cluster.submit("llama", "team-a")
    for _ in range(rounds):
        cluster.admit("llama")
        cluster.wait(pause)
        cluster.preempt("llama", "rush", "InClusterQueue")
        cluster.release("llama")
    return cluster


def test_a_loop_is_over_once_its_preemptor_runs(db):
    cluster = looping(3, 100)
    cluster.admit("rush")
    assert [loop["ending"] for loop in loops(cluster.ingest(db))] == ["preemptor-started"]


def test_a_loop_that_goes_on_after_the_period_is_not_over(db):
    assert [loop["isOver"] for loop in loops(looping(8, 1800).ingest(db), "--until", "2026-03-01T02:00:00Z")] == [False]


def test_the_cohort_whose_share_was_compared_is_named(recorded):
    (eviction,) = ask(recorded(SOAK), "why", "bitext-distill-0399", "--admin")["evictions"]
    assert eviction["chosenBecause"][0] == "highest-branch-share"
    assert eviction["comparedShare"] == {"node": "research-org", "isCohort": True}
    # 17 H100s in use against a quota of 12, and 29 A100s and 35 H100s in the whole tree.
    borrowed = [{"flavor": "h100", "resource": "nvidia.com/gpu", "amount": "5"}]
    assert eviction["shares"]["victimResource"] == {"borrowed": borrowed, "lendable": "64", "weight": 1}
    (instead,) = eviction["rerunChose"]["victims"]
    text = read(recorded(SOAK), "why", "bitext-distill-0399", "--admin")
    assert instead["workload"]["job"] in text
    assert "research-org comes from borrowing 5 GPUs (h100)" in text
    assert "its queue had borrowed the most" not in text


def test_the_tree_explains_a_cohorts_use(recorded, db):
    assert "A cohort can show less use than its queues" in read(recorded(SOAK), "state")
    assert "no limit" in read(recorded(SOAK), "state")
    assert "less use" not in read(reclaimed().ingest(db), "state")


def test_the_matrix_adds_up_to_what_kueue_logged(recorded):
    matrix = report(recorded(SOAK)).matrix
    logged = [preemption["preemptor"]["cluster_queue"] for preemption in SOAK.expected["preemptions"]]
    assert [row.count for row in matrix.caused] == [logged.count(queue) for queue in matrix.preempting]
    assert (sum(column.count for column in matrix.suffered), matrix.total.count, matrix.total.inferred) == (270, 270, 0)


def test_the_matrix_marks_inferred_preemptors_and_a_loss_of_cpu_alone(recorded):
    matrix = page(recorded(volcano("08"))).partition("Each row's queue")[2].partition("The queue tree")[0]
    assert re.search(r"\d \* [\d.]+ CPU-", matrix)
    assert "The preemptor is inferred" in matrix


def test_the_administrator_is_not_told_of_your_queue(recorded):
    for recording in (SOAK, volcano("08"), new("pending-quota")):
        assert not re.findall(r".{40}\b[Yy]ours?\b.{40}", page(recorded(recording)))


def test_an_admitted_job_without_a_node_is_among_those_that_wait(recorded):
    waits = report(recorded(with_pods("admitted-but-unschedulable"))).waits
    assert [job.workload.job for job in waits.others] == ["nordic-asr-finetune"]


def test_showback_says_what_it_leaves_out(db):
    run("ingest", sample("snapshot-preempted.json"), "--db", db)
    assert "The cost of 1 stop is not known" in read(db, "stats", "--showback")
