"""Adds up, over a period, what each queue used, borrowed and lent, and how long its workloads waited."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from ..events.facts.values import Quota
from ..rules.terms import FlavorResource
from .history import History
from .layout import Asks
from .rows import SpanRow, unpack

_Pool = tuple[str, FlavorResource]


@dataclass(slots=True)
class Meter:
    """One queue's account of one resource, in amount-seconds."""

    steps: list[tuple[int, int, Quota]] = field(default_factory=list[tuple[int, int, Quota]])  # time, use, quota
    used: float = 0
    borrowed: float = 0
    lent: float = 0
    idle: float = 0
    amount: int = 0
    quota: Quota = field(default_factory=Quota)
    spare: int = 0  # unused nominal quota that others may borrow
    pool: "_Lending | None" = None
    since: int = 0
    since_drawn: float = 0


@dataclass(slots=True)
class _Lending:
    """No scheduler says whose quota a borrower uses, so each lender is charged by its share of the spare."""

    spare: int = 0
    borrowed: int = 0
    since: int = 0
    drawn: float = 0  # the integral of the fraction of the spare that was in use

    def advance(self, time: int) -> None:
        if self.spare > 0:
            self.drawn += min(1, self.borrowed / self.spare) * (time - self.since)
        self.since = time


@dataclass(slots=True)
class QueueUsage:
    meters: dict[FlavorResource, Meter] = field(default_factory=dict[FlavorResource, Meter])
    waits: list[int] = field(default_factory=list[int])
    still_waiting: int = 0
    under_nominal: int = 0  # seconds in which some waiting workload fitted the unused nominal quota
    longest_under_nominal: tuple[int, int] = (0, 0)  # its length and start
    waiting: Counter[str] = field(default_factory=Counter[str])  # by pod sets
    under_nominal_since: int | None = None


def measure(history: History, start: int, end: int) -> dict[str, QueueUsage]:
    spans = history.spans.during("time", start - 1, end)
    edits = {time for time, _ in history.edits() if start < time <= end}
    changes: list[tuple[int, int, SpanRow | None]] = [(time, 0, None) for time in (start, *edits)]
    for span in spans:
        if (span.held or span.asked) and span.to_time > max(start, span.from_time):
            changes.append((max(start, span.from_time), 1, span))
            changes += [(span.to_time, -1, span)] if span.to_time <= end else []
    sweep = _Sweep(history)
    for time, group in groupby(sorted(changes, key=itemgetter(0, 1)), key=itemgetter(0)):
        sweep.step(time, [(sign, span) for _, sign, span in group])
    sweep.finish(end)
    _count_waits(spans, end, sweep)
    return dict(sweep.queues)


