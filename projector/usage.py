"""Adds up, over a period, what each queue used, borrowed and lent, and how long its workloads waited."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from msgspec import json

from ..events.queue_facts import Quota
from ..events.workload_facts import Resized
from ..rules.kueue.flavors import Ask, asks, uncovered
from ..rules.kueue.scene import Scene
from ..rules.kueue.tree import FlavorResource, Node
from ..rules.kueue.workloads import Demand, parts_of
from .history import History
from .rows import FOREVER, SpanRow, unpack

_Pool = tuple[str, FlavorResource]  # a tree's root, and a resource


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
    """Kueue does not say whose quota a borrower uses, so each lender is charged by its share of the spare."""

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
    spans = list(history.spans("time", start - 1, end))
    edits = {row.time for row, _ in history.settings.changes if start < row.time <= end}
    changes: list[tuple[int, int, SpanRow | None]] = [(time, 0, None) for time in (start, *edits)]
    for span in spans:
        if (span.held or span.asked) and span.to_time > max(start, span.from_time):
            changes.append((max(start, span.from_time), 1, span))
            changes += [(span.to_time, -1, span)] if span.to_time <= end else []
    sweep = _Sweep(history)
    for time, group in groupby(sorted(changes, key=itemgetter(0, 1)), key=itemgetter(0)):
        sweep.step(time, [(sign, span) for _, sign, span in group])
    sweep.finish(end)
    _count_waits(history, spans, end, sweep.queues)
    return dict(sweep.queues)


class _Sweep:
    def __init__(self, history: History) -> None:
        self._history = history
        self.queues: defaultdict[str, QueueUsage] = defaultdict(QueueUsage)
        self._pools: defaultdict[_Pool, _Lending] = defaultdict(_Lending)
        self._waiting: dict[SpanRow, str | None] = {}
        self._asks: dict[tuple[str, str], tuple[Ask, ...] | None] = {}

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
        setup = self._history.settings.at_time(time)
        self._scene = Scene(setup, setup.behaviours()[0], ())
        self._asks.clear()
        forest = self._scene.forest
        for usage in self.queues.values():
            for meter in usage.meters.values():
                _settle(meter, time)
                meter.pool = None
        self._pools.clear()
        for cohort in forest.cohorts.values():
            for key, quota in cohort.quotas.items():
                self._pools[cohort.root.name, key].spare += quota.nominal
        for name in {*self.queues, *forest.queues}:
            for key in {*self.queues[name].meters, *(forest.queues[name].quotas if name in forest.queues else ())}:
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
        node = self._scene.forest.queues.get(name)
        meter.amount += change
        meter.quota = node.quota(key) if node else Quota()
        if node and node.parent:
            pool = meter.pool = self._pools[node.root.name, key]
            pool.advance(time)
            meter.spare = max(0, meter.quota.nominal - max(meter.amount, node.guaranteed.get(key, 0)))
            meter.since_drawn = pool.drawn
            pool.spare += meter.spare
            pool.borrowed += max(0, meter.amount - meter.quota.nominal)
        if meter.steps and meter.steps[-1][0] == time:
            meter.steps.pop()
        meter.steps.append((time, meter.amount, meter.quota))

    def _queue_up(self, span: SpanRow, sign: int) -> str | None:
        if sign > 0:
            name = self._waiting[span] = self._scene.setup.queue_of(span.namespace, span.local_queue)
        else:
            name = self._waiting.pop(span)
        if name not in self._scene.forest.queues and name not in self.queues:
            return None
        if name and span.asked:
            waiting = self.queues[name].waiting
            waiting[span.asked] += sign
            if waiting[span.asked] <= 0:
                del waiting[span.asked]
        return name

    def _fits_nominal(self, name: str) -> bool:
        node, usage = self._scene.forest.queues.get(name), self.queues[name]
        if node is None or not self._scene.setup.is_active(name):
            return False
        room = {key: meter.quota.nominal - meter.amount for key, meter in usage.meters.items()}
        return any(_fits(asked, room) for each in usage.waiting if (asked := self._asks_of(node, each)))

    def _asks_of(self, queue: Node, asked: str) -> tuple[Ask, ...] | None:
        if (queue.name, asked) not in self._asks:
            parts = parts_of(json.decode(asked, type=Resized), {}, {}, self._scene.setup.options)
            demand = Demand("", queue, queue.policy, 0, 0, parts)
            self._asks[queue.name, asked] = None if uncovered(self._scene, demand) else asks(self._scene, demand)
        return self._asks[queue.name, asked]

    def _watch_line(self, name: str, time: int, fits: bool) -> None:
        usage = self.queues[name]
        since = usage.under_nominal_since
        if since is None:
            usage.under_nominal_since = time if fits else None
        elif not fits:
            usage.under_nominal += time - since
            usage.longest_under_nominal = max(usage.longest_under_nominal, (time - since, since))
            usage.under_nominal_since = None


def _fits(asked: tuple[Ask, ...], room: dict[FlavorResource, int]) -> bool:
    taken: Counter[FlavorResource] = Counter()
    for ask in asked:
        for flavor in ask.flavors:
            wanted = {(flavor, name): amount for name, amount in ask.amounts.items()}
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


def _count_waits(history: History, spans: list[SpanRow], end: int, queues: defaultdict[str, QueueUsage]) -> None:
    """A wait runs from joining the line to leaving it. It counts if any of it lies in the period."""
    waits: dict[tuple[str, int], list[SpanRow]] = {}
    for span in spans:
        if span.phase == "waiting":
            waits.setdefault((span.uid, span.run), []).append(span)
    for parts in waits.values():
        last = max(parts, key=lambda span: span.number)
        setup = history.settings.at(min(last.to_version, FOREVER), min(last.to_time, end))
        if (name := setup.queue_of(last.namespace, last.local_queue)) in queues and name:
            queues[name].waits.append(sum(min(span.to_time, end) - span.from_time for span in parts))
            queues[name].still_waiting += last.to_time > end
