"""Reads the cluster's own objects as they were at a moment. Any scheduler may."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlite_utils import Database

from ...events.event import Event, Stream, standing
from ...events.facts import cluster as facts
from ...events.facts.base import FACT_TYPES, Deleted, Fact
from ...events.facts.values import Amounts, Identity
from ...events.log import EventLog
from ...events.states import FacetState
from ...rules.nodes import Node, Occupants
from ..moment import FOREVER, LATEST, Moment
from ..tables import StreamTables
from ..tenancy import Tenancy
from .rows import MENTIONS, OBJECTS, ObjectRow

# A list shows objects that existed before their resourceVersion, so their creation time counts too.
_EXISTED = {
    "version": "(from_version <= :version OR from_time <= :time) AND to_version > :version",
    "time": "from_time <= :time AND to_time > :time",
}
_MOST_CACHED = 8192  # objects: enough for all the nodes of a large cluster
_OCCUPIED = {
    "version": "(from_version <= :version OR listed AND from_time <= :time) AND to_version > :version",
    "time": "from_time <= :time AND to_time > :time",
}
_FROM_BIRTH = facts.ClusterObject, facts.PodSpecified, facts.PodConstrained


class RecordedObject(NamedTuple):
    row: ObjectRow
    state: FacetState  # `state.get(PodBound)` gives that facet.


class PodOnNode(NamedTuple):
    uid: str
    node: str
    requests: Amounts


class ClusterHistory:
    def __init__(self, db: Database, cluster: str) -> None:
        self._log, self._stream = EventLog(db), Stream(cluster, facts.CLUSTER_STREAM)
        self._tables = StreamTables(db, self._stream)
        self._events_of = lru_cache(maxsize=_MOST_CACHED)(self._read_events)  # A question may ask for several moments.

    def unrecorded_kinds(self) -> list[str]:
        """Those of which the log has no object."""
        kinds = [fact_type.kind for fact_type in FACT_TYPES.values() if issubclass(fact_type, facts.ClusterObject)]
        query = "SELECT 1 FROM model_cluster_objects WHERE stream = :stream AND kind = :kind LIMIT 1"
        return sorted(kind for kind in kinds if not self._tables.query(query, kind=kind))

    def objects(
        self,
        first_fact: type[facts.ClusterObject],
        moment: Moment,
        *,
        namespace: str | None = None,
        name: str | None = None,
        owner_uid: str | None = None,
        node: str | None = None,
    ) -> list[RecordedObject]:
        """Those of one kind that existed then, the oldest first. Each other argument narrows them, unless None."""
        wanted = {"kind": first_fact.kind, "namespace": namespace, "name": name, "owner_uid": owner_uid, "node": node}
        narrowed = " AND ".join(f"{column} = :{column}" for column, value in wanted.items() if value is not None)
        clauses = f"AND {narrowed} AND {_EXISTED[moment.axis]} ORDER BY from_time, from_version"
        rows = self._tables.select(OBJECTS, "o", clauses, version=moment.version, time=moment.time, **wanted)
        return [RecordedObject(row, self._state(row.uid, moment)) for row in rows]

    def nodes(self, moment: Moment, with_pods: bool = True) -> list[Node]:
        """Those that existed then, with the pods of every scheduler."""
        occupants = self.occupants(moment) if with_pods else {}
        recorded = {node.row.name: node.state for node in self.objects(facts.NodeConfigured, moment)}
        return [_node(state, occupants.get(name, ())) for name, state in recorded.items()]

    def nodes_known_from(self, time: int) -> int:
        """The resourceVersion by which all the nodes that are older than a time had been seen."""
        query = """
            SELECT coalesce(max(from_version), 0) FROM model_cluster_objects
            WHERE stream = :stream AND kind = :kind AND from_time < :time AND to_time > :time"""
        (version,) = self._tables.column(query, kind=facts.NodeConfigured.kind, time=time)
        return version

    def room_changes(self, start: int, end: int) -> set[int]:
        """When in a period a node or a Topology changed, or a pod that no topology placed came or left."""
        query = """
            SELECT from_time, to_time FROM model_cluster_occupants
            WHERE stream = :stream AND to_time >= :start AND from_time <= :end AND NOT by_topology"""
        times = {time for stay in self._tables.query(query, start=start, end=end) for time in stay}
        query = """
            SELECT uid, to_time FROM model_cluster_objects
            WHERE stream = :stream AND kind IN ('Node', 'Topology') AND to_time >= :start"""
        for uid, deleted in self._tables.query(query, start=start):
            times.update([deleted, *(event.time for event in self._events_of(uid))])
        return {time for time in times if start <= time <= end}

    def unplaced_pods(self, moment: Moment, nodes: Sequence[str]) -> list[ObjectRow]:
        """The pods on these nodes then that no topology placed, less the daemons."""
        clauses = f"""
            AND uid IN (
                SELECT uid FROM model_cluster_occupants WHERE stream = :stream AND {_OCCUPIED[moment.axis]}
                    AND node IN (SELECT value FROM json_each(:nodes)) AND NOT by_topology AND NOT is_daemon)
            ORDER BY node, namespace, name"""
        return self._tables.select(
            OBJECTS, "o", clauses, version=moment.version, time=moment.time, nodes=json.dumps(nodes)
        )

    def occupants(
        self, moment: Moment, node: str | None = None, since: int | None = None
    ) -> dict[str, tuple[Occupants, ...]]:
        """By node, the pods that took up room then: on all nodes, or on one. `since` adds those gone after it."""
        occupied = _OCCUPIED[moment.axis] if since is None else f"from_{moment.axis} <= :point AND to_time > :since"
        query = f"""
            SELECT node, requests, count(*), scheduler, by_topology, leaving_{moment.axis} <= :point AS is_leaving,
                is_daemon
            FROM model_cluster_occupants
            WHERE stream = :stream AND {occupied} {"AND node = :node" if node else ""}
            GROUP BY node, requests, scheduler, by_topology, is_leaving, is_daemon"""
        rows = self._tables.query(query, **moment._asdict(), point=moment.point, node=node, since=since)
        by_node: dict[str, list[Occupants]] = defaultdict(list)
        for name, requests, count, scheduler, *flags in rows:
            by_node[name].append(Occupants(_amounts(requests), count, scheduler, *map(bool, flags)))
        return {name: tuple(pods) for name, pods in by_node.items()}

    def pods_outside(self, scheduler: str, moment: Moment) -> list[PodOnNode]:
        """The pods that took up room then, and that this scheduler does not manage."""
        query = f"""
            SELECT uid, node, requests FROM model_cluster_occupants
            WHERE stream = :stream AND {_OCCUPIED[moment.axis]} AND scheduler IS NOT :scheduler"""
        rows = self._tables.query(query, version=moment.version, time=moment.time, scheduler=scheduler)
        return [PodOnNode(uid, node, _amounts(requests)) for uid, node, requests in rows]

    def members_named(self, kind: str, tenancy: Tenancy | None, name: str) -> list[RecordedObject]:
        """The pods or Jobs that have had this name or UID, the oldest first, each as it was last seen."""
        within = "AND namespace = :namespace" if tenancy else ""
        values = {"kind": kind, "name": name, "namespace": tenancy and tenancy.namespace}
        rows = self._tables.select(OBJECTS, "o", f"AND kind = :kind {within} AND name = :name", **values)
        rows = rows or self._tables.select(OBJECTS, "o", f"AND uid = :name AND +kind = :kind {within}", **values)
        own = (row for row in rows if tenancy is None or tenancy.spans(row.from_time, row.to_version))
        oldest_first = sorted(own, key=lambda row: (row.from_time, row.from_version))
        return list(map(self.as_last_seen, oldest_first))

    def as_last_seen(self, row: ObjectRow) -> RecordedObject:
        return RecordedObject(row, self._state(row.uid, LATEST))

    def spec_of(self, pod_uid: str) -> facts.PodSpecified | None:
        return self._state(pod_uid, LATEST).get(facts.PodSpecified)

    def stops_announced(self, namespace: str, pod_name: str) -> list[facts.PodStopAnnounced]:
        mentions = self._mentions("events", namespace, pod_name)
        return [fact for fact in mentions if isinstance(fact, facts.PodStopAnnounced)]

    def removals(self, resource: str, namespace: str, name: str) -> list[facts.RemovalAudited]:
        return [fact for fact in self._mentions(resource, namespace, name) if isinstance(fact, facts.RemovalAudited)]

    def identity_of(self, uid: str) -> Identity | None:
        """That of a pod or a Job, with the last owner that it had. None if it was not recorded."""
        events = standing(self._log.of_object(self._stream.cluster, uid))
        identities = [event.fact.identity for event in events if isinstance(event.fact, facts.Member)]
        owned = [identity for identity in identities if identity.owner]
        return next(reversed(owned or identities), None)

    def namespace_labels(self, name: str, moment: Moment) -> Mapping[str, str] | None:
        """None if no namespace of that name was recorded by then. A later sighting may show other labels."""
        existing = self.objects(facts.NamespaceConfigured, moment, namespace="", name=name)
        if not existing or existing[-1].row.from_version > (FOREVER if moment.version is None else moment.version):
            return None
        return _labels(existing[-1].state)

    def namespaces(self) -> list[ObjectRow]:
        """All that were ever recorded, the oldest first."""
        clauses = "AND kind = :kind ORDER BY from_time, from_version"
        return self._tables.select(OBJECTS, "o", clauses, kind=facts.NamespaceConfigured.kind)

    def namespaces_named(self, name: str) -> list[ObjectRow]:
        """All that have had the name, the oldest first."""
        clauses = "AND kind = :kind AND namespace = '' AND name = :name ORDER BY from_time, from_version"
        return self._tables.select(OBJECTS, "o", clauses, kind=facts.NamespaceConfigured.kind, name=name)

    def tenancy(self, name: str, live: Tenancy | None = None) -> Tenancy:
        """The namespace that has this name, or had it last. `live` is what the API server says of it now."""
        namespaces = self.namespaces_named(name)
        if live:
            same = next((row for row in namespaces if row.uid == live.uid), None)
            return live._replace(version=min(live.version, same.from_version)) if same else live
        if not namespaces:
            return Tenancy(name)
        latest = namespaces[-1]
        # One that was first seen as it was deleted had existed for some time before that write.
        version = 0 if latest.from_version == latest.to_version else latest.from_version
        return Tenancy(name, latest.uid, latest.from_time, version, _labels(self._state(latest.uid, LATEST)))

    def _read_events(self, uid: str) -> list[Event]:
        return standing(self._log.of_object(self._stream.cluster, uid))

    def _mentions(self, resource: str, namespace: str, name: str) -> list[Fact]:
        clauses = "AND resource = :resource AND namespace = :namespace AND name = :name ORDER BY time, uid"
        rows = self._tables.select(MENTIONS, "m", clauses, resource=resource, namespace=namespace, name=name)
        return [event.fact for row in rows for event in self._log.of_object(self._stream.cluster, row.uid)]

    def _state(self, uid: str, moment: Moment) -> FacetState:
        events = self._events_of(uid)
        state = FacetState({})
        for event in events:
            # What it is and what it asks for are taken from its first sighting, however late that was.
            is_first_write = event.resource_version == events[0].resource_version
            is_from_birth = is_first_write and isinstance(event.fact, _FROM_BIRTH)
            if is_from_birth or (not isinstance(event.fact, Deleted) and self._had_happened(event, moment)):
                state = state.apply(event.fact)
        return state

    def _had_happened(self, event: Event, moment: Moment) -> bool:
        if moment.version is not None and (event.resource_version <= moment.version or not event.reconstructed):
            return event.resource_version <= moment.version
        if event.time > moment.time:
            return False
        # An inferred time is only a lower bound, and the events around it may show that it was later.
        return event.time_source != "inferred" or self._log.clock(self._stream, event.resource_version) <= moment.time


def _node(state: FacetState, occupants: tuple[Occupants, ...]) -> Node:
    node = state.first
    assert isinstance(node, facts.NodeConfigured)
    restricted = state.get(facts.NodeRestricted) or facts.NodeRestricted()
    is_ready = (state.get(facts.NodeHealthChanged) or facts.NodeHealthChanged()).ready == "True"
    return Node(node.name, node.allocatable, node.labels, restricted.taints, restricted.cordoned, is_ready, occupants)


@lru_cache(maxsize=1024)
def _amounts(requests: str) -> Amounts:
    return json.loads(requests)


def _labels(state: FacetState) -> Mapping[str, str] | None:
    namespace = state.get(facts.NamespaceConfigured)
    return namespace.labels if namespace else None
