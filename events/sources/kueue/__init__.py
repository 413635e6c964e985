"""Reads Kueue's objects, of any API version, through an allow-list of fields."""

from ..source import Kind, Source
from .announcements import read_announcement
from .configuration import read_options, with_flags
from .listings import Listings
from .observe import GROUP, claims, observe, read_manifest

_API = GROUP, ("v1beta2", "v1beta1", "v1alpha1")

SOURCE = Source(
    name="kueue",
    major_version=0,
    kinds=(
        Kind("Workload", "workloads", *_API, "workload.submitted", is_tenants=True),
        Kind("ClusterQueue", "clusterqueues", *_API, "cluster-queue.configured"),
        Kind("LocalQueue", "localqueues", *_API, "local-queue.configured", is_tenants=True),
        Kind("Cohort", "cohorts", *_API, "cohort.configured"),
        Kind("ResourceFlavor", "resourceflavors", *_API, "flavor.configured"),
        Kind("WorkloadPriorityClass", "workloadpriorityclasses", *_API, "priority-class.configured"),
    ),
    claims=claims,
    observe=observe,
    read_announcement=read_announcement,
    read_manifest=read_manifest,
    listings=Listings,
    read_options=read_options,
    with_flags=with_flags,
    dump_command="kubectl get resourceflavors,cohorts,clusterqueues,localqueues,workloads -A -o json > kueue.json",
    namespace="kueue-system",
    deployment="kueue-controller-manager",
    config_map="kueue-manager-config",
    config_key="controller_manager_config.yaml",
)
