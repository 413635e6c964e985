"""What each LocalQueue has consumed during a replay, for admission fair sharing.

Kueue samples this at intervals. Here the average moves all the time, which differs by less than one interval.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from ....events.facts.kueue.queues import KueueOptions
from ...terms import FlavorResource, Use
from ..recent_usage import Average, Consumed, LocalQueueKey


class UsageMeter:
    """The replay sets `now` and `options` as it goes."""

    def __init__(self, start: float, consumed: Mapping[LocalQueueKey, Consumed]) -> None:
        self.now = start
        self.options = KueueOptions()
        self._averages = {local_queue: Average(amounts, start) for local_queue, amounts in consumed.items()}
        self._held: defaultdict[LocalQueueKey, Counter[FlavorResource]] = defaultdict(Counter)

    def readings(self, local_queue: LocalQueueKey) -> Sequence[Consumed]:
        return [self._average(local_queue).consumed]

    def change(self, local_queue: LocalQueueKey, before: Use, after: Use) -> None:
        """One of its workloads holds something else from now on."""
        if self.options.usage_half_life:
            self._averages[local_queue] = self._average(local_queue)
            self._held[local_queue].subtract(before)
            self._held[local_queue].update(after)

    def charge(self, local_queue: LocalQueueKey, admitted: Use) -> None:
        if self.options.usage_half_life:
            self._averages[local_queue] = self._average(local_queue).with_penalty(admitted, self.options)

    def _average(self, local_queue: LocalQueueKey) -> Average:
        average = self._averages.get(local_queue) or Average({}, self.now)
        return average.moved_to(self.now, self._held[local_queue], self.options)
