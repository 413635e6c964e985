"""What is kept up to date from one snapshot to the next equals what is worked out afresh."""

import random

import pytest
from queuewhy.events.facts.kueue.queues import KueueOptions
from queuewhy.rules.kueue.recent_usage import no_readings
from queuewhy.rules.kueue.setup import Setup
from queuewhy.rules.kueue.snapshot import snapshot_of
from queuewhy.rules.kueue.topology.domains import NO_NODES
from queuewhy.rules.kueue.verification.snapshots import Snapshots
from queuewhy.rules.kueue.versions import behaviours, version_range
from support.victims import GPU, cohort, pool, queue, workload

(BEHAVIOUR,) = behaviours(version_range("0.19.2"), KueueOptions())
SETUP = Setup(
    [
        pool(3),
        cohort("left", 2),
        queue("a", 4, "left", lending_limit=1),
        queue("b", 4, "left", borrowing_limit=2),
        queue("c", 6, lending_limit=0),
    ]
)
(ROOT,) = SETUP.forest(BEHAVIOUR).roots


def books(snapshot):
    held = {node.name: sorted(holding.uid for holding in snapshot.held_in(node)) for node in ROOT.walk()}
    return snapshot.holdings, held, {node.name: snapshot.ledger.used(node, GPU) for node in ROOT.walk()}


@pytest.mark.parametrize("seed", range(10))
def test_each_snapshot_follows_from_the_last_and_leaves_it_alone(seed):
    pick, snapshots, holders, made = random.Random(seed).choice, Snapshots(), {}, []
    for _ in range(30):
        for name in (pick("stuvwxyz") for _ in range(3)):
            holders[name] = workload(name, pick(["a", "b", "c", "unrecorded"]), pick([1, 2]), evicted=pick([0, 1]))
        holders.pop(pick("stuvwxyz"), None)
        (kept,) = snapshots.of(SETUP, [BEHAVIOUR], holders.values(), no_readings, NO_NODES, around="a")
        made.append((kept, snapshot_of(SETUP, BEHAVIOUR, holders.values())))
    for kept, afresh in made:
        assert books(kept) == books(afresh)


def test_what_is_available_is_handed_down_the_whole_tree():
    """The root has 3, and 2 + 1 + 4 from `left`. Of those, `a` uses 2 beyond its own 3, and `b` uses 1."""
    ledger = snapshot_of(SETUP, BEHAVIOUR, [workload("x", "a", 5), workload("y", "b", 1)]).ledger
    available = {node.name: amount for node, amount in ledger.available_in_tree(ROOT, GPU).items()}
    assert available == {"all": 7, "left": 7, "a": 7, "b": 5, "c": 13}


def test_each_version_of_kueue_gets_its_own_reading_of_the_holders():
    """Before v0.9 a lending limit counts only with its gate, and so does a boost in any version."""
    holders = [workload("x", "a", 5, priority=1, boost=2), workload("y", "c", 2)]
    given = ("0.19.2", {}), ("0.18.0", {}), ("0.19.2", {"PriorityBoost": True}), ("0.8.0", {})
    possible = [
        one for version, gates in given for one in behaviours(version_range(version), KueueOptions(gates=gates))
    ]
    found = list(Snapshots().of(SETUP, possible, holders, no_readings, NO_NODES, around="a"))
    assert [snapshot.behaviour for snapshot in found] == possible
    assert [snapshot.holdings["x"].priority for snapshot in found] == [1, 1, 3, 1]
    assert [snapshot.ledger.used(snapshot.forest.roots[0], GPU) for snapshot in found] == [2, 2, 2, 7]
