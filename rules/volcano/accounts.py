"""One queue's limits and totals, as the capacity or the proportion plugin keeps them during a cycle."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ...events.facts.volcano import QueueSpecified
from .groups import comparable

Limits = dict[str, float]  # by resource, and infinite where there is no limit


@dataclass(eq=False, slots=True)
class Account:
    """Mirrors `queueAttr` in pkg/scheduler/plugins/capacity/capacity.go. In a tree, totals include the queues below."""

    spec: QueueSpecified
    parent: "Account | None" = None
    children: list["Account"] = field(default_factory=list["Account"])
    guarantee: Counter[str] = field(default_factory=Counter[str])  # No other queue may use this.
    deserved: Counter[str] = field(default_factory=Counter[str])  # Others may use this, until it is reclaimed.
    capability: Limits = field(default_factory=Limits)  # its ceiling, as configured or inherited
    real_capability: Limits = field(default_factory=Limits)  # its ceiling, given the others' guarantees
    allocated: Counter[str] = field(default_factory=Counter[str])
    request: Counter[str] = field(default_factory=Counter[str])  # `allocated`, and the pods that have no node yet
    inqueue: Counter[str] = field(default_factory=Counter[str])
    elastic: Counter[str] = field(default_factory=Counter[str])
    groups: list[str] = field(default_factory=list[str])  # the UIDs of the PodGroups in this very queue

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def own_capability(self) -> Limits:
        """What its spec limits. Volcano takes a zero for "no limit" only in cpu and memory."""
        limits = self.spec.capability.items()
        return {resource: amount for resource, amount in limits if amount or resource not in ("cpu", "memory")}

    @property
    def lineage(self) -> list["Account"]:
        """This account, then its ancestors up to the root."""
        lineage: list[Account] = [self]
        while parent := lineage[-1].parent:
            lineage.append(parent)
        return lineage

    @property
    def share(self) -> float:
        """The largest part that it holds of anything that it deserves. Mirrors `updateQueueAttrShare`."""
        parts = (self.allocated[resource] / amount for resource, amount in comparable(self.deserved).items())
        return max(parts, default=1)

    def above_deserved(self, resources: Mapping[str, int]) -> list[str]:
        """Those of the resources of which it holds more than it deserves."""
        return [resource for resource in comparable(resources) if self.allocated[resource] > self.deserved[resource]]

    def walk(self) -> Iterator["Account"]:
        """Yields this account and all below it, parents first."""
        stack: list[Account] = [self]
        while stack:
            account = stack.pop()
            yield account
            stack += reversed(account.children)
