"""Reads Volcano's rows back as what its rules take: snapshots of the queues, and pods."""

from functools import lru_cache, partial
from typing import NamedTuple

from msgspec import json

from ...events.cached import cached_property
from ...events.facts import cluster, volcano
from ...events.states import SomeFacet
from ...rules.nodes import Node
from ...rules.volcano.groups import PodGroup
from ...rules.volcano.setup import Setup
from ...rules.volcano.snapshot import Snapshot
from ...rules.volcano.waiting import UnboundPod
from ..history import History
from ..layout import Layout
from ..moment import FOREVER, Moment
from ..rows import SpanRow, WorkloadRow
from ..settings import Edit, Settings
from ..tenancy import Tenancy
from .layout import layout_of
from .tables import POD_ROWS, PodRow


class CycleEnd(NamedTuple):
    """What is known of the end of a cycle that evicted a pod. Volcano then writes on the pods that it left waiting."""

    version: int  # of the victim's mark
    earliest: int  # the time of that. The next cycle begins a second after this one ends.
    latest: int


_AT_CYCLE_END = """
    waited_from < :version AND from_time <= :latest AND to_version > :version AND withdrawn_at > :earliest"""


def group_in(span: SpanRow) -> PodGroup:
    return _read_group(span.asked or "")


@lru_cache(maxsize=8192)
def _read_group(asked: str) -> PodGroup:
    return json.decode(asked, type=PodGroup)


