"""Finds where a workload's pods stand at the end of the recording."""

import json

from ...events.facts.cluster import NodeConfigured, NodeHealthChanged, PodEnded, PodTerminating
from ...rules.disruptions.records import Ending
from ..cluster.history import ClusterHistory, RecordedObject
from ..cluster.rows import OCCUPANTS, ObjectRow, OccupantRow
from ..disruptions.members import Members, workload_for
from ..disruptions.records import Records
from ..moment import FOREVER, LATEST
from ..rows import WorkloadRow


class PodQueries:
    def __init__(self, members: Members, records: Records, cluster: ClusterHistory) -> None:
        self._members, self._records, self._cluster = members, records, cluster

    def of(self, workload: WorkloadRow) -> list[ObjectRow]:
        """All that were recorded, the oldest first."""
        pods = self._members.pods_of([workload])
        return [pod for pod in pods if workload_for([workload], pod.from_time, pod.to_time)]

    def without_node(self, workload: WorkloadRow) -> list[RecordedObject]:
        unbound = (pod for pod in self.of(workload) if pod.node is None and pod.to_version == FOREVER)
        pods = map(self._cluster.as_last_seen, unbound)
        return [pod for pod in pods if not (pod.state.get(PodTerminating) or pod.state.get(PodEnded))]

    def on_nodes(self, workload: WorkloadRow) -> list[OccupantRow]:
        """Less those that have ended or are being stopped."""
        uids = json.dumps([pod.uid for pod in self.of(workload) if pod.node and pod.to_version == FOREVER])
        clauses = "AND uid IN (SELECT value FROM json_each(:uids)) AND min(leaving_version, to_version) = :forever"
        return self._members.of_cluster.select(OCCUPANTS, "o", clauses, uids=uids, forever=FOREVER)

    def unready_nodes(self, workload: WorkloadRow) -> list[str]:
        """Those on which it has a pod that still seems to run."""
        names = sorted({pod.node for pod in self.on_nodes(workload)})
        nodes = (
            node for name in names for node in self._cluster.objects(NodeConfigured, LATEST, namespace="", name=name)
        )
        health = {node.row.name: node.state.get(NodeHealthChanged) or NodeHealthChanged() for node in nodes}
        return [name for name in health if health[name].ready != "True"]

    def ending_of_job(self, workload: WorkloadRow) -> Ending | None:
        """What its batch/v1 Job says, if that was recorded."""
        job = self._records.job(workload.job_uid, workload.namespace)
        return job.ending if job else None
