"""What the scheduler knows of a PodGroup, and the two helpers for its amounts.

Volcano has this in `JobInfo`, in pkg/scheduler/api/job_info.go. Subtracting one `Counter` from another stops at zero,
as its `ExceededPart` in pkg/scheduler/api/resource_info.go does.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

from ...events.facts.base import Value
from ...events.facts.values import Amounts

PODS = "pods"  # The number of pods is added up like a resource, but never held against a quota.


class PodGroup(Value, frozen=True):
    """A PodGroup's spec and phase, with the sums of its pods' requests."""

    queue: str
    phase: str = "Pending"
    min_member: int = 0
    min_resources: Amounts | None = None
    priority_class: str = ""
    allocated: Amounts = {}  # of the pods that have a node and are not terminating
    unbound: Amounts = {}  # of the pods that have no node yet
    gated: Amounts = {}  # the part of `unbound` that has scheduling gates
    succeeded: int = 0  # a number of pods

    @property
    def ready(self) -> int:
        """How many pods count towards `minMember`. Mirrors `ReadyTaskNum`."""
        return self.allocated.get(PODS, 0) + self.succeeded

    @property
    def elastic(self) -> Counter[str]:
        """What it holds beyond its minimum, and so could give up. Mirrors `GetElasticResources`."""
        return Counter(self.allocated) - Counter(self.min_resources or {})

    @property
    def inqueue(self) -> Counter[str]:
        """What its admission promised it, and is not allocated yet.

        Mirrors `GetInqueueResource` in pkg/scheduler/plugins/util/util.go, as the quota plugins call it.
        """
        runs_in_full = self.phase == "Running" and self.allocated.get(PODS, 0) >= self.min_member
        if self.phase != "Inqueue" and not runs_in_full:
            return Counter()
        return Counter(self.min_resources or {}) - Counter(self.allocated) - Counter(self.gated)


def comparable(amounts: Mapping[str, int]) -> Amounts:
    """The amounts that Volcano holds against a quota: those that are not zero, and not the number of pods."""
    return {resource: amount for resource, amount in amounts.items() if amount and resource != PODS}


def summed(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for part in parts:
        total.update(part)
    return total
