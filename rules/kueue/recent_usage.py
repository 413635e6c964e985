"""Admission fair sharing: a queue serves first the LocalQueue that has used least lately, and preempts it last.

Kueue has this arithmetic in pkg/util/admissionfairsharing/admission_fair_sharing.go.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from ...events.facts.kueue.queues import KueueOptions
from ..terms import Use
from .setup import Setup
from .versions import Behaviour

LocalQueueKey = tuple[str, str]  # its namespace and name
Consumed = Mapping[str, float]  # a moving average of each resource, in whole units: cores, bytes or pieces
# What Kueue may have had in memory for a LocalQueue, the likeliest first. It is empty if nothing was recorded.
Readings = Callable[[LocalQueueKey], Sequence[Consumed]]
LineRule = Literal["priority", "usage", "usage-by-default-weights", "usage-unknown"]


class Average(NamedTuple):
    """What a LocalQueue had consumed at one time."""

    consumed: Consumed
    time: float

    def moved_to(self, time: float, held: Use, options: KueueOptions) -> "Average":
        """The old average fades, and what is `held` takes its place. Mirrors `CalculateDecayedConsumed`."""
        part = _faded(max(0, time - self.time), options)
        kept = {resource: amount * (1 - part) for resource, amount in self.consumed.items()}
        return Average(_plus(kept, held, part), max(time, self.time))

    def with_penalty(self, admitted: Use, options: KueueOptions) -> "Average":
        """An admission is charged one sampling interval at once. Mirrors `CalculateEntryPenalty`."""
        return Average(_plus(self.consumed, admitted, _faded(options.usage_interval, options)), self.time)


def no_readings(_: LocalQueueKey) -> Sequence[Consumed]:
    return ()


def usage(setup: Setup, local_queue: LocalQueueKey, consumed: Consumed) -> float:
    """The one number by which LocalQueues are compared. Mirrors `CalculateUsage`."""
    spec = setup.local_queues.get(local_queue)
    weights = setup.options.usage_weights
    total = sum(weights.get(resource, 1) * consumed[resource] for resource in sorted(consumed))
    weight = spec.weight if spec else 1
    return total / weight if weight > 0 else math.inf


def line_rule(setup: Setup, behaviour: Behaviour, queue: str, readings: Readings) -> LineRule:
    """What orders the queue's line, and how well that is known."""
    if queue not in setup.queues_by_usage:
        return "priority"
    local_queues = [key for key, spec in setup.local_queues.items() if spec.queue == queue]
    if len(local_queues) == 1:
        return "priority"
    consumed = {key: of_one[0] for key in local_queues if (of_one := readings(key))}
    if not consumed:
        return "usage-unknown" if behaviour.admission_fair_sharing else "priority"
    return "usage" if setup.options_given or _weights_cannot_matter(setup, consumed) else "usage-by-default-weights"


def _weights_cannot_matter(setup: Setup, consumed: Mapping[LocalQueueKey, Consumed]) -> bool:
    """Whether the LocalQueues come in the same order by each resource alone."""
    resources = sorted({resource for of_one in consumed.values() for resource in of_one})
    by_resource = sorted(
        [usage(setup, key, {resource: of_one.get(resource, 0)}) for resource in resources]
        for key, of_one in consumed.items()
    )
    return all(
        less <= more for lower, higher in pairwise(by_resource) for less, more in zip(lower, higher, strict=True)
    )


def _faded(seconds: float, options: KueueOptions) -> float:
    """The part of an average that is replaced in this time. Mirrors `calculateAlphaRate`."""
    return 1 - 0.5 ** (seconds / options.usage_half_life) if options.usage_half_life else 0


def _plus(consumed: Consumed, use: Use, part: float) -> Consumed:
    total = dict(consumed)
    for (_, resource), amount in use.items():
        total[resource] = total.get(resource, 0) + part * amount / (1000 if resource == "cpu" else 1)
    return total
