"""Finds evictions, alone or with their verdicts and victims. They come in source order."""

from typing import NamedTuple

from ...events.event import Stream
from ..rows import EvictionRow, VerdictRow, WorkloadRow
from ..schema import EVICTIONS, VERDICTS, WORKLOADS
from ..tables import StreamTables


class Judged(NamedTuple):
    stream: Stream
    eviction: EvictionRow
    verdict: VerdictRow
    victim: WorkloadRow


class EvictionQueries:
    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables

    def of(self, victim_uid: str) -> list[EvictionRow]:
        return self._where("uid = :uid", uid=victim_uid)

    def made_for(self, preemptor_uid: str | None) -> list[EvictionRow]:
        return self._where("preemptor_uid = :uid", uid=preemptor_uid)

    def made_for_between(self, preemptor_uid: str, first: int, last: int) -> list[EvictionRow]:
        """Both times are included. They narrow more than the preemptor does, which may be in a long loop."""
        condition = "+preemptor_uid = :uid AND time BETWEEN :first AND :last"
        return self._where(condition, uid=preemptor_uid, first=first, last=last)

    def judged_of(self, victim_uid: str) -> list[Judged]:
        return self._judged("e.uid = :uid", uid=victim_uid)

    def judged_during(
        self,
        start: int,
        end: int,
        *,
        namespace: str | None = None,
        queue: str | None = None,
        preempting_queue: str | None = None,
        verdict: str | None = None,
        id: str | None = None,
    ) -> list[Judged]:
        """From `start` until before `end`. Each other argument narrows them, unless it is None."""
        conditions = {
            "w.namespace = :namespace": namespace,
            "e.queue = :queue": queue,
            "v.preemptor_queue = :preempting": preempting_queue,
            "v.verdict = :verdict": verdict,
            "e.id = :id": id,
        }
        given = (condition for condition, value in conditions.items() if value is not None)
        return self._judged(
            " AND ".join(["e.time >= :start AND e.time < :end", *given]),
            start=start,
            end=end,
            namespace=namespace,
            queue=queue,
            preempting=preempting_queue,
            verdict=verdict,
            id=id,
        )

    def _where(self, condition: str, **values: object) -> list[EvictionRow]:
        return sorted(self._tables.select(EVICTIONS, "e", f"AND ({condition})", **values), key=source_order)

    def _judged(self, condition: str, **values: object) -> list[Judged]:
        query = f"""
            SELECT {EVICTIONS.columns("e")}, {VERDICTS.columns("v")}, {WORKLOADS.columns("w")} FROM model_evictions e
            CROSS JOIN model_verdicts v USING (stream, id) CROSS JOIN model_workloads w USING (stream, uid)
            WHERE e.stream = :stream AND ({condition})"""
        verdict_start = len(EvictionRow._fields)
        victim_start = verdict_start + len(VerdictRow._fields)
        judged = (
            Judged(
                self._tables.stream,
                EvictionRow._make(columns[:verdict_start]),
                VerdictRow._make(columns[verdict_start:victim_start]),
                WorkloadRow._make(columns[victim_start:]),
            )
            for columns in self._tables.cursor(query, **values)
        )
        return sorted(judged, key=lambda item: source_order(item.eviction))


def source_order(eviction: EvictionRow) -> tuple[int, int, str]:
    return eviction.version, eviction.time, eviction.id
