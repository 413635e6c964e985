"""What the scheduler knows of a PodGroup and of a pod."""

from collections import Counter
from collections.abc import Iterable, Mapping

from ...events.facts.base import Value
from ...events.facts.values import Amounts

PODS = "pods"  # It is counted like a resource, and never compared.


class PodGroup(Value, frozen=True):
    queue: str
    phase: str = "Pending"
    min_member: int = 0
    min_resources: Amounts | None = None
    priority_class: str = ""
    allocated: Amounts = {}
    unbound: Amounts = {}
    gated: Amounts = {}  # a part of `unbound`
    succeeded: int = 0

    @property
    def ready(self) -> int:
        return self.allocated.get(PODS, 0) + self.succeeded

    @property
    def elastic(self) -> Counter[str]:
        return Counter(self.allocated) - Counter(self.min_resources or {})

    @property
    def inqueue(self) -> Counter[str]:
        """What is promised to it and not yet allocated."""
        is_whole = self.phase == "Running" and self.allocated.get(PODS, 0) >= self.min_member
        if self.phase != "Inqueue" and not is_whole:
            return Counter()
        return Counter(self.min_resources or {}) - Counter(self.allocated) - Counter(self.gated)


def comparable(amounts: Mapping[str, int]) -> Amounts:
    return {name: amount for name, amount in amounts.items() if amount and name != PODS}


def summed(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    total = Counter[str]()
    for part in parts:
        total.update(part)
    return total
