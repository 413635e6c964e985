"""Finds disruptions with their workloads, in order of time."""

from typing import NamedTuple

from ...events.event import Stream
from ..disruptions.rows import DISRUPTIONS, DisruptionRow
from ..rows import WorkloadRow
from ..schema import WORKLOADS
from ..tables import StreamTables


class Disrupted(NamedTuple):
    stream: Stream
    disruption: DisruptionRow
    workload: WorkloadRow


class DisruptionQueries:
    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables

    def of(self, workload_uid: str) -> list[Disrupted]:
        return self._where("d.uid = :uid", uid=workload_uid)

    def of_incident(self, incident: str) -> list[Disrupted]:
        return self._where("d.incident = :incident", incident=incident)

    def during(self, start: int, end: int) -> list[Disrupted]:
        """From `start` until before `end`."""
        return self._where("d.time >= :start AND d.time < :end", start=start, end=end)

    def _where(self, condition: str, **values: object) -> list[Disrupted]:
        query = f"""
            SELECT {DISRUPTIONS.columns("d")}, {WORKLOADS.columns("w")}
            FROM model_disruptions d CROSS JOIN model_workloads w USING (stream, uid)
            WHERE d.stream = :stream AND {condition}"""
        split = len(DisruptionRow._fields)
        disrupted = (
            Disrupted(self._tables.stream, DisruptionRow._make(columns[:split]), WorkloadRow._make(columns[split:]))
            for columns in self._tables.query(query, **values)
        )
        return sorted(disrupted, key=in_order_of_time)


def in_order_of_time(item: Disrupted) -> tuple[int, int, str]:
    return item.disruption.time, item.disruption.number, item.workload.uid
