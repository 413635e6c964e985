"""Reads Volcano's objects, and its marks on pods, through an allow-list of fields."""

from functools import partial

from ..cluster.kinds import PODS
from ..listings import DumpListings
from ..source import Deployment, SchedulerSource
from .announcements import is_wanted, read_announcement
from .configuration import read_options
from .observe import GROUP, POD_GROUPS, QUEUES, observe, read_manifest
from .pods import read_membership, read_pod

SOURCE = SchedulerSource(
    kinds=(POD_GROUPS, QUEUES),
    observe=observe,
    listings=partial(DumpListings, kinds=(POD_GROUPS, QUEUES), short_lived=(POD_GROUPS,), companions=(PODS,)),
    read_manifest=read_manifest,
    wants_event=is_wanted,
    read_announcement=read_announcement,
    event_selectors=("involvedObject.kind=Pod,reason=Evict", "involvedObject.kind=PodGroup,reason=Unschedulable"),
    read_membership=read_membership,
    read_pod=read_pod,
    read_options=read_options,
    dump_command=f"kubectl get nodes,priorityclasses,queues.{GROUP},podgroups.{GROUP},pods -A -o json > volcano.json",
    deployment=Deployment(
        namespace="volcano-system",
        name="volcano-scheduler",
        config_map="volcano-scheduler-configmap",
        config_key="volcano-scheduler.conf",
    ),
)
