"""Answers about queues and cohorts."""

# Answers are frozen, so a subclass can safely narrow the type of a field.
# pyright: reportIncompatibleVariableOverride=false

from typing import Literal, Self

from .base import AlwaysNull, Answer, Hours, Note, Part, Quantity, Time

QueueCondition = Literal["active", "implicit", "stopped", "closed", "inactive", "cyclic", "unrecorded"]


class QuotaUse(Part):
    """A queue's or a cohort's own numbers for one flavor and resource."""

    flavor: str | None
    resource: str
    nominal: Quantity | None
    used: Quantity
    borrowed: Quantity | None
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class ResourceState(QuotaUse):
    """`subtree` is the queue's or the cohort's own quota, with all that those below it lend."""

    subtree: Quantity | None = None
    available: Quantity | None = None


class QueueAccount(ResourceState):
    """Of a Volcano queue. `used` is what is allocated, `nominal` repeats `deserved`, and a limit of null is none."""

    flavor: str | None = None
    subtree: AlwaysNull = None
    available: AlwaysNull = None
    guarantee: Quantity
    deserved: Quantity
    capability: Quantity | None
    real_capability: Quantity | None
    request: Quantity
    inqueue: Quantity
    elastic: Quantity


class QueueState(Part):
    """A queue or a cohort at one moment. `kind` is its Kubernetes kind, and a scheduler may have its own."""

    name: str
    scheduler: str
    kind: Literal["ClusterQueue", "Cohort", "Queue"] | str
    parent: str | None = None
    depth: int = 0
    condition: QueueCondition = "active"
    weight: float = 1
    share: int | float | None = None
    exact_share: float | None = None
    share_resource: str | None = None  # the one that gives it its share
    reserving: int = 0
    pending: int = 0
    resources: list[QueueAccount | ResourceState]

    def with_resources(self, resources: list[ResourceState]) -> Self:
        return self.model_validate(dict(self, resources=resources))


class QuotaLeft(Part):
    """`free` is what the queue does not use of its own quota. It may have lent that to others."""

    flavor: str | None
    resource: str
    own: Quantity
    used: Quantity
    free: Quantity


class OwnQueue(Part):
    """A queue that a tenant may look into."""

    queue: str
    resources: list[QuotaLeft]


class Scheduler(Part):
    name: str
    summary: str
    version: str | None
    fair_sharing: bool
    inferred: bool


class State(Answer):
    """The trees are listed depth first. Of several `schedulers`, `scheduler` is the one that was recorded last."""

    cluster: str
    at: Time | None
    scheduler: Scheduler
    schedulers: list[Scheduler]
    queues: list[QueueState]
    unrecorded_kinds: list[str] = []  # of the cluster's own objects, such as Node
    notes: list[Note]


class FlavorHours(Part):
    flavor: str
    used: list[Hours]
    borrowed: list[Hours]
    lent: list[Hours]
    idle: list[Hours]


class QueueHours(Part):
    """Its own hours are those of all its `flavors` together."""

    queue: str
    scheduler: str
    cohort: str | None
    used: list[Hours]
    borrowed: list[Hours]
    lent: list[Hours]
    idle: list[Hours]
    flavors: list[FlavorHours] = []
    waits: int
    still_waiting: int
    median_wait_seconds: int | None
    p95_wait_seconds: int | None
    under_nominal_seconds: int


class Usage(Answer):
    cluster: str
    since: Time | None
    until: Time | None
    rows: list[QueueHours]
    notes: list[Note]
