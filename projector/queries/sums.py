"""Reads what all evictions or disruptions add up to, in groups."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import json

from ..sums import BAND_ENDS, KEPT, SUMMANDS, SUMS, Adder, Grouping, Key, Stop, Subject, read_stops
from ..tables import StreamTables


class Sum(NamedTuple):
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    workloads: int
    unknown_cost: int
    lost: dict[str, int]  # amount-seconds, by resource


class SumQueries:
    """`by` names fields of `Stop`. Where those sums are not kept, or not for that `checkpoint`, all stops are read."""

    def __init__(self, tables: StreamTables) -> None:
        self._tables = tables

    def of_evictions(self, by: Sequence[str], checkpoint: int | None = None) -> dict[Key, Sum]:
        return {
            key: Sum(figures["stops"], figures["subjects"], figures.get("unknown_stops", 0), _lost(figures, checkpoint))
            for key, figures in self._groups("evicted", by, checkpoint).items()
        }

    def of_disruptions(self, by: Sequence[str], checkpoint: int | None = None) -> dict[Key, Sum]:
        """The pods of one job that were hit together count once."""
        workloads = {key: figures["subjects"] for key, figures in self._groups("disrupted", by, None).items()}
        return {
            key: Sum(
                figures["subjects"], workloads[key], figures.get("unknown_subjects", 0), _lost(figures, checkpoint)
            )
            for key, figures in self._groups("incident", by, checkpoint).items()
        }

    def _groups(self, subject: Subject, by: Sequence[str], checkpoint: int | None) -> dict[Key, Mapping[str, int]]:
        grouping = tuple(sorted(by))
        if grouping in KEPT and checkpoint in (None, *BAND_ENDS):
            clauses = "AND subject = :subject AND grouping = :grouping"
            rows = self._tables.select(SUMS, "s", clauses, subject=subject, grouping=",".join(grouping))
            groups = {json.decode(row.key, type=Key): json.decode(row.figures) for row in rows}
        else:
            groups = self._added_afresh(subject, grouping, checkpoint)
        places = [grouping.index(name) for name in by]
        return {tuple(key[place] for place in places): figures for key, figures in groups.items()}

    def _added_afresh(
        self, subject: Subject, grouping: Grouping, checkpoint: int | None
    ) -> Mapping[Key, Mapping[str, int]]:
        adder = Adder([grouping])
        for row in self._tables.select(SUMMANDS, "s", "AND subject = :subject", subject=subject):
            adder.add([_capped(stop, checkpoint) for stop in read_stops(row.stops)])
        return adder.groups[grouping]


def _capped(stop: Stop, checkpoint: int | None) -> Stop:
    if checkpoint is None:
        return stop
    losses = tuple((resource, amount, min(seconds, checkpoint)) for resource, amount, seconds in stop.losses)
    return stop._replace(losses=losses)


def _lost(figures: Mapping[str, int], checkpoint: int | None) -> dict[str, int]:
    """The checkpoint interval is the end of a band, or the losses were capped before they were added."""
    last_uncapped = BAND_ENDS.index(checkpoint) if checkpoint in BAND_ENDS else len(BAND_ENDS)
    lost: dict[str, int] = {}
    for name, value in figures.items():
        if " " in name:
            what, band, resource = name.split(" ", 2)
            factors = {"lost": 1} if int(band) <= last_uncapped else {"amount": checkpoint or 0}
            lost[resource] = lost.get(resource, 0) + value * factors.get(what, 0)
    return lost
