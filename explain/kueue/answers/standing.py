"""Where a job stands, when its state alone would mislead."""

from typing import Literal

from ...answers.base import Amount, Part, Time
from ...answers.explanations import WorkloadState

UnqueuedReason = Literal[
    "no-queue-label", "unknown-priority-class", "unknown-pod-priority-class", "incomplete-group", "has-owner", "unknown"
]


class PartOf(Part):
    """The Deployment or other object of which the workload is one pod, or one group of pods.

    With `isInferred`, only the pod's name shows that. `otherEvictions` counts those that the answer does not list.
    """

    kind: str
    name: str
    is_inferred: bool
    running: int
    waiting: int
    other_evictions: int


class Size(Part):
    pods: int
    requests: list[Amount]


class ScaleUp(Part):
    """An elastic job runs, and `pending` is about its growth."""

    running: Size
    wanted: Size


class AdmittedPods(Part):
    """Under partial admission, the job runs with fewer `pods` than it `wanted`."""

    pods: int
    wanted: int


class Variant(Part):
    """Under concurrent admission, one of the job's tries. `pending` is about the one that `isExplained`."""

    flavors: list[str]
    state: WorkloadState
    is_explained: bool


class Leftover(Part):
    """A Workload that stands for no job: one that was deleted and is kept by `finalizers`, or one with no owner."""

    kind: Literal["deleted", "orphan"]
    finalizers: list[str]
    holds: list[Amount]
    is_stuck: bool


class Worker(Part):
    """MultiKueue runs the job in another cluster, whose own queues may preempt it. Null if that is not named."""

    cluster: str | None


class Wait(Part):
    """The last time in line of a job that never ran. Its `pending` is what the answer would have had at `until`."""

    since: Time
    until: Time


class Unqueued(Part):
    """Why a Job or a pod has no Workload. `name` is that of the class, group or owner that the reason is about.

    Without `isCertain`, the recording may only lack the object that seems to be missing.
    """

    reason: UnqueuedReason
    name: str | None
    is_certain: bool
