"""Reads the events of pods, Jobs and nodes back as what the rules on disruptions take."""

from functools import cache

from ...events.event import Event, standing
from ...events.facts import cluster as facts
from ...events.facts.base import Deleted
from ...events.log import EventLog
from ...rules.disruptions.records import (
    End,
    Ending,
    EndingKind,
    Exit,
    Instant,
    JobRecord,
    NodeRecord,
    NodeState,
    PodRecord,
    Target,
)
from ..cluster.rows import OBJECTS, ObjectRow
from ..moment import FOREVER
from ..tables import StreamTables

# The first of each pair is set before the Job's pods are gone, and the second afterwards.
_ENDINGS: dict[str, EndingKind] = {
    "FailureTarget": "failed",
    "Failed": "failed",
    "SuccessCriteriaMet": "succeeded",
    "Complete": "succeeded",
}


class Records:
    """It remembers the nodes and Jobs that it has read, so it lasts no longer than one transaction."""

    def __init__(self, log: EventLog, of_cluster: StreamTables) -> None:
        self._log, self._tables = log, of_cluster
        self.job, self._node, self._nodes_named = cache(self._read_job), cache(self._read_node), cache(self._find_nodes)

    def pod(self, row: ObjectRow, workload_uid: str, ending: Ending | None) -> PodRecord:
        events = self._events(row.uid)
        created = Instant(row.from_time, None if events[0].reconstructed else row.from_version)
        pod = PodRecord(row.name, row.uid, created, workload_uid, ending, node_name=row.node)
        for event in events:
            _follow_pod(pod, event)
        if row.to_version != FOREVER:
            pod.deleted = _instant(events[-1], row.to_time)
        if pod.end and pod.started is None:  # It was never seen running, but cannot have begun before it had a node.
            pod.started = next((event.fact.at for event in events if isinstance(event.fact, facts.PodBound)), None)
        pod.job = self.job(row.owner_uid, row.namespace)
        pod.node = self._node(node) if (node := self.node_of(row)) else None
        return pod

    def node_of(self, pod: ObjectRow) -> ObjectRow | None:
        """A node that is made again has the same name, and is not the one that the pod ran on."""
        nodes = self._nodes_named(pod.node) if pod.node else []
        return next((node for node in nodes if node.to_version > pod.from_version), None)

    def announcement(self, uid: str) -> facts.PodStopAnnounced:
        fact = self._events(uid)[0].fact
        assert isinstance(fact, facts.PodStopAnnounced)
        return fact

    def _find_nodes(self, name: str) -> list[ObjectRow]:
        clauses = "AND kind = :kind AND namespace = '' AND name = :name ORDER BY to_version"
        return self._tables.select(OBJECTS, "o", clauses, kind=facts.NodeConfigured.kind, name=name)

    def _read_node(self, row: ObjectRow) -> NodeRecord:
        events = self._events(row.uid)
        states = [NodeState(Instant(0, 0), True, facts.NodeRestricted())]
        for event in events:
            if isinstance(event.fact, facts.NodeHealthChanged):
                states.append(states[-1]._replace(since=_instant(event), is_ready=event.fact.ready == "True"))
            elif isinstance(event.fact, facts.NodeRestricted):
                states.append(states[-1]._replace(since=_instant(event), restricted=event.fact))
        if row.to_version == FOREVER:
            return NodeRecord(states)
        return NodeRecord(states, _instant(events[-1], row.to_time), events[-1].time_source != "inferred")

    def _read_job(self, uid: str | None, namespace: str) -> JobRecord | None:
        clauses = "AND uid = :uid AND +kind = :kind AND +namespace = :namespace"
        rows = self._tables.select(OBJECTS, "o", clauses, uid=uid, kind=facts.JobJoined.kind, namespace=namespace)
        if not rows:
            return None
        spec, suspensions, ending, is_part = facts.JobSpecified(), list[Instant](), None, False
        for event in self._events(rows[0].uid):
            match event.fact:
                case facts.JobJoined(identity=identity):
                    is_part = identity.owner is not None and identity.owner.kind != "CronJob"
                case facts.JobSpecified() as fact:
                    is_from_birth = event.resource_version == rows[0].from_version and not event.reconstructed
                    suspensions += [_instant(event)] if fact.suspended and not (spec.suspended or is_from_birth) else []
                    spec = fact
                case facts.JobConditionsChanged(conditions=conditions):
                    final = [condition for condition in conditions if condition.type in _ENDINGS]
                    if final and not ending:
                        ending = Ending(_ENDINGS[final[0].type], _instant(event, final[0].since), final[0].reason)
                case Deleted():
                    ending = ending or Ending("deleted", _instant(event, rows[0].to_time))
                case _:
                    pass
        return JobRecord(spec, suspensions, ending, is_part)

    def _events(self, uid: str) -> list[Event]:
        return standing(self._log.of_object(self._tables.stream.cluster, uid))


def _follow_pod(pod: PodRecord, event: Event) -> None:
    match event.fact:
        case facts.PodJoined(identity=identity) if identity.owner:
            pod.owner_kind = identity.owner.kind
        case facts.PodSpecified() as fact:
            pod.spec = fact
        case facts.PodStarted(at=at):
            pod.started = at
        case facts.PodTargeted(reason=reason):
            pod.target = Target(_instant(event), reason) if reason else None
        case facts.PodTerminating():
            pod.terminating = _instant(event)
        case facts.ContainersEnded(exits=exits):
            known = {exit.status for exit in pod.exits}
            pod.exits += [Exit(_instant(event, status.at), status) for status in exits if status not in known]
        case facts.PodEnded() as fact:
            # A list does not say when the phase changed, but its containers say when they ended.
            last_exit = max((exit.when.time for exit in pod.exits), default=None)
            pod.end = End(_instant(event, last_exit if event.reconstructed else None), fact)
        case _:
            pass


def _instant(event: Event, time: int | None = None) -> Instant:
    return Instant(time or event.time, None if event.reconstructed else event.resource_version)
