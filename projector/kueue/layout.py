"""Kueue's queues in the terms that all schedulers share."""

from msgspec import json

from ...events.facts.kueue.workloads import Resized
from ...rules.kueue.scheduling.requests import group_requests, uncovered
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot
from ...rules.kueue.workloads import Demand, pod_set_requests
from ..layout import Allotment, Asks, Layout


def layout_of(setup: Setup) -> Layout:
    snapshot = Snapshot(setup, setup.behaviours()[0], ())
    queues, cohorts = snapshot.forest.queues, snapshot.forest.cohorts.values()

    def asks_of(name: str, asked: str) -> Asks | None:
        parts = pod_set_requests(json.decode(asked, type=Resized), {}, {}, setup.options)
        demand = Demand("", queues[name], queues[name].policy, 0, 0, parts)
        if not setup.is_active(name) or uncovered(snapshot, demand):
            return None
        return [(request.amounts, request.flavors) for request in group_requests(snapshot, demand)]

    return Layout(
        queues={
            name: Allotment(node.spec.parent, node.parent and node.root.name, node.quotas, node.guaranteed)
            for name, node in queues.items()
        },
        parents={cohort.name: cohort.spec.parent for cohort in cohorts},
        unowned=[(cohort.root.name, key, quota.nominal) for cohort in cohorts for key, quota in cohort.quotas.items()],
        route=setup.queue_of,
        asks=asks_of,
    )
