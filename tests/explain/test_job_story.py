"""An answer tells of the whole job: where it stands, what stopped it and at what cost, and the one thing to do."""

import json
import re
from collections import Counter

import pytest
from queuewhy.explain import connect
from queuewhy.explain.render.html import as_html
from queuewhy.explain.render.text import as_text
from support.cluster import GPU, HOUR, Cluster, reclaimed
from support.commands import ask, read
from support.jobs import one_team, submit_group
from support.recordings import new, volcano, with_pods

SOAK = new("soak-fair-sharing")


def preempt(cluster, victim, preemptor, team, reason, after=HOUR, gpus=4, priority=9):
    """The preemptor runs and finishes, and the victim starts again."""
    cluster.wait(after)
    cluster.submit(preemptor, team, gpus=gpus, priority=priority)
    cluster.preempt(victim, preemptor, reason)
    cluster.release(victim)
    cluster.admit(preemptor)
    cluster.finish(preemptor)
    cluster.admit(victim)


def reclaimed_twice_then_outranked():
    """`llama` holds 8 GPUs, and loses runs of one hour, one hour and one minute."""
    cluster = Cluster()
    cluster.team("team-a", withinClusterQueue="LowerPriority")
    cluster.team("team-b", reclaimWithinCohort="Any")
    cluster.run("llama", "team-a", gpus=8)
    preempt(cluster, "llama", "first", "team-b", "InCohortReclamation")
    preempt(cluster, "llama", "second", "team-b", "InCohortReclamation")
    preempt(cluster, "llama", "rush", "team-a", "InClusterQueue", after=60)
    return cluster


def looping():
    cluster = one_team()
    cluster.submit("rush", "team-a", priority=9)
    cluster.run("llama", "team-a")
    for _ in range(3):
        cluster.wait(100)
        cluster.preempt("llama", "rush", "InClusterQueue")
        cluster.release("llama")
        cluster.admit("llama")
    return cluster


def why(cluster, db, name="llama"):
    return ask(cluster.ingest(db), "why", name, "-n", "team-a")


def test_the_story_and_the_advice_follow_the_main_cause_and_not_the_last(db):
    answer = why(reclaimed_twice_then_outranked(), db)
    assert answer["summary"] == (
        "llama is running again in the queue team-a. It was preempted 3 times in 1h 1m, mainly because another queue "
        "took back GPUs that the job's queue had borrowed (twice). That cost at most 16.1 GPU-hours of work."
    )
    assert (answer["totals"]["evictions"], answer["totals"]["disruptions"]) == (3, 0)
    assert answer["totals"]["lost"] == [{"resource": GPU, "hours": pytest.approx(8 * (2 + 1 / 60))}]
    assert [(cause["reason"], cause["count"]) for cause in answer["causes"]] == [
        ("InCohortReclamation", 2),
        ("InClusterQueue", 1),
    ]
    assert answer["nextStep"].startswith("Ask for at most 4 GPUs")


def test_a_page_has_one_unit_for_what_was_lost(db):
    with connect(reclaimed_twice_then_outranked().ingest(db)) as records:
        tenant = records.tenant("team-a")
        pages = as_text(tenant.why("llama")), as_html(tenant.why("llama")), as_html(tenant.report())
    for page in pages:
        assert "0.13 GPU-hours" in " ".join(page.split())  # the minute on 8 GPUs
        assert set(re.findall(r"GPU-\w+", page)) == {"GPU-hours"}


def test_a_job_that_succeeded_needs_nothing(db):
    cluster = reclaimed_twice_then_outranked()
    cluster.finish("llama")
    answer = why(cluster, db)
    assert answer["summary"].startswith("llama succeeded at 02:01:00 UTC")
    assert (answer["nextStep"], answer["needsAction"], answer["otherSteps"]) == ("Nothing: it succeeded.", False, [])


def test_only_a_loop_that_goes_on_has_to_be_broken(db, tmp_path):
    cluster = looping()
    answer = why(cluster, db)
    assert f"break the loop, and give them the eviction's id, {answer['evictions'][-1]['id']}" in answer["nextStep"]
    cluster.delete("rush")
    answer = why(cluster, tmp_path / "later.db")
    assert "The loop has ended" in answer["summary"]
    assert "loop" not in answer["nextStep"]


def test_an_eviction_that_is_asked_for_is_shown_within_the_whole_story(db):
    first = why(reclaimed_twice_then_outranked(), db)["evictions"][0]["id"]
    answer = ask(db, "why", first, "-n", "team-a")
    assert (answer["askedAbout"], answer["evictions"][-1]["id"], answer["totals"]["evictions"]) == (first, first, 3)
    assert "The time that you asked about llama was preempted at 01:00:00" in read(db, "why", first, "-n", "team-a")


def with_class(cluster, job, team, name, priority):
    cluster.submit(job, team, gpus=1, priority=priority)
    workload = cluster.workload(job)
    workload["spec"]["priorityClassRef"] = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": name}
    cluster.write(workload)
    cluster.delete(job)


