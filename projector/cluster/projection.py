"""Keeps one row for each of the cluster's objects, and one for each pod's stay on a node."""

import json

from sqlite_utils import Database

from ...events.event import Event, Stream, fact_type_named, standing
from ...events.facts.base import Deleted, Fact
from ...events.facts.cluster import (
    ClusterObject,
    ContainersEnded,
    Member,
    NamespaceConfigured,
    PodBound,
    PodEnded,
    PodSpecified,
    PodStopAnnounced,
    PodTerminating,
    RemovalAudited,
)
from ...events.facts.configuration import Configured
from ...events.log import EventLog, sharing_a_clock
from ...events.schedulers import SCHEDULERS
from ..moment import FOREVER, Moment
from ..projection import HAS_ENDED, LOOK_BACK_SECONDS
from ..rows import pack_labels
from ..tables import StreamTables
from .rows import MENTIONS, OBJECTS, OCCUPANTS, MentionRow, ObjectRow, OccupantRow


class ClusterProjection:
    def __init__(self, db: Database, stream: Stream) -> None:
        self._log, self._stream = EventLog(db), stream
        self._tables = StreamTables.for_writing(db, stream)
        self.written: dict[str, Moment] = {}  # by the UID of an object or an Event, since when it has changed

    def run(self, position: int) -> None:
        """Takes in the events after a position. Format 1 has pods and nodes in a scheduler's stream."""
        streams = sharing_a_clock(self._stream)
        from_version = min(reach.version for stream in streams if (reach := self._log.reach(stream, position)))
        for stream in streams:
            for uid, first_type in list(self._log.objects_since(stream, from_version)):
                if issubclass(fact_type_named(first_type), ClusterObject | PodStopAnnounced | RemovalAudited):
                    events = standing(self._log.of_object(self._stream.cluster, uid))
                    self._write(events)
                    times = (event.time for event in events if event.resource_version >= from_version)
                    self.written[uid] = Moment.after(from_version, min(times, default=0))

    def rewind(self, uids: list[str], cut: Moment) -> None:
        """Writes these objects again, now that their events after a moment are hidden."""
        for uid in uids:
            self._tables.query("DELETE FROM model_cluster_occupants WHERE stream = :stream AND uid = :uid", uid=uid)
            self._write(standing(self._log.of_object(self._stream.cluster, uid)))
            self.written[uid] = cut

    def rewrite(self, uids: list[str]) -> None:
        """Those that are none of the cluster's objects are passed over."""
        for row in self._tables.select(
            OBJECTS, "o", "AND uid IN (SELECT value FROM json_each(:uids))", uids=json.dumps(uids)
        ):
            self._write(standing(self._log.of_object(self._stream.cluster, row.uid)))

    def needed_from(self, time: int) -> int:
        return time - LOOK_BACK_SECONDS

    def spent(self, before: int, keeps_existing: bool) -> list[str]:
        """For pruning: the objects that were deleted by then, less the pods and Jobs of workloads that lived on.

        A scheduler that needs its pods prunes those itself, together with their workloads. The nodes, Events and audit
        entries that tell why a workload that lived on was disrupted stay too.
        """
        query = f"""
            WITH lived_on AS MATERIALIZED (
                SELECT stream, uid, namespace, name, job_uid FROM model_workloads w JOIN model_streams USING (stream)
                WHERE cluster = :cluster AND NOT ({HAS_ENDED})),
            disrupted AS MATERIALIZED (SELECT pod_name, node FROM model_disruptions JOIN lived_on USING (stream, uid))
            SELECT uid FROM model_cluster_objects WHERE stream = :stream AND to_time < :before
                AND (scheduler ISNULL OR scheduler NOT IN (SELECT value FROM json_each(:pruning_their_own)))
                AND (workload ISNULL OR (namespace, workload) NOT IN (SELECT namespace, name FROM lived_on))
                AND uid NOT IN (SELECT job_uid FROM lived_on WHERE job_uid NOT NULL)
                AND coalesce(owner_uid, '') NOT IN (SELECT job_uid FROM lived_on WHERE job_uid != '')
                AND NOT (kind = 'Node' AND name IN (SELECT node FROM disrupted WHERE node NOT NULL))
            UNION ALL SELECT uid FROM model_cluster_mentions WHERE stream = :stream AND time < :before
                AND NOT EXISTS (SELECT 1 FROM disrupted WHERE name IN (pod_name, node))"""
        pruning_their_own = json.dumps([name for name in SCHEDULERS if _needs_members(name)])
        cluster = self._stream.cluster
        return self._tables.column(
            query, cluster=cluster, before=before, keeps_existing=keeps_existing, pruning_their_own=pruning_their_own
        )

    def _write(self, events: list[Event]) -> None:
        uid, fact = events[0].uid, events[0].fact
        if isinstance(fact, PodStopAnnounced | RemovalAudited):
            resource = fact.resource if isinstance(fact, RemovalAudited) else "events"
            self._tables.insert(MENTIONS, [MentionRow(uid, resource, fact.namespace, fact.name, fact.at)])
        else:
            row = self._row_of(events)
            self._tables.insert(OBJECTS, [row._replace(is_troubled=row.node is not None and _is_troubled(events))])
            self._tables.insert(OCCUPANTS, self._stays(row, events))

    def _row_of(self, events: list[Event]) -> ObjectRow:
        row = _as_first_seen(events[0])
        for event in events:
            match event.fact:
                case Member(identity=identity, memberships=memberships):
                    row = row._replace(owner_uid=identity.owner.uid if identity.owner else row.owner_uid)
                    row = row._replace(labels=pack_labels(identity) or row.labels)
                    # Of several, the one that folds it counts, since pruning has to leave it to that one.
                    if marks := max(memberships, key=lambda marks: _needs_members(marks.scheduler), default=None):
                        row = row._replace(scheduler=marks.scheduler, workload=marks.workload or None)
                case PodBound(node=node):
                    row = row._replace(node=node)
                case Deleted():
                    row = row._replace(to_version=event.resource_version, to_time=self._time_of(event))
                case _:
                    pass
        return row

    def _stays(self, pod: ObjectRow, events: list[Event]) -> list[OccupantRow]:
        """One if the object is a pod that has had a node."""
        if pod.node is None:
            return []
        latest = {type(event.fact): event for event in events}
        requests = [event.fact.requests for event in events if isinstance(event.fact, PodSpecified)]
        marks = [marks for event in events if isinstance(event.fact, Member) for marks in event.fact.memberships]
        owners = (event.fact.identity.owner for event in events if isinstance(event.fact, Member))

        def moment_of(fact_type: type[Fact]) -> tuple[int, int]:
            event = latest.get(fact_type)
            return (event.resource_version, self._time_of(event)) if event else (FOREVER, FOREVER)

        return [
            OccupantRow(
                pod.uid,
                pod.node,
                json.dumps(requests[-1] if requests else {}),
                pod.scheduler,
                any(membership.by_topology for membership in marks),
                any(owner.kind in ("DaemonSet", "Node") for owner in owners if owner),
                latest[PodBound].reconstructed,
                *moment_of(PodBound),
                *moment_of(PodTerminating),
                *min(moment_of(PodEnded), moment_of(Deleted)),
            )
        ]

    def _time_of(self, event: Event) -> int:
        is_vague = event.time_source == "inferred"
        return max(event.time, self._log.clock(self._stream, event.resource_version)) if is_vague else event.time


def _as_first_seen(event: Event) -> ObjectRow:
    fact, version = event.fact, event.resource_version
    if isinstance(fact, Member):
        identity = fact.identity
        return ObjectRow(event.uid, fact.kind, identity.namespace, identity.name, version, identity.created)
    assert isinstance(fact, ClusterObject) and isinstance(fact, Configured)
    created = fact.created if isinstance(fact, NamespaceConfigured) else event.time
    return ObjectRow(event.uid, fact.kind, "", fact.name, version, created)


def _is_troubled(events: list[Event]) -> bool:
    for event in events:
        match event.fact:
            case ContainersEnded(exits=exits) if any(exit.exit_code for exit in exits):
                return True
            case PodEnded(succeeded=succeeded):
                return not succeeded
            case PodTerminating() | Deleted():
                return True
            case _:
                pass
    return False


def _needs_members(scheduler: str) -> bool:
    return scheduler in SCHEDULERS and any(issubclass(needed, Member) for needed in SCHEDULERS[scheduler].needs)
