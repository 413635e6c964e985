"""The one place where a scheduler is registered. Shared code reaches a scheduler through its descriptor alone."""

from pathlib import Path

from .descriptor import Reason, SchedulerDescriptor, deferred
from .errors import QueuewhyError
from .facts import volcano
from .facts.base import facts_in
from .facts.cluster import CLUSTER_STREAM, NodeConfigured, PodJoined, PodPriorityConfigured
from .facts.kueue import queues, workloads

_WORDING = Path(__file__).parents[1] / "templates" / "wording"

KUEUE = SchedulerDescriptor(
    name="kueue",
    title="Kueue",
    major_versions=(0,),
    facts=facts_in(workloads, queues),
    options=queues.KueueOptions,
    reasons=(
        Reason("InClusterQueue", "own", "for work of the same queue", is_family=True),
        Reason("InCohort", "cohort", "for work of another queue", is_family=True),
        Reason("InCohortReclamation", "reclaim", "borrowed quota was taken back"),
        Reason("InCohortFairSharing", "fair", "another queue's turn to borrow"),
        Reason("InCohortReclaimWhileBorrowing", "borrow", "another borrower outranked it"),
        Reason("PodsReadyTimeout", "ready", "its pods were not ready in time"),
        Reason("AdmissionCheck", "check", "a check asked for a retry"),
        Reason("Deactivated", "off", "it was taken out of line"),
        Reason("InactiveWorkload", "off", "it was taken out of line"),
        Reason("ClusterQueueStopped", "stopped", "its queue was stopped"),
        Reason("LocalQueueStopped", "local", "its namespace's queue was stopped"),
        Reason("NodeFailures", "node", "a node failed"),
    ),
    source=deferred("queuewhy.events.sources.kueue:SOURCE"),
    projection=deferred("queuewhy.projector.kueue.projection:KueueProjection"),
    explainer=deferred("queuewhy.explain.kueue.explainer:KueueExplainer"),
    wording=_WORDING / "kueue",
)
VOLCANO = SchedulerDescriptor(
    name="volcano",
    title="Volcano",
    major_versions=(1,),
    facts=facts_in(volcano),
    options=volcano.VolcanoOptions,
    reasons=(
        Reason("preempt", "own", "pods evicted for work of the same queue", is_family=True),
        Reason("reclaim", "reclaim", "pods evicted for work of another queue", is_family=True),
    ),
    needs=(PodJoined, NodeConfigured, PodPriorityConfigured),
    source=deferred("queuewhy.events.sources.volcano:SOURCE"),
    projection=deferred("queuewhy.projector.volcano.projection:VolcanoProjection"),
    tables=deferred("queuewhy.projector.volcano.tables:TABLES"),
    explainer=deferred("queuewhy.explain.volcano.explainer:VolcanoExplainer"),
    wording=_WORDING / "volcano",
)

SCHEDULERS = {descriptor.name: descriptor for descriptor in (KUEUE, VOLCANO)}


def descriptor_of(scheduler: str) -> SchedulerDescriptor:
    if scheduler not in SCHEDULERS:
        raise QueuewhyError(f"The log holds the history of {scheduler}, which needs a newer queuewhy.")
    return SCHEDULERS[scheduler]


def sharing_a_clock_with(stream_name: str) -> list[str]:
    """The streams whose events order and date each other: the cluster's, and those of the schedulers that need it."""
    shared = [CLUSTER_STREAM, *(name for name, descriptor in SCHEDULERS.items() if descriptor.needs)]
    return shared if stream_name in shared else [stream_name]


def all_reasons() -> dict[str, Reason]:
    return {reason.name: reason for descriptor in SCHEDULERS.values() for reason in descriptor.reasons}


def reason_families() -> list[str]:
    return [reason.name for descriptor in SCHEDULERS.values() for reason in descriptor.reasons if reason.is_family]
