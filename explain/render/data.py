"""Answers as JSON and CSV, for programs."""

import csv
import io
import json
from collections.abc import Callable, Iterable

from pydantic.alias_generators import to_camel

from ..answers.base import Answer, Hours
from ..answers.evictions import AdminEviction, Evictions, Stats
from ..answers.queues import QueueHours, Usage
from ..answers.showback import Showback, ShowbackRow
from ..formats import plain

Record = dict[str, object]
_USAGE_COLUMNS = [
    "queue",
    "cohort",
    "waits",
    "still_waiting",
    "median_wait_seconds",
    "p95_wait_seconds",
    "under_nominal_seconds",
]
_EVICTION_COLUMNS: dict[str, Callable[[AdminEviction], object]] = {
    "id": lambda eviction: eviction.id,
    "time": lambda eviction: f"{eviction.time:%Y-%m-%dT%H:%M:%SZ}",
    "cluster": lambda eviction: eviction.cluster,
    "namespace": lambda eviction: eviction.workload.namespace,
    "workload": lambda eviction: eviction.workload.name,
    "job": lambda eviction: eviction.workload.job,
    "queue": lambda eviction: eviction.workload.queue,
    "reason": lambda eviction: eviction.reason,
    "underlying_cause": lambda eviction: eviction.underlying_cause,
    "preemption_reason": lambda eviction: eviction.preemption_reason,
    "outcome": lambda eviction: eviction.outcome,
    "verdict": lambda eviction: eviction.verification and eviction.verification.verdict,
    "preemptor_namespace": lambda eviction: eviction.preemptor and eviction.preemptor.namespace,
    "preemptor": lambda eviction: eviction.preemptor and eviction.preemptor.name,
    "preempting_queue": lambda eviction: eviction.preemptor_queue,
    "ran_seconds": lambda eviction: eviction.ran_seconds,
    "pod": lambda eviction: eviction.pod and eviction.pod.name,
}


def as_json(answer: Answer) -> str:
    """In ASCII, so that no text from a cluster can steer a terminal."""
    return json.dumps(answer.model_dump(mode="json"), indent=2)


def as_csv(answer: Answer) -> str:
    match answer:
        case Stats():
            groupings = [name.replace("-", "_") for name in answer.by]
            columns = [*groupings, "count", "workloads", "unknown_cost"]
            records = [_attributes(row, columns) | _hours("lost", row.lost) for row in answer.rows]
        case Usage():
            columns = _USAGE_COLUMNS
            records = [_usage_record(row) for row in answer.rows]
        case Showback():
            columns = [*answer.by, "cost", "lost_cost"]
            records = [_showback_record(row, answer.by) for row in answer.rows]
        case Evictions():
            columns = list(_EVICTION_COLUMNS)
            records = [_eviction_record(eviction) for eviction in answer.items]
        case _:
            raise TypeError(f"{type(answer).__name__} has no CSV form")
    return _write_csv(columns, records)


def _attributes(row: object, names: list[str]) -> Record:
    return {name: getattr(row, name) for name in names}


def _usage_record(row: QueueHours) -> Record:
    record = _attributes(row, _USAGE_COLUMNS)
    for kind in ("used", "borrowed", "lent", "idle"):
        record |= _hours(kind, getattr(row, kind))
    return record


def _showback_record(row: ShowbackRow, by: list[str]) -> Record:
    record = {grouping: row.value_of(grouping) for grouping in by} | _attributes(row, ["cost", "lost_cost"])
    return record | _hours("used", row.used) | _hours("lost", row.lost)


def _eviction_record(eviction: AdminEviction) -> Record:
    record = {column: value_of(eviction) for column, value_of in _EVICTION_COLUMNS.items()}
    return record | _hours("lost", eviction.lost or [])


def _hours(kind: str, by_resource: Iterable[Hours]) -> Record:
    return {f"{kind}Hours:{hours.resource}": hours.hours for hours in by_resource}


def _write_csv(columns: list[str], records: list[Record]) -> str:
    """The given columns come first, and then those that the records have for each resource."""
    resource_columns = sorted({key for record in records for key in record} - set(columns))
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow([*(name if ":" in name else to_camel(name) for name in columns), *map(_inert, resource_columns)])
    writer.writerows([_inert(record.get(key)) for key in (*columns, *resource_columns)] for record in records)
    return output.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """Quotes text that starts like a formula, which a spreadsheet would run."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{plain(value)}" if is_formula else plain(value)
