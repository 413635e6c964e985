"""What must hold in any cohort tree, however it is filled."""

import random

import pytest
from queuewhy.events.facts.kueue.queues import CohortConfigured, FlavorQuota, QueueConfigured, ResourceGroup
from queuewhy.events.facts.values import Quota
from queuewhy.rules.kueue.quota.ledger import Ledger
from queuewhy.rules.kueue.quota.tree import Forest

KEY = "h100", "gpu"
seeded = pytest.mark.parametrize("seed", range(40))


def node(kind, name, parent, **quota):
    group = ResourceGroup(resources=("gpu",), flavors=(FlavorQuota(name="h100", quotas={"gpu": Quota(**quota)}),))
    return kind(name=name, parent=parent, groups=(group,))


def filled_tree(seed):
    """A random tree, with admissions that each fitted."""
    chance = random.Random(seed)

    def quota():
        nominal = chance.randrange(12)
        limits = {"borrowing_limit": chance.randrange(8), "lending_limit": chance.randrange(nominal + 1)}
        return {"nominal": nominal} | {name: limit for name, limit in limits.items() if chance.random() < 0.4}

    specs = [node(CohortConfigured, "c0", None, nominal=chance.randrange(6))]
    specs += [node(CohortConfigured, f"c{n}", f"c{chance.randrange(n)}", **quota()) for n in range(1, 4)]
    specs += [node(QueueConfigured, f"q{n}", f"c{chance.randrange(4)}", **quota()) for n in range(6)]
    forest, ledger, admitted = Forest(specs), Ledger(), []
    for _ in range(chance.randrange(30)):
        queue = chance.choice(list(forest.queues.values()))
        if free := ledger.available(queue, KEY):
            admitted.append((queue, {KEY: chance.randint(1, free)}))
            ledger.add(*admitted[-1])
    return forest, ledger, admitted


def is_within_limits(forest, ledger):
    root = forest.roots[0]
    limited = (each for each in root.walk() if each.quota(KEY).borrowing_limit is not None)
    return ledger.used(root, KEY) <= root.subtree[KEY] and all(
        ledger.borrowed(each, KEY) <= each.quota(KEY).borrowing_limit for each in limited
    )


@seeded
def test_what_is_available_is_exactly_what_keeps_every_limit(seed):
    forest, ledger, _ = filled_tree(seed)
    for queue in forest.queues.values():
        for extra, is_legal in ((0, True), (1, False)):
            (trial := ledger.copy()).add(queue, {KEY: ledger.available(queue, KEY) + extra})
            assert is_within_limits(forest, trial) == is_legal


@seeded
def test_the_queues_never_hold_more_than_all_nominal_quota(seed):
    forest, ledger, _ = filled_tree(seed)
    held = sum(ledger.used(queue, KEY) for queue in forest.queues.values())
    assert held <= sum(each.quota(KEY).nominal for each in forest.roots[0].walk())


@seeded
def test_what_a_lending_limit_keeps_back_is_always_there(seed):
    forest, ledger, _ = filled_tree(seed)
    for queue in forest.queues.values():
        quota = queue.quota(KEY)
        kept = 0 if quota.lending_limit is None else quota.nominal - quota.lending_limit
        assert ledger.available(queue, KEY) >= kept - ledger.used(queue, KEY)


@seeded
def test_releases_in_any_order_only_free_quota_and_end_in_an_empty_tree(seed):
    forest, ledger, admitted = filled_tree(seed)
    random.Random(seed).shuffle(admitted)
    for each in admitted:
        before = {queue: ledger.available(queue, KEY) for queue in forest.queues.values()}
        ledger.remove(*each)
        assert all(ledger.available(queue, KEY) >= free for queue, free in before.items())
    assert not any(ledger.used(each, KEY) for each in forest.roots[0].walk())
    assert all(ledger.available(queue, KEY) == queue.potential[KEY] for queue in forest.queues.values())