def test_advice_names_the_lowest_class_that_would_do_of_those_that_the_namespace_has_used(db):
    cluster = one_team()
    cluster.team("team-b", cohort=None)
    for name, team, priority in (("modest", "a", 5), ("theirs", "b", 10), ("high", "a", 20), ("highest", "a", 30)):
        with_class(cluster, f"once-{name}", f"team-{team}", name, priority)
    cluster.run("llama", "team-a")
    preempt(cluster, "llama", "rush", "team-a", "InClusterQueue", priority=9)
    assert "give it the priority class high (" in why(cluster, db)["nextStep"]


def test_a_priority_that_only_moves_the_loss_to_a_colleague_is_not_the_advice(db):
    cluster = one_team(gpus=8)
    with_class(cluster, "once", "team-a", "high", 20)
    cluster.run("colleague", "team-a", priority=1)
    cluster.run("llama", "team-a")
    preempt(cluster, "llama", "rush", "team-a", "InClusterQueue")
    assert why(cluster, db)["nextStep"].startswith("Save checkpoints")
    text = read(db, "why", "llama", "-n", "team-a")
    assert "but only by having another job stopped instead. The same goes for the priority class high" in text


def test_a_partly_admitted_job_says_with_how_many_pods_it_runs(db):
    cluster = one_team()
    cluster.submit("llama", "team-a", gpus=1)
    workload = cluster.workload("llama")
    workload["spec"]["podSets"][0] |= {"count": 6, "minCount": 2}
    cluster.write(workload)
    cluster.admit("llama")
    cluster.lines.pop()
    workload["status"]["admission"]["podSetAssignments"][0] |= {"count": 4, "resourceUsage": {GPU: "4"}}
    cluster.write(workload)
    assert "with 4 of the 6 pods that it asked for" in why(cluster, db)["summary"]


def test_another_group_of_a_leader_worker_set_is_not_the_job_itself(db):
    cluster = one_team()
    for group in ("chat-0", "chat-1"):
        submit_group(cluster, group, ("LeaderWorkerSet", "chat"))
    cluster.admit("chat-0")
    assert "in the way another group of chat (chat-0)" in read(cluster.ingest(db), "why", "lws/chat", "-n", "team-a")


def test_a_lost_node_and_the_eviction_that_it_led_to_are_one_stop(recorded):
    answer = ask(recorded(with_pods("tas-node-failure-evicted")), "why", "nordic-asr-pretrain", "--admin")
    assert (answer["totals"]["evictions"], answer["totals"]["disruptions"]) == (1, 1)
    (cause,) = answer["causes"]
    assert (cause["reason"], cause["count"], cause["lost"]) == ("node-lost", 1, answer["evictions"][0]["lost"])


def test_an_earlier_disruption_opens_by_its_id(recorded):
    db, words = recorded(with_pods("pod-crashed")), ("-n", "speech-research")
    first = ask(db, "why", "baltic-asr-finetune", *words)["disruptions"][0]
    assert first["incident"] in read(db, "why", "baltic-asr-finetune", *words)
    asked_about = read(db, "why", first["incident"], *words).partition("The time that you asked about")[2]
    assert f"pod {first['pod']['name']}" in asked_about


def test_a_tenant_is_told_the_words_that_its_answer_uses(db):
    words = read(reclaimed().ingest(db), "why", "llama", "-n", "team-a").partition("Words used here")[2]
    assert "borrow each queue has a quota of its own" in words
    assert "topology" not in words


def test_a_jobs_causes_are_those_that_kueue_logged(recorded):
    truth = [entry for entry in SOAK.expected["preemptions"] if entry["victim"]["job"] == "port-berth-0565"]
    answer = ask(recorded(SOAK), "why", "port-berth-0565", "-n", truth[0]["victim"]["namespace"])
    logged = Counter(entry["reason"] for entry in truth)
    assert [(cause["reason"], cause["count"]) for cause in answer["causes"]] == logged.most_common()
    assert "30 of the 33 were a preemption loop" in answer["summary"]
    assert "priority" not in answer["nextStep"]


def test_under_volcano_incidents_are_counted_apart_from_pods_and_alike_everywhere(recorded):
    recording = volcano("08")
    truth = [entry for entry in recording.expected["evictions"] if "/lookalike-100-" in entry["victim"]["podgroup"]]
    truth = [entry for entry in truth if entry["carried_out"]]
    counts = len({entry["cycle"] for entry in truth}), len(truth)
    with connect(recorded(recording)) as records:
        tenant = records.tenant(truth[0]["victim"]["pod"].partition("/")[0])
        answer, (listed,) = tenant.why("lookalike-100"), tenant.workloads(search="lookalike-100").items
        (ranked,) = [job for job in tenant.report().ranking if job.workload.job == "lookalike-100"]
    assert {(part.evictions, part.evicted_pods) for part in (answer.totals, listed, ranked.totals)} == {counts}
    assert answer.causes[0].reason == "reclaim"
    assert "priority" not in answer.next_step


