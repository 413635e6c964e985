"""Reads Kueue's objects, of any API version, through an allow-list of fields."""

from ..source import Deployment, SchedulerSource
from .announcements import is_about_a_workload, read_announcement
from .changes import KueueComparer
from .configuration import read_options, with_flags
from .listings import KueueListings
from .observe import KINDS, observe, read_manifest
from .pods import read_membership

SOURCE = SchedulerSource(
    kinds=KINDS,
    observe=observe,
    comparer=KueueComparer(),
    listings=KueueListings,
    read_manifest=read_manifest,
    wants_event=is_about_a_workload,
    read_announcement=read_announcement,
    hindsight_selectors=("involvedObject.kind=Workload,reason=Preempted",),
    read_membership=read_membership,
    read_options=read_options,
    with_flags=with_flags,
    follows_gates=True,
    dump_command=(
        "kubectl get namespaces,resourceflavors,cohorts,clusterqueues,localqueues,workloads -A -o json > kueue.json"
    ),
    deployment=Deployment(
        namespace="kueue-system",
        name="kueue-controller-manager",
        config_map="kueue-manager-config",
        config_key="controller_manager_config.yaml",
    ),
)