class VolcanoHistory(History):
    workload_kind, workload_aliases = "PodGroup", ("pg",)
    job_aliases = {"vcjob": "job", "vj": "job"}
    watched_facts = (
        volcano.GroupSubmitted,
        volcano.GroupSpecified,
        volcano.GroupPhaseChanged,
        volcano.PodLeftPending,
        volcano.PodEvicted,
        cluster.PodJoined,
        cluster.PodBound,
        cluster.PodTerminating,
        cluster.PodPriorityConfigured,
    )
    _last_snapshot: tuple[Moment, Snapshot] | None = None

    @cached_property
    def settings(self) -> Settings[Setup]:
        return Settings(self.setting_rows, Setup)

    @property
    def setup(self) -> Setup:
        return self.settings.at(self.moment)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.snapshot_at(self.moment)

    @cached_property
    def lacks_pods(self) -> bool:
        """A group that Volcano calls Running has pods, so none on record means that they were left out."""
        has_pods = self._tables.select(POD_ROWS, "p", "LIMIT 1")
        return not has_pods and any(group.phase == "Running" for group in self.snapshot.groups.values())

    def blind_spots(self) -> list[str]:
        return ["pods-not-recorded"] if self.lacks_pods else []

    def layout(self, time: int = FOREVER) -> Layout:
        return layout_of(self.settings.at(Moment.at(time)))

    def edits(self) -> list[Edit]:
        return self.settings.edits

    def is_open_to(self, queue: str, tenancy: Tenancy) -> bool:
        """Any namespace can submit to any queue, so a queue is a tenant's own only once it has run its pods."""
        return self.workloads.ever_held_quota_in(tenancy, queue)

    def workloads_of_pod(self, tenancy: Tenancy | None, name_or_uid: str) -> list[WorkloadRow]:
        pods = self._tables.select(POD_ROWS, "p", "AND (name = :pod OR uid = :pod)", pod=name_or_uid)
        return self.workloads.among(tenancy, [pod.group_uid for pod in pods])

    def groups_at(self, moment: Moment) -> dict[str, PodGroup]:
        return {span.uid: group_in(span) for span in self.spans.at(moment)}

    def group_at(self, uid: str, version: int) -> PodGroup | None:
        """As it was after a resourceVersion, or as first seen if that is later."""
        span = self.spans.first_after(uid, version)
        return group_in(span) if span else None

    def snapshot_at(self, moment: Moment) -> Snapshot:
        """The last one is kept, since the victims of one cycle ask for the same in a row."""
        if self._last_snapshot is None or self._last_snapshot[0] != moment:
            occupants = partial(self.cluster_objects.occupants, moment)
            self._last_snapshot = moment, Snapshot(self.settings.at(moment), self.groups_at(moment), occupants)
        return self._last_snapshot[1]

    def first_eviction_of_cycle(self, time: int) -> int:
        """The resourceVersion of the first that was seen in this second or the one before."""
        query = """
            SELECT version FROM model_evictions INDEXED BY model_evictions_by_time
            WHERE stream = :stream AND time = :time AND NOT reconstructed ORDER BY version LIMIT 1"""
        return min(version for second in (time - 1, time) for version in self._tables.column(query, time=second))

    def nominated_for(self, node: str | None, cycle: CycleEnd) -> list[tuple[str, int]]:
        """For each pod that may have ended the cycle pipelined on this nominated node: its group, and since when."""
        query = f"""
            SELECT group_uid, max(nominated_at)
            FROM model_volcano_pipelined p CROSS JOIN model_volcano_pods USING (stream, uid)
            WHERE p.stream = :stream AND p.node = :node AND {_AT_CYCLE_END} GROUP BY uid ORDER BY min(from_version)"""
        return self._tables.query(query, node=node, **cycle._asdict())

    def pipelined_pods(self, group_uid: str, cycle: CycleEnd, most: int) -> int:
        """How many of a group's pods may have ended the cycle pipelined on any node, up to `most`."""
        query = f"""
            SELECT DISTINCT uid FROM model_volcano_pods p INDEXED BY model_volcano_pods_by_group
            CROSS JOIN model_volcano_pipelined USING (stream, uid)
            WHERE p.stream = :stream AND group_uid = :group AND {_AT_CYCLE_END} LIMIT :most"""
        return len(self._tables.query(query, group=group_uid, most=most, **cycle._asdict()))

    def victims_on(self, node: str | None, start: int, end: int) -> int:
        query = """
            SELECT count(*) FROM model_evictions INDEXED BY model_evictions_by_time
            WHERE stream = :stream AND time BETWEEN :start AND :end AND node = :node"""
        return self._tables.column(query, node=node, start=start, end=end)[0]

    def unbound(self, group_uid: str) -> list[UnboundPod]:
        """The group's pods that wait at the end of the recording."""
        clauses = "AND group_uid = :group AND waited_until = :forever ORDER BY +name"  # not by the index of names
        return [
            _unbound_pod(pod) for pod in self._tables.select(POD_ROWS, "p", clauses, group=group_uid, forever=FOREVER)
        ]

    def has_pods(self, group_uid: str) -> bool:
        return bool(self._tables.select(POD_ROWS, "p", "AND group_uid = :group LIMIT 1", group=group_uid))

    def bound_at_version(self, pod_uid: str) -> int | None:
        return next(
            (pod.waited_until for pod in self._tables.select(POD_ROWS, "p", "AND uid = :uid", uid=pod_uid)), None
        )

    def latest_of(self, uid: str, fact_type: type[SomeFacet]) -> SomeFacet | None:
        return next((event.fact for event in reversed(self.events_of(uid)) if isinstance(event.fact, fact_type)), None)

    def refusals_of(self, uid: str) -> list[volcano.RefusalAnnounced]:
        """What Volcano's Events have said since the PodGroup last became Pending, the latest last."""
        spans = self.spans.of(uid)
        since = max((span.to_time for span in spans if group_in(span).phase != "Pending"), default=0)
        refusals = (fact for fact in self.announcements_of(uid) if isinstance(fact, volcano.RefusalAnnounced))
        of_this_wait = (fact for fact in refusals if fact.at >= since and fact.namespace == spans[-1].namespace)
        return sorted(of_this_wait, key=lambda fact: fact.at)

    @cached_property
    def nodes(self) -> list[Node]:
        return self.cluster_objects.nodes(self.moment)

    def nodes_as_seen_at(self, time: int) -> list[Node]:
        """As restricted as they were then, and as full as if no pod had gone since."""
        occupants = self.cluster_objects.occupants(self.moment, since=time)
        nodes = self.cluster_objects.nodes(Moment.at(time)) or self.nodes
        return [node._replace(occupants=occupants.get(node.name, ())) for node in nodes]


def _unbound_pod(pod: PodRow) -> UnboundPod:
    return UnboundPod(
        json.decode(pod.spec, type=cluster.PodSpecified),
        json.decode(pod.left_pending, type=volcano.PodLeftPending),
        json.decode(pod.constraints, type=cluster.PodConstrained),
    )