def test_a_volcano_job_succeeded_if_its_controller_says_that_it_completed(recorded):
    recording = volcano("08")
    objects = (json.loads(line)["object"] for line in recording.lines())
    jobs = {(job["metadata"]["namespace"], job["metadata"]["name"]): job for job in objects if job["kind"] == "Job"}
    with connect(recorded(recording)) as records:
        for (namespace, name), job in jobs.items():
            has_completed = job["status"]["state"]["phase"] == "Completed"
            assert (records.tenant(namespace).why(name).finished_as == "Succeeded") == has_completed, name


def test_the_cost_of_evicted_pods_is_not_told_as_a_bound_for_the_whole_gang(recorded):
    db = recorded(volcano("05"))
    words = "why", "oceanfoam-shot31", "-n", "pixelbarn"
    assert "the work of its other pods may be lost too" in read(db, *words)
    assert "of work in the pods that were stopped." in ask(db, *words)["summary"]
    with connect(db) as records:
        assert "of work in the pods that were stopped." in as_html(records.tenant("pixelbarn").report())
        assert " in those pods." in as_html(records.administrator().report())


def test_a_group_with_waiting_pods_is_not_just_running(recorded):
    with connect(recorded(volcano("04"))) as records:
        tenant = records.tenant("ledgerline")
        assert tenant.workloads(search="backtest-sweep").items[0].has_waiting_pods
        assert "backtest-sweep" in [job.workload.job for job in tenant.overview().waiting]
        assert ">partly running<" in as_html(tenant.report())


def test_a_tenants_report_ranks_by_loss_and_names_the_worst_and_the_loop(db):
    """`llama` loses three times 100 seconds, and `bert` one hour."""
    cluster = looping()
    cluster.finish("llama")
    cluster.run("bert", "team-a")
    preempt(cluster, "bert", "urgent", "team-a", "InClusterQueue")
    with connect(cluster.ingest(db)) as records:
        report = records.tenant("team-a").report()
    ranked = [(job.workload.job, job.totals.evictions) for job in report.ranking]
    assert ranked == [("bert", 1), ("llama", 3), ("rush", 0)]
    assert "bert lost the most, 4 GPU-hours. llama was pushed out again and again, in a loop that has ended" in as_html(
        report
    )


def test_with_no_name_a_tenant_gets_its_troubled_jobs_and_what_its_queue_has_left(db):
    cluster = one_team(gpus=6)
    cluster.run("llama", "team-a")
    preempt(cluster, "llama", "rush", "team-a", "InClusterQueue")
    cluster.submit("bert", "team-a")
    answer = ask(cluster.ingest(db), "why", "-n", "team-a")
    assert [[job["workload"]["job"] for job in answer[key]] for key in ("waiting", "stopped")] == [["bert"], ["llama"]]
    assert "team-a 2 GPUs (h100) left: it uses 4, and its own quota is 6" in read(db, "why", "-n", "team-a")


def test_pointing_at_a_strangers_queue_does_not_show_what_that_has_left(recorded):
    answer = ask(recorded(new("pending-misconfigured")), "why", "-n", "translate-nmt")
    assert answer["waiting"][0]["pending"]["names"] == ["quant-cq"]
    assert "quant-cq" not in [queue["queue"] for queue in answer["queues"]]


def test_a_circle_is_over_for_each_of_its_jobs_once_one_is_gone(recorded):
    answer = ask(recorded(new("preemption-cycle")), "why", "port-berth-planner", "-n", "logistics-routing")
    assert [loop["isOver"] for loop in answer["loops"]] == [True]


def test_nobody_is_told_to_wait_for_a_gang_that_cannot_start(recorded):
    answer = ask(recorded(volcano("07c")), "why", "tokamak-mesh", "-n", "plasmaforge")
    assert answer["pending"]["isBehindStuckJob"]
    assert answer["nextStep"].startswith("Ask an administrator")


def test_advice_says_which_of_several_stops_it_would_have_spared(recorded):
    answer = ask(recorded(new("quota-changed-midway")), "why", "variant-calling-chr7", "-n", "genomics-lab")
    assert "the latest time that this was the reason" in answer["nextStep"]


def test_a_pod_without_a_node_comes_before_advice_for_the_next_run(recorded):
    answer = ask(recorded(with_pods("node-tainted")), "why", "kinase-docking", "-n", "protein-folding")
    assert "ask an administrator to add one" in answer["nextStep"]


def test_search_counts_the_stops_of_a_group_that_was_made_again_as_its_page_does(recorded):
    with connect(recorded(volcano("08"))) as records:
        listed = records.administrator().workloads(search="pangenome-069").items
    assert [item.evictions for item in listed] == [3, 2, 1]
