"""Adds up, over a period, what each queue used, borrowed and lent, and how long its workloads waited.

It goes once through the period in order of time, and stops wherever a span begins or ends or a queue is edited.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from ..events.facts.values import Quota
from ..rules.terms import FlavorResource
from .history import History
from .layout import Asks
from .meters import LendingPool, Meter
from .rows import SpanRow, unpack
from .waits import Waits

# Within one second, spans end first, then queues are edited, and then spans begin.
_ENDS, _EDIT, _BEGINS = -1, 0, 1


@dataclass(slots=True)
class QueueUsage:
    meters: dict[FlavorResource, Meter] = field(default_factory=dict[FlavorResource, Meter])
    waits: list[int] = field(default_factory=list[int])  # in seconds
    still_waiting: int = 0
    under_nominal: int = 0  # seconds in which some waiting workload fitted the unused nominal quota
    longest_under_nominal: tuple[int, int] = (0, 0)  # its length and start
    # These two matter only while the period is being gone through.
    waiting: Counter[str] = field(default_factory=Counter[str])  # how many workloads wait with each `asked`
    under_nominal_since: int | None = None

    def track_under_nominal(self, time: int, is_under_nominal: bool) -> None:
        since = self.under_nominal_since
        if since is None:
            self.under_nominal_since = time if is_under_nominal else None
        elif not is_under_nominal:
            self.under_nominal += time - since
            self.longest_under_nominal = max(self.longest_under_nominal, (time - since, since))
            self.under_nominal_since = None


class _Change(NamedTuple):
    time: int
    sign: int  # _ENDS, _EDIT or _BEGINS
    span: SpanRow | None  # None for an edit


def measure(history: History, start: int, end: int) -> dict[str, QueueUsage]:
    """Each queue's usage, by its name."""
    sweep = _Sweep(history, end)
    for time, changes in groupby(_changes_in_order(history, start, end), key=attrgetter("time")):
        sweep.apply(time, changes)
    sweep.finish()
    return dict(sweep.queues)


def _changes_in_order(history: History, start: int, end: int) -> Iterator[_Change]:
    """Only the spans that are in force are in memory."""
    edit_times = {time for time, _ in history.edits() if start < time <= end}
    # A heap. The start counts as an edit, which reads the queues for the first time.
    coming = [_Change(time, _EDIT, None) for time in sorted({start, *edit_times})]
    for span in history.spans.passing(start - 1, end):
        begins = max(start, span.from_time)
        while coming and coming[0].time <= begins:
            yield heappop(coming)
        yield _Change(begins, _BEGINS, span)
        if _bears_on_use(span, begins) and span.to_time <= end:
            heappush(coming, _Change(span.to_time, _ENDS, span))
    yield from sorted(coming)


def _bears_on_use(span: SpanRow, since: int) -> bool:
    return bool(span.held or span.asked) and span.to_time > since


