"""Properties of a replay, on seeded random clusters."""

import random
from collections import Counter
from statistics import median

import pytest
from queuewhy.events.facts.configuration import SchedulerConfigured
from queuewhy.events.facts.kueue import queues as facts
from queuewhy.events.facts.kueue.workloads import PodSet, PriorityChanged
from queuewhy.events.facts.values import Quota
from queuewhy.explain.kueue.whatif.changes import Changes
from queuewhy.explain.whatif.proposal import Proposal
from queuewhy.rules.kueue.replay import cycle
from queuewhy.rules.kueue.replay.delays import measured
from queuewhy.rules.kueue.replay.script import Delay, Delays, JobSpec, QueuedRun, ReplayJob, ReplayResult, Script
from queuewhy.rules.kueue.replay.simulation import replay
from queuewhy.rules.kueue.replay.timing import Timing
from queuewhy.rules.kueue.setup import Setup
from queuewhy.rules.kueue.workloads import PodSetRequest

SEEDS, FLAVORS = range(30), ("new", "old")


def random_script(seed):
    chance = random.Random(seed)
    pick = chance.choice

    def queue(name):
        quota = {f: Quota(n := pick([0, 2, 4, 8]), pick([None, 0, 3]), pick([None, n // 2])) for f in FLAVORS}
        group = facts.ResourceGroup(("gpu",), tuple(facts.FlavorQuota(f, {"gpu": quota[f]}) for f in FLAVORS))
        reclaim = pick(["Never", "LowerPriority", "Any"])
        policy = facts.Policy(
            pick(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
            reclaim,
            "Never" if reclaim == "Never" else pick(["Never", "LowerPriority"]),
            queueing=pick(["StrictFIFO", "BestEffortFIFO"]),
        )
        return facts.QueueConfigured(name, pick(["left", "right"]), (group,), policy=policy, namespaces=())

    def job(number):
        size, team, created = pick([1, 1, 2, 4]), pick("abcde"), 1 + chance.random() * 200
        terms = JobSpec(
            "main", PriorityChanged(pick([1, 2, 3])), (PodSetRequest(PodSet("main", 1, {}), 1, {"gpu": size}),), ()
        )
        return ReplayJob(
            str(number), team, int(created), [(created, terms)], [QueuedRun("", "", 0, 1, None, pick([9, 90]))], True
        )

    options = facts.KueueOptions(fair_sharing=pick([True, False]))
    specs = [SchedulerConfigured("kueue", pick(["v0.10.1", "v0.19.2"]), options), *map(queue, "abcde")]
    specs += [facts.LocalQueueConfigured("main", team, team) for team in "abcde"]
    return Script(0, 500, [(0, Setup(specs))], list(map(job, range(60))), Delays(drains=[Delay(0, 2)]), False)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_admission_exceeds_the_available_quota(seed):
    script = random_script(seed)
    queues, outcome = script.setups[0][1].queues, replay(script)
    assert outcome.admissions
    for admission in outcome.admissions:
        used = Counter()
        for each in outcome.admissions:
            if each.started <= admission.started < (each.ended or 999):
                used.update({(each.queue, flavor): amount for (flavor, _), amount in each.uses[0][1].items()})
        for index, flavor in enumerate(FLAVORS):
            spare = Counter()
            for name, queue in queues.items():
                quota = queue.groups[0].flavors[index].quotas["gpu"]
                assert quota.borrowing_limit is None or used[name, flavor] <= quota.nominal + quota.borrowing_limit
                kept = 0 if quota.lending_limit is None else quota.nominal - quota.lending_limit
                spare[queue.parent] += quota.nominal - max(kept, used[name, flavor])
            assert min(spare.values()) >= 0


def test_no_policy_of_never_preempts():
    seen = Counter()
    for script in map(random_script, SEEDS):
        teams = {job.uid: job.namespace for job in script.jobs}
        for each in replay(script).preemptions:
            policy = script.setups[0][1].queues[own := teams[each.preemptor_uid]].policy
            seen[policy.within_queue if each.victim.queue == own else policy.reclaim] += 1
    assert set(seen) == {"LowerPriority", "LowerOrNewerEqualPriority", "Any"}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_change_gives_no_difference(seed):
    script = random_script(seed)
    setup = script.setups[0][1]
    same = Changes(Proposal(list(setup.queues.values()), setup.specs[0], ["*.weight=1"]).against(setup.specs))
    assert replay(same.applied(script)) == replay(script)


def looping_script(end, *more_jobs):
    """Kueue v0.10.1 lets `large` preempt `small` by priority, and then admits `small` again for its lower share."""

    def queue(name, **policy):
        group = facts.ResourceGroup(("gpu",), (facts.FlavorQuota("new", {"gpu": Quota(4 * (name == "lender"))}),))
        return facts.QueueConfigured(name, "pool", (group,), policy=facts.Policy(**policy), namespaces=())

    def job(name, team, gpus, priority, *changes):
        spec = JobSpec("main", PriorityChanged(priority), (PodSetRequest(PodSet("main", 1, {}), 1, {"gpu": gpus}),), ())
        return ReplayJob(name, team, 1, [(time, spec if is_there else None) for time, is_there in changes], [], False)

    specs = [SchedulerConfigured("kueue", "v0.10.1", facts.KueueOptions(fair_sharing=True))]
    specs += [queue("lender"), queue("a"), queue("b", reclaim="Any", borrow="LowerPriority")]
    specs += [facts.LocalQueueConfigured("main", team, team) for team in ("a", "b", "lender")]
    jobs = [job("small", "a", 1, 1, (1, True)), job("large", "b", 4, 9, (10, True), (end, False))]
    # A round takes 14 s: 10 to drain, 2 for Kueue to admit the victim again, and 2 for that to be written.
    delays = Delays([Delay(0, 2)] * 9, early_drains=[Delay(0, 10)], drains=[Delay(0, 10)])
    return Script(0, 10**6, [(0, Setup(specs))], jobs + [job(*details) for details in more_jobs], delays, False)


@pytest.mark.parametrize("interruptions", [[], [("idle", "lender", 9, 1, (40_000, True), (50_000, False))]])
def test_a_loop_lasts_until_a_job_leaves_without_each_round_being_replayed(interruptions):
    result = replay(looping_script(140_000, *interruptions))
    assert len(result.preemptions) < 60
    assert sum(preemption.victim.repeats for preemption in result.preemptions) == pytest.approx(10_000, rel=0.02)
    assert 139_950 < result.preemptions[-1].time < 140_000 < result.admissions[-1].started + 14
    assert result.admissions[-1].stopped is None


def test_short_delays_are_measured_from_whole_seconds():
    """Each job is admitted 0.3 s after it comes, so the second ticks in between for three of ten."""
    runs = [QueuedRun(str(number), "a", number * 5.1 + 0.05, number * 5.1 + 0.35) for number in range(1, 31)]
    delays = measured(ReplayResult(runs, runs, []))
    assert sum(delay.seconds for delay in delays.reactions) == 9
    reactions = [Timing(Script(0, 200, [], [], delays, False, seed=seed)).reaction(9) for seed in range(50)]
    assert median(reactions) == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize("waits", [(0, 50), (36_000,), (0, 36_000, 36_000)])
def test_a_long_wait_is_no_reaction_however_few_jobs_there_are(waits):
    runs = [QueuedRun(str(number), "a", number, number + wait) for number, wait in enumerate(waits, 1)]
    assert not any(delay.seconds for delay in measured(ReplayResult(runs, runs, [])).reactions)


def test_a_job_that_was_refused_or_stood_in_line_is_no_reaction():
    runs = [QueuedRun(str(number), "a", number, number + 0.1) for number in range(1, 6)]
    runs += [QueuedRun("refused", "a", 6, 7, was_refused=True), QueuedRun("behind the head", "a", 7, 90)]
    assert [delay.uid for delay in measured(ReplayResult(runs, runs, [])).reactions] == list("12345")


def test_many_victims_of_one_job_do_not_make_as_many_searches(monkeypatch):
    """Kueue reacts at once here, and each of 1,000 victims releases its quota at a moment of its own."""
    group = facts.ResourceGroup(("gpu",), (facts.FlavorQuota("new", {"gpu": Quota(1000)}),))
    queue = facts.QueueConfigured("a", None, (group,), policy=facts.Policy("LowerPriority"), namespaces=())
    specs = [SchedulerConfigured("kueue", "v0.19.2"), queue, facts.LocalQueueConfigured("main", "a", "a")]

    def job(uid, created, priority, gpus):
        spec = JobSpec("main", PriorityChanged(priority), (PodSetRequest(PodSet("main", 1, {}), 1, {"gpu": gpus}),), ())
        return ReplayJob(uid, "a", created, [(created, spec)], [], False)

    jobs = [*(job(str(number), 1, 0, 1) for number in range(1000)), job("large", 50, 1, 1000)]
    delays = Delays(reactions=[Delay(0, 0)] * 59, drains=[Delay(0, 2)])
    monkeypatch.setattr(Timing, "reaction", lambda *_: 1e-5)
    decided, decide = Counter(), cycle.decide_in_the_end
    monkeypatch.setattr(cycle, "decide_in_the_end", lambda *a: decided.update([a[1].uid]) or decide(*a))

    outcome = replay(Script(0, 100, [(0, Setup(specs))], jobs, delays, False))

    assert "large" in {run.uid for run in outcome.admissions} and len(outcome.preemptions) >= 1000
    assert decided["large"] < 400
