"""The releases at which Kueue's decisions changed, as read from its tags."""

import pytest
from queuewhy.events.facts.kueue.queues import KueueOptions
from queuewhy.rules.kueue.gates import unmodelled
from queuewhy.rules.kueue.versions import behaviours, version_range


def has(trait, version, **gates):
    (behaviour,) = behaviours(version_range(version), KueueOptions(gates=gates))
    return getattr(behaviour, trait)


@pytest.mark.parametrize(
    ("trait", "with_it", "without_it"),
    [
        ("own_label_keys", ["0.17.6", "0.18.2", "0.19.0"], ["0.12.0", "0.14.8", "0.17.5", "0.18.1"]),
        ("known_flavor_ranking", ["0.10.1", "0.14.8", "0.19.0", "0.19.2"], ["0.12.0"]),
        ("recomputes_overlaps", ["0.20.0"], ["0.19.2"]),
    ],
)
def test_a_trait_begins_at_the_patch_that_brought_it(trait, with_it, without_it):
    assert [version for version in with_it + without_it if has(trait, version)] == with_it


def test_a_gate_overrides_the_default_of_its_version():
    assert has("recomputes_overlaps", "0.19.2", RecomputeAssignmentUponPreemptionTargetsOverlap=True)
    assert not has("recomputes_overlaps", "0.20.0", RecomputeAssignmentUponPreemptionTargetsOverlap=False)


def test_a_gate_is_unmodelled_if_it_is_unknown_or_set_against_what_the_rules_assume():
    gates = {"GateOfTomorrow": False, "ReclaimablePods": False, "HierarchicalCohorts": True, "MultiKueue": True}
    assert unmodelled(gates) == ("GateOfTomorrow", "ReclaimablePods")
