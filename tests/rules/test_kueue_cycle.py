"""What decides between victims besides priority: recent usage, chance, and the heads that went before. By hand."""

import pytest
from msgspec.structs import replace
from queuewhy.events.facts.kueue.queues import KueueOptions, LocalQueueConfigured, Policy
from queuewhy.events.facts.kueue.workloads import PodSet
from queuewhy.rules.kueue.chance import Chance
from queuewhy.rules.kueue.preemption.search import search
from queuewhy.rules.kueue.recent_usage import Average
from queuewhy.rules.kueue.scheduling.decision import decide
from queuewhy.rules.kueue.scheduling.turns import Turns
from queuewhy.rules.kueue.workloads import PodSetRequest
from support.victims import GPU, Scenario, cohort, pool, queue, workload


@pytest.mark.parametrize(
    ("version", "busy_weight", "victim"),
    [("0.19.2", 1, "of-busy"), ("0.19.2", 4, "of-quiet"), ("0.12.0", 1, "of-quiet")],
)
def test_the_local_queue_with_the_highest_weighted_usage_loses_first(version, busy_weight, victim):
    queues = [
        replace(queue("ours", 2), policy=Policy(admission_mode="UsageBasedAdmissionFairSharing")),
        LocalQueueConfigured("busy", "lab", "ours", weight=busy_weight),
        LocalQueueConfigured("quiet", "lab", "ours"),
    ]
    admitted = [
        workload("of-busy", "ours", 1, priority=50)._replace(local_queue=("lab", "busy")),
        workload("of-quiet", "ours", 1, priority=1)._replace(local_queue=("lab", "quiet")),
    ]
    consumed = {("lab", "busy"): [{"gpu": 6}], ("lab", "quiet"): [{"gpu": 2}]}
    snapshot, assignment = Scenario(queues, admitted, version=version).prepare()
    snapshot.readings = consumed.get
    assert [target.holding.uid for target in search(snapshot, assignment).targets] == [victim]


def test_half_of_the_usage_fades_in_a_half_life():
    average = Average({"gpu": 8}, time=0).moved_to(60, {GPU: 2}, KueueOptions(usage_half_life=60))
    assert average.consumed == {"gpu": 8 / 2 + 2 / 2}


def test_either_of_two_cohorts_with_equal_shares_may_lose():
    cohorts = [pool(4), cohort("left"), cohort("right")]
    queues = [queue("ours"), queue("in-left", parent="left"), queue("in-right", parent="right")]
    admitted = [workload("a", "in-left", 2), workload("b", "in-right", 2)]
    snapshot, assignment = Scenario(cohorts + queues, admitted).prepare(fair_sharing=True)
    outcomes = (search(snapshot.left_to(Chance(seed)), assignment).targets for seed in range(8))
    assert {target.holding.uid for (target,) in outcomes} == {"a", "b"}


@pytest.mark.parametrize(
    ("version", "size", "turn", "victims"),
    [("0.19.2", 1, "skipped", ["first"]), ("0.20.0", 1, "preempts", ["second"]), ("0.20.0", 2, "deferred", [])],
)
def test_a_head_whose_victim_was_taken_looks_again_from_v0_20(version, size, turn, victims):
    queues = [queue("ours", 1), queue("other", 1), queue("theirs")]
    admitted = [workload("first", "theirs", size, priority=1), workload("second", "theirs", 1, priority=2)]
    snapshot, assignment = Scenario(queues, admitted[: 3 - size], version=version).prepare()
    ours = assignment.demand._replace(pod_sets=(PodSetRequest(PodSet("main", 1, {}), 1, {"gpu": 1}),))
    other = ours._replace(uid="earlier", queue=snapshot.forest.queues["other"])

    turns = Turns(snapshot)
    assert turns.take(decide(snapshot, other))[1] == "preempts"
    decision, outcome = turns.take(decide(snapshot, ours))
    assert (outcome, [target.holding.uid for target in decision.search.targets]) == (turn, victims)