class _Sweep:
    """All the queues, at the time that the pass has reached."""

    def __init__(self, history: History, end: int) -> None:
        self._history, self._end, self._waits = history, end, Waits(end)
        self.queues: defaultdict[str, QueueUsage] = defaultdict(QueueUsage)
        self._pools: defaultdict[tuple[str, FlavorResource], LendingPool] = defaultdict(LendingPool)
        self._queue_of_waiting: dict[SpanRow, str | None] = {}
        self._requests_cache: dict[tuple[str, str], Asks | None] = {}

    def apply(self, time: int, changes: Iterable[_Change]) -> None:
        """Applies all the changes of one second."""
        changed_queues: set[str] = set()
        for _, sign, span in changes:
            if span and sign == _BEGINS:
                self._waits.follow(span)
            if span is None:
                self._reconfigure(time)
                changed_queues.update(self.queues)
            elif sign == _BEGINS and not _bears_on_use(span, time):
                continue
            elif span.held and span.queue:
                for key, amount in unpack(span.held).items():
                    self._add_use(span.queue, key, time, sign * amount)
                changed_queues.add(span.queue)
            elif queue_name := self._update_waiting(span, sign):
                changed_queues.add(queue_name)
        for queue_name in changed_queues:
            self.queues[queue_name].track_under_nominal(time, self._waiting_fits_nominal(queue_name))
        self._waits.end_second()

    def finish(self) -> None:
        for usage in self.queues.values():
            usage.track_under_nominal(self._end, False)
            for meter in usage.meters.values():
                meter.advance(self._end)
        for name, seconds, goes_on in self._waits.finish(self._layout.route):
            if name in self.queues:
                self.queues[name].waits.append(seconds)
                self.queues[name].still_waiting += goes_on

    def _reconfigure(self, time: int) -> None:
        """An edit may change any quota, pool or route, so all of them are worked out again."""
        layout = self._layout = self._history.layout(time)
        self._requests_cache.clear()
        for usage in self.queues.values():
            for meter in usage.meters.values():
                meter.advance(time)
                meter.pool = None

        self._pools.clear()
        for pool_name, key, amount in layout.unowned:
            self._pools[pool_name, key].spare += amount
        for queue_name in {*self.queues, *layout.queues}:
            keys_with_quota = layout.queues[queue_name].quotas if queue_name in layout.queues else ()
            for key in {*self.queues[queue_name].meters, *keys_with_quota}:
                self._add_use(queue_name, key, time, 0)  # Adding nothing gives it its new quota and pool.

        for span in list(self._queue_of_waiting):
            self._update_waiting(span, _ENDS)
            self._update_waiting(span, _BEGINS)

    def _add_use(self, queue_name: str, key: FlavorResource, time: int, amount: int) -> None:
        meters = self.queues[queue_name].meters
        if key not in meters:
            meters[key] = Meter(since=time)
        meter = meters[key]
        queue = self._layout.queues.get(queue_name)  # Workloads may hold quota of a queue that is gone.
        meter.update(
            time,
            amount=meter.amount + amount,
            quota=(queue and queue.quotas.get(key)) or Quota(),
            pool=self._pools[queue.pool, key] if queue and queue.pool else None,
            never_lent=queue.kept.get(key, 0) if queue else 0,
        )

    def _update_waiting(self, span: SpanRow, sign: int) -> str | None:
        """A workload joins or leaves a queue's line. Returns the queue's name, if there is such a queue."""
        if sign == _BEGINS:
            queue_name = self._layout.route(span.namespace, span.local_queue)
            self._queue_of_waiting[span] = queue_name
            self._waits.note_queue(span, queue_name)
        else:
            queue_name = self._queue_of_waiting.pop(span)
        if queue_name not in self._layout.queues and queue_name not in self.queues:
            return None
        if queue_name and span.asked:
            waiting = self.queues[queue_name].waiting
            waiting[span.asked] += sign
            if waiting[span.asked] <= 0:
                del waiting[span.asked]
        return queue_name

    def _waiting_fits_nominal(self, queue_name: str) -> bool:
        """Whether some waiting workload would fit the queue's unused nominal quota."""
        if queue_name not in self._layout.queues:
            return False
        usage = self.queues[queue_name]
        unused = {key: meter.quota.nominal - meter.amount for key, meter in usage.meters.items()}
        waiting_requests = (self._requests(queue_name, asked) for asked in usage.waiting)
        return any(requests and _fits(requests, unused) for requests in waiting_requests)

    def _requests(self, queue_name: str, asked: str) -> Asks | None:
        if (queue_name, asked) not in self._requests_cache:
            self._requests_cache[queue_name, asked] = self._layout.asks(queue_name, asked)
        return self._requests_cache[queue_name, asked]


def _fits(requests: Asks, unused: dict[FlavorResource, int]) -> bool:
    """Each request takes the first of its flavors that still has room."""
    taken: Counter[FlavorResource] = Counter()
    for amounts, flavors in requests:
        for flavor in flavors:
            wanted = {(flavor, resource): amount for resource, amount in amounts.items()}
            if all(amount + taken[key] <= unused.get(key, 0) for key, amount in wanted.items()):
                taken.update(wanted)
                break
        else:
            return False
    return True
