"""Reads Kueue's objects, of any API version, through an allow-list of fields."""

from ..kinds import Kind, Source
from .announcements import read_announcement
from .configuration import read_options
from .observe import observe, version_of
from .queues import workloads_counted

_API = "kueue.x-k8s.io", ("v1beta2", "v1beta1", "v1alpha1")

SOURCE = Source(
    "kueue",
    (
        Kind("Workload", "workloads", *_API, "workload.submitted", is_tenants=True),
        Kind("ClusterQueue", "clusterqueues", *_API, "cluster-queue.configured"),
        Kind("LocalQueue", "localqueues", *_API, "local-queue.configured", is_tenants=True),
        Kind("Cohort", "cohorts", *_API, "cohort.configured"),
        Kind("ResourceFlavor", "resourceflavors", *_API, "flavor.configured"),
        Kind("WorkloadPriorityClass", "workloadpriorityclasses", *_API, "priority-class.configured"),
    ),
    read_options,
    "kueue-system",
    "kueue-controller-manager",
    "kueue-manager-config",
)

__all__ = ["SOURCE", "observe", "read_announcement", "version_of", "workloads_counted"]
