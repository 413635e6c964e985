"""Finds the spans that were in force at a moment or during a period, without reading those of other times.

Spans are indexed by their `level` of length and then by their start. One of level n that is in force at a point began
less than 8**n before it, so a query is one short range of the index for each level.
"""

import json
from collections.abc import Iterable, Iterator
from heapq import merge
from operator import attrgetter
from typing import Any, Literal

from ..moment import FOREVER, Axis, Moment
from ..rows import SpanRow, level
from ..schema import SPANS
from ..tables import StreamTables

Standing = Literal["any", "waiting", "holding", "reserving"]
_CONDITIONS: dict[Standing, str] = {
    "any": "1",
    "waiting": "phase = 'waiting'",
    "holding": "held IS NOT NULL",  # It counts against quota.
    "reserving": "queue IS NOT NULL",  # It has a reservation, whether or not that counts.
}
# How far back each level reaches. The last two are those of spans that have not ended.
_LEVEL_REACHES = [8**exponent for exponent in range(level(FOREVER) - 1)] + [FOREVER, FOREVER]
_REACHES = json.dumps(_LEVEL_REACHES)
# Under `why --at` the table is a view, which takes no hint of an index. With this, the levels still come first.
_OF_STREAM = "likelihood(stream = :stream, 1.0)"
_COLUMNS = SPANS.columns("s")
_ON_ROUTES = """(namespace || '/' || local_queue IN (SELECT value FROM json_each(:routes))
    OR '*/' || local_queue IN (SELECT value FROM json_each(:routes)))"""


