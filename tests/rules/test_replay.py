"""Properties of a replay, on seeded random clusters."""

import random
from collections import Counter

import pytest
from queuewhy.events.facts.configuration import SchedulerConfigured
from queuewhy.events.facts.kueue import queues as facts
from queuewhy.events.facts.kueue.workloads import PodSet, PriorityChanged
from queuewhy.events.facts.values import Quota
from queuewhy.explain.kueue.whatif.changes import Changes
from queuewhy.explain.whatif.proposal import Proposal
from queuewhy.rules.kueue.replay.script import JobSpec, QueuedRun, ReplayJob, Script
from queuewhy.rules.kueue.replay.simulation import replay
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
    return Script(0, 500, [(0, Setup(specs))], list(map(job, range(60))), 2, False)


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