class _Sweep:
    def __init__(self, history: History) -> None:
        self._history = history
        self.queues: defaultdict[str, QueueUsage] = defaultdict(QueueUsage)
        self._pools: defaultdict[_Pool, _Lending] = defaultdict(_Lending)
        self._waiting: dict[SpanRow, str | None] = {}
        self._asks: dict[tuple[str, str], Asks | None] = {}
        self.lined_up: dict[tuple[str, int], str | None] = {}  # where each workload last waited before each run

    def step(self, time: int, changes: list[tuple[int, SpanRow | None]]) -> None:
        touched: set[str] = set()
        for sign, span in changes:
            if span is None:
                self._reconfigure(time)
                touched.update(self.queues)
            elif span.held and span.queue:
                for key, amount in unpack(span.held).items():
                    self._change(span.queue, key, time, sign * amount)
                touched.add(span.queue)
            elif name := self._queue_up(span, sign):
                touched.add(name)
        for name in touched:
            self._watch_line(name, time, self._fits_nominal(name))

    def finish(self, end: int) -> None:
        for name, usage in self.queues.items():
            self._watch_line(name, end, False)
            for meter in usage.meters.values():
                _settle(meter, end)

    def _reconfigure(self, time: int) -> None:
        layout = self.layout = self._history.layout(time)
        self._asks.clear()
        for usage in self.queues.values():
            for meter in usage.meters.values():
                _settle(meter, time)
                meter.pool = None
        self._pools.clear()
        for pool, key, amount in layout.unowned:
            self._pools[pool, key].spare += amount
        for name in {*self.queues, *layout.queues}:
            for key in {*self.queues[name].meters, *(layout.queues[name].quotas if name in layout.queues else ())}:
                self._change(name, key, time, 0)
        for span in list(self._waiting):
            self._queue_up(span, -1)
            self._queue_up(span, 1)

    def _change(self, name: str, key: FlavorResource, time: int, change: int) -> None:
        meter = self.queues[name].meters.get(key) or self.queues[name].meters.setdefault(key, Meter(since=time))
        _settle(meter, time)
        if meter.pool:
            meter.pool.spare -= meter.spare
            meter.pool.borrowed -= max(0, meter.amount - meter.quota.nominal)
        queue = self.layout.queues.get(name)
        meter.amount += change
        meter.quota = (queue and queue.quotas.get(key)) or Quota()
        if queue and queue.pool:
            pool = meter.pool = self._pools[queue.pool, key]
            pool.advance(time)
            meter.spare = max(0, meter.quota.nominal - max(meter.amount, queue.kept.get(key, 0)))
            meter.since_drawn = pool.drawn
            pool.spare += meter.spare
            pool.borrowed += max(0, meter.amount - meter.quota.nominal)
        if meter.steps and meter.steps[-1][0] == time:
            meter.steps.pop()
        meter.steps.append((time, meter.amount, meter.quota))

    def _queue_up(self, span: SpanRow, sign: int) -> str | None:
        if sign > 0:
            name = self._waiting[span] = self.layout.route(span.namespace, span.local_queue)
            self.lined_up[span.uid, span.run] = name
        else:
            name = self._waiting.pop(span)
        if name not in self.layout.queues and name not in self.queues:
            return None
        if name and span.asked:
            waiting = self.queues[name].waiting
            waiting[span.asked] += sign
            if waiting[span.asked] <= 0:
                del waiting[span.asked]
        return name

    def _fits_nominal(self, name: str) -> bool:
        if name not in self.layout.queues:
            return False
        usage = self.queues[name]
        room = {key: meter.quota.nominal - meter.amount for key, meter in usage.meters.items()}
        return any(_fits(asked, room) for each in usage.waiting if (asked := self._asks_of(name, each)))

    def _asks_of(self, queue: str, asked: str) -> Asks | None:
        if (queue, asked) not in self._asks:
            self._asks[queue, asked] = self.layout.asks(queue, asked)
        return self._asks[queue, asked]

    def _watch_line(self, name: str, time: int, fits: bool) -> None:
        usage = self.queues[name]
        since = usage.under_nominal_since
        if since is None:
            usage.under_nominal_since = time if fits else None
        elif not fits:
            usage.under_nominal += time - since
            usage.longest_under_nominal = max(usage.longest_under_nominal, (time - since, since))
            usage.under_nominal_since = None


def _fits(asked: Asks, room: dict[FlavorResource, int]) -> bool:
    taken: Counter[FlavorResource] = Counter()
    for amounts, flavors in asked:
        for flavor in flavors:
            wanted = {(flavor, name): amount for name, amount in amounts.items()}
            if all(amount + taken[key] <= room.get(key, 0) for key, amount in wanted.items()):
                taken.update(wanted)
                break
        else:
            return False
    return True


def _settle(meter: Meter, time: int) -> None:
    seconds, nominal, lent = time - meter.since, meter.quota.nominal, 0.0
    if meter.pool:
        meter.pool.advance(time)
        lent, meter.since_drawn = meter.spare * (meter.pool.drawn - meter.since_drawn), meter.pool.drawn
        meter.borrowed += max(0, meter.amount - nominal) * seconds
    meter.used += meter.amount * seconds
    meter.lent += lent
    meter.idle += max(0, nominal - meter.amount) * seconds - lent
    meter.since = time


def _count_waits(spans: list[SpanRow], end: int, sweep: _Sweep) -> None:
    """A wait runs from joining the line to leaving it. It counts if any of it lies in the period."""
    waits: dict[tuple[str, int], list[SpanRow]] = {}
    for span in spans:
        if span.phase == "waiting":
            waits.setdefault((span.uid, span.run), []).append(span)
    for parts in waits.values():
        last = max(parts, key=lambda span: span.number)
        name = sweep.lined_up.get((last.uid, last.run)) or sweep.layout.route(last.namespace, last.local_queue)
        if name and name in (queues := sweep.queues):
            queues[name].waits.append(sum(min(span.to_time, end) - span.from_time for span in parts))
            queues[name].still_waiting += last.to_time > end
