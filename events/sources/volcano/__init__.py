"""Reads Volcano's objects, and the pods and nodes that it schedules, through an allow-list of fields."""

from ..source import Kind, Source
from .configuration import read_options, with_flags
from .listings import Listings
from .observe import GROUP, claims, observe, read_manifest
from .pods import read_announcement

_API = GROUP, ("v1beta1",)

SOURCE = Source(
    name="volcano",
    major_version=1,
    kinds=(
        Kind("PodGroup", "podgroups", *_API, "pod-group.submitted", is_tenants=True),
        Kind("Queue", "queues", *_API, "queue.configured"),
        Kind("Pod", "pods", "", ("v1",), "pod.joined", is_tenants=True),
        Kind("Node", "nodes", "", ("v1",), "node.configured"),
        Kind("PriorityClass", "priorityclasses", "scheduling.k8s.io", ("v1",), "pod-priority-class.configured"),
    ),
    claims=claims,
    observe=observe,
    read_announcement=read_announcement,
    read_manifest=read_manifest,
    listings=Listings,
    read_options=read_options,
    with_flags=with_flags,
    dump_command=f"kubectl get nodes,priorityclasses,queues.{GROUP},podgroups.{GROUP},pods -A -o json > volcano.json",
    namespace="volcano-system",
    deployment="volcano-scheduler",
    config_map="volcano-scheduler-configmap",
    config_key="volcano-scheduler.conf",
)
