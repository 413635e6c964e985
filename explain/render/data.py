"""Answers as JSON and CSV, for programs."""

import csv
import io
import json
from collections.abc import Iterable, Mapping

from pydantic.alias_generators import to_camel

from ..answers.base import Answer, Hours
from ..answers.evictions import AdminEviction, Evictions, Stats
from ..answers.queues import Usage
from ..formats import plain

Record = dict[str, object]


def as_json(answer: Answer) -> str:
    """In ASCII, so that no text from a cluster can steer a terminal."""
    return json.dumps(answer.model_dump(mode="json"), indent=2)


def as_csv(answer: Answer) -> str:
    match answer:
        case Stats():
            keys = [name.replace("-", "_") for name in answer.by]
            fixed = [*keys, "count", "workloads", "unknown_cost"]
            records = [{key: getattr(row, key) for key in fixed} | _hours("lost", row.lost) for row in answer.rows]
        case Usage():
            fixed = ["queue", "cohort", "waits", "still_waiting"]
            fixed += ["median_wait_seconds", "p95_wait_seconds", "under_nominal_seconds"]
            records = [{key: getattr(row, key) for key in fixed} for row in answer.rows]
            for record, row in zip(records, answer.rows, strict=True):
                for kind in ("used", "borrowed", "lent", "idle"):
                    record |= _hours(kind, getattr(row, kind))
        case Evictions():
            fixed = list(_EVICTION_COLUMNS)
            records = [_eviction(each) for each in answer.items]
        case _:
            raise TypeError(f"{type(answer).__name__} has no CSV form")
    return _written(fixed, records)


_EVICTION_COLUMNS = (
    *("id", "time", "cluster", "namespace", "workload", "job", "queue", "reason", "underlying_cause"),
    *("preemption_reason", "outcome", "verdict", "preemptor_namespace", "preemptor", "preempting_queue", "ran_seconds"),
    "pod",
)


def _eviction(each: AdminEviction) -> Record:
    victim, by, verdict = each.workload, each.preemptor, each.verification and each.verification.verdict
    values = (
        *(each.id, f"{each.time:%Y-%m-%dT%H:%M:%SZ}", each.cluster, victim.namespace, victim.name, victim.job),
        *(victim.queue, each.reason, each.underlying_cause, each.preemption_reason, each.outcome, verdict),
        *(by and by.namespace, by and by.name, each.preemptor_queue, each.ran_seconds),
        each.pod and each.pod.name,
    )
    return dict(zip(_EVICTION_COLUMNS, values, strict=True)) | _hours("lost", each.lost or [])


def _hours(kind: str, spent: Iterable[Hours]) -> Record:
    return {f"{kind}Hours:{each.resource}": each.hours for each in spent}


def _written(fixed: list[str], records: list[Mapping[str, object]] | list[Record]) -> str:
    varying = sorted({key for record in records for key in record} - set(fixed))
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow([*map(to_camel, fixed), *map(_inert, varying)])
    writer.writerows([_inert(record.get(key)) for key in (*fixed, *varying)] for record in records)
    return output.getvalue().removesuffix("\n")


def _inert(value: object) -> object:
    """A spreadsheet runs text that starts like a formula."""
    if not isinstance(value, str):
        return value
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + plain(value)
