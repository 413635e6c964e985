"""Reads Kueue's rows back as what its rules take: setups, snapshots and the states of workloads."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache

from msgspec import json

from ...events.cached import cached_property
from ...events.event import Event, standing
from ...events.facts.base import facts_in
from ...events.facts.configuration import QueueReported
from ...events.facts.kueue import workloads as facts
from ...events.facts.kueue.state import WorkloadState
from ...rules.kueue.recent_usage import Readings
from ...rules.kueue.setup import Setup
from ...rules.kueue.snapshot import Snapshot, snapshot_of
from ...rules.kueue.topology.domains import NO_NODES, Nodes
from ...rules.kueue.topology.pods import Places
from ...rules.kueue.workloads import RecordedHolding, RunningSlice, counts_against_quota, held_pod_sets
from ..history import History
from ..layout import Layout
from ..moment import FOREVER, LATEST, Moment
from ..rows import EvictionRow, SpanRow, WorkloadRow, unpack
from ..settings import Edit, Settings
from ..tenancy import Tenancy
from .layout import layout_of
from .lines import RecordedLines
from .local_queues import with_implied_deletions
from .nodes import recorded_nodes
from .readings import RecordedReadings
from .workload_history import WorkloadHistory

_MOST_KEPT = 256  # workloads: enough for all the heads of one cycle


class KueueHistory(History):
    workload_kind, workload_aliases = "Workload", ("kwl", "wl")
    watched_facts = facts_in(facts)

    @cached_property
    def settings(self) -> Settings[Setup]:
        return Settings(with_implied_deletions(self.setting_rows, self.cluster_objects.namespaces()), Setup)

    @cached_property
    def of_workload(self) -> Callable[[str], WorkloadHistory]:
        """By its UID."""
        log, cluster = self.log, self.cluster

        def read(uid: str) -> WorkloadHistory:
            return WorkloadHistory(standing(log.of_object(cluster, uid)))

        return lru_cache(maxsize=_MOST_KEPT)(read)

    @cached_property
    def spans_of(self) -> Callable[[str], Sequence[SpanRow]]:
        """By a workload's UID. Each of its evictions asks for the same."""
        return lru_cache(maxsize=_MOST_KEPT)(self.spans.of)

    @cached_property
    def evictions_of(self) -> Callable[[str], Sequence[EvictionRow]]:
        return lru_cache(maxsize=_MOST_KEPT)(self.evictions.of)

    @property
    def setup(self) -> Setup:
        return self.settings.at(self.moment)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.snapshot_at(self.moment)

    @cached_property
    def lines(self) -> RecordedLines:
        return RecordedLines(self, self.snapshot, self.moment)

    @cached_property
    def hint(self) -> str | None:
        """What the objects tell of Kueue's version, if nobody else did: its latest wording, or its API."""
        if self.settings.at(LATEST).version:
            return None
        query = """
            SELECT wording FROM model_evictions WHERE stream = :stream AND wording NOT NULL
            ORDER BY time DESC LIMIT 1"""
        if wordings := self._tables.column(query):
            return wordings[0]
        state = self.state_of(self.spans.any_uid() or "")
        return state.identity.api_version if state else None

    def layout(self, time: int = FOREVER) -> Layout:
        return layout_of(self.settings.at(Moment.at(time)))

    @property
    def has_queues(self) -> bool:
        return bool(self.settings.with_deleted(FOREVER).queues)

    def edits(self) -> list[Edit]:
        return self.settings.edits

    def queue_of(self, workload: WorkloadRow) -> str | None:
        """The one that it waits in, or else the one that it last ran in."""
        routed = self.setup.queue_of(workload.namespace, workload.local_queue or "")
        return (routed or workload.queue) if workload.phase in ("waiting", "held") else (workload.queue or routed)

    def routes_to(self, queues: Collection[str]) -> list[str]:
        return ["/".join(key) for key, spec in self.setup.local_queues.items() if spec.queue in queues]

    def is_open_to(self, queue: str, tenancy: Tenancy) -> bool:
        """Whether the queue is the tenant's own: it selects the namespace, or has reserved quota for it.

        Kueue's message on a workload proves nothing here: it may be from before the workload changed queues.
        """
        is_selected = self.setup.selects(queue, tenancy.namespace, tenancy.labels)
        return bool(is_selected) or self.workloads.last_held_quota_in(tenancy, queue)

    def namespace_labels(
        self, setup: Setup, namespace: str, queue: str | None, moment: Moment
    ) -> Mapping[str, str] | None:
        """They are read only if the queue's selector depends on them."""
        if queue is None or queue not in setup.queues or setup.selects(queue, namespace) is not None:
            return None
        return self.cluster_objects.namespace_labels(namespace, moment)

    def holdings_at(self, moment: Moment) -> list[RecordedHolding]:
        return list(map(as_holding, self.spans.at(moment, "holding")))

    def holdings_in(self, queues: Iterable[str], moment: Moment) -> list[RecordedHolding]:
        return list(map(as_holding, self.spans.holding_in(queues, moment.axis, moment.point, moment.point)))

    def snapshot_at(self, moment: Moment, around: str | None = None) -> Snapshot:
        """Of all cohort trees, or of those that bear on one queue."""
        setup = self.settings.at(moment)
        behaviour = setup.behaviours(self.hint)[0]
        if queue := setup.forest(behaviour).queues.get(around or ""):
            roots = setup.competing_roots(behaviour, queue)
            holders = self.holdings_in((node.name for root in roots for node in root.walk()), moment)
        else:
            holders = self.holdings_at(moment)
        return snapshot_of(setup, behaviour, holders, self.readings_at(moment), self.nodes_at(moment))

    def nodes_at(self, moment: Moment) -> Nodes:
        return recorded_nodes(self, moment) if self.settings.at(moment).topology_flavors else NO_NODES

    def readings_at(self, moment: Moment) -> Readings:
        return RecordedReadings(self.log, self.stream, self.spans, self.settings, moment)

    def running_slice(self, state: WorkloadState, queue: str, version: int = FOREVER) -> RunningSlice | None:
        """The slice of an elastic job that this workload is to replace, if that holds quota in the queue."""
        namespace, _, name = (state.terms.replaces or "").partition("/")
        if namespace != state.identity.namespace:
            return None
        for row in self.workloads.named(Tenancy(namespace), "name", name):
            older = self.state_of(row.uid, version)
            if older and older.reservation and older.reservation.queue == queue and counts_against_quota(older):
                return RunningSlice(row.uid, tuple(held_pod_sets(older)))
        return None

    def reports(self, queue: str, version: int, count: int) -> list[Event]:
        """A queue's status, as written just before and just after a resourceVersion."""
        uid = self.settings.uid_of(queue, version) or ""
        return self.log.around(self.cluster, uid, QueueReported.type, version, count)

    def state_of(self, uid: str, version: int = FOREVER) -> WorkloadState | None:
        return self.of_workload(uid).state_at(version)


def as_holding(span: SpanRow) -> RecordedHolding:
    assert span.queue is not None and span.held is not None and span.reserved_at is not None
    use, evicted = unpack(span.held), span.phase == "draining"
    local_queue = span.namespace, span.local_queue
    standing = use, span.reserved_at, span.created, evicted, local_queue, places_in(span)
    return RecordedHolding(span.uid, span.queue, span.priority, span.boost, *standing)


def places_in(span: SpanRow) -> Places:
    return _unpack_places(span.placed) if span.placed else ()


@lru_cache(maxsize=8192)
def _unpack_places(placed: str) -> Places:
    return json.decode(placed, type=Places)