class SpanQueries:
    """They come in no order, unless said otherwise. Both ends of a period are included."""

    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables

    def of(self, uid: str) -> list[SpanRow]:
        return self._tables.select(SPANS, "s", "AND uid = :uid ORDER BY number", uid=uid)

    def first_after(self, uid: str, version: int) -> SpanRow | None:
        """The one in force after a resourceVersion, or else the next to begin."""
        clauses = "AND uid = :uid AND to_version > :version ORDER BY number LIMIT 1"
        return next(iter(self._tables.select(SPANS, "s", clauses, uid=uid, version=version)), None)

    def at(self, moment: Moment, standing: Standing = "any") -> list[SpanRow]:
        return self.during(moment.axis, moment.point, moment.point, standing)

    def during(self, axis: Axis, start: int, end: int, standing: Standing = "any") -> list[SpanRow]:
        return self._in_force(axis, start, end, _CONDITIONS[standing])

    def passing(self, start: int, end: int, standing: Standing = "any") -> Iterator[SpanRow]:
        """Those of a period of any length, one at a time, and in the order of the times at which they began."""
        query = f"""
            SELECT {_COLUMNS} FROM model_spans s INDEXED BY model_spans_by_time
            WHERE stream = :stream AND time_level = :level AND from_time BETWEEN :start - :reach AND :end
                AND to_time > :start AND {_CONDITIONS[standing]} ORDER BY from_time"""
        levels = (
            map(SpanRow._make, self._tables.cursor(query, level=number, reach=reach, start=start, end=end))
            for number, reach in enumerate(_LEVEL_REACHES)
        )
        return merge(*levels, key=attrgetter("from_time"))

    def holding_in(self, queues: Iterable[str], axis: Axis, start: int, end: int) -> list[SpanRow]:
        condition = "held IS NOT NULL AND queue IN (SELECT value FROM json_each(:queues))"
        return self._in_force(axis, start, end, condition, queues=json.dumps(list(queues)))

    def reserving_in(self, queue: str, start: int, end: int) -> list[SpanRow]:
        """Those with a reservation in this queue, which began in a period."""
        return self._in_force("time", start - 1, end, "queue = :queue", earliest=start, queue=queue)

    def begun_since(self, earlier_version: int | None, version: int, standing: Standing = "any") -> list[SpanRow]:
        """Those in force after a resourceVersion, and had not begun by an earlier one."""
        earliest = 0 if earlier_version is None else earlier_version + 1
        return self._in_force("version", version, version, _CONDITIONS[standing], earliest)

    def latest_reservations(self, queues: Iterable[str], after: int, before: int, most: int) -> list[SpanRow]:
        """The first span of each that began between two resourceVersions, the latest first."""
        begins = "{0}.held NOT NULL AND {0}.from_time = {0}.reserved_at"
        query = f"""
            SELECT {_COLUMNS} FROM json_each(:reaches) reach CROSS JOIN model_spans s INDEXED BY model_spans_by_version
            WHERE {_OF_STREAM} AND version_level = reach.key AND from_version > :after AND from_version < :before
                AND {begins.format("s")} AND queue IN (SELECT value FROM json_each(:queues)) AND NOT EXISTS (
                    SELECT 1 FROM model_spans earlier WHERE stream = :stream AND uid = s.uid
                        AND number = s.number - 1 AND run = s.run AND {begins.format("earlier")})
            ORDER BY from_version DESC LIMIT :most"""
        values = {"queues": json.dumps(list(queues)), "after": after, "before": before, "most": most}
        return list(map(SpanRow._make, self._tables.query(query, reaches=_REACHES, **values)))

    def latest_arrivals(self, routes: Iterable[str], since: int, moment: Moment, most: int) -> list[int]:
        """The times at which workloads came on these routes, the latest first. See `History.routes_to`."""
        query = f"""
            SELECT from_time FROM json_each(:reaches) reach CROSS JOIN model_spans s INDEXED BY model_spans_by_time
            WHERE {_OF_STREAM} AND time_level = reach.key AND from_time BETWEEN :since AND :until
                AND number = 0 AND from_{moment.axis} <= :point AND {_ON_ROUTES}
            ORDER BY from_time DESC LIMIT :most"""
        values = {"since": since, "until": moment.time or FOREVER, "point": moment.point, "most": most}
        return self._tables.column(query, reaches=_REACHES, routes=json.dumps(list(routes)), **values)

    def lives(self, routes: Iterable[str], since: int, moment: Moment) -> list[SpanRow]:
        """All spans of the workloads that were on these routes since then, in order, as known at the moment."""
        query = f"""
            SELECT {_COLUMNS} FROM model_spans s WHERE stream = :stream AND from_{moment.axis} <= :point AND uid IN (
                SELECT uid FROM json_each(:reaches) reach CROSS JOIN model_spans INDEXED BY model_spans_by_time
                WHERE {_OF_STREAM} AND time_level = reach.key AND to_time >= :since
                    AND from_time BETWEEN :since - reach.value AND :until AND {_ON_ROUTES})
            ORDER BY uid, number"""
        values = {"since": since, "until": moment.time or FOREVER, "point": moment.point}
        rows = self._tables.query(query, reaches=_REACHES, routes=json.dumps(list(routes)), **values)
        return [_as_known(SpanRow._make(row), moment) for row in rows]

    def any_uid(self) -> str | None:
        """That of some workload whose own history was recorded."""
        (uid,) = self._tables.column("SELECT max(uid) FROM model_spans WHERE stream = :stream")
        return uid

    def _in_force(
        self, axis: Axis, start: int, end: int, condition: str, earliest: int = 0, **values: Any
    ) -> list[SpanRow]:
        query = f"""
            SELECT {_COLUMNS} FROM json_each(:reaches) reach CROSS JOIN model_spans s INDEXED BY model_spans_by_{axis}
            WHERE {_OF_STREAM} AND {axis}_level = reach.key
                AND from_{axis} BETWEEN max(:start - reach.value, :earliest) AND :end AND to_{axis} > :start
                AND {condition}"""
        rows = self._tables.query(query, reaches=_REACHES, start=start, end=end, earliest=earliest, **values)
        return list(map(SpanRow._make, rows))


def _as_known(span: SpanRow, moment: Moment) -> SpanRow:
    end = span.to_time if moment.version is None else span.to_version
    return span._replace(to_version=FOREVER, to_time=FOREVER) if moment.point < end < FOREVER else span
