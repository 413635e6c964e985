"""Reads a sighting of one of Kueue's objects into the state that it shows."""

from ...facts.base import facts_in
from ...facts.configuration import Configured, QueueReported
from ...facts.kueue import queues, workloads
from ..kinds import Kind
from ..objects import Object, Sighting
from ..observation import Observation, observed_setting
from .queue_status import read_report, read_usage
from .queues import READERS
from .workloads import observe_workload

_API = "kueue.x-k8s.io", ("v1beta2", "v1beta1", "v1alpha1")

WORKLOADS = Kind("Workload", "workloads", *_API, (workloads.Submitted, *facts_in(workloads)), is_tenants=True)
KINDS = (
    WORKLOADS,
    Kind("ClusterQueue", "clusterqueues", *_API, (queues.QueueConfigured, QueueReported)),
    Kind("LocalQueue", "localqueues", *_API, (queues.LocalQueueConfigured, QueueReported), is_tenants=True),
    Kind("Cohort", "cohorts", *_API, (queues.CohortConfigured,)),
    Kind("ResourceFlavor", "resourceflavors", *_API, (queues.FlavorConfigured,)),
    Kind("WorkloadPriorityClass", "workloadpriorityclasses", *_API, (queues.PriorityClassConfigured,)),
)
_REPORT_READERS = {"ClusterQueue": read_report, "LocalQueue": read_usage}


def observe(sighting: Sighting) -> Observation:
    obj = sighting.object
    if obj.kind == WORKLOADS.kind:
        return observe_workload(sighting)
    report = _REPORT_READERS[obj.kind](obj) if obj.kind in _REPORT_READERS else None
    return observed_setting(sighting, READERS[obj.kind](obj), report)


def read_manifest(obj: Object) -> Configured | None:
    if obj.kind == "PriorityClass":  # A job may take its priority from its pods.
        return READERS["WorkloadPriorityClass"](obj)
    is_setting = obj.kind in READERS and any(kind.matches(obj) for kind in KINDS)
    return READERS[obj.kind](obj) if is_setting else None
