"""Builders for the tables of Kueue's searches for victims.

The preemptor is in the queue "ours". A bare amount is a number of GPUs. Queues and cohorts hang under the cohort
"all" unless they name another parent. A workload's name is also its UID, so names break the last tie.
"""

from dataclasses import dataclass, field

import pytest
from queuewhy.events.facts.kueue.queues import (
    CohortConfigured,
    FlavorQuota,
    KueueOptions,
    Policy,
    QueueConfigured,
    ResourceGroup,
)
from queuewhy.events.facts.values import Quota
from queuewhy.rules.kueue.preemption.search import search
from queuewhy.rules.kueue.setup import Setup
from queuewhy.rules.kueue.snapshot import snapshot_of
from queuewhy.rules.kueue.versions import behaviours, version_range
from queuewhy.rules.kueue.workloads import Demand, FlavorAssignment, RecordedHolding

GPU, SPOT_GPU, CPU = ("reserved", "gpu"), ("spot", "gpu"), ("general", "cpu")

IN_QUEUE = "InClusterQueue"
RECLAMATION = "InCohortReclamation"
WHILE_BORROWING = "InCohortReclaimWhileBorrowing"
FAIR_SHARING = "InCohortFairSharing"


def queue(name, nominal=0, parent="all", weight=1, stop_policy="None", **limits):
    groups = _resource_groups(nominal, limits)
    return QueueConfigured(name=name, parent=parent, groups=groups, weight=weight, stop_policy=stop_policy)


def cohort(name, nominal=0, parent="all"):
    return CohortConfigured(name=name, parent=parent, groups=_resource_groups(nominal, {}))


def pool(nominal):
    """Quota of the root cohort itself, which every queue has to borrow."""
    return cohort("all", nominal, parent=None)


def workload(name, queue, use, priority=0, boost=0, reserved_at=0, created=0, evicted=False):
    return RecordedHolding(name, queue, priority, boost, _amounts(use), reserved_at, created, evicted)


def policy(within_queue="LowerPriority", reclaim="Any", **others):
    return Policy(within_queue=within_queue, reclaim=reclaim, **others)


@dataclass
class Scenario:
    queues: list
    admitted: list
    request: int | dict = 1
    contested: tuple = ()  # By default, all that is requested.
    priority: int = 100
    queued_at: int = 1000
    policy: Policy = field(default_factory=policy)
    version: str = "0.19.2"
    gates: dict = field(default_factory=dict)
    strategies: tuple = ()

    def prepare(self, fair_sharing=False):
        """The snapshot and the flavor assignment that a search starts from."""
        options = KueueOptions(fair_sharing=fair_sharing, strategies=self.strategies, gates=self.gates)
        (behaviour,) = behaviours(version_range(self.version), options)
        snapshot = snapshot_of(Setup(self.queues), behaviour, self.admitted)
        assert len(snapshot.holdings) == len(self.admitted), "a workload repeats a name, or names an unknown queue"
        demand = Demand("preemptor", snapshot.forest.queues["ours"], self.policy, self.priority, self.queued_at, ())
        request = _amounts(self.request)
        return snapshot, FlavorAssignment(demand, request, self.contested or tuple(request))

    def victims(self, fair_sharing=False):
        """Each victim's reason, by its name."""
        snapshot, assignment = self.prepare(fair_sharing)
        assert not snapshot.ledger.fits(assignment.demand.queue, assignment.request), "it needs no victims"
        return {target.holding.uid: target.reason for target in search(snapshot, assignment).targets}


def row(name, expected, **scenario):
    return pytest.param(Scenario(**scenario), expected, id=name)


def table(*rows):
    return pytest.mark.parametrize(("scenario", "expected"), rows)


def _amounts(amounts):
    return amounts if isinstance(amounts, dict) else {GPU: amounts}


def _resource_groups(nominal, limits):
    flavors_by_resource = {}
    for (flavor, resource), amount in _amounts(nominal).items():
        flavor_quota = FlavorQuota(name=flavor, quotas={resource: Quota(nominal=amount, **limits)})
        flavors_by_resource.setdefault(resource, []).append(flavor_quota)
    return tuple(ResourceGroup((resource,), tuple(flavors)) for resource, flavors in flavors_by_resource.items())
