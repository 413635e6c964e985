"""Reads Kueue's rows back as what its rules take: setups, scenes and the states of workloads."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec import json
from msgspec.structs import replace

from ...events.event import Event
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot, snapshot_of
from ...rules.kueue.workloads import RecordedHolding
from ..history import Axis, History
from ..layout import Layout
from ..rows import FOREVER, NOW, SpanRow, WorkloadRow, unpack
from ..settings import Settings
from .layout import layout_of


class KueueHistory(History):
    workload_kind, workload_facts = "Workload", "workload."

    @cached_property
    def settings(self) -> Settings[Setup]:
        return Settings(self.setting_rows, Setup)

    @cached_property
    def hint(self) -> str | None:
        """What the objects tell of Kueue's version, if nobody else did: its latest wording, or its API."""
        if self.settings.at().version:
            return None
        query = "SELECT wording FROM model_evictions WHERE stream = ? AND wording NOT NULL ORDER BY time DESC LIMIT 1"
        if row := self.select(query).fetchone():
            return row[0]
        state = self.state_of(self.select("SELECT max(uid) FROM model_spans WHERE stream = ?").fetchone()[0] or "")
        return state.identity.api_version if state else None

    @cached_property
    def present(self) -> Snapshot:
        return self.snapshot(NOW, 0)

    def layout(self, time: int = FOREVER) -> Layout:
        return layout_of(self.settings.at_time(time))

    def edits(self) -> list[tuple[int, str]]:
        return self.settings.edits

    def queue_of(self, row: WorkloadRow) -> str | None:
        routed = self.settings.at().queue_of(row.namespace, row.local_queue or "")
        return routed or row.queue if row.phase in ("waiting", "held") else row.queue or routed

    def is_open_to(self, queue: str, namespace: str) -> bool:
        """Kueue's message on a workload proves nothing here: it may be from before the workload changed queues."""
        query = "SELECT 1 FROM model_workloads WHERE stream = ? AND namespace = ? AND queue = ? LIMIT 1"
        return bool(self.settings.at().selects(queue, namespace) or self.select(query, namespace, queue).fetchone())

    def priorities(self) -> set[int]:
        query = "SELECT DISTINCT priority FROM model_workloads WHERE stream = ? AND priority NOT NULL"
        return {priority for (priority,) in self.select(query)}

    def holders(self, axis: Axis = "version", point: int = NOW) -> list[RecordedHolding]:
        return [held for held, _ in self.holdings(axis, point)]

    def holdings(self, axis: Axis, point: int, after: int | None = None) -> list[tuple[RecordedHolding, int]]:
        """Each with its end. `after` leaves out those that had begun by then."""
        columns = f"uid, queue, priority, boost, held, reserved_at, created, phase = 'draining', to_{axis}"
        rows = self.in_force(columns, axis, point, point, "held IS NOT NULL", after=after)
        return [
            (RecordedHolding(uid, queue, priority, boost, unpack(held), reserved_at, created, bool(evicted)), end)
            for uid, queue, priority, boost, held, reserved_at, created, evicted, end in rows
        ]

    def held_in(self, queues: Iterable[str], axis: Axis, start: int, end: int) -> Iterator[SpanRow]:
        where = "held IS NOT NULL AND queue IN (SELECT value FROM json_each(?6))"
        return self.spans(axis, start, end, where, json.encode(list(queues)).decode())

    def holders_in(self, queues: Iterable[str], version: int) -> list[RecordedHolding]:
        return list(map(as_held, self.held_in(queues, "version", version, version)))

    def snapshot(self, version: int, time: int, around: str | None = None) -> Snapshot:
        """Of all trees, or of that of one queue."""
        setup = self.settings.at(version, time)
        behaviour = setup.behaviours(self.hint)[0]
        if queue := setup.forest(behaviour).queues.get(around or ""):
            return snapshot_of(setup, behaviour, self.holders_in((node.name for node in queue.root.walk()), version))
        return snapshot_of(setup, behaviour, self.holders("version", version))

    def snapshot_at(self, time: int) -> Snapshot:
        setup = self.settings.at_time(time)
        return snapshot_of(setup, setup.behaviours(self.hint)[0], self.holders("time", time))

    def reports(self, queue: str, version: int, count: int) -> list[Event]:
        """A queue's status, as written just before and just after `version`."""
        uid = self.settings.uid_of(queue, version) or ""
        return self.log.around(self.cluster, uid, QueueReported.type, version, count)

    def state_of(self, uid: str, version: int = FOREVER) -> WorkloadState | None:
        return state_at(self.events_of(uid), version)


def as_held(span: SpanRow) -> RecordedHolding:
    assert span.queue is not None and span.held is not None and span.reserved_at is not None
    use, evicted = unpack(span.held), span.phase == "draining"
    return RecordedHolding(
        span.uid, span.queue, span.priority, span.boost, use, span.reserved_at, span.created, evicted
    )


def state_at(events: list[Event], version: int) -> WorkloadState | None:
    """A workload's state after `version`, or as first seen if that is later.

    Kueue writes its own totals only after an attempt, so they are taken from just afterwards if need be.
    """
    if not events or not isinstance(first := events[0].fact, facts.Submitted):
        return None
    state = WorkloadState.start(first)
    version = max(version, events[0].resource_version)
    for event in events[1:]:
        fact = event.fact
        if event.resource_version <= version:
            state = state.apply(fact)
            if isinstance(fact, facts.Resized | facts.PodsReclaimed):
                state = state.apply(facts.RequestsComputed())
        elif isinstance(fact, facts.Resized | facts.PodsReclaimed) or state.computed.totals:
            break
        elif isinstance(fact, facts.RequestsComputed):
            state = state.apply(fact)
        elif isinstance(fact, facts.QuotaReserved):
            return replace(state, computed=_as_reserved(state, fact))
    return state


def _as_reserved(state: WorkloadState, reservation: facts.QuotaReserved) -> facts.RequestsComputed:
    counts = {each.name: each.count - state.reclaimed.counts.get(each.name, 0) for each in state.size.pod_sets}
    whole = (each for each in reservation.assignments if each.count in (None, counts.get(each.name)))
    return facts.RequestsComputed(totals={each.name: each.usage for each in whole})
