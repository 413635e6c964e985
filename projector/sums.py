"""Running sums of all evictions and disruptions, so that counting them does not read the whole history.

Distinct workloads cannot be added up over groups, so each of the usual groupings has sums of its own. Triggers note
each subject whose rows change, whoever changes them. What it last added is then taken back, and what it adds now is
put in. All numbers are exact integers, so the order of the changes leaves no trace.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec import json

from ..events.schedulers import reason_families
from .rows import unpack
from .tables import StreamTables, Table

# What is counted once in each group: a workload with its evictions or its disruptions, or an incident with its pods.
Subject = Literal["evicted", "disrupted", "incident"]
Grouping = tuple[str, ...]  # fields of `Stop`, sorted
Key = tuple[str | None, ...]
Losses = tuple[tuple[str, int, int], ...]  # a resource, an amount and the seconds
Figures = defaultdict[str, int]  # by the name of a count, or by `amount`, `lost` or `parts`, a band and a resource

# These can have a group for each pair of queues, and nobody asks what those lost.
_ONLY_COUNTED: tuple[Grouping, ...] = ("kind", "preempting_queue", "queue", "reason"), ("verdict",)
_SINGLE = "reason", "family", "queue", "preempting_queue", "cohort", "namespace", "day"
KEPT: tuple[Grouping, ...] = (), *((name,) for name in _SINGLE), ("queue", "reason"), *_ONLY_COUNTED
# Losses are summed in bands of length. A checkpoint interval at the end of a band caps all those above, and no other.
BAND_ENDS = [60 * minutes for minutes in (1, 2, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 720, 1440)]
_SUBJECTS_AT_ONCE = 2000


class Stop(NamedTuple):
    """What the sums take of an eviction or a disruption."""

    reason: str
    family: str
    queue: str | None
    namespace: str
    day: str
    losses: Losses
    is_cost_unknown: bool
    kind: str = "disruption"  # or the eviction's own reason, such as `Preempted`
    preempting_queue: str | None = None
    cohort: str | None = None
    verdict: str | None = None


class SumRow(NamedTuple):
    subject: Subject
    grouping: str  # joined by commas
    key: str  # as JSON
    figures: str  # as JSON, without the zeros


class SummandRow(NamedTuple):
    subject: Subject
    id: str
    stops: str  # as JSON, and as they are in the sums


class UnsummedRow(NamedTuple):
    """There are none outside a transaction."""

    subject: Subject
    id: str


SUMS = Table("model_sums", SumRow, key=("subject", "grouping", "key"))
SUMMANDS = Table("model_summands", SummandRow, key=("subject", "id"))
UNSUMMED = Table("model_unsummed", UnsummedRow, key=("subject", "id"))
read_stops = json.Decoder(list[Stop]).decode

# The subjects that a row bears on, where `{row}` is a trigger's `old` or `new`.
_SUBJECTS_OF_ROWS = {
    "model_evictions": "VALUES ({row}.stream, 'evicted', {row}.uid)",
    "model_verdicts": """
        SELECT stream, 'evicted', uid FROM model_evictions WHERE stream = {row}.stream AND id = {row}.id""",
    "model_disruptions": "VALUES ({row}.stream, 'disrupted', {row}.uid), ({row}.stream, 'incident', {row}.incident)",
}
_EVICTIONS = """
    SELECT e.uid, reason, preemption_reason, e.queue, namespace, date(time, 'unixepoch'), held, lost_seconds,
        preemptor_queue, cohort, verdict
    FROM model_evictions e CROSS JOIN model_verdicts USING (stream, id) CROSS JOIN model_workloads USING (stream, uid)
    WHERE e.stream = :stream AND e.uid IN (SELECT value FROM json_each(:ids)) ORDER BY e.uid, e.id"""
_DISRUPTIONS = """
    SELECT d.{column}, cause, d.queue, namespace, date(time, 'unixepoch'), lost
    FROM model_disruptions d CROSS JOIN model_workloads USING (stream, uid)
    WHERE d.stream = :stream AND d.{column} IN (SELECT value FROM json_each(:ids)) ORDER BY 1, d.uid, number"""
_TAKE_UNSUMMED = f"""
    DELETE FROM model_unsummed WHERE rowid IN (
        SELECT rowid FROM model_unsummed WHERE stream = :stream AND subject = :subject LIMIT {_SUBJECTS_AT_ONCE})
    RETURNING id"""


def trigger_statements() -> Iterator[str]:
    for table, subjects in _SUBJECTS_OF_ROWS.items():
        for change, rows in ("insert", ["new"]), ("delete", ["old"]), ("update", ["old", "new"]):
            notes = "".join(f"INSERT OR IGNORE INTO model_unsummed {subjects.format(row=row)};" for row in rows)
            yield f"CREATE TRIGGER {table}_after_{change} AFTER {change} ON {table} BEGIN {notes} END"


def family_of(reason: str, preemption_reason: str | None) -> str:
    """The known prefix of the preemption reason, which groups even the reasons that queuewhy does not know."""
    return next((prefix for prefix in reason_families() if (preemption_reason or "").startswith(prefix)), reason)


class Adder:
    """Adds up the stops of one subject after another."""

    def __init__(self, groupings: Iterable[Grouping]) -> None:
        self.groups = {grouping: defaultdict[Key, Figures](lambda: Figures(int)) for grouping in groupings}

    def add(self, stops: list[Stop], sign: int = 1) -> None:
        losses = [_loss_figures(stop, sign) for stop in stops]
        for grouping, groups in self.groups.items():
            seen, seen_unknown, has_losses = set[Key](), set[Key](), grouping not in _ONLY_COUNTED
            for stop, of_stop in zip(stops, losses, strict=True):
                figures = groups[key := tuple([getattr(stop, name) for name in grouping])]
                figures["stops"] += sign
                if key not in seen:
                    seen.add(key)
                    figures["subjects"] += sign
                if stop.is_cost_unknown:
                    figures["unknown_stops"] += sign
                    figures["unknown_subjects"] += 0 if key in seen_unknown else sign
                    seen_unknown.add(key)
                for name, value in of_stop if has_losses else ():
                    figures[name] += value


def update_sums(tables: StreamTables) -> None:
    """Takes in what the triggers have noted."""
    for subject in tables.column("SELECT DISTINCT subject FROM model_unsummed WHERE stream = :stream"):
        changes = Adder(KEPT)
        while ids := tables.column(_TAKE_UNSUMMED, subject=subject):
            _replace_summands(tables, subject, ids, changes)
        for grouping, groups in changes.groups.items():
            _apply(tables, subject, ",".join(grouping), {_as_json(key): figures for key, figures in groups.items()})


def _replace_summands(tables: StreamTables, subject: Subject, ids: list[str], changes: Adder) -> None:
    take = """
        DELETE FROM model_summands WHERE stream = :stream AND subject = :subject
            AND id IN (SELECT value FROM json_each(:ids)) RETURNING id, stops"""
    before = {id: read_stops(stops) for id, stops in tables.query(take, subject=subject, ids=_as_json(ids))}
    now = defaultdict[str, list[Stop]](list)
    for id, stop in _stops_of(tables, subject, _as_json(ids)):
        now[id].append(stop)
    tables.insert(SUMMANDS, (SummandRow(subject, id, _as_json(stops)) for id, stops in now.items()))
    for id in ids:
        for stops, sign in ((before.get(id), -1), (now.get(id), 1)) if before.get(id) != now.get(id) else ():
            if stops:
                changes.add(stops, sign)


def _apply(tables: StreamTables, subject: Subject, grouping: str, changes: dict[str, Figures]) -> None:
    take = """
        DELETE FROM model_sums WHERE stream = :stream AND subject = :subject AND grouping = :grouping
            AND key IN (SELECT value FROM json_each(:keys)) RETURNING key, figures"""
    for key, stored in tables.query(take, subject=subject, grouping=grouping, keys=_as_json(list(changes))):
        for name, value in json.decode(stored).items():
            changes[key][name] += value
    left = ((key, {name: value for name, value in sorted(sums.items()) if value}) for key, sums in changes.items())
    tables.insert(SUMS, (SumRow(subject, grouping, key, _as_json(figures)) for key, figures in left if figures))


def _stops_of(tables: StreamTables, subject: Subject, ids: str) -> Iterator[tuple[str, Stop]]:
    if subject == "evicted":
        for uid, reason, preemption_reason, *where, held, seconds, by, cohort, verdict in tables.query(
            _EVICTIONS, ids=ids
        ):
            use = unpack(held).items() if held and seconds is not None else ()
            losses = tuple((resource, amount, seconds) for (_, resource), amount in use)
            names = preemption_reason or reason, family_of(reason, preemption_reason)
            yield uid, Stop._make((*names, *where, losses, seconds is None, reason, by, cohort, verdict))
    else:
        query = _DISRUPTIONS.format(column="uid" if subject == "disrupted" else "incident")
        for id, cause, queue, namespace, day, lost in tables.query(query, ids=ids):
            losses = json.decode(lost, type=Losses) if lost and subject == "incident" else ()
            yield id, Stop(cause, cause, queue, namespace, day, losses, lost is None)


def _loss_figures(stop: Stop, sign: int) -> list[tuple[str, int]]:
    """`parts` keeps a resource in sight of which nothing was lost."""
    figures: list[tuple[str, int]] = []
    for resource, amount, seconds in stop.losses:
        of_band = f"{bisect_left(BAND_ENDS, seconds)} {resource}"
        figures += (f"amount {of_band}", sign * amount), (f"lost {of_band}", sign * amount * seconds)
        if not amount:
            figures.append((f"parts {of_band}", sign))
    return figures


def _as_json(value: object) -> str:
    return json.encode(value).decode()
