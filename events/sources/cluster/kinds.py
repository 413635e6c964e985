"""The kinds of the cluster's own objects."""

from ...facts import cluster as facts
from ..kinds import Kind

_POD_FACTS = (
    facts.PodJoined,
    facts.PodSpecified,
    facts.PodConstrained,
    facts.PodUnschedulable,
    facts.PodNominated,
    facts.PodBound,
    facts.PodStarted,
    facts.PodTargeted,
    facts.PodTerminating,
    facts.ContainersEnded,
    facts.PodEnded,
)

NAMESPACES = Kind("Namespace", "namespaces", "", ("v1",), (facts.NamespaceConfigured,))
NODES = Kind("Node", "nodes", "", ("v1",), (facts.NodeConfigured, facts.NodeRestricted, facts.NodeHealthChanged))
PODS = Kind("Pod", "pods", "", ("v1",), _POD_FACTS)
JOBS = Kind("Job", "jobs", "batch", ("v1",), (facts.JobJoined, facts.JobSpecified, facts.JobConditionsChanged))
PRIORITY_CLASSES = Kind(
    "PriorityClass", "priorityclasses", "scheduling.k8s.io", ("v1",), (facts.PodPriorityConfigured,)
)
# Kueue defines this kind, but what it describes is how the nodes are laid out.
TOPOLOGIES = Kind(
    "Topology", "topologies", "kueue.x-k8s.io", ("v1beta2", "v1beta1", "v1alpha1"), (facts.TopologyConfigured,)
)

KINDS = NAMESPACES, NODES, PODS, JOBS, PRIORITY_CLASSES, TOPOLOGIES
